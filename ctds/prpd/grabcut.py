"""PRPD-Grabcut: from a recording to the binary pattern that the network sees. It is a threshold, and no graph cut."""

from typing import Any, cast

import cv2
import numpy as np
from pydantic import Field, ValidationError, field_validator

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.imaging.threshold import bradley_roth
from ctds.prpd.cell_numbers import Numbers
from ctds.prpd.plot_area import Crop, plot_area
from ctds.prpd.recordings import Matrix, Pulses, Recording
from ctds.records import Record

_FAINTEST_INK = 32  # of 255: a picture with nothing stronger is not stretched, or its noise would become a pattern
_COUNT_RANGE = 1e4


class Preparation(Record):
    """How a recording becomes a pattern."""

    height: int = Field(default=100, ge=10, le=512, description="Steps of amplitude.")
    width: int = Field(default=100, ge=10, le=512, description="Steps of phase.")
    sensitivity: float = Field(default=0.4, ge=0, lt=1, description="How much darker than its window a pixel must be.")
    raw: bool = Field(default=False, description="Keep the grey levels, and apply no threshold.")
    crop: Crop = None

    @field_validator("crop")
    @classmethod
    def _inside_the_picture(cls, crop: Crop) -> Crop:
        if isinstance(crop, tuple) and not (0 <= crop[0] < crop[2] <= 1 and 0 <= crop[1] < crop[3] <= 1):
            raise ValueError("its edges are shares from 0 to 1 with left before right and top before bottom")
        return crop

    @property
    def window(self) -> int:
        """Wider than a cluster of pulses, which would otherwise come out hollow."""
        return max(self.height, self.width) // 2


def preparation(size: tuple[int, int] | None = None, **settings: Any) -> Preparation:
    """From what a user asks for. `size` is (height, width)."""
    try:
        return Preparation(**settings, **({"height": size[0], "width": size[1]} if size else {}))
    except ValidationError as error:
        fault = error.errors()[0]
        name = "size" if fault["loc"][0] in ("height", "width") else fault["loc"][0]
        raise InputError(f"--{name} cannot be {fault['input']}: {fault['msg'].rpartition(', ')[2].lower()}.") from None


def make_grey(recording: Recording, how: Preparation, name: str) -> Image:
    """(height, width), from white where there are no pulses to black where there are most."""
    if isinstance(recording, Pulses):
        ink = _ink_of_counts(_histogram(recording, how))
    elif isinstance(recording, Matrix):
        ink = _ink_of_counts(_resampled(recording.counts, how))
    else:
        ink = _ink_of_picture(recording[plot_area(recording, how.crop, name)], how)
    return ~ink


def make_pattern(grey: Image, how: Preparation) -> Image:
    """0 for background and 255 for pulses; when `raw`, also the levels between."""
    return ~grey if how.raw else bradley_roth(grey, how.window, how.sensitivity).view(np.uint8) * np.uint8(255)


def _histogram(pulses: Pulses, how: Preparation) -> Numbers:
    """The scale is set by the strong pulses, and not by the strongest, which may be a stray."""
    weights = np.ones(len(pulses.phase)) if pulses.count is None else pulses.count
    counts = np.zeros((how.height, how.width))
    if weights.any():
        strong = np.quantile(pulses.amplitude, 0.99, weights=weights, method="inverted_cdf")
        rows = (pulses.amplitude / (1.2 * strong or 1) * how.height).clip(max=how.height - 1).astype(int)
        columns = (pulses.phase / 360 * how.width).astype(int) % how.width
        np.add.at(counts, (how.height - 1 - rows, columns), weights)
    return counts


def _resampled(counts: Numbers, how: Preparation) -> Numbers:
    """Each cell takes the largest count under it, so that a lone pulse survives."""
    for axis, length in enumerate((how.height, how.width)):
        counts = np.maximum.reduceat(counts, np.arange(length) * counts.shape[axis] // length, axis)
    return counts


def _ink_of_counts(counts: Numbers) -> Image:
    """Counts span decades, and the rare pulses are often those that tell the defect. Their unit does not matter."""
    if not counts.any():
        return np.zeros(counts.shape, np.uint8)
    levels = np.log1p(counts / max(counts[counts > 0].min(), counts.max() / _COUNT_RANGE))
    return cast(Image, np.rint(255 * np.sqrt(levels / levels.max())).astype(np.uint8))


def _ink_of_picture(plot: Image, how: Preparation) -> Image:
    """How far each pixel is from the background colour, whichever that is."""
    ink = cv2.absdiff(plot, _background(plot))  # type: ignore[call-overload]
    if ink.ndim == 3:
        red, green, blue = cv2.split(ink)
        ink = cv2.max(cv2.max(red, green), blue)
    # Averaging would fade a small marker, so each cell takes its strongest pixel.
    cell = np.ones((-(-ink.shape[0] // how.height), -(-ink.shape[1] // how.width)), np.uint8)
    ink = cv2.resize(cv2.dilate(ink, cell), (how.width, how.height), interpolation=cv2.INTER_NEAREST_EXACT)
    return cast(Image, cv2.convertScaleAbs(ink, alpha=255 / float(ink.max()) if ink.max() >= _FAINTEST_INK else 1))


def _background(plot: Image) -> tuple[float, ...]:
    """The median colour towards the edges, where pulses are rare however much of the middle they fill."""
    coarse = cv2.resize(plot, (31, 31), interpolation=cv2.INTER_NEAREST_EXACT).reshape(31, 31, -1)
    rim = np.ones((31, 31), bool)
    rim[4:-4, 4:-4] = False
    # An odd count has a true middle value, so a picture and its negative agree exactly.
    return (*np.median(coarse[rim][1:], axis=0).tolist(), 0, 0, 0)[:4]
