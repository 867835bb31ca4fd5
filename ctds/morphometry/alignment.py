"""Alignment of two images, confirmed by the texture of their background."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Floats, Image
from ctds.grouping.registration import register_images
from ctds.morphometry.config import VIEW_CONFIG, ViewConfig
from ctds.storage.calibrations import ImageSize

type Matrix = NDArray[np.float64]
"""(3, 3), acting on pixel coordinates (x, y, 1)."""

IDENTITY: Matrix = np.eye(3)
_MIN_SIDE = 16


def align_images(first: Image, second: Image, config: ViewConfig = VIEW_CONFIG) -> Matrix | None:
    """Return the map from pixels of `first` to pixels of `second`, both grey, or None unless they show one surface.

    Camera jitter between images of one size gives exactly `IDENTITY`.
    """
    if min(*first.shape, *second.shape) < _MIN_SIDE:
        return None
    matrix = _align_directly(first, second, config)
    if matrix is None:
        matrix = _align_by_features(first, second, config)
    if matrix is not None and first.shape == second.shape and is_jitter(matrix, _get_size(first), config):
        return IDENTITY
    return matrix


def is_jitter(matrix: Matrix, size: ImageSize, config: ViewConfig = VIEW_CONFIG) -> bool:
    """Return True if `matrix` leaves the scale and the corners of an image of `size` within the limits of `config`."""
    corners = get_corners(0, 0, *size)
    displacement = np.hypot(*(transform_points(matrix, corners) - corners).T).max()
    area_error = abs(np.linalg.det(matrix[:2, :2]) - 1)
    return bool(displacement <= get_jitter_limit(size, config) and area_error <= config.max_area_error)


def get_jitter_limit(size: ImageSize, config: ViewConfig = VIEW_CONFIG) -> float:
    return max(config.max_jitter_px, config.max_jitter_fraction * math.hypot(*size))


def get_corners(left: float, top: float, right: float, bottom: float) -> NDArray[np.float64]:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float64)


def transform_points(matrix: Matrix, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Apply `matrix` to (N, 2) `points`."""
    return np.asarray(cv2.perspectiveTransform(points[None], matrix)[0], np.float64)


def _align_directly(first: Image, second: Image, config: ViewConfig) -> Matrix | None:
    """Try a resize and a shift, which cost a small fraction of feature matching."""
    (width, height), (other_width, other_height) = _get_size(first), _get_size(second)
    if not math.isclose(width * other_height, height * other_width, rel_tol=config.max_aspect_error):
        return None
    size = _get_reduced_size(min(first, second, key=np.size), config)
    textures = [_extract_texture(image, size) for image in (first, second)]
    shift = IDENTITY.copy()
    if _measure_agreement(textures[0], textures[1], shift) < config.min_direct_agreement:
        shift[:2, 2] = cv2.phaseCorrelate(np.sign(textures[0]), np.sign(textures[1]))[0]
        if _measure_agreement(textures[0], textures[1], shift) < config.min_direct_agreement:
            return None
    matrix: Matrix = _get_resize_matrix(size, _get_size(second)) @ shift @ _get_resize_matrix(_get_size(first), size)
    return matrix


def _align_by_features(first: Image, second: Image, config: ViewConfig) -> Matrix | None:
    registration = register_images(first, second)
    if registration is None:
        return None
    matrix = np.asarray(registration.matrix, np.float64)
    # Both textures are extracted at one resolution on the surface, which neither image is enlarged to reach.
    zoom = math.sqrt(abs(np.linalg.det(matrix[:2, :2])))
    scale = min(1, zoom, math.sqrt(config.comparison_pixel_count / min(first.size, second.size / zoom**2)))
    first_size, second_size = _scale_size(first, scale), _scale_size(second, scale / zoom)
    reduced = (
        _get_resize_matrix(_get_size(second), second_size) @ matrix @ _get_resize_matrix(first_size, _get_size(first))
    )
    agreement = _measure_agreement(_extract_texture(first, first_size), _extract_texture(second, second_size), reduced)
    return matrix if agreement >= config.min_registered_agreement else None


def _measure_agreement(first_texture: Floats, second_texture: Floats, matrix: Matrix) -> float:
    """Return the median, over 3x3 tiles of the overlap, of the mean product of the textures' signs, from -1 to 1.

    Signs and the median keep a trace, however dark, from deciding the result. A flat tile scores 0.
    """
    height, width = second_texture.shape
    warped = cv2.warpPerspective(first_texture, matrix, (width, height))
    left, top, overlap_width, overlap_height = cv2.boundingRect((warped != 0).astype(np.uint8))
    if min(overlap_width, overlap_height) < _MIN_SIDE:
        return 0.0
    products = np.sign(warped * second_texture)[top : top + overlap_height, left : left + overlap_width]
    return float(np.median(cv2.resize(products, (3, 3), interpolation=cv2.INTER_AREA)))


def _extract_texture(image: Image, size: ImageSize) -> Floats:
    """Return the band-passed image at `size`, with zeros where it is flat."""
    values = cv2.resize(image, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    texture = cv2.GaussianBlur(values, (0, 0), 0.8) - cv2.GaussianBlur(values, (0, 0), 2)
    texture[np.abs(texture) < 0.01] = 0
    return cast(Floats, texture)


def _get_size(image: Image) -> ImageSize:
    return image.shape[1], image.shape[0]


def _get_reduced_size(image: Image, config: ViewConfig) -> ImageSize:
    return _scale_size(image, min(1, math.sqrt(config.comparison_pixel_count / image.size)))


def _scale_size(image: Image, scale: float) -> ImageSize:
    return max(1, round(image.shape[1] * scale)), max(1, round(image.shape[0] * scale))


def _get_resize_matrix(source_size: ImageSize, target_size: ImageSize) -> Matrix:
    x, y = np.divide(target_size, source_size)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
