"""Using a classifier of partial-discharge patterns: on files, or through ONNX."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import cast

import numpy as np
import torch
from pydantic import Field

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.io.outputs import OutputWriter
from ctds.io.tables import encode_table
from ctds.models.device import one_thread_each, select_device
from ctds.models.folding import folded
from ctds.models.onnx import export_graph
from ctds.prpd.classifier import Classifier
from ctds.prpd.grabcut import preparation
from ctds.prpd.learning import BATCH
from ctds.prpd.loading import load_patterns
from ctds.prpd.plot_area import Crop
from ctds.prpd.samples import Sample, find_recordings, match_samples
from ctds.records import Record, Refusal
from ctds.storage.project import PathLike

_PREDICT_KIND = "prpd predict"


class PatternPrediction(Record):
    source: str
    """The sample's first file, as it was named."""
    class_name: str = Field(serialization_alias="class")
    confidence: float
    unfamiliar: bool
    """It is blank, or unlike the training patterns, so its class and confidence mean little."""
    strangeness: float
    missing: list[str]
    """The model's sources that it lacks."""
    probabilities: dict[str, float]


class PatternPredictions(Record):
    predictions: list[PatternPrediction]
    refused: list[Refusal]


class ExportedClassifier(Record):
    onnx: str
    sidecar: str


def prpd_predict(
    model: PathLike,
    paths: PathLike | Sequence[PathLike],
    *,
    crop: Crop = None,
    least_certain: bool = False,
    out: PathLike | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> PatternPredictions:
    """Classify each sample at the paths, and write a CSV or XLSX table if `out` names one.

    `least_certain` puts the unfamiliar first, then the rest by rising confidence. `crop` replaces the model's own.
    """
    device = select_device()
    classifier = Classifier.load(Path(model))
    spec, found = classifier.spec, find_recordings(paths)
    table_path = None if out is None else Path(out)
    if table_path and OutputWriter(_PREDICT_KIND, None, overwrite=False).is_recorded(table_path):
        found = [file for file in found if file.path.resolve() != table_path.resolve()]  # even if it has been edited
    writer = OutputWriter(
        _PREDICT_KIND, None, overwrite=overwrite, inputs=[Path(model), *(file.path for file in found)]
    )
    if table_path:
        if table_path.suffix.lower() not in (".csv", ".xlsx"):
            raise InputError(f"{table_path} does not end in .csv or .xlsx.")
        writer.check(table_path)
    how = preparation(crop=crop or spec.preparation.crop, **spec.preparation.model_dump(exclude={"crop"}))
    samples, refused = match_samples(found)
    loaded = load_patterns(samples, spec.sources, how, encoding, refused)
    batches = iter(lambda: list(islice(loaded, BATCH)), [])
    with one_thread_each():
        judged = imap(partial(_judge, cast(Classifier, folded(classifier).to(device))), batches)
        predictions = [one for batch in judged for one in batch]
    if not predictions:
        raise InputError(refused[0].reason if refused else f"There is no recording beside {table_path}.")
    if least_certain:
        predictions.sort(key=lambda one: (not one.unfamiliar, one.confidence))
    if table_path:
        with writer:
            writer.write_bytes(table_path, encode_table(table_path, [_row(one) for one in predictions]))
    return PatternPredictions(predictions=predictions, refused=refused)


def _judge(classifier: Classifier, batch: Sequence[tuple[Sample, Image]]) -> list[PatternPrediction]:
    spec, verdicts = classifier.spec, classifier.classify(np.stack([patterns for _, patterns in batch]))
    return [
        PatternPrediction(
            source=sample.source,
            class_name=spec.classes[shares.argmax()],
            confidence=shares.max(),
            unfamiliar=bool(strangeness > 1 or not patterns.any()),
            strangeness=strangeness,
            missing=[source for source in spec.sources if source not in sample.files],
            probabilities=dict(zip(spec.classes, shares.tolist(), strict=True)),
        )
        for (sample, patterns), shares, strangeness in zip(
            batch, verdicts.probabilities, verdicts.strangeness, strict=True
        )
    ]


def _row(one: PatternPrediction) -> dict[str, object]:
    return {
        "source": one.source,
        "class": one.class_name,
        "confidence": round(one.confidence, 4),
        "unfamiliar": "yes" if one.unfamiliar else "no",
        "missing": " ".join(one.missing),
    } | {f"p({name})": round(share, 4) for name, share in one.probabilities.items()}


def prpd_export(model: PathLike, file: PathLike, *, overwrite: bool = False) -> ExportedClassifier:
    """Write a pattern model as ONNX, with its calibration, and beside it its classes and settings as JSON."""
    path = Path(file)
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} does not end in .onnx. Name a file such as patterns.onnx.")
    classifier, sidecar = Classifier.load(Path(model)), path.with_name(f"{path.name}.json")
    spec = classifier.spec
    example = torch.zeros(2, len(spec.sources), spec.preparation.height, spec.preparation.width)
    axes = {name: {0: "samples"} for name in ("patterns", "probabilities", "strangeness")}
    with OutputWriter("prpd export", None, overwrite=overwrite, inputs=[Path(model)]) as writer:
        writer.check(path)
        writer.check(sidecar)
        writer.write_bytes(path, export_graph(classifier, example, axes))
        writer.write_bytes(sidecar, spec.model_dump_json(indent=2).encode())
    return ExportedClassifier(onnx=path.as_posix(), sidecar=sidecar.as_posix())
