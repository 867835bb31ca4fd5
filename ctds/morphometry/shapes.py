"""The measured shapes of a project's labels or predictions, cached by mask and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import metadata
from pathlib import Path
from typing import Literal

import numpy as np

from ctds.arrays import IGNORE, Binary, Mask, foreground
from ctds.execution.parallel import imap
from ctds.inference.predictions import Predictions
from ctds.io.loading import apply_exclusion
from ctds.io.masks import read_mask
from ctds.morphometry.calibration import Calibration
from ctds.morphometry.descriptors import Shape, measure_trace
from ctds.records import Picture, Record
from ctds.storage.cache import cache_path, remembered
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.storage.store import digest, file_digest

type Basis = Literal["label", "assumed_empty", "imported_prediction", "prediction"]
"""The mask that is measured. Only a `label` was drawn or corrected by an annotator."""

_SAMPLE_POINT_COUNT = 30


class MaskShapes(Record):
    """One mask's trace as a whole, and class by class in the project's order."""

    whole: Shape
    classes: tuple[Shape, ...]
    ignored_px: int
    """Pixels that the mask itself ignores, outside the project's exclusion."""
    ignored_digest: str
    """A hash of their positions."""
    sample_points: list[tuple[int, int]]
    """(x, y) of a few pixels spread evenly over the trace's area."""
    touches_border: bool


@dataclass(frozen=True, slots=True)
class MeasurementJob:
    image: Entry
    basis: Basis
    calibration: Calibration
    shares_ignored_pixels: bool = False
    """For a prediction: also leave out what the image's label ignores, so that the two are comparable."""


def get_basis(image: Entry) -> Basis:
    """Return the basis of the image's label, or "prediction" if it has none."""
    match image.label and image.label.provenance:
        case None:
            return "prediction"
        case "assumed_empty":
            return "assumed_empty"
        case "model":
            return "imported_prediction"
        case _:
            return "label"


def measure_mask(mask: Mask, excluded: Binary, class_count: int, calibration: Calibration) -> MaskShapes:
    """Measure `mask` outside `excluded`. Both are (H, W)."""
    foreground_mask = foreground(mask) & ~excluded
    whole = measure_trace(foreground_mask, calibration)

    def measure_class(class_index: int) -> Shape:
        class_mask = (mask == class_index) & foreground_mask
        area = np.count_nonzero(class_mask)
        if area == whole.area_px:
            return whole
        return measure_trace(class_mask, calibration) if area else _measure_empty_mask(calibration)

    ignored, pixels = np.flatnonzero((mask == IGNORE) & ~excluded), np.flatnonzero(foreground_mask)
    rows, columns = np.divmod(pixels[:: max(1, len(pixels) // _SAMPLE_POINT_COUNT)], mask.shape[1])
    return MaskShapes(
        whole=whole,
        classes=tuple(map(measure_class, range(1, class_count + 1))),
        ignored_px=len(ignored),
        ignored_digest=digest(ignored.tobytes())[:16],
        sample_points=list(zip(columns.tolist(), rows.tolist(), strict=True)),
        touches_border=bool(foreground_mask[[0, -1]].any() or foreground_mask[:, [0, -1]].any()),
    )


@lru_cache
def _measure_empty_mask(calibration: Calibration) -> Shape:
    return measure_trace(np.zeros((1, 1), bool), calibration)


def measure_shapes(project: Project, jobs: Sequence[MeasurementJob]) -> list[MaskShapes]:
    """Measure each job's prediction or stored label. Excluded and ignored pixels are left out."""
    predictions = Predictions(project)
    prediction_paths = iter(predictions.masks([job.image for job in jobs if job.basis == "prediction"]))
    # A prediction's shapes are cached beside it, and so are deleted with it.
    mask_files = [
        (project.store.mask(job.image.label.mask), project.cache)
        if job.basis != "prediction" and job.image.label
        else (next(prediction_paths), predictions.folder)
        for job in jobs
    ]
    class_count, software_version = len(project.config.classes), metadata.version("carbon-ctds")

    def run_job(arguments: tuple[MeasurementJob, tuple[Path, Path], Picture]) -> MaskShapes:
        job, (mask_path, cache_directory), image_source = arguments
        label_digest = job.image.label.mask if job.shares_ignored_pixels and job.image.label else None

        def compute_shapes() -> MaskShapes:
            mask = read_mask(mask_path)
            excluded = apply_exclusion(np.zeros_like(mask), image_source) == IGNORE
            if label_digest:
                excluded |= read_mask(project.store.mask(label_digest)) == IGNORE
            return measure_mask(mask, excluded, class_count, job.calibration)

        exclusion = image_source.exclusion and image_source.exclusion.name
        key = software_version, file_digest(mask_path), exclusion, label_digest, class_count, job.calibration
        return remembered(cache_path(cache_directory / "shapes", *key), MaskShapes, compute_shapes)

    arguments = list(zip(jobs, mask_files, project.pictures(job.image for job in jobs), strict=True))
    return list(imap(run_job, arguments, "Measuring" if jobs else None))
