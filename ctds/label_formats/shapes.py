"""Geometry as pixels. Vertices are validated here, before any reaches a library's C code."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import ArrayLike, NDArray

from ctds.arrays import Binary
from ctds.errors import InputError
from ctds.label_formats import rle

type Vertices = NDArray[np.float64]
"""(N, 2) x and y in pixels."""

MAX_VERTICES = 1_000_000
MAX_OUTLINE_PX = 5_000_000
"""pycocotools takes about 100 bytes for each pixel of outline."""
_MAX_SQUARED_CROSSINGS = 10**9
"""OpenCV takes time in proportion to the square of the edges that cross a row: a few seconds at this sum."""


class Patch(NamedTuple):
    """Pixels that lie wholly inside the image, with their top left corner."""

    x: int
    y: int
    pixels: Binary

    def fill(self, canvas: NDArray[np.uint8] | Binary, value: int) -> None:
        """Set the patch's pixels to `value` in `canvas`, which has the image's shape."""
        height, width = self.pixels.shape
        np.copyto(canvas[self.y : self.y + height, self.x : self.x + width], value, "unsafe", self.pixels)


EMPTY_PATCH = Patch(0, 0, np.zeros((0, 0), bool))


def validate_vertices(points: ArrayLike, width: int, height: int) -> Vertices:
    """Return `points`, given as pairs or as a flat list, or raise `InputError` if they exceed a limit."""
    flat = np.asarray(points, np.float64).ravel()
    if flat.size % 2:
        raise InputError("a shape has an odd number of coordinates")
    vertices = flat.reshape(-1, 2)
    extent = np.abs(flat).max(initial=0)
    if not extent <= min(10 * max(width, height), MAX_OUTLINE_PX):
        raise InputError(f"a shape lies far outside the image of {width}x{height} pixels")
    if flat.size * extent <= MAX_OUTLINE_PX and len(vertices) ** 2 * (height + 1) <= _MAX_SQUARED_CROSSINGS:
        return vertices  # too few to reach a limit
    previous = np.roll(vertices, 1, axis=0)
    if len(vertices) > MAX_VERTICES or np.abs(vertices - previous).max(axis=1).sum() > MAX_OUTLINE_PX:
        raise InputError(
            f"a shape is past the limit of {MAX_VERTICES:,} vertices or {MAX_OUTLINE_PX:,} pixels of outline"
        )
    rows = np.sort([vertices[:, 1], previous[:, 1]], axis=0).clip(0, height).astype(int)
    crossings = (np.bincount(rows[0], minlength=height + 1) - np.bincount(rows[1], minlength=height + 1)).cumsum()
    if crossings @ crossings > _MAX_SQUARED_CROSSINGS:
        raise InputError("a shape is past the limit of how often its outline may cross the same rows")
    return vertices


def clip_patch(x: int, y: int, pixels: Binary, width: int, height: int) -> Patch:
    """Return the part inside the image of `pixels`, whose top left corner is at `x`, `y`."""
    if x >= width or y >= height:
        return EMPTY_PATCH
    return Patch(max(x, 0), max(y, 0), pixels[max(-y, 0) : height - y, max(-x, 0) : width - x])


def dilate_patch(patch: Patch, radius_px: int, width: int, height: int) -> Patch:
    if not patch.pixels.size:
        return patch
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius_px + 1, 2 * radius_px + 1))
    pixels = cv2.dilate(np.pad(patch.pixels, radius_px).astype(np.uint8), kernel)
    return clip_patch(patch.x - radius_px, patch.y - radius_px, pixels.view(bool), width, height)


def _get_window(vertices: Vertices | NDArray[np.int32], width: int, height: int) -> tuple[int, int, int, int]:
    """Return the left, top, right and bottom of the part of the image that a shape may touch."""
    left, top = np.clip(vertices.min(axis=0) - 1, 0, (width - 1, height - 1)).astype(int).tolist()
    right, bottom = np.clip(vertices.max(axis=0) + 2, 1, (width, height)).astype(int).tolist()
    return left, top, right, bottom


def rasterise_polygon(points: ArrayLike, width: int, height: int) -> Patch:
    """Return the pixels whose centres a polygon covers, as pycocotools has them.

    A polygon that is too thin to cover any centre gives the pixels along its outline.
    """
    from pycocotools.mask import frPyObjects

    vertices = validate_vertices(points, width, height)
    if len(vertices) < 3:
        return EMPTY_PATCH
    counts = frPyObjects([vertices.ravel().tolist()], height, width)[0]["counts"]
    patch = rasterise_column_runs(counts, width, height)
    return patch if patch.pixels.size else rasterise_pixel_polygon(vertices, width, height)


def rasterise_column_runs(counts: Sequence[int] | str | bytes, width: int, height: int) -> Patch:
    """Return the pixels of COCO's run lengths, which go down each column."""
    left, columns = rle.expand(counts, width, height)
    return Patch(left, 0, cv2.transpose(columns.view(np.uint8)).view(bool)) if columns.size else EMPTY_PATCH


def rasterise_pixel_polygon(points: ArrayLike, width: int, height: int) -> Patch:
    """Return a polygon with its outline, which runs through the pixels that hold its vertices."""
    return _rasterise_with_opencv(points, width, height, is_filled=True)


def rasterise_polyline(points: ArrayLike, width: int, height: int) -> Patch:
    """Return a line one pixel wide through `points`. A single point gives its pixel."""
    return _rasterise_with_opencv(points, width, height, is_filled=False)


def _rasterise_with_opencv(points: ArrayLike, width: int, height: int, *, is_filled: bool) -> Patch:
    vertices = np.floor(validate_vertices(points, width, height)).astype(np.int32)
    if not len(vertices):
        return EMPTY_PATCH
    left, top, right, bottom = _get_window(vertices, width, height)
    canvas = np.zeros((bottom - top, right - left), np.uint8)
    if is_filled:
        cv2.fillPoly(canvas, [vertices], 1, offset=(-left, -top))
    else:
        # OpenCV draws nothing for one vertex, so the last is repeated.
        cv2.polylines(canvas, [np.vstack([vertices, vertices[-1:]]) - np.array([left, top], np.int32)], False, 1)
    return Patch(left, top, canvas.view(bool))


def rasterise_with_pillow(method: str, points: ArrayLike, width: int, height: int) -> Patch:
    """Return a "polygon", "rectangle" or "ellipse" with its outline, as LabelMe draws it."""
    vertices = validate_vertices(points, width, height)
    window = _get_window(vertices, width, height)
    canvas = PIL.Image.new("1", window[2:])
    getattr(PIL.ImageDraw.Draw(canvas), method)(vertices.ravel().tolist(), outline=1, fill=1)
    return Patch(*window[:2], np.asarray(canvas.crop(window)))


def _rotate(offsets: NDArray[np.complex128], origin: Sequence[float], degrees: float) -> Vertices:
    rotated = offsets * np.exp(1j * np.radians(degrees))
    return np.column_stack([rotated.real + origin[0], rotated.imag + origin[1]])


@np.errstate(all="ignore")  # `validate_vertices` rejects what overflows
def get_ellipse_vertices(centre: Sequence[float], radii: Sequence[float], degrees: float) -> Vertices:
    """Return a polygon for an ellipse that is rotated clockwise on the screen."""
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    return _rotate(radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles), centre, degrees)


@np.errstate(all="ignore")
def get_box_vertices(
    corner: Sequence[float], size: Sequence[float], degrees: float = 0, *, about_centre: bool = False
) -> Vertices:
    """Return a polygon for a box that is rotated clockwise about its top left `corner`, or about its centre."""
    offsets = np.array([0, size[0], complex(*size), complex(0, size[1])], np.complex128)
    pivot = offsets[2] / 2 if about_centre else 0j
    return _rotate(offsets - pivot, (corner[0] + pivot.real, corner[1] + pivot.imag), degrees)
