"""Training a classifier of partial-discharge patterns from a directory. It needs no project."""

import logging
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ctds.errors import CtdsError
from ctds.io.outputs import OutputWriter
from ctds.models.device import select_device
from ctds.prpd.accuracy import Accuracy, score
from ctds.prpd.classifier import Classifier, ClassifierSpec
from ctds.prpd.dataset import find_training_files, load_dataset
from ctds.prpd.grabcut import preparation
from ctds.prpd.grouping import find_groups
from ctds.prpd.holding_out import SampleSplits, split_samples
from ctds.prpd.learning import Labelled, enough_steps, learn
from ctds.prpd.mcnn import WIDTH
from ctds.records import Record, Refusal, Split
from ctds.splitting.stratification import FEWEST_GROUPS
from ctds.storage.project import PathLike
from ctds.training.fit import Budget

log = logging.getLogger(__name__)

_DEFAULT_MINUTES = 2


class TrainedClassifier(Record):
    model: str
    spec: ClassifierSpec
    splits: dict[Split, list[str]]
    """The first file of each sample."""
    groups: int
    steps: int
    seconds: float
    device: str
    test: Accuracy | None
    """None when no independent recordings can be held out."""
    untested_classes: list[str]
    refused: list[Refusal]


def prpd_train(
    folder: PathLike,
    out: PathLike,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    group_by: str | None = None,
    width: float = WIDTH,
    encoding: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> TrainedClassifier:
    """Train on `folder`, which has a directory for each class, write the model to `out`, and score held-out groups.

    `settings` are `size`, `sensitivity`, `raw` and `crop`. It ends within `minutes`, by default 2, and sooner on a
    small set. With `steps` alone there is no time limit, and the same `seed` gives the same model.
    """
    start_time, model_path, preprocessing = time.monotonic(), Path(out), preparation(**settings)
    device = select_device()
    files = find_training_files(Path(folder))
    writer = OutputWriter("prpd train", None, overwrite=overwrite, inputs=[file.path for file in files])
    writer.check(model_path)
    dataset = load_dataset(Path(folder), preprocessing, encoding, files)
    groups = find_groups(dataset, group_by)
    splits = split_samples(dataset, groups, seed)
    _warn_of_missing_splits(splits)
    train, val, test = (Labelled(dataset.patterns[rows], dataset.labels[rows]) for rows in splits.indices.values())
    calibration_set = val if len(val.labels) else train

    rng, required_steps = np.random.default_rng(seed), enough_steps(len(train.labels))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        spec = ClassifierSpec(classes=dataset.classes, sources=dataset.sources, preparation=preprocessing, width=width)
        classifier = Classifier(spec).to(device)
        seconds = None
        if minutes or not steps:
            reserved_seconds = classifier.closing_seconds(train, calibration_set, test)
            seconds = 60 * (minutes or _DEFAULT_MINUTES) - reserved_seconds - (time.monotonic() - start_time)
        fitted = learn(classifier.network, train, Budget(seconds, steps or required_steps), rng)
    if fitted.diverged or not fitted.steps:
        raise CtdsError(f"Training {'diverged' if fitted.diverged else 'was stopped'}, so no model was written.")
    if not steps and 2 * fitted.steps < required_steps:
        log.warning(
            "Training took only %d of the %d steps that it needs. Give it more --minutes.", fitted.steps, required_steps
        )
    classifier.to(device).calibrate(train, calibration_set, rng)
    with writer, writer.open_draft(model_path) as draft_path:
        classifier.save(draft_path)

    accuracy = None
    if len(test.labels):
        predicted = classifier.classify(test.patterns).probabilities.argmax(axis=1)
        test_groups = [groups.group_ids[index] for index in splits.indices["test"]]
        accuracy = score(predicted, test.labels, test_groups, dataset.classes)
    return TrainedClassifier(
        model=model_path.as_posix(),
        spec=spec,
        splits={split: [dataset.samples[index].source for index in rows] for split, rows in splits.indices.items()},
        groups=len(set(groups.group_ids)),
        steps=fitted.steps,
        seconds=time.monotonic() - start_time,
        device=fitted.device,
        test=accuracy,
        untested_classes=splits.untested_classes,
        refused=dataset.refused,
    )


def _warn_of_missing_splits(splits: SampleSplits) -> None:
    if splits.untested_classes:
        log.warning(
            "%s. That takes %d or more test cells of a class that can be told apart. Give each cell a directory below "
            "its class, or declare them with --group-by dir or a pattern such as --group-by '(cell\\d+)'. "
            "If every recording is of another cell, pass --group-by likeness.",
            f"The accuracy says nothing of {', '.join(splits.untested_classes)}"
            if len(splits.indices["test"])
            else "There is no held-out score",
            FEWEST_GROUPS,
        )
    if not len(splits.indices["val"]):
        log.warning("With no validation samples, confidences are calibrated on the training samples, and run high.")
