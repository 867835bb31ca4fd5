"""The size and shape of a trace, in pixels and, where the camera is calibrated, in millimetres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from ctds.arrays import Binary, Floats
from ctds.morphometry.calibration import Calibration, Homography, Point, from_scale, pixel_areas, project
from ctds.morphometry.fractal import box_dimension
from ctds.morphometry.skeleton import Skeleton, trace_skeleton
from ctds.morphometry.thinning import thin
from ctds.records import Record

_PINHOLE = 6  # pixels; a hole of this size is noise, and makes no loop


class Shape(Record):
    """Measurements of one trace. Millimetres are None without a scale, and reach without an electrode."""

    area_px: int
    perimeter_px: float
    length_px: float
    tips: int
    branch_points: int
    components: int
    mean_width_px: float
    longest_path_px: float
    reach_px: float | None
    fractal_dimension: float | None
    fractal_r2: float | None
    area_mm2: float | None = None
    perimeter_mm: float | None = None
    length_mm: float | None = None
    mean_width_mm: float | None = None
    longest_path_mm: float | None = None
    reach_mm: float | None = None


@dataclass(frozen=True, slots=True)
class _Geometry:
    """A trace as points and lines, which can be carried onto the board's plane."""

    origin: Point
    """The image pixel at which the coordinates below start."""
    pixels: NDArray[np.float64]
    edges: NDArray[np.float64]
    """(N, 4): both ends of each side of the outlines, which pass through the centres of the outermost pixels."""
    euler: int
    """Components less holes."""
    skeleton: Skeleton


def measure_trace(trace: Binary, calibration: Calibration | None = None) -> Shape:
    """Measure all of `trace`, (H, W). An empty one gives zeros, and no dimension."""
    calibration = calibration or Calibration()
    left, top, width, height = cv2.boundingRect(trace.astype(np.uint8))
    crop = np.pad(trace[top : top + height, left : left + width], 1)
    contours, _ = cv2.findContours(crop.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    holes = [contour for contour in contours if cv2.contourArea(contour, oriented=True) > 0]
    solid = _fill_pinholes(crop, holes)
    centres, depth = thin(solid.view(np.bool_)), cast(Floats, cv2.distanceTransform(solid, cv2.DIST_L2, 5))
    skeleton = trace_skeleton(centres, depth)
    components = len(contours) - len(holes)
    pixels = np.column_stack(np.divmod(np.flatnonzero(crop), crop.shape[1])[::-1]).astype(np.float64)
    geometry = _Geometry((left - 1, top - 1), pixels, _edges(contours), components - len(holes), skeleton)

    sizes = _sizes(geometry, from_scale(1), calibration.electrode, "px")
    if calibration.to_mm:
        sizes |= _sizes(geometry, calibration.to_mm, calibration.electrode, "mm")
    dimension, fit = box_dimension(centres, depth) or (None, None)
    return Shape(
        **sizes,
        tips=skeleton.tips,
        branch_points=skeleton.branch_points,
        components=components,
        fractal_dimension=dimension,
        fractal_r2=fit,
    )


def _fill_pinholes(trace: Binary, holes: Sequence[MatLike]) -> NDArray[np.uint8]:
    solid = trace.astype(np.uint8)
    for hole in holes:
        # A hole's contour runs through the pixels around it, and Pick's theorem counts those inside.
        if cv2.contourArea(hole) - len(hole) / 2 + 1 <= _PINHOLE:
            cv2.fillPoly(solid, [hole], 1)
    return solid


def _edges(contours: Sequence[MatLike]) -> NDArray[np.float64]:
    """The sides of polygons that follow the contours but not their pixel staircase."""
    polygons = [cv2.approxPolyDP(contour, 1.0, closed=True)[:, 0] for contour in contours]
    following = [part for corners in polygons for part in (corners[1:], corners[:1])]
    return np.hstack([np.concatenate([np.empty((0, 2)), *ends]) for ends in (polygons, following)])


def _sizes(geometry: _Geometry, view: Homography, electrode: Point | None, unit: str) -> dict[str, Any]:
    """The fields of `Shape` that have a unit, measured on the plane that `view` maps to."""

    def place(points: NDArray[np.float64]) -> NDArray[np.float64]:
        return project(view, points + geometry.origin)

    area = float(pixel_areas(view, geometry.pixels + geometry.origin).sum())
    starts, ends = place(geometry.edges[:, :2]), place(geometry.edges[:, 2:])
    # The true edge lies half a pixel further out, which adds π pixels to a component and takes as many from a hole.
    pixel = math.sqrt(area / max(len(geometry.pixels), 1))
    perimeter = float(np.hypot(*(ends - starts).T).sum()) + math.pi * pixel * geometry.euler
    # The width of round-ended ribbons with this area and perimeter, which for a disc is its diameter.
    span = perimeter + math.sqrt(max(perimeter**2 - 4 * math.pi * geometry.euler * area, 0))
    vertices, segments = place(geometry.skeleton.vertices), geometry.skeleton.segments
    lengths = np.hypot(*(vertices[segments[:, 0]] - vertices[segments[:, 1]]).T)
    reach = None
    if electrode:
        reach = float(np.hypot(*(starts - project(view, np.array([electrode]))).T).max(initial=0))
    return {
        "area_px" if unit == "px" else "area_mm2": area,
        f"perimeter_{unit}": perimeter,
        f"length_{unit}": float(lengths.sum()),
        f"mean_width_{unit}": 4 * area / span if area else 0.0,
        f"longest_path_{unit}": _longest_path(segments, lengths),
        f"reach_{unit}": reach,
    }


def _longest_path(segments: NDArray[np.intp], lengths: NDArray[np.float64]) -> float:
    """Between the two vertices that lie furthest apart along the lines. Exact for trees; loops may shorten it."""
    if not len(segments):
        return 0.0
    size = int(segments.max()) + 1
    _, once = np.unique(segments @ [size, 1], return_index=True)
    graph = coo_array((lengths[once], segments[once].T.astype(np.int32)), (size, size)).tocsr()
    _, part = connected_components(graph, directed=False)
    far = np.zeros(size)
    for _ in range(2):
        order = np.argsort(-far)
        furthest = order[np.unique(part[order], return_index=True)[1]]
        far = dijkstra(graph, directed=False, indices=furthest, min_only=True)
    return float(far.max())
