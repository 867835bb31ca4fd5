"""LabelMe JSON: a file of shapes for each image."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctds.errors import InputError
from ctds.io.naming import fold
from ctds.label_formats import voc
from ctds.label_formats.composition import Shape, make_shape_label
from ctds.label_formats.documents import Foreign, validate
from ctds.label_formats.label import UNUSABLE, Label, LabelStatus, LabelValue, ShapeType
from ctds.label_formats.mask_file import decode_mask_file
from ctds.label_formats.shapes import Patch, clip_patch, rasterise_polyline, rasterise_with_pillow, validate_vertices


class _Shape(Foreign):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    mask: str | None = None


class _Document(Foreign):
    shapes: list[_Shape]
    flags: dict[str, Any] | None = None
    imagePath: str | None = None
    imageWidth: int | None = None
    imageHeight: int | None = None


def is_document(document: Any) -> bool:
    return isinstance(document, dict) and "shapes" in document


def read_labels(document: Any, file: Path) -> list[Label]:
    """LabelMe writes a file only for an image that a person saved, so one with no shapes states no trace."""
    parsed = validate(_Document, document)
    image_paths = (parsed.imagePath,) if parsed.imagePath else ()
    if any(is_set and fold(flag) == UNUSABLE for flag, is_set in (parsed.flags or {}).items()):
        return [Label(file, LabelStatus.EXCLUDED, image_paths)]
    shapes = [shape for record in parsed.shapes for shape in _read_shapes(record)]
    size = (parsed.imageWidth, parsed.imageHeight) if parsed.imageWidth and parsed.imageHeight else None
    return [make_shape_label(file, shapes, image_paths=image_paths, size=size, is_per_image=True, is_empty_stated=True)]


def _read_shapes(shape: _Shape) -> Iterator[Shape]:
    value, points = LabelValue(shape.label), shape.points
    # A rectangle around a trace only locates it. One that cuts a hole or marks pixels to ignore is exact.
    box_type = ShapeType.POLYGON if shape.label in (voc.BACKGROUND, voc.IGNORED) else ShapeType.BOX
    match shape.shape_type or "polygon", len(points):
        case _, 0:
            raise InputError("a shape has no points")
        case "mask", _ if shape.mask:
            yield Shape(ShapeType.MASK, value, partial(_rasterise_mask, shape.mask, points[0]))
        case ("point" | "points", _) | (_, 1):
            yield from (Shape(ShapeType.POINT, value, partial(rasterise_polyline, point)) for point in points)
        case ("line" | "linestrip", _) | ("polygon", 2):
            yield Shape(ShapeType.LINE, value, partial(rasterise_polyline, points))
        case "polygon" | "quadrilateral", _:
            yield Shape(ShapeType.POLYGON, value, partial(rasterise_with_pillow, "polygon", points))
        case "circle", 2:
            (x, y), radius = points[0], math.dist(*points)
            corners = [(x - radius, y - radius), (x + radius, y + radius)]
            yield Shape(ShapeType.POLYGON, value, partial(rasterise_with_pillow, "ellipse", corners))
        case "oriented_rectangle" | "rotation", 4:
            yield Shape(box_type, value, partial(rasterise_with_pillow, "polygon", points))
        case _:
            bounds = [np.min(points, axis=0), np.max(points, axis=0)]
            yield Shape(box_type, value, partial(rasterise_with_pillow, "rectangle", bounds))


def _rasterise_mask(encoded: str, corner: tuple[float, float], width: int, height: int) -> Patch:
    try:
        histogram, runs = decode_mask_file(base64.b64decode(encoded))
    except InputError, ValueError:
        raise InputError("a shape's mask is damaged") from None
    [(x, y)] = validate_vertices(corner, width, height).astype(int).tolist()
    return clip_patch(x, y, runs.expand(histogram, histogram.values != 0), width, height)


def format_document(
    polygons: Iterable[tuple[str, NDArray[np.int32]]], image_path: str, width: int, height: int
) -> bytes:
    """Return the JSON for `polygons`, each a class name and vertices. `image_path` is relative to the file."""
    shapes = [
        {"label": name, "points": points.tolist(), "group_id": None, "shape_type": "polygon", "flags": {}}
        for name, points in polygons
    ]
    document: dict[str, Any] = {
        "version": "5.0.1",
        "flags": {},
        "shapes": shapes,
        "imagePath": image_path,
        "imageData": None,
    }
    return json.dumps(document | {"imageHeight": height, "imageWidth": width}).encode("ascii")
