"""The box-counting dimension of a trace."""

import cv2
import numpy as np

from ctds.arrays import Binary, Floats

_LINE_RADIUS = 4.5  # pixels; a narrower branch is a line, and a wider patch an area
_LINE_SHARE = 1 / 160  # the same radius for a large trace, as a share of its extent
_SMALLEST_BOX = 4  # pixels
_COARSEST, _FINEST = 3, 7  # halvings of the extent
_FEWEST_SIZES = 3


def box_dimension(centres: Binary, depth: Floats) -> tuple[float, float] | None:
    """The slope of log(boxes on a trace) against log(1 / box size), and the R² of that line.

    `centres` is the thinned trace, and `depth` each pixel's distance to its edge. A box counts if a centre line
    crosses it, or if its middle lies in a patch. Counting every box that the trace touches would let a branch's
    width raise its dimension above 1, and a patch's outline lower it below 2.

    Boxes halve from the trace's extent, so they tile it alike wherever it lies. None for a trace too small to give
    three sizes of box.
    """
    lines, patches = _without_diagonals(centres), _patches(depth)
    left, top, width, height = cv2.boundingRect((lines | patches).view(np.uint8))
    extent = max(width, height)
    finest = min((extent // _SMALLEST_BOX).bit_length() - 1, _FINEST)
    if finest < _FEWEST_SIZES:
        return None
    rows, columns = np.divmod(np.flatnonzero(lines), lines.shape[1])
    halvings, counts = range(min(_COARSEST, finest + 1 - _FEWEST_SIZES), finest + 1), []
    for halving in halvings:
        boxes = np.zeros((2**halving,) * 2, bool)
        middles = ((np.arange(len(boxes)) + 0.5) * extent / len(boxes)).astype(int)
        inside = patches[np.ix_(top + middles[middles < height], left + middles[middles < width])]
        boxes[: inside.shape[0], : inside.shape[1]] = inside
        boxes[tuple(((2 * axis + 1) << halving) // (2 * extent) for axis in (rows - top, columns - left))] = True
        counts.append(np.count_nonzero(boxes))
    if min(counts) == max(counts):
        return 0.0, 1.0
    filled = np.log2(counts)
    return float(np.clip(np.polyfit(halvings, filled, 1)[0], 0, 2)), float(np.corrcoef(halvings, filled)[0, 1] ** 2)


def _without_diagonals(centres: Binary) -> Binary:
    """A diagonal step slips past a box that a true line would cross, so each gets its corner."""
    lines = centres.copy()
    lines[:-1, :-1] |= centres[1:, :-1] & centres[:-1, 1:] & ~centres[1:, 1:]
    lines[:-1, 1:] |= centres[:-1, :-1] & centres[1:, 1:] & ~centres[1:, :-1]
    return lines


def _patches(depth: Floats) -> Binary:
    """About the parts that are wider than a branch."""
    radius = max(_LINE_RADIUS, _LINE_SHARE * max(depth.shape))
    reach = np.ones((2 * round(radius) + 3,) * 2, np.uint8)
    return cv2.dilate((depth > radius).view(np.uint8), reach).view(np.bool_) & (depth > 0)
