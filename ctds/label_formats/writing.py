"""A mask in each format that ctds exports, and where each format keeps its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ctds.arrays import IGNORE, Mask, foreground
from ctds.imaging.polygons import trace_polygons
from ctds.label_formats import coco, labelme, voc, yolo
from ctds.label_formats.documents import parse_json
from ctds.label_formats.label import LabelValue

type Format = Literal["masks", "coco", "yolo", "labelme"]
FORMATS: tuple[Format, ...] = ("masks", "coco", "yolo", "labelme")


@dataclass(frozen=True, slots=True)
class EncodedLabel:
    """One image's label in a format other than masks."""

    data: bytes = b""
    """The contents of its own file, in a polygon format."""
    annotations: Sequence[dict[str, Any]] = ()
    """Its part of the split's COCO file."""
    intersection: int = 0
    union: int = 0
    """Pixels of any class, before or after its polygons were read back; `intersection` of them kept their class."""


def get_polygon_file_name(format: Format, split: str, stem: str) -> str | None:
    """LabelMe looks beside the image, and YOLO in a folder that mirrors `images`."""
    return {"yolo": f"{split}/labels/{stem}.txt", "labelme": f"{split}/images/{stem}.json"}.get(format)


def encode_label(format: Format, mask: Mask, classes: Sequence[str], image: str) -> EncodedLabel:
    """`image` is the bare name of the image file."""
    if format == "masks":
        return EncodedLabel()
    if format == "coco":
        return EncodedLabel(annotations=coco.encode_annotations(mask, len(classes)))

    height, width = mask.shape
    names = dict(enumerate(classes, 1)) | ({IGNORE: voc.IGNORED} if format == "labelme" else {})
    present = [index for index in np.unique(mask[mask != 0]).tolist() if index in names]
    polygons = [(index, polygon) for index in present for polygon in trace_polygons(mask == index)]
    if format == "yolo":
        data = yolo.format_lines(polygons, width, height)
        label = yolo.parse_label(data.decode(), Path(image), None)
        indices = {value: int(value.text) + 1 for value in label.values}
    else:
        data = labelme.format_document([(names[index], polygon) for index, polygon in polygons], image, width, height)
        [label] = labelme.read_labels(parse_json(data.decode()), Path(image))
        indices = {LabelValue(name): index for index, name in names.items()}

    assert label.rasterise
    back = label.rasterise(width, height, indices)
    either = foreground(mask) | foreground(back)
    return EncodedLabel(
        data, intersection=int(np.count_nonzero(either & (mask == back))), union=int(np.count_nonzero(either))
    )
