"""Parsing the files that name the numbers or colours of a set of labels."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ctds.errors import InputError
from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.naming import words
from ctds.label_formats import voc
from ctds.label_formats.documents import parse_json, parse_yaml
from ctds.label_formats.mask_file import GREY_STEP

_NUMBER = re.compile(r"-?[0-9]{1,9}(\.0*)?|[0-9](\.0*)?[eE]\+?0+")
_HEX_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")
_COMMENT = re.compile(r"#(?![0-9a-fA-F]{6}\b|[A-Z/0]{3})")
"""Neither a colour nor a spreadsheet's error value."""
_RGB = r"[(\[]?\s*([0-9]{1,3})[\s,]+([0-9]{1,3})[\s,]+([0-9]{1,3})\s*[)\]]?"
_LABELMAP_LINE = re.compile(rf"(?P<name>[^:]+):\s*(?P<colour>{_RGB})?(:.*)?")
_SPACED_LINES = (
    re.compile(rf"(?P<colour>{_RGB})\s+(?P<name>.*[^\d\s].*)"),
    re.compile(rf"(?P<index>[0-9]{{1,9}})\s+(?P<name>.*[^\d\s])\s+(?P<colour>{_RGB})"),
    re.compile(rf"(?P<name>.*[^\d\s])\s+(?P<colour>{_RGB})"),
    re.compile(r"(?P<index>[0-9]{1,9})\.?\s+(?P<name>.+)"),
)
_HEADINGS = {
    "name": re.compile(r"(class|label|category)?(name|title)s?|class(es)?|labels?|category|类别(名称)?|名称|类名|标签"),
    "index": re.compile(r"(pixel|gr[ae]y|class|label|category|mask)?(value|id|index|idx|level)|像素值|编号|灰度值?"),
    "colour": re.compile(r"(rgb|hex)?colou?r(rgb|hex)?|rgb|hex|颜色"),
    "red": re.compile(r"r|red"),
    "green": re.compile(r"g|green"),
    "blue": re.compile(r"b|blue"),
}
_CONTAINER_KEYS = ("names", "label_map", "id2label", "classes", "CLASSES", "class_names", "categories", "labels")
_PALETTE_KEYS = ("palette", "PALETTE", "segmentation_colors")


@dataclass(frozen=True, slots=True)
class ClassList:
    file: Path
    names: Mapping[int, str]
    """By number."""
    colour_names: Mapping[int, str] = field(default_factory=dict)
    """By 0xRRGGBB."""
    is_numbered: bool = False
    """The file gives the numbers. Otherwise they are line numbers from 0, and the background may be left out."""
    is_training_config: bool = False
    """It is a trainer's `data.yaml`, and not an annotation tool's export."""


class _Entry(NamedTuple):
    name: str
    number: int | None = None
    colour: int | None = None


def parse_class_list(file: Path, text: str) -> ClassList | None:
    """Return the list in `text`, or None if the file holds something else. `file` gives the syntax by its suffix."""
    suffix, is_training_config = file.suffix.lower(), False
    if suffix in (".yaml", ".yml", ".json"):
        document = parse_json(text) if suffix == ".json" else parse_yaml(text)
        entries = _read_document(document, is_bare=bool(re.search("class|label", file.stem, re.IGNORECASE)))
        # CVAT's Ultralytics export lists every frame of a task in a text file.
        is_training_config = suffix != ".json" and not (isinstance(document, dict) and _lists_frames(document))
    else:
        entries = _read_lines(text)
    if not entries or any(entry.name.lower().endswith(tuple(IMAGE_SUFFIXES)) for entry in entries):
        return None  # image-level labels
    if entries[0].name == voc.IGNORED and entries[0].number is None:
        entries = entries[1:]  # LabelMe numbers it -1
    if all(
        entry.number is None and entry.colour in range(0, GREY_STEP * (len(entries) + 1), GREY_STEP)
        for entry in entries
    ):
        # Supervisely gives each index as a grey colour.
        entries = [entry._replace(number=(entry.colour or 0) // GREY_STEP) for entry in entries]
    is_numbered = all(entry.number is not None for entry in entries)
    names: dict[int, str] = {}
    for line_index, entry in enumerate(entries):
        number = entry.number if is_numbered and entry.number is not None else line_index
        if names.setdefault(number, entry.name) != entry.name:
            raise InputError(f"it gives the number {number} to both {names[number][:40]!r} and {entry.name[:40]!r}")
    colour_names = {entry.colour: entry.name for entry in reversed(entries) if entry.colour is not None}
    class_list = ClassList(file, names, colour_names, is_numbered, is_training_config)
    # YOLO's own numbers leave out the background, so they say no more about a mask than their order does.
    return replace(class_list, is_numbered=False) if suffix in (".yaml", ".yml") and 0 in names else class_list


def _lists_frames(document: Mapping[str, Any]) -> bool:
    return any(str(value).endswith(".txt") for value in document.values())


def _parse_number(cell: object) -> int | None:
    return int(float(str(cell))) if isinstance(cell, str | int | float) and _NUMBER.fullmatch(str(cell)) else None


def _parse_colour(cell: object) -> int | None:
    """Return 0xRRGGBB from "#rrggbb", or from three numbers as a list or as text."""
    if isinstance(cell, str) and _HEX_COLOUR.fullmatch(cell):
        return int(cell[1:], 16)
    if isinstance(cell, str) and (match := re.fullmatch(_RGB, cell)):
        cell = match.groups()
    if not isinstance(cell, list | tuple) or len(cell) != 3:
        return None
    channels = [number for number in map(_parse_number, cell) if number is not None and 0 <= number <= 255]
    return int.from_bytes(bytes(channels)) if len(channels) == 3 else None


def _read_document(document: Any, *, is_bare: bool) -> list[_Entry]:
    """Read YAML or JSON. With `is_bare`, the document itself may be the list or the mapping."""
    container, palette = document if is_bare else None, None
    if isinstance(document, dict):
        document = document["metainfo"] if isinstance(document.get("metainfo"), dict) else document
        containers = (document.get(key) for key in _CONTAINER_KEYS)
        container = next((value for value in containers if isinstance(value, list | dict)), container)
        palette = next((document[key] for key in _PALETTE_KEYS if isinstance(document.get(key), list)), None)
    if isinstance(container, dict):
        entries = [_read_pair(key, value) for key, value in container.items()]
    elif isinstance(container, list):
        entries = [_read_item(item) for item in container]
    else:
        return []
    valid = [entry for entry in entries if entry is not None]
    if len(valid) < len(entries):
        return []
    if palette and len(palette) == len(valid):
        return [entry._replace(colour=_parse_colour(colour)) for entry, colour in zip(valid, palette, strict=True)]
    return valid


def _read_pair(key: object, value: object) -> _Entry | None:
    if isinstance(value, str) and (number := _parse_number(key)) is not None:
        return _Entry(value, number)
    if isinstance(value, str) and (colour := _parse_colour(key)) is not None:
        return _Entry(value, colour=colour)
    if isinstance(value, dict):
        return _read_item({"name": key, "id": key} | value)
    number, colour = _parse_number(value), _parse_colour(value)
    return None if number is None and colour is None else _Entry(str(key), number, colour)


def _read_item(item: object) -> _Entry | None:
    if not isinstance(item, dict):
        return _Entry(item) if isinstance(item, str) else None
    name = item.get("name") or item.get("title") or item.get("label")
    # Supervisely's items have a `title`, and their `id` is a key in its database.
    number = None if "title" in item else _parse_number(item.get("id", item.get("index", item.get("value"))))
    return _Entry(name, number, _parse_colour(item.get("color"))) if isinstance(name, str) else None


def _read_lines(text: str) -> list[_Entry]:
    lines = [line.strip() for line in text.splitlines()]
    lines = [line[:1000] for line in lines if line.strip(',;\t "') and not _COMMENT.match(line)]
    if not lines:
        return []
    if entries := _match_lines(_LABELMAP_LINE, lines):
        return entries
    for delimiter in ",;\t|:=":
        rows = [_split_cells(line, delimiter) for line in lines]
        if entries := _read_table(rows) or _read_headless_table(rows):
            return entries
    for pattern in _SPACED_LINES:
        if entries := _match_lines(pattern, lines):
            return entries
    if len(lines) == 1:
        return [_Entry(name) for name in _split_cells(lines[0], ",") if name]
    if malformed := next((line for line in lines if re.search(r"[,;:\t]\s*\d|^\d+\s*[,;:\t]", line)), None):
        raise InputError(f"its lines are not all of one form, such as NAME, or NUMBER,NAME; one is {malformed[:40]!r}")
    names = [line.strip(',;"') for line in lines]
    has_heading = _HEADINGS["name"].fullmatch("".join(words(names[0])))
    return [_Entry(name) for name in names[1 if has_heading else 0 :]]


def _match_lines(pattern: re.Pattern[str], lines: Iterable[str]) -> list[_Entry]:
    """Return an entry for each line, or none unless all match."""
    entries = []
    for line in lines:
        if not (match := pattern.fullmatch(line)):
            return []
        fields = match.groupdict()
        colour = _parse_colour((fields.get("colour") or "").strip())
        entries.append(_Entry(fields["name"].strip(), _parse_number(fields.get("index")), colour))
    return entries


def _split_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _read_table(rows: Sequence[Sequence[str]]) -> list[_Entry]:
    """Return the entries below a row of headings, or none if no row is one."""
    for row_index, row in enumerate(rows[:10]):
        headings = ["".join(words(cell)) for cell in row]
        columns = {
            column: heading_index
            for heading_index, heading in reversed(list(enumerate(headings)))
            for column, pattern in _HEADINGS.items()
            if pattern.fullmatch(heading)
        }
        if "name" in columns and len(columns) > 1:
            if row_index + 1 == len(rows):
                raise InputError("it has no rows below its headings")
            return [_read_row(cells, columns) for cells in rows[row_index + 1 :] if cells != row]
    return []


def _read_row(cells: Sequence[str], columns: Mapping[str, int]) -> _Entry:
    fields = {column: cells[index] if index < len(cells) else "" for column, index in columns.items()}
    number = _parse_number(fields.get("index"))
    colour = _parse_colour(fields.get("colour") or [fields.get(channel) for channel in ("red", "green", "blue")])
    if not fields["name"] or (number is None if "index" in columns else colour is None):
        raise InputError(f"the row {', '.join(cells)[:40]!r} lacks a name, a whole number or a colour")
    return _Entry(fields["name"], number, colour)


def _read_headless_table(rows: Sequence[Sequence[str]]) -> list[_Entry]:
    """Return an entry for each row of a name with a number, a colour or both, or none unless all are such."""
    entries = []
    for row_index, row in enumerate(rows):
        cells = [cell for cell in row if cell]
        numbers = [number for number in map(_parse_number, cells) if number is not None]
        colours = [colour for colour in map(_parse_colour, cells) if colour is not None]
        names = [cell for cell in cells if _parse_number(cell) is None and _parse_colour(cell) is None]
        if row_index == 0 and len(names) == len(cells) > 1:
            continue  # headings in other words
        if len(names) != 1 or len(cells) == 1 or len(numbers) not in (0, 1, 3, 4):
            return []
        colour = colours[0] if colours else _parse_colour(numbers[-3:])
        entries.append(_Entry(names[0], numbers[0] if len(numbers) in (1, 4) else None, colour))
    return entries
