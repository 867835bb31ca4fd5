"""CVAT's XML for images, version 1.1."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import cv2
import numpy as np
from pydantic import PositiveInt

from ctds.errors import InputError
from ctds.io.naming import fold
from ctds.label_formats import rle
from ctds.label_formats.composition import Shape, make_shape_label
from ctds.label_formats.documents import Foreign, validate
from ctds.label_formats.label import NO_TRACE, UNUSABLE, Label, LabelStatus, LabelValue, ShapeType, make_invalid_label
from ctds.label_formats.shapes import (
    Patch,
    clip_patch,
    get_box_vertices,
    get_ellipse_vertices,
    rasterise_polygon,
    rasterise_polyline,
    validate_vertices,
)


class _Image(Foreign):
    name: str
    width: PositiveInt
    height: PositiveInt
    subset: str = ""


class _Layer(Foreign):
    label: str
    z_order: int = 0


class _Ellipse(Foreign):
    cx: float
    cy: float
    rx: float
    ry: float
    rotation: float = 0


class _Box(Foreign):
    xtl: float
    ytl: float
    xbr: float
    ybr: float
    rotation: float = 0


class _Mask(Foreign):
    rle: str
    left: int
    top: int
    width: PositiveInt
    height: PositiveInt

    def rasterise(self, width: int, height: int) -> Patch:
        if max(self.width, abs(self.left)) > 2 * width or max(self.height, abs(self.top)) > 2 * height:
            raise InputError(f"a mask lies far outside the image of {width}x{height} pixels")
        try:
            runs = [int(run) for run in self.rle.split(",", rle.MAX_RLE)]
        except ValueError:
            raise InputError("a mask's runs are not whole numbers") from None
        first_row, rows = rle.expand(runs, self.height, self.width)
        return clip_patch(self.left, self.top + first_row, rows, width, height)


def read_labels(root: Element, file: Path) -> list[Label]:
    """Return no labels for another kind of XML."""
    if root.tag != "annotations":
        return []
    if root.find("track") is not None:
        raise InputError('it is in "CVAT for video" form; export it as "CVAT for images"')
    return [_read_label(file, element) for element in root.findall("image")]


def _read_label(file: Path, element: Element) -> Label:
    image = validate(_Image, element.attrib)
    # A project's export keeps each subset's images in a directory of that name.
    image_paths = (f"{image.subset}/{image.name}" if image.subset not in ("", "default") else image.name,)
    tags = {fold(tag.get("label", "")) for tag in element.findall("tag")}
    if UNUSABLE in tags:
        return Label(file, LabelStatus.EXCLUDED, image_paths, is_per_image=False)
    try:
        layers = [(validate(_Layer, child.attrib), child) for child in element if child.tag != "tag"]
        layers.sort(key=lambda layer: layer[0].z_order)
        shapes = [shape for layer, child in layers for shape in _read_shapes(child, LabelValue(layer.label))]
    except InputError as error:
        return make_invalid_label(file, error, image_paths)
    return make_shape_label(
        file,
        shapes,
        image_paths=image_paths,
        size=(image.width, image.height),
        is_per_image=False,
        is_empty_stated=NO_TRACE in tags,
    )


def _read_shapes(element: Element, value: LabelValue) -> Iterator[Shape]:
    match element.tag:
        case "polygon":
            yield Shape(ShapeType.POLYGON, value, partial(rasterise_polygon, _parse_points(element)))
        case "polyline":
            yield Shape(ShapeType.LINE, value, partial(rasterise_polyline, _parse_points(element)))
        case "mask":
            yield Shape(ShapeType.MASK, value, validate(_Mask, element.attrib).rasterise)
        case "ellipse":
            ellipse = validate(_Ellipse, element.attrib)
            vertices = get_ellipse_vertices((ellipse.cx, ellipse.cy), (ellipse.rx, ellipse.ry), ellipse.rotation)
            yield Shape(ShapeType.POLYGON, value, partial(rasterise_polygon, vertices))
        case "box":
            box = validate(_Box, element.attrib)
            size = (box.xbr - box.xtl, box.ybr - box.ytl)
            vertices = get_box_vertices((box.xtl, box.ytl), size, box.rotation, about_centre=True)
            yield Shape(ShapeType.BOX, value, partial(rasterise_polygon, vertices))
        case "cuboid":
            names = [(f"x{corner}{face}", f"y{corner}{face}") for corner in ("tl", "bl", "tr", "br") for face in "12"]
            text = ",".join(element.get(name, "") for pair in names for name in pair)
            yield Shape(ShapeType.BOX, value, partial(_rasterise_convex_hull, _parse_numbers(text)))
        case "points" | "skeleton":
            for child in element.iter("points"):
                numbers = _parse_points(child)
                for start in range(0, len(numbers), 2):
                    yield Shape(ShapeType.POINT, value, partial(rasterise_polyline, numbers[start : start + 2]))
        case _:
            raise InputError(f"it has a shape of the unknown type {element.tag[:30]!r}")


def _parse_points(element: Element) -> list[float]:
    return _parse_numbers(element.get("points", "").replace(";", ","))


def _parse_numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.split(",")]
    except ValueError:
        raise InputError("a shape's coordinates are not numbers") from None


def _rasterise_convex_hull(points: list[float], width: int, height: int) -> Patch:
    return rasterise_polygon(cv2.convexHull(validate_vertices(points, width, height).astype(np.float32)), width, height)
