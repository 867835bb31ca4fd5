"""Label Studio's JSON export."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import AliasChoices, Field

from ctds.arrays import Mask
from ctds.errors import InputError
from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.naming import fold
from ctds.label_formats.composition import Shape, compose_mask, make_shape_label
from ctds.label_formats.detection.uploads import get_url_path
from ctds.label_formats.documents import Foreign, validate
from ctds.label_formats.label import (
    NO_TRACE,
    UNUSABLE,
    ClassIndices,
    Label,
    LabelStatus,
    LabelValue,
    ShapeType,
    make_invalid_label,
)
from ctds.label_formats.shapes import (
    Patch,
    get_box_vertices,
    get_ellipse_vertices,
    rasterise_polygon,
    rasterise_polyline,
)

_NON_SHAPE_TYPES = ("choices", "textarea", "rating", "number", "taxonomy", "relation", "labels", "datetime")


class _Result(Foreign, extra="allow"):
    type: str
    id: str | None = None
    value: dict[str, Any] = {}  # noqa: RUF012
    original_width: int | None = None
    original_height: int | None = None


class _Annotation(Foreign):
    result: list[_Result] | None = None
    was_cancelled: bool | None = False
    ground_truth: bool | None = False
    updated_at: str | None = None
    parent_prediction: Any = None
    lead_time: float | None = None


class _Task(Foreign):
    data: dict[str, Any]
    annotations: list[Any] = Field([], validation_alias=AliasChoices("annotations", "completions"))


class _Names(Foreign):
    names: list[str]


class _Figure(Foreign):
    """A box, an ellipse or a key point, in percent of the image's size."""

    x: float
    y: float
    width: float = Field(0, validation_alias=AliasChoices("radiusX", "width"))
    height: float = Field(0, validation_alias=AliasChoices("radiusY", "height"))
    rotation: float = 0

    def rasterise(self, result_type: str, width: int, height: int) -> Patch:
        origin = (self.x * width / 100, self.y * height / 100)
        size = (self.width * width / 100, self.height * height / 100)
        if result_type == "keypoint":
            return rasterise_polyline(origin, width, height)
        get_vertices = get_ellipse_vertices if result_type == "ellipse" else get_box_vertices
        return rasterise_polygon(get_vertices(origin, size, self.rotation), width, height)


class _Vertex(Foreign):
    x: float
    y: float
    id: str | None = None
    prevPointId: str | None = None


class _Vector(Foreign):
    vertices: list[_Vertex] = Field(min_length=1)
    closed: bool = False

    def rasterise(self, width: int, height: int) -> Patch:
        points = [(vertex.x * width / 100, vertex.y * height / 100) for vertex in self.vertices]
        if self.closed:
            return rasterise_polygon(points, width, height)
        if not any(vertex.prevPointId for vertex in self.vertices):
            return rasterise_polyline(points, width, height)
        # An open path may branch: each vertex names the one that it continues.
        points_by_id = {vertex.id: point for vertex, point in zip(self.vertices, points, strict=True) if vertex.id}
        canvas = np.zeros((height, width), bool)
        for vertex, point in zip(self.vertices, points, strict=True):
            rasterise_polyline([points_by_id.get(vertex.prevPointId or "", point), point], width, height).fill(
                canvas, True
            )
        return Patch(0, 0, canvas)


def is_document(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    if not isinstance(first, dict):
        return False
    if "annotation_id" in first and "data" not in first:
        raise InputError("it is Label Studio's JSON-MIN; export the project as JSON")
    return "data" in first and ("annotations" in first or "completions" in first)


def read_labels(document: Any, file: Path) -> list[Label]:
    """Return each task's ground truth, or else its latest annotation. Predictions, drafts and skips are not labels."""
    labels = []
    for task in (validate(_Task, task) for task in (document if isinstance(document, list) else [document])):
        image_paths = _get_image_paths(task.data)
        try:
            labels.append(_read_task(file, image_paths, [validate(_Annotation, fields) for fields in task.annotations]))
        except InputError as error:
            labels.append(make_invalid_label(file, error, image_paths))
    return labels


def _get_image_paths(data: dict[str, Any]) -> tuple[str, ...]:
    paths = []
    for url in (url for url in (data.get("image"), *data.values()) if isinstance(url, str)):
        path = get_url_path(url[:4096])
        if url is data.get("image") or path.lower().endswith(tuple(IMAGE_SUFFIXES)):
            paths.append(path)
    return tuple(dict.fromkeys(paths)) or ("a task with no image",)


def _read_task(file: Path, image_paths: tuple[str, ...], annotations: Sequence[_Annotation]) -> Label:
    from ctds.label_formats.studio_results import REGION_TYPES

    submitted = [annotation for annotation in annotations if not annotation.was_cancelled]
    if not submitted:
        return Label(file, LabelStatus.EXCLUDED if annotations else LabelStatus.UNANNOTATED, image_paths, False)
    annotation = max(reversed(submitted), key=lambda item: (bool(item.ground_truth), item.updated_at or ""))
    results = annotation.result or []
    choices = {fold(name) for result in results for name in _get_names(result.value.get("choices"))}
    if UNUSABLE in choices:
        return Label(file, LabelStatus.EXCLUDED, image_paths, False)

    regions, region_values, shapes, size = [], set(), [], None
    for result, result_type, names in _list_shape_results(results):
        if (labelled_type := f"{result_type}labels") not in REGION_TYPES:
            shapes.append(_read_shape(result, result_type, names))
            continue
        if not names:
            raise InputError("a region has no class")
        region_values.add(LabelValue(names[0]))
        regions.append(dict(result) | {"type": labelled_type, "value": result.value | {labelled_type: names}})
        if result_type != "polygon" and result.original_width and result.original_height:
            size = (result.original_width, result.original_height)

    is_empty_stated = NO_TRACE in choices
    label = make_shape_label(file, shapes, image_paths=image_paths, is_per_image=False, is_empty_stated=is_empty_stated)
    if regions or label.rasterise:
        rasterise = partial(_rasterise, shapes, regions, is_empty_stated)
        label = replace(label, status=LabelStatus.ANNOTATED, values=label.values | region_values, rasterise=rasterise)
    # A prediction that was accepted in bulk becomes an annotation on which nobody spent any time.
    is_prediction = annotation.parent_prediction is not None and annotation.lead_time is None
    return replace(label, size=size, modified_time=_parse_time(annotation.updated_at), is_prediction=is_prediction)


def _get_names(value: Any) -> list[str]:
    return validate(_Names, {"names": value or []}).names


def _list_shape_results(results: Sequence[_Result]) -> Iterator[tuple[_Result, str, list[str]]]:
    """Yield each shape with its type and class names. A bare <Brush> has them in a second result with the same id."""
    separate_names = {result.id: result.value.get("labels") for result in results if result.type == "labels"}
    for result in results:
        if result.type not in _NON_SHAPE_TYPES:
            result_type = result.type.removesuffix("labels")
            yield (
                result,
                result_type,
                _get_names(result.value.get(f"{result_type}labels") or separate_names.get(result.id)),
            )


def _read_shape(result: _Result, result_type: str, names: Sequence[str]) -> Shape:
    value = LabelValue(names[0] if names else "")
    if result_type in ("rectangle", "keypoint"):
        shape_type = ShapeType.BOX if result_type == "rectangle" else ShapeType.POINT
        return Shape(shape_type, value, partial(validate(_Figure, result.value).rasterise, result_type))
    if result_type not in ("ellipse", "vector"):
        raise InputError(f"it has a region of the unknown type {result.type[:30]!r}")
    if not names:
        raise InputError("a region has no class")
    if result_type == "ellipse":
        return Shape(ShapeType.POLYGON, value, partial(validate(_Figure, result.value).rasterise, result_type))
    vector = validate(_Vector, result.value)
    line_type = ShapeType.LINE if len(vector.vertices) > 1 else ShapeType.POINT
    return Shape(ShapeType.POLYGON if vector.closed else line_type, value, vector.rasterise)


def _parse_time(text: str | None) -> float | None:
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text or "")
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return None


def _rasterise(
    shapes: Sequence[Shape],
    regions: Sequence[Any],
    is_empty_stated: bool,
    width: int,
    height: int,
    indices: ClassIndices,
) -> Mask:
    from ctds.label_formats.studio_results import read_regions

    mask = compose_mask(shapes, width, height, indices)
    is_painted = any(shape.type.has_outline for shape in shapes)
    for name, pixels in read_regions(regions, width, height):
        np.copyto(mask, indices[LabelValue(name)], where=pixels)
        is_painted = is_painted or bool(pixels.any())
    if is_painted and is_empty_stated:
        raise InputError(f'"{NO_TRACE}" is ticked, but a region is painted too')
    if not (is_painted or is_empty_stated):
        raise InputError(f'its regions are all erased, and "{NO_TRACE}" is not ticked')
    return mask
