"""The error bar of predicted measurements: how far they lie from labelled ones, on images that the model never saw."""

import logging
from collections.abc import Mapping

import numpy as np

from ctds.morphometry.calibration import Calibration, Point
from ctds.morphometry.growth_rates import sample_evenly
from ctds.morphometry.shapes import MeasurementJob, get_basis, measure_shapes
from ctds.records import Record, Split
from ctds.splitting.held_out import find_unresolved_groups
from ctds.splitting.leaks import has_seen_held_out_images
from ctds.splitting.versioning import to_items
from ctds.storage.images import Entry
from ctds.storage.project import Project

log = logging.getLogger(__name__)

_QUANTITIES = {
    "area": "area_px",
    "length": "length_px",
    "mean_width": "mean_width_px",
    "longest_path": "longest_path_px",
    "reach": "reach_px",
    "tips": "tips",
    "branch_points": "branch_points",
    "fractal_dimension": "fractal_dimension",
}
_MIN_TEST_TRACE_COUNT = 5
_MAX_IMAGE_COUNT = 100


class Deviation(Record):
    """(predicted - labelled) / labelled, over the images whose label has some of the quantity."""

    images: int
    bias: float
    """The median."""
    typical: float
    """The median absolute value."""
    low: float
    high: float
    """The 5th and 95th percentiles."""


class ErrorBar(Record):
    splits: list[Split]
    """Where the images came from. Empty for the label-free guess, which has seen no image."""
    images: int
    groups: int
    empty_images: int
    false_alarms: int
    """Images with an empty label and a predicted trace."""
    deviations: dict[str, Deviation]


def compute_error_bar(project: Project, electrodes: Mapping[str, Point | None]) -> ErrorBar | None:
    """Compare the current model's measurements with the labels'. Return None if no held-out label shows a trace.

    `electrodes` maps image ids to the position from which reach is measured.
    """
    if project.models.current() is None:
        log.warning("There is no model yet, so the predictions are a rough label-free guess.")
    splits, held_out = _select_held_out(project)
    images = sample_evenly(held_out, _MAX_IMAGE_COUNT)
    calibrations = [Calibration(electrode=electrodes.get(image.id)) for image in images]
    label_jobs = [MeasurementJob(image, "label", c) for image, c in zip(images, calibrations, strict=True)]
    label_shapes = measure_shapes(project, label_jobs)
    if not any(shapes.whole.area_px for shapes in label_shapes):
        log.info("No independent held-out label shows a trace, so the predicted measurements have no error bar.")
        return None
    prediction_jobs = [
        MeasurementJob(job.image, "prediction", job.calibration, shares_ignored_pixels=shapes.ignored_px > 0)
        for job, shapes in zip(label_jobs, label_shapes, strict=True)
    ]
    pairs = [
        (prediction.whole, label.whole)
        for prediction, label in zip(measure_shapes(project, prediction_jobs), label_shapes, strict=True)
    ]
    deviations = {}
    for quantity, field_name in _QUANTITIES.items():
        values = ((getattr(prediction, field_name), getattr(label, field_name)) for prediction, label in pairs)
        if errors := [predicted / labelled - 1 for predicted, labelled in values if labelled and predicted is not None]:
            low, bias, high = np.quantile(errors, [0.05, 0.5, 0.95]).tolist()
            typical = float(np.median(np.abs(errors)))
            deviations[quantity] = Deviation(images=len(errors), bias=bias, typical=typical, low=low, high=high)
    false_positives = [prediction.area_px > 0 for prediction, label in pairs if not label.area_px]
    return ErrorBar(
        splits=splits,
        images=len(images),
        groups=len({image.group for image in images}),
        empty_images=len(false_positives),
        false_alarms=sum(false_positives),
        deviations=deviations,
    )


def _select_held_out(project: Project) -> tuple[list[Split], list[Entry]]:
    """Return test images, with validation images only if those are too few: validation chose the model's threshold."""
    images = [
        image
        for image in project.images.labelled()
        if image.label and image.label.independent and get_basis(image) == "label"
    ]
    model = project.models.current()
    if model is None:
        return [], images
    unresolved_groups = find_unresolved_groups(project.images.each())
    images = [image for image in images if image.group not in unresolved_groups]
    has_enough = sum(image.role == "test" and image.trace_share > 0 for image in images) >= _MIN_TEST_TRACE_COUNT
    splits: list[Split] = ["test"] if has_enough else ["val", "test"]
    images = [image for image in images if image.role in splits]
    # Splits can be assigned before a version records them.
    version = project.versions.get().model_copy(update={"items": tuple(to_items(project, images))})
    return splits, [] if has_seen_held_out_images(project, model, version) else images
