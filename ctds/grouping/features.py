"""SIFT features of an image at a reduced resolution."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Floats, Image
from ctds.grouping.config import DEFAULT_CONFIG, RegistrationConfig
from ctds.imaging.ahe import to_grey

# A descriptor has 4x4 cells of 8 orientations. A mirror image reverses the cell rows and negates the orientations.
_MIRROR_PERMUTATION = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True, slots=True)
class Features:
    grey: Image
    """The reduced image, (H, W)."""
    original_size: tuple[int, int]
    """Width and height before the reduction."""
    points: Floats
    """(N, 2) x and y in `grey`."""
    descriptors: NDArray[np.uint8]
    """(N, 128)."""

    def get_unit_descriptors(self, *, mirrored: bool = False) -> Floats:
        """Return RootSIFT descriptors of unit length, or those that the mirror image would have."""
        values = (self.descriptors[:, _MIRROR_PERMUTATION] if mirrored else self.descriptors).astype(np.float32)
        return cast(Floats, np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1)))


def extract_features(image: Image, config: RegistrationConfig = DEFAULT_CONFIG.registration) -> Features:
    """Return the features of a grey or RGB image, reduced to at most `config.feature_pixel_count` pixels."""
    grey = to_grey(image)
    height, width = grey.shape
    scale = math.sqrt(config.feature_pixel_count / grey.size)
    if scale < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        grey = cast(Image, cv2.resize(grey, size, interpolation=cv2.INTER_AREA))
    points, descriptors = [np.empty((0, 2), np.float32)], [np.empty((0, 128), np.uint8)]
    level = grey
    for octave, keypoint_count in enumerate(config.keypoint_counts):
        sift = cv2.SIFT.create(keypoint_count, sigma=1.3, enable_precise_upscale=True)
        keypoints, values = sift.detectAndCompute(_normalise_contrast(level), None)
        if keypoints:
            points.append(2**octave * np.array([keypoint.pt for keypoint in keypoints], np.float32))
            descriptors.append(values.astype(np.uint8))
        level = cast(Image, cv2.pyrDown(level))
    return Features(grey, (width, height), np.concatenate(points), np.concatenate(descriptors))


def _normalise_contrast(grey: Image) -> Image:
    """Equalise local contrast, so that faint texture gets keypoints beside a trace or an electrode."""
    values = grey.astype(np.float32)
    detail = values - cv2.GaussianBlur(values, (0, 0), 8)
    spread = cv2.GaussianBlur(np.abs(cv2.GaussianBlur(detail, (0, 0), 1)), (0, 0), 8)
    return cast(Image, (128 + 32 * detail / (spread + 1)).clip(0, 255).astype(np.uint8))
