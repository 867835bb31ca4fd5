"""The photometric comparison of two thumbnails: whether they show one scene, and how their traces differ."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from ctds.arrays import Floats, Image
from ctds.grouping.alignment import compute_correlation, propose_poses
from ctds.grouping.thumbnails import (
    MIN_CONTRAST,
    NOISE_NORM_FACTOR,
    SIDE,
    compute_black_hat,
    compute_dark_features,
    compute_edges,
    compute_texture,
    estimate_median_magnitude,
    make_thumbnail,
)

MIN_TEXTURE_CORRELATION = 0.55  # from which two thumbnails show one scene
MIN_DARK_FEATURE_CORRELATION = 0.5
MIN_DARKNESS = 0.1  # log brightness, summed over a fingerprint's pixels, from which a difference is a dark feature

_CONCLUSIVE_CORRELATION = 0.9
_MAX_DETAIL_SIDE = 256


@dataclass(frozen=True, slots=True)
class Comparison:
    texture_correlation: float
    dark_feature_correlation: float
    """The evidence on a background too smooth to have a texture, and 0 elsewhere."""
    lost_darkness: float
    """Of the dark features that only the first image has."""
    gained_darkness: float
    """Of the dark features that only the second image has."""

    @property
    def is_similar(self) -> bool:
        """One scene, though perhaps with different traces."""
        return (
            self.texture_correlation >= MIN_TEXTURE_CORRELATION
            or self.dark_feature_correlation >= MIN_DARK_FEATURE_CORRELATION
        )

    @property
    def correlation(self) -> float:
        return max(self.texture_correlation, self.dark_feature_correlation)

    @property
    def changed_darkness(self) -> float:
        return self.lost_darkness + self.gained_darkness

    @property
    def has_loss(self) -> bool:
        return self.lost_darkness >= MIN_DARKNESS

    @property
    def has_gain(self) -> bool:
        return self.gained_darkness >= MIN_DARKNESS

    @property
    def is_divergent(self) -> bool:
        """Each has dark features that the other lacks. A trace only grows, so these are two traces."""
        return self.has_loss and self.has_gain

    @property
    def is_unchanged(self) -> bool:
        """One scene with the same dark features."""
        return self.is_similar and not self.has_loss and not self.has_gain


def has_same_background(first: Floats, second: Floats) -> bool:
    """Return True if most pixels differ by noise alone. Two boards also differ at low frequencies."""
    difference = first - second
    coarse = cast(Floats, cv2.resize(difference, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA))
    coarse_edge, fine_edge = (estimate_median_magnitude(compute_edges(x)) for x in (coarse, difference))
    return coarse_edge < 0.9 * fine_edge + 0.0005


def correlate_dark_features(first: Floats, second: Floats) -> float:
    """Return the correlation of the dark features, or 0 if the backgrounds differ."""
    if not has_same_background(first, second):
        return 0.0
    one, other = (compute_dark_features(compute_black_hat(x)) for x in (first, second))
    # The floor keeps a few noise pixels, which coincide by chance, from counting.
    floor = (NOISE_NORM_FACTOR * estimate_median_magnitude(compute_edges(first - second))) ** 2 + 1e-6
    return float(cv2.sumElems(one * other)[0] / (cv2.norm(one) * cv2.norm(other) + floor))


def compare_thumbnails(first: Floats, second: Floats) -> Comparison:
    """Align two square thumbnails of one size, and measure what they share and what each has alone."""
    textures = compute_texture(first), compute_texture(second)
    best = _compare_aligned(first, second, compute_correlation(*textures), is_moved=False)
    # At high resolution a chance fit of the rig must not end the search for the texture's.
    sufficient = MIN_TEXTURE_CORRELATION if len(first) <= SIDE else _CONCLUSIVE_CORRELATION
    if best.is_unchanged and best.correlation >= sufficient:
        return best
    for pose in propose_poses(first, second, *textures):
        overlap = pose.crop_overlap(first, second)
        candidate = _compare_aligned(*overlap, compute_correlation(*map(compute_texture, overlap)), is_moved=True)
        # A shift hides the border, where the traces may differ, so it has to improve the correlation.
        is_better = (
            candidate.texture_correlation > best.texture_correlation + 0.01
            or candidate.dark_feature_correlation > best.dark_feature_correlation + 0.01
            or not best.is_similar
        )
        if candidate.is_similar and is_better:
            best = candidate
        if (best.is_unchanged or (best.is_similar and not is_better)) and best.correlation >= sufficient:
            break
    return best


def compare_in_detail(first_grey: Image, second_grey: Image) -> Comparison:
    """`compare_thumbnails` at half the coarser image's size, which leaves out compression and resampling artefacts."""
    side = int(np.clip(min(*first_grey.shape, *second_grey.shape) // 2, SIDE, _MAX_DETAIL_SIDE))
    return compare_thumbnails(make_thumbnail(first_grey, side), make_thumbnail(second_grey, side))


def measure_changed_darkness(first: Floats, second: Floats) -> tuple[float, float]:
    """Return the darkness of what only `first` has and of what only `second` has, beyond noise and misalignment."""
    difference = first - second
    difference -= _estimate_illumination(difference)
    one, other = _estimate_illumination(first) - first, _estimate_illumination(second) - second
    # A shared edge never aligns exactly, and a shared feature's contrast depends on the exposure.
    gradient = np.minimum(*(cv2.morphologyEx(x, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) for x in (one, other)))
    noise = max(MIN_CONTRAST, 6 * estimate_median_magnitude(difference))
    tolerance = noise + 0.25 * gradient + 0.4 * np.maximum(np.minimum(one, other), 0)
    lost, gained = np.minimum(-difference, one) - tolerance, np.minimum(difference, other) - tolerance
    return float(np.maximum(lost, 0).mean()) * SIDE**2, float(np.maximum(gained, 0).mean()) * SIDE**2


def _compare_aligned(first: Floats, second: Floats, texture_correlation: float, *, is_moved: bool) -> Comparison:
    dark_feature_correlation = 0.0
    if texture_correlation < _CONCLUSIVE_CORRELATION and not is_moved:
        dark_feature_correlation = correlate_dark_features(first, second)
    elif texture_correlation < _CONCLUSIVE_CORRELATION:
        # Any two blobs can be moved onto each other, so after a move their outlines must agree.
        edge_correlation = compute_correlation(compute_edges(first), compute_edges(second))
        if edge_correlation >= _CONCLUSIVE_CORRELATION and has_same_background(first, second):
            dark_feature_correlation = edge_correlation
    return Comparison(texture_correlation, dark_feature_correlation, *measure_changed_darkness(first, second))


def _estimate_illumination(thumbnail: Floats) -> Floats:
    """Return a wide median, which a trace hardly moves."""
    coarse = cv2.medianBlur(cv2.resize(thumbnail, (8, 8), interpolation=cv2.INTER_NEAREST_EXACT), 5)
    return cast(Floats, cv2.resize(coarse, thumbnail.shape[::-1], interpolation=cv2.INTER_LINEAR))
