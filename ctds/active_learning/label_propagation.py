"""Carrying a label over to another frame of a still camera."""

import cv2
import numpy as np

from ctds.arrays import Image, Mask, foreground
from ctds.imaging.ahe import to_grey

_BLACK = 12  # grey levels added before the logarithm, which would otherwise magnify the noise of dark parts
_FADED = 0.45  # of the trace's contrast: a pixel that is this much lighter is not burnt yet
_FAINTEST = 0.1  # log brightness: a trace with less contrast beyond the noise cannot be followed pixel by pixel
_VISIBLE = 0.05  # log brightness: the least change that counts
_RESTLESS = 0.04  # log brightness: two frames whose boards differ by more are not of one still scene


def carry_label(image: Image, predicted: Mask, other: Image, label: Mask) -> Mask | None:
    """`other`'s label where the two frames are alike, none where `image` is lighter, `predicted` where it is darker.

    So it serves for an earlier frame and for a later one. None when the camera, the light or the surface has changed.
    """
    if image.shape[:2] != other.shape[:2]:
        return None
    here, there = (np.log(to_grey(frame) + np.float32(_BLACK)) for frame in (image, other))
    trace = foreground(label)
    board = ~cv2.dilate((trace | (predicted != 0)).view(np.uint8), np.ones((9, 9), np.uint8)).view(np.bool_)
    if not board.any():
        return None
    change = here - there
    change -= np.median(change[board][::7])
    smooth = cv2.blur(change, (3, 3))
    noise = float(np.quantile(np.abs(smooth[board][::7]), 0.9))
    if noise > _RESTLESS:
        return None
    visible = max(_VISIBLE, 3 * noise)
    if not trace.any():
        return np.where(np.abs(smooth) > visible, predicted, np.uint8(0))
    beside = cv2.dilate(trace.view(np.uint8), np.ones((15, 15), np.uint8)).view(np.bool_) & ~trace
    contrast = float(np.median(there[beside]) - np.median(there[trace]))
    if contrast < _FAINTEST + visible:
        return None
    kept = np.where(trace, change < _FADED * contrast, smooth < -visible)
    return np.where(kept, np.where(trace, label, predicted), np.uint8(0))
