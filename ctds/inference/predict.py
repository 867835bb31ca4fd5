"""Writing a mask for each image or frame at some paths."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ctds.arrays import Mask, foreground
from ctds.imaging.overlay import overlay as draw_overlay
from ctds.inference.input_frames import InputFrame
from ctds.inference.media import MediaBatch
from ctds.inference.model_loading import load_project_model
from ctds.io.images import encode_jpeg
from ctds.io.loading import apply_exclusion
from ctds.io.masks import PALETTE, encode_prediction
from ctds.io.output_recognition import OVERLAY_DIRECTORY
from ctds.io.output_records import PREDICTION_KIND
from ctds.records import Record, Refusal
from ctds.storage.project import PathLike, Project

log = logging.getLogger(__name__)

JPEG_QUALITY = 92


class PredictedMask(Record):
    source: str
    """The input as it was named. A frame adds `#` and its index."""
    file: str
    foreground: int
    """Pixels of any class."""
    time: float | None


class PredictResult(Record):
    model: str | None
    """None when there is no model yet, and the masks come from classical segmentation."""
    classes: tuple[str, ...]
    masks: list[PredictedMask]
    refused: list[Refusal]


def predict(
    project: Project,
    paths: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    model: str | None = None,
    overlay: bool = False,
    every: int | None = None,
    fps: float | None = None,
    bit_depth: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> PredictResult:
    """Write `out/<stem>.png` for each image, and `out/<stem>/<index>.png` for frames, mirroring subdirectories.

    Frames are selected as `ingest` does. `overlay` also writes JPEGs under `out/overlays`. If an output would replace
    a file that `predict` did not write for this project, its input is in `refused` and nothing is written.
    """
    model_name = project.models.resolve(model) if model or project.models.current() else None
    templates = ["{}.png", f"{OVERLAY_DIRECTORY}/{{}}.jpg"] if overlay else ["{}.png"]
    batch = MediaBatch(project, paths, out, templates, kind=PREDICTION_KIND, overwrite=overwrite, bit_depth=bit_depth)

    def render(frame: InputFrame, mask_path: Path) -> tuple[PredictedMask, list[bytes]]:
        mask = apply_exclusion(segment(frame), frame.picture)
        # Other tools take any index above 0 for a class, so excluded pixels are written as background.
        output_mask = mask * foreground(mask) if frame.picture.exclusion else mask
        contents = [encode_prediction(output_mask)]
        if overlay:
            contents.append(encode_jpeg(draw_overlay(frame.image, mask, PALETTE), JPEG_QUALITY))
        area = np.count_nonzero(output_mask)
        return PredictedMask(source=frame.source, file=mask_path.as_posix(), foreground=area, time=frame.time), contents

    masks: list[PredictedMask] = []
    if not (refused := batch.find_conflicts()):
        with _open_segmenter(project, model_name) as segment:
            masks, refused = batch.process(render, "Predicting", every=every, fps=fps, scheduler=scheduler)
    return PredictResult(model=model_name, classes=project.config.classes, masks=masks, refused=refused)


@contextmanager
def _open_segmenter(project: Project, model_name: str | None) -> Iterator[Callable[[InputFrame], Mask]]:
    if model_name is None:
        from ctds.imaging.guess import guess_mask

        log.info("There is no model yet, so these masks are guessed, as the first pre-labels are.")
        classes = project.config.classes
        yield lambda frame: guess_mask(frame.image, classes, frame.class_hint)
        return
    from ctds.models.device import one_thread_each

    segmenter = load_project_model(project, model_name)
    with one_thread_each():
        yield lambda frame: segmenter.predict(frame.image, enhanced=frame.picture.enhanced).mask()
