"""Supervisely JSON: a file of objects for each image, as Dataset Ninja also publishes them."""

import base64
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import PositiveInt

from ctds.errors import InputError
from ctds.label_formats.composition import Shape, make_shape_label
from ctds.label_formats.documents import MAX_BYTES, Foreign, validate
from ctds.label_formats.label import Label, LabelValue, ShapeType
from ctds.label_formats.mask_file import decode_mask_file
from ctds.label_formats.shapes import (
    Patch,
    clip_patch,
    rasterise_pixel_polygon,
    rasterise_polyline,
    rasterise_with_pillow,
    validate_vertices,
)

type _Ring = list[tuple[float, float]]


class _Points(Foreign):
    exterior: _Ring
    interior: list[_Ring] = []  # noqa: RUF012


class _Bitmap(Foreign):
    data: str
    origin: tuple[float, float]


class _Object(Foreign):
    classTitle: str
    geometryType: str = "polygon"
    points: _Points | None = None
    bitmap: _Bitmap | None = None


class _Size(Foreign):
    width: PositiveInt
    height: PositiveInt


class _Document(Foreign):
    size: _Size
    objects: list[_Object]


def is_document(document: Any) -> bool:
    return isinstance(document, dict) and {"size", "objects", "tags"} <= document.keys()


def read_labels(document: Any, file: Path) -> list[Label]:
    """Supervisely writes a file for every image, so one with no objects may be unannotated."""
    parsed = validate(_Document, document)
    shapes, size = list(map(_read_shape, parsed.objects)), (parsed.size.width, parsed.size.height)
    return [make_shape_label(file, shapes, size=size, is_per_image=True, is_empty_stated=False)]


def _read_shape(record: _Object) -> Shape:
    value = LabelValue(record.classTitle)
    if record.bitmap:
        return Shape(ShapeType.MASK, value, partial(_rasterise_bitmap, record.bitmap))
    if not (record.points and (points := record.points.exterior)):
        raise InputError(f"an object of type {record.geometryType[:30]!r} has neither points nor a bitmap")
    match record.geometryType:
        case "polygon":
            return Shape(ShapeType.POLYGON, value, partial(_rasterise_rings, points, record.points.interior))
        case "line":
            return Shape(ShapeType.LINE, value, partial(rasterise_polyline, points))
        case "point":
            return Shape(ShapeType.POINT, value, partial(rasterise_polyline, points))
        case _:
            bounds = [np.min(points, axis=0), np.max(points, axis=0)]
            return Shape(ShapeType.BOX, value, partial(rasterise_with_pillow, "rectangle", bounds))


def _rasterise_rings(exterior: _Ring, holes: Sequence[_Ring], width: int, height: int) -> Patch:
    canvas = np.zeros((height, width), bool)
    rasterise_pixel_polygon(exterior, width, height).fill(canvas, True)
    for hole in holes:
        rasterise_pixel_polygon(hole, width, height).fill(canvas, False)
    return Patch(0, 0, canvas)


def _rasterise_bitmap(bitmap: _Bitmap, width: int, height: int) -> Patch:
    try:
        data = base64.b64decode(bitmap.data)
        png = data if data.startswith(b"\x89PNG") else zlib.decompressobj().decompress(data, MAX_BYTES)
        histogram, runs = decode_mask_file(png)
    except InputError, ValueError, zlib.error:
        raise InputError("an object's bitmap is damaged") from None
    [(x, y)] = validate_vertices(bitmap.origin, width, height).astype(int).tolist()
    return clip_patch(x, y, runs.expand(histogram, histogram.values != 0), width, height)
