"""The translation between two frames of one camera."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import cast

import cv2
import numpy as np

from ctds.arrays import Floats, Image

type Offset = tuple[float, float]
"""(x, y) as fractions of the frame's width and height."""


@dataclass(frozen=True, slots=True)
class MotionConfig:
    thumbnail_side: int = 256
    max_contrast: float = 12
    """Thumbnails are clipped to this, so that a few bubbles do not outweigh the texture of the background."""
    min_response: float = 0.15
    """The height of the phase correlation peak, from 0 to 1, below which it is not a match."""
    max_residual_ratio: float = 0.8
    """A new offset must leave at most this fraction of the squared difference that the old one leaves."""
    min_scene_difference: float = 1.5
    """The median difference of two scenes, both in grey levels and in units of the contrast image."""
    scene_side: int = 32
    """Scenes are compared at this size, which averages out sensor noise."""


def make_thumbnail(contrast: Image, neutral_value: int, config: MotionConfig) -> Floats:
    """Return `contrast` less `neutral_value`, at a size that is quick to transform."""
    scale = min(config.thumbnail_side / max(contrast.shape), 1)
    height, width = (cv2.getOptimalDFTSize(max(round(side * scale), 8)) for side in contrast.shape)
    smoothed = cv2.blur(contrast, (3, 3))
    thumbnail = cv2.resize(smoothed, (width, height)).astype(np.float32) - np.float32(neutral_value)
    return cast(Floats, np.clip(thumbnail, -config.max_contrast, config.max_contrast))


def estimate_offset(reference: Floats, thumbnail: Floats, prior: Offset, config: MotionConfig) -> Offset | None:
    """Return how far the scene of `reference` has moved in `thumbnail`, or None if they do not correlate.

    `prior` is returned unless another offset fits clearly better, so a moving bubble is not taken for the camera.
    """
    height, width = thumbnail.shape
    window = _get_window(width, height)
    (x, y), response = cv2.phaseCorrelate(reference * window, thumbnail * window)
    if not response >= config.min_response or max(abs(x) / width, abs(y) / height) > 0.5:
        return None
    offset = x / width, y / height
    residual, prior_residual = (
        cv2.norm(*_crop_overlap(reference, thumbnail, candidate), cv2.NORM_L2SQR) / _get_overlap(candidate)
        for candidate in (offset, prior)
    )
    return offset if residual < config.max_residual_ratio * prior_residual else prior


def is_different_scene(reference: Floats, thumbnail: Floats, offset: Offset, gain: float, config: MotionConfig) -> bool:
    """Return True if most of the two aligned thumbnails differs as much as unrelated textures do.

    `gain` is the number of thumbnail units in one grey level.
    """
    crops, side = _crop_overlap(reference, thumbnail, offset), config.scene_side
    first, second = (cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA) for crop in crops)
    difference = np.median(np.abs(first - second))
    texture = np.median(np.abs(first - np.median(first)) + np.abs(second - np.median(second))) / 2
    if difference <= max(config.min_scene_difference * max(gain, 1), 0.8 * texture):
        return False
    # White noise, already averaged over 3x3 pixels, shrinks with the side of the cell that it is averaged over.
    noise = np.median(np.abs(crops[0] - crops[1])) * 3 * side / math.sqrt(crops[0].size)
    return bool(difference > noise)


def remove_offset(image: Image, offset: Offset, fill_value: int) -> Image:
    """Return `image` shifted back by `offset`, in whole pixels so that hairlines keep their contrast."""
    height, width = image.shape
    x, y = round(offset[0] * width), round(offset[1] * height)
    if x == y == 0:
        return image
    matrix = np.array([[1, 0, -x], [0, 1, -y]], np.float32)
    return cast(
        Image, cv2.warpAffine(image, matrix, (width, height), flags=cv2.INTER_NEAREST, borderValue=[fill_value])
    )


@lru_cache(4)
def _get_window(width: int, height: int) -> Floats:
    return cast(Floats, cv2.createHanningWindow((width, height), cv2.CV_32F))


def _get_overlap(offset: Offset) -> float:
    return (1 - abs(offset[0])) * (1 - abs(offset[1]))


def _crop_overlap(reference: Floats, thumbnail: Floats, offset: Offset) -> tuple[Floats, Floats]:
    """Return the parts of the two thumbnails that show the same region, aligned to a fraction of a pixel."""
    height, width = thumbnail.shape
    x, y = offset[0] * width, offset[1] * height
    size = max(int(width - abs(x)), 1), max(int(height - abs(y)), 1)
    # Half of the shift goes to each, so that interpolation blurs both alike.
    first, second = (
        cast(Floats, cv2.getRectSubPix(image, size, ((width - 1 + sign * x) / 2, (height - 1 + sign * y) / 2)))
        for image, sign in ((reference, -1), (thumbnail, 1))
    )
    return first, second
