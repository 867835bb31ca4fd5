"""Registration of two images: matched features, RANSAC, then photometric verification."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Binary, Floats, Image
from ctds.grouping.alignment import compute_correlation
from ctds.grouping.comparison import Comparison, has_same_background, measure_changed_darkness
from ctds.grouping.config import DEFAULT_CONFIG, RegistrationConfig
from ctds.grouping.features import Features, extract_features
from ctds.grouping.thumbnails import BLACK_OFFSET, compute_edges, compute_texture

type Matrix = NDArray[np.float64]

_MIRROR = np.diag([-1.0, 1, 1])


@dataclass(frozen=True, slots=True)
class Registration:
    matrix: Matrix
    """(3, 3) affine map from pixel coordinates (x, y, 1) of the first image to those of the second."""
    comparison: Comparison
    """Of the two images where they overlap."""
    overlap_fraction: float
    """The overlap's area over that of the smaller field of view."""


def register_images(
    first: Image, second: Image, config: RegistrationConfig = DEFAULT_CONFIG.registration
) -> Registration | None:
    """Return the affine map between two uint8 images of any sizes, or None unless they show the same view."""
    return register_features(extract_features(first, config), extract_features(second, config), config)


def register_features(
    first: Features, second: Features, config: RegistrationConfig = DEFAULT_CONFIG.registration
) -> Registration | None:
    """`register_images` on features that are already extracted."""
    best, best_correlation = None, config.min_view_correlation
    for matrix in _estimate_matrices(first, second, config):
        if not _passes_coarse_test(first.grey, second.grey, matrix, config):
            continue
        candidate = _verify_matrix(first, second, matrix, config)
        if candidate and candidate.comparison.correlation > best_correlation:
            best, best_correlation = candidate, candidate.comparison.correlation
        if best_correlation >= config.min_outline_correlation:
            break
    return best


def _estimate_matrices(first: Features, second: Features, config: RegistrationConfig) -> Iterator[Matrix]:
    """Yield plausible maps between the reduced images: a similarity and an affine one, direct and then mirrored."""
    if min(len(first.points), len(second.points)) < config.min_inlier_count:
        return
    second_descriptors = second.get_unit_descriptors()
    for is_mirrored in (False, True):
        cosines = first.get_unit_descriptors(mirrored=is_mirrored) @ second_descriptors.T
        rows, nearest = np.arange(len(cosines)), cosines.argmax(axis=1)
        is_mutual = cosines[rows, nearest] >= cosines.max(axis=0)[nearest]
        squared_distances = 1 - cosines[rows, nearest]
        cosines[rows, nearest] = -1
        is_match = is_mutual & (squared_distances < config.max_distance_ratio**2 * (1 - cosines.max(axis=1)))
        if is_match.sum() < config.min_inlier_count:
            continue
        reflection = _MIRROR if is_mirrored else np.eye(3)
        sources, targets = first.points[is_match] @ reflection[:2, :2], second.points[nearest[is_match]]
        for estimate in (cv2.estimateAffinePartial2D, cv2.estimateAffine2D):
            matrix, inliers = estimate(
                sources, targets, ransacReprojThreshold=config.max_reprojection_error_px, maxIters=500
            )
            if matrix is not None and inliers.sum() >= config.min_inlier_count and np.isfinite(matrix).all():
                largest, smallest = np.linalg.svd(matrix[:, :2], compute_uv=False)
                is_in_range = 1 / config.max_scale < smallest and largest < config.max_scale
                if is_in_range and largest < config.max_anisotropy * smallest:
                    yield np.vstack([matrix, [0, 0, 1]]) @ reflection


def _passes_coarse_test(first: Image, second: Image, matrix: Matrix, config: RegistrationConfig) -> bool:
    """Return False for a map that aligns only a part of the rig, at a fraction of the cost of `_verify_matrix`."""
    area_ratio = abs(np.linalg.det(matrix))
    if not 1 / config.max_coarse_area_ratio < area_ratio < config.max_coarse_area_ratio:
        return True
    if area_ratio > 1:
        first, second, matrix = second, first, np.linalg.inv(matrix)
    # `pyrDown` keeps the even pixels, so it halves the translation and nothing else.
    one, other, warp = cv2.pyrDown(first), cv2.pyrDown(second), matrix[:2] * [1, 1, 0.5]
    size = other.shape[::-1]
    content = cv2.warpAffine(_find_content(cast(Image, one)), warp, size, flags=cv2.INTER_NEAREST)
    interior = cv2.erode(content & _find_content(cast(Image, other)), np.ones((5, 5), np.uint8), borderValue=0) > 0
    warped = cv2.warpAffine(one.astype(np.float32), warp, size, borderMode=cv2.BORDER_REFLECT)
    pair = [cast(Floats, np.log(x + np.float32(BLACK_OFFSET))) for x in (warped, other)]
    return bool(interior.any()) and any(
        compute_correlation(*(describe(x)[interior] for x in pair)) >= threshold
        for describe, threshold in (
            (compute_texture, config.min_coarse_texture_correlation),
            (compute_edges, config.min_coarse_edge_correlation),
        )
    )


def _verify_matrix(
    first: Features, second: Features, matrix: Matrix, config: RegistrationConfig
) -> Registration | None:
    """Compare the overlap in the coarser image's frame. None if it is too small to be evidence."""
    area_ratio = abs(np.linalg.det(matrix))
    matrices = (matrix, np.eye(3)) if area_ratio <= 1 else (np.eye(3), np.linalg.inv(matrix))
    shape = (second if area_ratio <= 1 else first).grey.shape
    (one, is_in_first), (other, is_in_second) = (
        _warp_log_brightness(features.grey, warp, shape)
        for features, warp in zip((first, second), matrices, strict=True)
    )
    is_overlap = is_in_first & is_in_second
    areas = (x.grey.size * abs(np.linalg.det(warp)) for x, warp in zip((first, second), matrices, strict=True))
    overlap_fraction = min(float(is_overlap.sum() / min(areas)), 1.0)
    if is_overlap.sum() < config.min_overlap_pixel_count or overlap_fraction < config.min_overlap_fraction:
        return None
    is_large = overlap_fraction >= config.min_inexact_overlap_fraction
    # Outside the overlap the two are made equal, so that nothing there counts as a change.
    one = np.where(is_overlap, one, other + np.median((one - other)[is_overlap]))
    x, y, width, height = cv2.boundingRect(is_overlap.astype(np.uint8))
    size = max(width // 2, 1), max(height // 2, 1)
    one, other, coverage = (
        cast(Floats, cv2.resize(array[y : y + height, x : x + width], size, interpolation=cv2.INTER_AREA))
        for array in (one, other, is_overlap.astype(np.float32))
    )
    interior = cv2.erode(coverage, np.ones((5, 5), np.uint8), borderValue=0) > 0.99
    if 8 * interior.sum() < config.min_overlap_pixel_count:
        return None
    texture_correlation = compute_correlation(compute_texture(one)[interior], compute_texture(other)[interior])
    # A small overlap may hold nothing but one part of the rig, such as a screw, which correlates moderately.
    if not is_large and texture_correlation < config.min_exact_correlation:
        return None
    first_edges, second_edges = compute_edges(one)[interior], compute_edges(other)[interior]
    # On a background with nothing but noise, the outlines are the only evidence.
    outline_correlation = compute_correlation(first_edges, second_edges)
    has_outline = outline_correlation >= config.min_outline_correlation and (
        texture_correlation >= config.min_exact_correlation or (is_large and has_same_background(one, other))
    )
    comparison = Comparison(
        texture_correlation, outline_correlation if has_outline else 0.0, *measure_changed_darkness(one, other)
    )
    full_matrix = np.linalg.inv(_get_reduction_matrix(second)) @ matrix @ _get_reduction_matrix(first)
    return Registration(full_matrix, comparison, overlap_fraction)


def _warp_log_brightness(grey: Image, matrix: Matrix, shape: tuple[int, ...]) -> tuple[Floats, Binary]:
    """Return the warped log brightness, antialiased to one pixel of the target, and where it has content."""
    sigma = 1 / math.sqrt(abs(np.linalg.det(matrix)))
    blurred = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)
    warped = cv2.warpAffine(blurred, matrix[:2], shape[::-1], borderMode=cv2.BORDER_REFLECT)
    content = cv2.warpAffine(_find_content(grey), matrix[:2], shape[::-1], flags=cv2.INTER_NEAREST)
    is_content = cv2.erode(content, np.ones((5, 5), np.uint8), borderValue=0) > 0
    return cast(Floats, np.log(warped + np.float32(BLACK_OFFSET))), is_content


def _find_content(grey: Image) -> Image:
    """Return 0 on the black or white padding that a rotation or a letterbox leaves at the border, and 1 elsewhere."""
    is_extreme = cv2.morphologyEx(((grey < 6) | (grey > 252)).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3)))
    padded = cv2.copyMakeBorder(is_extreme, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    cv2.floodFill(padded, None, (0, 0), 2)
    return cast(Image, cv2.erode((padded[1:-1, 1:-1] != 2).astype(np.uint8), np.ones((3, 3), np.uint8)))


def _get_reduction_matrix(features: Features) -> Matrix:
    return get_resize_matrix(features.original_size, features.grey.shape[::-1])


def get_resize_matrix(source_size: tuple[int, ...], target_size: tuple[int, ...]) -> Matrix:
    """Return the map of pixel coordinates under a resize. Sizes are (width, height)."""
    x, y = np.divide(target_size, source_size)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
