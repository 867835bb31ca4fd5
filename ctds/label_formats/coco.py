"""COCO instance JSON: polygons, boxes and both run-length forms in, run lengths out."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from ctds.arrays import IGNORE, Mask
from ctds.errors import InputError
from ctds.label_formats import voc
from ctds.label_formats.composition import Shape, make_shape_label
from ctds.label_formats.documents import Foreign, validate
from ctds.label_formats.label import Label, LabelValue, ShapeType, make_invalid_label
from ctds.label_formats.shapes import (
    Patch,
    get_box_vertices,
    rasterise_column_runs,
    rasterise_polygon,
    rasterise_polyline,
)

FILE = "annotations.json"

_CONTRIBUTOR = "ctds"
_IGNORED = LabelValue(voc.IGNORED)


class _Image(Foreign):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(Foreign):
    id: str
    name: str


class _AnnotationReference(Foreign, extra="allow"):
    image_id: str


class _Document(Foreign):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_AnnotationReference]


class _Runs(Foreign):
    size: tuple[int, int]
    counts: list[int] | str = Field(union_mode="left_to_right")


class _Annotation(Foreign):
    category_id: str
    segmentation: _Runs | list[list[float]] | list[float] | None = Field(None, union_mode="left_to_right")
    bbox: list[float] | None = None
    keypoints: list[float] | None = None
    ignore: bool | None = False


def is_document(document: Any) -> bool:
    return isinstance(document, dict) and {"images", "annotations", "categories"} <= document.keys()


def read_labels(document: Any, file: Path) -> list[Label]:
    parsed = validate(_Document, document)
    if any("segments_info" in (annotation.model_extra or {}) for annotation in parsed.annotations[:1]):
        return []  # the panoptic form, whose pixels are in other files
    image_ids = {image.id for image in parsed.images}
    if len(image_ids) < len(parsed.images):
        raise InputError("two of its images have the same id")
    annotations_by_image = defaultdict(list)
    for annotation in parsed.annotations:
        annotations_by_image[annotation.image_id].append(annotation.model_extra)
    if orphan_ids := [image_id for image_id in annotations_by_image if image_id not in image_ids]:
        raise InputError(
            f"its annotations refer to {len(orphan_ids):,} image id(s) that `images` does not list, such as "
            f"{orphan_ids[0][:20]}, so the other ids may be wrong too"
        )
    values = {category.id: LabelValue(category.name) for category in parsed.categories}
    is_empty_stated = _lists_only_annotated_images(document, file)
    return [
        _read_label(file, image, annotations_by_image[image.id], values, is_empty_stated) for image in parsed.images
    ]


def _lists_only_annotated_images(document: Any, file: Path) -> bool:
    """Return True for an export of ctds or Roboflow. CVAT and Label Studio also list the images that nobody opened."""
    info = document.get("info")
    info = info if isinstance(info, dict) else {}
    return (
        info.get("contributor") == _CONTRIBUTOR
        or str(info.get("description")).endswith("exported by ctds")
        or "roboflow" in f"{info.get('description')} {info.get('url')}".casefold()
        or file.name == "_annotations.coco.json"
    )


def _read_label(
    file: Path, image: _Image, annotations: Sequence[Any], values: Mapping[str, LabelValue], is_empty_stated: bool
) -> Label:
    try:
        shapes = [shape for fields in annotations for shape in _read_shapes(validate(_Annotation, fields), values)]
    except InputError as error:
        return make_invalid_label(file, error, (image.file_name,))
    return make_shape_label(
        file,
        shapes,
        image_paths=(image.file_name,),
        size=(image.width, image.height) if image.width and image.height else None,
        is_per_image=False,
        is_empty_stated=is_empty_stated,
        is_prediction=bool(annotations) and all(_has_confidence(fields) for fields in annotations),
    )


def _has_confidence(annotation: Mapping[str, Any]) -> bool:
    """Some editors give a person's shapes a score of 0 or 1."""
    score = annotation.get("score")
    return isinstance(score, float) and 0 < score < 1


def _read_shapes(annotation: _Annotation, values: Mapping[str, LabelValue]) -> list[Shape]:
    if annotation.category_id not in values:
        raise InputError(f"it uses category {annotation.category_id[:20]}, which `categories` does not list")
    value, segmentation = _IGNORED if annotation.ignore else values[annotation.category_id], annotation.segmentation
    if isinstance(segmentation, _Runs):
        return [Shape(ShapeType.MASK, value, partial(_rasterise_runs, segmentation))]
    rings: Sequence[Any] = [segmentation] if segmentation and isinstance(segmentation[0], float) else segmentation or []
    if polygons := [ring for ring in rings if len(ring) >= 6]:
        return [Shape(ShapeType.POLYGON, value, partial(rasterise_polygon, ring)) for ring in polygons]
    box = annotation.bbox or []
    # Some converters copy the box into `segmentation`, where pycocotools also takes four numbers for a box.
    if lines := [ring for ring in rings if len(ring) == 4 and ring != box]:
        return [Shape(ShapeType.LINE, value, partial(rasterise_polyline, ring)) for ring in lines]
    if len(box) == 4:
        return [Shape(ShapeType.BOX, value, partial(rasterise_polygon, get_box_vertices(box[:2], box[2:])))]
    keypoints = annotation.keypoints or []
    points = [keypoints[start : start + 2] for start in range(0, len(keypoints) - 2, 3) if keypoints[start + 2]]
    if points := points + [ring for ring in rings if ring]:
        return [Shape(ShapeType.POINT, value, partial(rasterise_polyline, point)) for point in points]
    raise InputError("an annotation has no `segmentation`, `bbox` or `keypoints`")


def _rasterise_runs(runs: _Runs, width: int, height: int) -> Patch:
    if runs.size != (height, width):
        raise InputError(f"a mask is {runs.size[1]}x{runs.size[0]} pixels, but the image is {width}x{height}")
    return rasterise_column_runs(runs.counts, width, height)


def encode_annotations(mask: Mask, class_count: int) -> list[dict[str, Any]]:
    """Return an annotation for each class in `mask`.

    COCOeval applies a crowd only within its category, so the ignored pixels are a crowd of each of the `class_count`.
    """
    from pycocotools import mask as coco_mask

    columns = np.asfortranarray(mask)
    annotations = []
    for class_index in np.unique(mask[mask != 0]).tolist():
        runs = coco_mask.encode((columns == class_index).view(np.uint8))
        geometry = {
            "segmentation": {"size": list(mask.shape), "counts": runs["counts"].decode("ascii")},
            "area": int(coco_mask.area(runs)),
            "bbox": coco_mask.toBbox(runs).tolist(),
        }
        if class_index == IGNORE:
            crowd = geometry | {"iscrowd": 1, "ignore": 1}
            annotations += [{"category_id": category_id, **crowd} for category_id in range(1, class_count + 1)]
        else:
            annotations.append({"category_id": class_index, **geometry, "iscrowd": 0})
    return annotations


def format_document(
    images: Iterable[tuple[str, int, int, Sequence[dict[str, Any]]]], classes: Sequence[str], description: str
) -> bytes:
    """Return the JSON for `images`: each one's file name, width, height and annotations."""
    image_records, annotation_records = [], list[dict[str, Any]]()
    for image_id, (file_name, width, height, annotations) in enumerate(images, 1):
        image_records.append({"id": image_id, "file_name": file_name, "width": width, "height": height})
        annotation_records += [
            {"id": annotation_id, "image_id": image_id, **annotation}
            for annotation_id, annotation in enumerate(annotations, len(annotation_records) + 1)
        ]
    document = {
        "info": {"description": description, "contributor": _CONTRIBUTOR},
        "licenses": [],
        "categories": [{"id": index, "name": name, "supercategory": ""} for index, name in enumerate(classes, 1)],
        "images": image_records,
        "annotations": annotation_records,
    }
    # ASCII, because pycocotools opens the file in the system's own encoding.
    return json.dumps(document).encode("ascii")
