"""Finding the plot within a chart."""

from typing import Literal

import cv2
import numpy as np

from ctds.arrays import Binary, Image
from ctds.errors import InputError

type Crop = Literal["auto"] | tuple[float, float, float, float] | None
"""By its axes; or its left, top, right and bottom edges as shares of the picture; or all of it."""

_FAINTEST_LINE = 6  # grey levels


def plot_area(picture: Image, crop: Crop, name: str) -> tuple[slice, slice]:
    """The rows and columns of the plot."""
    height, width = picture.shape[:2]
    if crop != "auto":
        left, top, right, bottom = crop or (0, 0, 1, 1)
        return _span(top, bottom, height), _span(left, right, width)
    grey = picture if picture.ndim == 2 else np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
    if min(height, width) >= 20:
        across, down = _lines(grey), _lines(np.ascontiguousarray(grey.T))
        if across.any() and down.any():
            # Ticks stick out to the left and below, so there the axes themselves are the edges.
            rows = slice(np.flatnonzero(down.any(axis=0))[0], np.flatnonzero(across.any(axis=1))[-1])
            columns = slice(np.flatnonzero(down.any(axis=1))[0] + 2, np.flatnonzero(across.any(axis=0))[-1] + 1)
            if rows.stop - rows.start > height / 3 and columns.stop - columns.start > width / 3:
                return rows, columns
    raise InputError(f"{name} shows no axes to crop to. Give the plot's edges, as in --crop 0.1,0.05,0.95,0.9.")


def _span(start: float, stop: float, length: int) -> slice:
    first = min(round(start * length), length - 1)
    return slice(first, max(round(stop * length), first + 1))


def _lines(grey: Image) -> Binary:
    """The pixels above horizontal edges that cross much of the picture."""
    edges = (cv2.absdiff(grey[1:], grey[:-1]) >= _FAINTEST_LINE).view(np.uint8)
    # Closing bridges the places where other lines cross.
    edges = np.asarray(cv2.morphologyEx(edges, cv2.MORPH_CLOSE, np.ones((1, 5), np.uint8)), np.uint8)
    long = cv2.morphologyEx(edges, cv2.MORPH_OPEN, np.ones((1, grey.shape[1] // 8 | 1), np.uint8)) > 0
    return np.asarray(long & (long.mean(axis=1, keepdims=True) > 0.5))
