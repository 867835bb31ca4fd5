"""YOLO segmentation: a text file for each image, a line for each polygon, in fractions of the image's size."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctds.errors import InputError
from ctds.label_formats.class_list import ClassList
from ctds.label_formats.composition import Shape, make_shape_label
from ctds.label_formats.detection.class_lists import YOLO_LISTS, ClassListFinder
from ctds.label_formats.detection.uploads import has_upload_names
from ctds.label_formats.documents import read_text
from ctds.label_formats.label import Label, LabelValue, ShapeType, make_invalid_label
from ctds.label_formats.shapes import Patch, get_box_vertices, rasterise_pixel_polygon, rasterise_polygon

DATA = "data.yaml"

_OTHER_STEMS = re.compile(
    r"classes|(class|label)_(names|colou?rs)|labels|labelmap|readme.*|licen[cs]e|notes|train(val)?|val|valid|test"
    r"|default|requirements",
    re.IGNORECASE,
)
_FIRST_LINE = re.compile(r"\s*\d+(\.0*)?([ \t]+-?([01]?\.\d+|[01]|\d(\.\d+)?[eE][-+]\d+)\b){4}")
_PIXEL_OFFSET = 0.25
"""How far into its pixel ctds writes a vertex, so that readers find that pixel whether they round or truncate."""


def read_labels(files: Sequence[Path], root: Path) -> list[Label]:
    """Return no labels unless some of the text `files` hold YOLO lines."""
    finder = ClassListFinder(root, YOLO_LISTS)
    texts, errors = dict[Path, str](), dict[Path, InputError]()
    for file in files:
        try:
            texts[file] = read_text(file)
        except InputError as error:
            errors[file] = error
    with_lines = {file for file, text in texts.items() if _FIRST_LINE.match(text[:200])}
    blank = {file for file, text in texts.items() if not text.strip() and not _OTHER_STEMS.fullmatch(file.stem)}
    if not with_lines and not any(file.parent.name == "labels" or finder.find(file.parent) for file in blank):
        return []
    directories = {file.parent for file in with_lines | blank}
    files = [
        file
        for file in files
        if file in with_lines or (file.parent in directories and not _OTHER_STEMS.fullmatch(file.stem))
    ]
    has_track_ids = _has_track_ids(texts[file] for file in with_lines)
    is_upload = has_upload_names(file.name for file in files)

    def read_label(file: Path) -> Label:
        if file in errors:
            return make_invalid_label(file, errors[file])
        class_list = finder.find(file.parent)
        # In a training set, an empty file marks a background image. An editor writes one for each unopened image.
        is_empty_stated = bool(class_list and class_list.is_training_config and not is_upload)
        return parse_label(texts[file], file, class_list, is_empty_stated=is_empty_stated, has_track_ids=has_track_ids)

    return list(map(read_label, files))


def _has_track_ids(texts: Iterable[str]) -> bool:
    """Return True if the lines end in a tracker's ids. Only the whole set can tell the id 1 from a y at the bottom."""
    is_always_integer = True
    for line in (line for text in texts for line in text.splitlines() if line.strip()):
        last = line.rsplit(maxsplit=1)[-1]
        if re.fullmatch(r"0*([2-9]|[1-9]\d+)(\.0*)?", last):
            return True
        is_always_integer = is_always_integer and last == "1" and "1" not in line.split()[2:-1:2]
    return is_always_integer


def parse_label(
    text: str, file: Path, class_list: ClassList | None, *, is_empty_stated: bool = True, has_track_ids: bool = False
) -> Label:
    """Return the label of one file. A line may end in a confidence, a track id, or both."""
    rows, has_confidence = [], False
    for line_number, line in enumerate(text.splitlines(), 1):
        try:
            numbers = np.array(line.split(), np.float64)
        except ValueError:
            return make_invalid_label(file, f"line {line_number} holds something other than numbers")
        if not numbers.size:
            continue
        if numbers.size < 5 or not (0 <= numbers[0] < 10**6 and numbers[0].is_integer()):
            return make_invalid_label(file, f"line {line_number} is not a class number followed by x and y pairs")
        coordinates = numbers[1:]
        if has_track_ids and coordinates.size > 4 and coordinates[-1].is_integer() and coordinates[-1] >= 1:
            coordinates = coordinates[:-1]
        if not (np.abs(coordinates - 0.5) <= 1).all():
            return make_invalid_label(file, f"line {line_number} has coordinates that are not fractions of the image")
        if coordinates.size % 2:
            coordinates, has_confidence = coordinates[:-1], True
        rows.append((_get_value(int(numbers[0]), class_list), coordinates.reshape(-1, 2)))

    shapes = [
        Shape(ShapeType.POLYGON, value, partial(_rasterise_polygon, fractions))
        if len(fractions) > 2
        else Shape(ShapeType.BOX, value, partial(_rasterise_box, fractions))
        for value, fractions in rows
    ]
    return make_shape_label(
        file, shapes, is_per_image=True, is_empty_stated=is_empty_stated, is_prediction=has_confidence
    )


def _get_value(number: int, class_list: ClassList | None) -> LabelValue:
    if class_list is None:
        return LabelValue(str(number), None, position=number + 1)
    if number not in class_list.names:
        return LabelValue(str(number), None)
    return LabelValue(class_list.names[number], "class list", (str(number),))


def _rasterise_polygon(fractions: NDArray[np.float64], width: int, height: int) -> Patch:
    # Rounding removes the error of a fraction with six decimals, which would move an edge that lies on pixel centres.
    vertices = np.round(fractions * (width, height), 2)
    is_traced_by_ctds = (np.abs(vertices % 1 - _PIXEL_OFFSET) < 0.011).all()
    return (rasterise_pixel_polygon if is_traced_by_ctds else rasterise_polygon)(vertices, width, height)


def _rasterise_box(fractions: NDArray[np.float64], width: int, height: int) -> Patch:
    centre, size = fractions * (width, height)
    return rasterise_polygon(np.round(get_box_vertices(centre - size / 2, size), 2), width, height)


def format_lines(polygons: Iterable[tuple[int, NDArray[np.int32]]], width: int, height: int) -> bytes:
    """Return the file for `polygons`, each a 1-based class index and the pixels at its vertices."""
    lines = []
    for class_index, pixels in polygons:
        fractions = ((pixels + _PIXEL_OFFSET) / (width, height)).ravel().tolist()
        lines.append(f"{class_index - 1} {' '.join(f'{fraction:.6f}' for fraction in fractions)}\n")
    return "".join(lines).encode("ascii")


def format_data(classes: Sequence[str], splits: Iterable[str]) -> bytes:
    """Return `data.yaml`. With no `path`, trainers look for the directories beside the file, wherever it has moved."""
    import yaml

    data = {split: f"{split}/images" for split in splits} | {"nc": len(classes), "names": dict(enumerate(classes))}
    return yaml.safe_dump(data, allow_unicode=True, sort_keys=False).encode()
