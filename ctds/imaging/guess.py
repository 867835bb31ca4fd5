"""The label-free pre-labeller: what is darker than its surroundings, and no part of the rig, is taken for a trace."""

import math
from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from ctds.arrays import Binary, Image, Mask
from ctds.imaging.ahe import to_grey
from ctds.imaging.guess_branches import find_branches
from ctds.imaging.threshold import bradley_roth

_THIN, _THICK = "dendritic", "clustered"
_BRANCH_SIDE, _PATCH_SIDE = 1600, 440  # pixels; a larger image is reduced to look for each
_CHARRED = 0.5  # char is at least this much darker than the board, and an oil stain is not
_FRAGMENT = 0.1  # of the trace; the shape of a smaller part says little
_CORNER = 0.2  # of each side; screws and vignetting lie there


def guess_mask(image: Image, classes: Sequence[str], hint: int | None) -> Mask:
    """`guess_trace`, with a class for each part."""
    return classify_components(guess_trace(image), classes, hint)


def guess_trace(image: Image) -> Binary:
    """Where the image seems to show a trace, (H, W). Nowhere, if nothing stands out from the board."""
    full = to_grey(image)
    grey = _reduced(full, _BRANCH_SIDE)
    trace = find_branches(grey) | _find_patches(grey)
    if grey.shape == full.shape:
        return trace
    return cv2.resize(trace * np.uint8(255), full.shape[::-1]) > 127


def _reduced(grey: Image, side: int) -> Image:
    factor = math.ceil(max(grey.shape) / side)
    size = [max(length // factor, 1) for length in grey.shape[::-1]]
    return cast(Image, cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


def _find_patches(grey: Image) -> Binary:
    """Thick regions far darker than the board right beside them, each cut at its own level between the two."""
    small = _reduced(grey, _PATCH_SIDE)
    dark = bradley_roth(small, max(small.shape), _CHARRED).view(np.uint8)
    count, parts, boxes, middles = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(dark, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    )
    on_border = np.bincount(np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]]), minlength=count)
    in_corner = (np.abs(middles / small.shape[::-1] - 0.5) > 0.5 - _CORNER).all(axis=1)
    levels = np.zeros_like(small)
    for part in np.flatnonzero(((3 * on_border) ** 2 < boxes[:, cv2.CC_STAT_AREA]) & ~in_corner):
        left, top, width, height, _ = boxes[part]
        box = np.s_[max(top - 3, 0) : top + height + 3, max(left - 3, 0) : left + width + 3]
        inside = parts[box] == part
        near = cv2.dilate(inside.view(np.uint8), np.ones((7, 7), np.uint8)).view(np.bool_)
        if part and (beside := small[box][near & ~inside]).size:
            char, board = np.median(small[box][inside]), np.median(beside)
            if char < (1 - _CHARRED) * board:
                levels[box][near] = math.ceil(0.6 * char + 0.4 * board)
    levels = cast(Image, cv2.resize(levels, grey.shape[::-1], interpolation=cv2.INTER_NEAREST))
    return cv2.medianBlur(grey, 3) < levels


def classify_components(trace: Binary, classes: Sequence[str], hint: int | None) -> Mask:
    """Give each connected part of a trace a class: the 1-based `hint`, else the only class, else by its thickness.

    Thin parts are `dendritic` and thick ones `clustered`. Under other names, the first class stands for the thin and
    the second for the thick. A fragment takes the class of most of the trace.
    """
    pixels = trace.astype(np.uint8)
    if hint is not None or len(classes) == 1 or not trace.any():
        return pixels * np.uint8(hint or 1)
    names = [name.casefold() for name in classes]
    others = (index for index, name in enumerate(names, 1) if name not in (_THIN, _THICK))
    thin, thick = (names.index(name) + 1 if name in names else next(others) for name in (_THIN, _THICK))
    count, parts = cv2.connectedComponents(pixels)
    owners = parts[trace].astype(np.intp)
    area = np.maximum(np.bincount(owners, minlength=count), 1)
    depth = np.bincount(owners, cv2.distanceTransform(pixels, cv2.DIST_L2, 3)[trace], count) / area
    # A strip's mean depth is a quarter of its width, so this is its length over its width. A disc scores 1.8.
    slenderness = area / np.maximum(4 * depth - 2, 1) ** 2
    kinds = np.where((slenderness > 12) | (depth < 1.5), thin, thick)
    kinds[area < _FRAGMENT * len(owners)] = np.bincount(kinds[owners]).argmax()
    mask = np.zeros_like(pixels)
    mask[trace] = kinds[owners]
    return mask
