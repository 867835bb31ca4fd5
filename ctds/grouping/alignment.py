"""Aligning two thumbnails that differ by a flip and a small camera movement. It needs no keypoints."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy import fft

from ctds.arrays import Floats
from ctds.grouping.thumbnails import SIDE, compute_edges, compute_texture

_MAX_SHIFT_FRACTION = 0.15
_FLIPS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


@dataclass(frozen=True)
class Pose:
    """A flip, as the row and column steps, followed by a 2x3 inverse warp."""

    flip: tuple[int, int]
    warp: Floats

    def apply_flip(self, thumbnail: Floats) -> Floats:
        return thumbnail[:: self.flip[0], :: self.flip[1]].copy()

    def crop_overlap(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Return `first` and the aligned `second`, without the border that a shifted copy fills."""
        side = len(first)
        corners = np.array([[0, 0, side, side], [0, side, 0, side], [1, 1, 1, 1]])
        x, y = np.minimum(np.abs(self.warp @ corners - corners[:2]).max(axis=1) + 2.5, side / 4).astype(int)
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(
            self.apply_flip(second), self.warp, second.shape, flags=flags, borderMode=cv2.BORDER_REFLECT
        )
        return first[y:-y, x:-x], cast(Floats, warped[y:-y, x:-x])


def compute_correlation(first: Floats, second: Floats) -> float:
    """Return the cosine of two zero-mean arrays."""
    return float(cv2.sumElems(first * second)[0] / (cv2.norm(first) * cv2.norm(second) + 1e-6))


def propose_poses(first: Floats, second: Floats, first_texture: Floats, second_texture: Floats) -> Iterator[Pose]:
    """Yield poses that may align `second` with `first`, the cheapest first."""
    yield (pose := _find_shift(first_texture, second_texture))
    if len(first) > SIDE:
        # Fine texture converges only from nearby, so larger thumbnails start from the poses of small ones.
        small = [cast(Floats, cv2.resize(x, (SIDE, SIDE), interpolation=cv2.INTER_AREA)) for x in (first, second)]
        for pose in propose_poses(small[0], small[1], *map(compute_texture, small)):
            linear, scale = pose.warp[:, :2], len(first) / SIDE
            shift = scale * pose.warp[:, 2] + (scale - 1) / 2 * (1 - linear.sum(axis=1))
            yield (pose := Pose(pose.flip, np.column_stack([linear, shift])))
            yield from _refine_pose(first_texture, second_texture, pose)
        return
    yield from _refine_pose(first_texture, second_texture, pose)
    yield (pose := _find_shift(compute_edges(first), compute_edges(second)))
    yield from _refine_pose(first_texture, second_texture, pose)


def _refine_pose(first: Floats, second: Floats, pose: Pose) -> Iterator[Pose]:
    """Yield the pose with a slight scaling or rotation, if ECC converges on one."""
    if compute_correlation(*pose.crop_overlap(first, second)) < 0.15:
        return
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 0.002)
    second = pose.apply_flip(second)
    try:
        warp = cv2.findTransformECC(first, second, pose.warp.copy(), cv2.MOTION_AFFINE, criteria, None, 3)[1]  # type: ignore[call-overload]
    except cv2.error:  # how OpenCV reports that the fit does not converge
        return
    if np.abs(warp[:, :2] - pose.warp[:, :2]).max() < _MAX_SHIFT_FRACTION:
        yield Pose(pose.flip, cast(Floats, warp))


def _find_shift(first: Floats, second: Floats) -> Pose:
    """Return the flip and shift of `second` with the highest cross-correlation."""
    radius = round(_MAX_SHIFT_FRACTION * len(first))
    cross = fft.rfft2(np.stack([second[::rows, ::columns] for rows, columns in _FLIPS])) * fft.rfft2(first).conj()
    # Half whitened, so that streaks, which match at any shift along them, do not decide.
    surfaces = fft.irfft2(cross / np.sqrt(np.abs(cross) + 1e-6))
    shifts = np.arange(-radius - 1, radius + 2)
    window = np.asarray(surfaces[:, shifts][:, :, shifts], np.float32)
    inner = window[:, 1:-1, 1:-1]
    flip, y, x = np.unravel_index(inner.argmax(), inner.shape)
    dx = x - radius + _interpolate_peak(window[flip, y + 1, x : x + 3])
    dy = y - radius + _interpolate_peak(window[flip, y : y + 3, x + 1])
    return Pose(_FLIPS[flip], np.array([[1, 0, dx], [0, 1, dy]], np.float32))


def _interpolate_peak(values: Floats) -> float:
    """Return the offset from the middle of three values at which their parabola peaks."""
    left, middle, right = values.tolist()
    return float(max(-0.5, min(0.5, (right - left) / max(2 * (2 * middle - left - right), 1e-9))))
