"""The result of `growth`."""

from typing import Literal

from ctds.morphometry.causes import CalibrationCause, OmissionCause, SeparationCause
from ctds.morphometry.error_bar import ErrorBar
from ctds.morphometry.shapes import Basis
from ctds.records import Record
from ctds.storage.calibrations import ImageSize


class CurvePoint(Record):
    source: str
    time: float
    """Seconds since `Curve.start`."""
    area: float
    length: float
    basis: Basis
    """The curve's, or "assumed_empty" before the first trace of a curve of labels."""


class Curve(Record):
    """One series, measured on labels alone or on predictions alone, since their widths differ."""

    series_index: int
    """Shared by the curves of one series."""
    name: str
    group: str
    video: str | None
    basis: Basis
    unit: Literal["px", "mm"]
    """Of lengths. Areas are in its square, and rates are per second."""
    reference_size: ImageSize
    """The size of the series' first image, whose pixels the unit "px" means."""
    rescaled_count: int
    """Points whose image has another size or zoom than that one, and was aligned with it."""
    scale_withheld: CalibrationCause | None
    """Why the unit is "px" although the project has a scale."""
    separations: tuple[SeparationCause, ...]
    """Why other timed images of the group are not in this series."""
    start: float
    """Time zero on the images' clock: 0 for a video, and the time of the first image for stills."""
    inception: float | None
    """The time of the first image from which on the trace shows. None if it never does."""
    last_empty: float | None
    """The time of the image before that one. None also when the trace was there from the start."""
    is_last_empty_assumed: bool
    """That image had no label, and was assumed empty at ingest."""
    area_rate: float | None
    length_rate: float | None
    """From inception on. None until two times show the trace."""
    points: list[CurvePoint]


class Omission(Record):
    source: str
    group: str
    cause: OmissionCause


class GrowthResult(Record):
    curves: list[Curve]
    untimed: int
    """Images that have no time, or whose clock has only one."""
    omitted: list[Omission]
    left_out: int
    """Videos and groups of stills that were not measured because of `most`."""
    model: str | None
    error: ErrorBar | None
    """The error bar of the predicted curves."""
    out: str | None
