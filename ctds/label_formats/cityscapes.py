"""Cityscapes polygon JSON, which names the classes that the masks beside it only number."""

from functools import partial
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from ctds.label_formats.composition import Shape, make_shape_label
from ctds.label_formats.documents import Foreign, validate
from ctds.label_formats.label import Label, LabelValue, ShapeType
from ctds.label_formats.shapes import rasterise_with_pillow


class _Object(Foreign):
    label: str
    polygon: list[tuple[float, float]] = Field(min_length=2)
    deleted: bool = False


class _Document(Foreign):
    imgWidth: PositiveInt
    imgHeight: PositiveInt
    objects: list[_Object]


def is_document(document: Any) -> bool:
    return isinstance(document, dict) and {"imgWidth", "imgHeight", "objects"} <= document.keys()


def read_labels(document: Any, file: Path) -> list[Label]:
    parsed = validate(_Document, document)
    shapes = [
        Shape(ShapeType.POLYGON, LabelValue(record.label), partial(rasterise_with_pillow, "polygon", record.polygon))
        for record in parsed.objects
        if not record.deleted
    ]
    size = (parsed.imgWidth, parsed.imgHeight)
    return [make_shape_label(file, shapes, size=size, is_per_image=True, is_empty_stated=False)]
