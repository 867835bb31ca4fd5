"""Listing, comparing, choosing and exporting a project's models. Only the verbs that run one load torch."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ctds.errors import InputError
from ctds.inference.model_loading import load_project_model
from ctds.metrics.scores import Scores, dice_interval, score
from ctds.records import Record, Refusal, Split
from ctds.storage.models import ModelCard
from ctds.storage.project import PathLike, Project


class Listed(ModelCard):
    spoiled: list[Split]
    """The splits whose scores no longer count."""


class ModelList(Record):
    current: str | None
    models: list[Listed]


class Compared(Record):
    model: str
    scores: Scores
    gain_interval: tuple[float, float] | None
    """The 95% interval of its Dice less that of the first model, on the same images."""


class Comparison(Record):
    version: int
    split: Split
    spoiled: bool
    models: list[Compared]


class Chosen(Record):
    current: str
    previous: str | None


class ExportedModel(Record):
    model: str
    onnx: str
    sidecar: str


class GradCamResult(Record):
    model: str
    files: list[str]
    refused: list[Refusal]


def list_models(project: Project) -> ModelList:
    """Each model's card, oldest first. Its scores are on the version that it was trained on."""
    models = project.models
    cards = [Listed(**dict(models.card(name)), spoiled=models.spoiled(name)) for name in models.names()]
    return ModelList(current=models.current(), models=cards)


def compare_models(project: Project, names: Sequence[str] = (), *, split: Split = "val") -> Comparison:
    """Score models afresh on the same images of the newest version: by default, all of them."""
    from ctds.evaluation.scoring import count_split, entries_of, is_spoiled

    names = [project.models.resolve(name) for name in names] or project.models.names() or [project.models.resolve()]
    version = project.versions.get()
    entries = entries_of(project, version, split)
    groups = [entry.group for entry in entries]
    counts = {name: count_split(project, name, version, split) for name in names}
    models = [
        Compared(
            model=name,
            scores=score(own, groups, project.config.classes),
            gain_interval=None if name == names[0] else dice_interval(own, groups, minus=counts[names[0]]),
        )
        for name, own in counts.items()
    ]
    is_leaked = is_spoiled(project, names, version, entries, split)
    return Comparison(version=version.number, split=split, spoiled=is_leaked, models=models)


def use_model(project: Project, name: str) -> Chosen:
    """Make a model the current one: it pre-labels, predicts, and is where the next retrain starts."""
    with project.transaction():
        previous = project.models.current()
        project.models.use(project.models.card(name).name)
    return Chosen(current=name, previous=previous)


def export_model(
    project: Project, file: PathLike, model: str | None = None, *, overwrite: bool = False
) -> ExportedModel:
    """Write a model as ONNX, and beside it a JSON file with all else that decides its masks."""
    name, path = project.models.resolve(model), Path(file)
    if path.suffix.lower() != ".onnx":
        raise InputError(f"{path} does not end in .onnx. Name a file such as {name}.onnx.")
    from ctds.io.outputs import OutputWriter

    sidecar_path = path.with_name(f"{path.name}.json")
    with OutputWriter("models export", project.id, overwrite=overwrite) as writer:
        writer.check(path)
        writer.check(sidecar_path)
        from ctds.inference.sidecar import describe
        from ctds.models.onnx import to_onnx

        segmenter = load_project_model(project, name)
        # A class may have been renamed since the model was trained.
        spec = segmenter.spec.model_copy(update={"classes": project.config.classes[: len(segmenter.spec.classes)]})
        writer.write_bytes(path, to_onnx(segmenter.network))
        writer.write_bytes(sidecar_path, describe(spec, name).model_dump_json(indent=2).encode())
    return ExportedModel(model=name, onnx=path.as_posix(), sidecar=sidecar_path.as_posix())


def grad_cam(
    project: Project,
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    model: str | None = None,
    *,
    bit_depth: int | None = None,
    overwrite: bool = False,
) -> GradCamResult:
    """Write `out/grad-cam/<stem>.jpg` for each image: where the model finds its evidence for a trace."""
    from ctds.inference.input_frames import InputFrame
    from ctds.inference.media import MediaBatch
    from ctds.inference.predict import JPEG_QUALITY
    from ctds.io.output_recognition import GRAD_CAM_DIRECTORY

    name, templates = project.models.resolve(model), [f"{GRAD_CAM_DIRECTORY}/{{}}.jpg"]
    batch = MediaBatch(project, paths, out, templates, kind="models grad-cam", overwrite=overwrite, bit_depth=bit_depth)
    if conflicts := batch.find_conflicts():
        return GradCamResult(model=name, files=[], refused=conflicts)
    from ctds.imaging.overlay import heat_map
    from ctds.inference import gradcam
    from ctds.io.images import encode_jpeg
    from ctds.models.device import one_thread_each

    segmenter = load_project_model(project, name)

    def render(frame: InputFrame, path: Path) -> tuple[str, list[bytes]]:
        activation = gradcam.grad_cam(segmenter, frame.image, enhanced=frame.picture.enhanced)
        return path.as_posix(), [encode_jpeg(heat_map(frame.image, activation), JPEG_QUALITY)]

    with one_thread_each():
        files, refused = batch.process(render, "Drawing heat maps")
    return GradCamResult(model=name, files=files, refused=refused)
