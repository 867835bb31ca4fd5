"""The sentences that qualify the results of `measure` and `growth`, for the terminal and the report alike."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ctds.morphometry.causes import CalibrationCause, OmissionCause, SeparationCause
from ctds.morphometry.growth_records import GrowthResult
from ctds.morphometry.measure import MeasurementResult

_CALIBRATION_TEXTS: dict[CalibrationCause, str] = {
    "unknown_size": "it was stored without an image size, and the images have several. Run `ctds calibrate --size WxH`",
    "other_size": "it was made on another image size, and no calibrated image of the group aligns. "
    "Run `ctds calibrate` again to add one",
    "other_view": "the calibrated images of the group show another view. Run `ctds calibrate` again to add one",
    "camera_moved": "the camera moved or zoomed among the images for which it was stated. "
    "Run `ctds calibrate --image NAME` with the image on which you measured",
    "other_campaign": "it was made earlier, on images from another directory or period, and the camera may have moved. "
    "Run `ctds calibrate` again to add one",
}
_SEPARATION_TEXTS: dict[SeparationCause, str] = {
    "own_clock": "videos, dated stills and undated stills each have their own clock",
    "other_size": "images of different sizes do not align",
    "other_view": "the images do not align, so they show another view or another specimen",
    "other_campaign": "the times, the test conditions or the trace start again in another directory",
}
_OMISSION_TEXTS: dict[OmissionCause, str] = {
    "ignored_pixels": "the label has ignored pixels, such as an imported box, so the area is unknown",
    "assumed_empty": "assumed empty for lack of a label, although an earlier label shows a trace",
    "cropped": "the trace extends beyond the image",
    "unresolved": "the specimens cannot be told apart. Declare them with `ctds ingest --group-by` or `--sheet`",
    "single_time": "no image at another time has the same size or view",
}


def describe_measurements(result: MeasurementResult) -> Iterator[str]:
    images = result.images
    yield from _describe_withheld("scale", (image.scale_withheld for image in images), "image", "images")
    yield from _describe_withheld("electrode", (image.electrode_withheld for image in images), "image", "images")
    evidence_counts = Counter(image.scale_evidence for image in images)
    if count := evidence_counts["aligned"]:
        yield f"The scale was transferred to {_count_images(count)} by alignment with a calibrated image."
    if count := evidence_counts["same_campaign"]:
        yield (
            f"The scale is also applied to {_count_images(count)} added later with the same size, directory and "
            "period. If the camera moved, run `ctds calibrate` again."
        )
    if count := sum(image.ignored_px > 0 for image in images):
        yield f"In {_count_images(count)} the label has ignored pixels (`ignored_px`), so the sizes are lower bounds."
    if len({(image.width, image.height) for image in images if image.area_mm2 is None}) > 1:
        yield "The images have several sizes, and each is measured in its own pixels."


def describe_growth(result: GrowthResult) -> Iterator[str]:
    series = list({curve.series_index: curve for curve in result.curves}.values())
    if rescaled := {curve.series_index for curve in result.curves if curve.rescaled_count and curve.unit == "px"}:
        yield (
            f"In {len(rescaled):,} series the image size or zoom changes. The images were aligned, and are measured in "
            "pixels of the series' first image."
        )
    if len({curve.reference_size for curve in series if curve.unit == "px"}) > 1:
        yield "The series have different image sizes, so their pixels are not comparable."
    for cause, text in _SEPARATION_TEXTS.items():
        if groups := {curve.group for curve in series if cause in curve.separations}:
            yield f"The images of {_format_count(len(groups), 'group', 'groups')} are not in one series: {text}."
    yield from _describe_withheld("scale", (curve.scale_withheld for curve in series), "series", "series")
    for omission_cause, count in Counter(omission.cause for omission in result.omitted).items():
        yield f"Omitted {_count_images(count)}: {_OMISSION_TEXTS[omission_cause]}."
    if count := sum(curve.is_last_empty_assumed for curve in result.curves):
        yield f"In {count:,} series the image before inception was assumed empty, not labelled so. It is in no rate."


def _describe_withheld(
    part: str, causes: Iterable[CalibrationCause | None], singular: str, plural: str
) -> Iterator[str]:
    for cause, count in Counter(filter(None, causes)).items():
        yield f"The {part} does not apply to {_format_count(count, singular, plural)}: {_CALIBRATION_TEXTS[cause]}."


def _count_images(count: int) -> str:
    return _format_count(count, "image", "images")


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"
