"""From pixels to millimetres on the specimen's plane."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from ctds.errors import InputError
from ctds.records import Record

type Point = tuple[float, float]
"""(x, y) in pixels of the upright image, from its top left."""
type Row = tuple[float, float, float]
type Homography = tuple[Row, Row, Row]

_FLATTEST_CORNER = math.sin(math.radians(5))


class Calibration(Record):
    """What is known of the camera's view. Either part may be missing."""

    to_mm: Homography | None = Field(default=None, description="Maps a pixel (x, y, 1) to the board, in millimetres.")
    electrode: Point | None = Field(default=None, description="The electrode's tip, as a pixel (x, y).")


def from_scale(mm_per_pixel: float) -> Homography:
    """For a camera that faces the board squarely."""
    _require_positive(mm_per_pixel, "the scale")
    return (mm_per_pixel, 0, 0), (0, mm_per_pixel, 0), (0, 0, 1)


def from_points(one: Point, other: Point, mm: float) -> Homography:
    """For a camera that faces the board squarely, from two pixels that lie `mm` apart."""
    _require_positive(mm, "the distance between the points")
    if not 1 <= math.dist(one, other) < math.inf:
        raise InputError("the two points must be different pixels. Choose two that lie far apart.")
    return from_scale(mm / math.dist(one, other))


def from_corners(corners: Sequence[Point], width_mm: float, height_mm: float) -> Homography:
    """For a tilted board, from its corners in order around it. The side from the first to the second is the width."""
    _require_positive(width_mm, "the board's width")
    _require_positive(height_mm, "the board's height")
    quad = np.array(corners, np.float64)
    if quad.shape != (4, 2) or not np.isfinite(quad).all():
        raise InputError("a board has four corners, each a pixel X,Y.")
    sides = np.roll(quad, -1, axis=0) - quad
    (x, y), lengths = sides.T, np.maximum(np.hypot(*sides.T), 1)
    turns = (x * np.roll(y, 1) - y * np.roll(x, 1)) / (lengths * np.roll(lengths, 1))
    if np.abs(turns).min() < _FLATTEST_CORNER:
        raise InputError("three of the corners are collinear, or two coincide. Give the board's four corners.")
    if abs(np.sign(turns).sum()) != 4:
        raise InputError(
            "the corners are not in order around the board. Give top left, top right, bottom right, bottom left."
        )
    board = np.array([(0, 0), (width_mm, 0), (width_mm, height_mm), (0, height_mm)], np.float32)
    return to_homography(np.asarray(cv2.getPerspectiveTransform(quad.astype(np.float32), board)))


def to_homography(matrix: NDArray[np.float64]) -> Homography:
    """Convert a (3, 3) array to hashable tuples."""
    first, second, third = map(tuple, matrix.tolist())
    return first, second, third


def project(to_mm: Homography, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where pixels, (N, 2), lie on the board."""
    matrix = np.array(to_mm, np.float64)
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return np.asarray(mapped[:, :2] / mapped[:, 2:])


def pixel_areas(to_mm: Homography, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mm² of board that each of the pixels, (N, 2), covers."""
    depth = points @ to_mm[2][:2] + to_mm[2][2]
    areas: NDArray[np.float64] = np.abs(np.linalg.det(to_mm) / (depth * depth * depth))
    return areas


def pixel_size(to_mm: Homography, at: Point) -> float:
    """The side in mm of a square as large as the pixel `at`."""
    return math.sqrt(pixel_areas(to_mm, np.array([at], np.float64))[0])


def _require_positive(value: float, name: str) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be a number of millimetres above zero, not {value:g}.")
