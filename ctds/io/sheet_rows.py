"""Parsing a metadata table into one record for each row."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from ctds.errors import InputError
from ctds.io.cell_formats import normalise_numbers
from ctds.io.naming import fold
from ctds.io.sheet_columns import Column, assign_column_types
from ctds.io.sheet_headings import ColumnType, parse_heading
from ctds.io.sheet_times import convert_date, parse_dates, parse_times
from ctds.io.split_names import parse_split_name
from ctds.io.tables import Grid, read_grids
from ctds.records import Split

log = logging.getLogger(__name__)

_MAX_TITLE_ROWS = 50
_DITTO_MARKS = frozenset({'"', "''", "〃", "ditto", "同上"})
_NO_UNIT = ("", "-", "(-)", "[-]")
_HOUR_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Row:
    """What the table says about one file."""

    group: str | None = None
    class_name: str | None = None
    time: float | None = None
    """Seconds. Only a row that names a file gives one."""
    attributes: dict[str, str] = field(default_factory=dict)
    """The other non-empty cells, by their heading in lower case."""
    split: Split | None = None
    date: float | None = None
    """The start of its day in POSIX seconds, if the table has no times and that day is unique within its specimen."""


@dataclass(frozen=True, slots=True)
class NumberedRow:
    number: int
    file_name: str
    directory_name: str
    row: Row


def read_rows(path: Path, encoding: str | None) -> tuple[list[NumberedRow], dict[str, ColumnType]]:
    """Return the rows of a CSV or XLSX file, and the type of each column by its heading as typed."""
    tables = ((grid, index) for grid in read_grids(path, encoding) if (index := _find_header(grid)) is not None)
    table = max(tables, key=lambda table: _score_header(table[0][table[1]])[:2], default=None)
    if table is None:
        raise InputError(f"{path} needs a header with a column named file, folder, specimen or group.")
    columns = _collect_columns(path, *table)
    typed_columns = assign_column_types(path, columns)
    types_by_title = {column.title: column_type for column_type, column in typed_columns.items()}
    column_types = {column.title: types_by_title.get(column.title, "attribute") for column in columns}
    return _create_rows(path, columns, typed_columns), column_types


def _score_header(cells: Sequence[str]) -> tuple[int, bool, int]:
    heading_types = {heading.heading_type for cell in cells if (heading := parse_heading(cell))}
    return len(heading_types), any(cells[1:]), sum(map(bool, cells))


def _find_header(grid: Grid) -> int | None:
    """Return the index of the row with the most known headings. Rows above it are titles."""
    indices = [index for index, cells in enumerate(grid) if any(cells)][:_MAX_TITLE_ROWS]
    candidates = [
        index for index in indices if any(heading and heading.is_key for heading in map(parse_heading, grid[index]))
    ]
    return max(candidates, key=lambda index: _score_header(grid[index]), default=None)


def _get_attribute_name(title: str) -> str:
    return " ".join(fold(title).split())


def _collect_columns(path: Path, grid: Grid, header_index: int) -> list[Column]:
    header = grid[header_index]
    body = {}
    for row_number, cells in enumerate(grid[header_index + 1 :], header_index + 2):
        if any(cells[len(header) :]) and path.suffix.lower() == ".csv":
            raise InputError(
                f"Row {row_number} of {path} has more cells than the header. Quote any cell that holds a comma."
            )
        if any(cells) and cells != header:
            body[row_number] = (cells + [""] * len(header))[: len(header)]
    if _is_unit_row(header, body.get(header_index + 2)):
        header = [
            title if unit in (*_NO_UNIT, title) else f"{title} ({unit.strip('()[]\uff08\uff09')})" if title else unit
            for title, unit in zip(header, body.pop(header_index + 2), strict=True)
        ]
    if not body:
        raise InputError(f"{path} has no rows below its header.")
    for name, count in Counter(_get_attribute_name(title) for title in header if title).items():
        if count > 1:
            raise InputError(f"{path} has two columns named {name!r}. Rename one.")

    columns = []
    for index, title in enumerate(header):
        cells_by_row, previous_cell = {}, ""
        for row_number, cells in body.items():
            if cells[index]:
                is_ditto = previous_cell and cells[index].lower() in _DITTO_MARKS
                previous_cell = cells_by_row[row_number] = previous_cell if is_ditto else cells[index]
        if title:
            columns.append(Column(title, parse_heading(title), cells_by_row))
    return columns


def _is_unit_row(header: Sequence[str], cells: Sequence[str] | None) -> bool:
    """Return True if `cells` continues the header: it has no digits, and names no file or specimen."""
    if cells is None or re.search(r"\d", "".join(cells)):
        return False
    return all(
        cell in (*_NO_UNIT, title)
        for title, cell in zip(header, cells, strict=True)
        if (heading := parse_heading(title)) and heading.is_key
    )


def _normalise_cells(column: Column) -> dict[int, str]:
    return dict(zip(column.cells, normalise_numbers(list(column.cells.values())), strict=True))


def _create_rows(
    path: Path, columns: Sequence[Column], typed_columns: Mapping[ColumnType, Column]
) -> list[NumberedRow]:
    def get_cells(column_type: ColumnType) -> dict[int, str]:
        return typed_columns[column_type].cells if column_type in typed_columns else {}

    files, directories = get_cells("file"), get_cells("folder")
    class_names, splits = get_cells("class"), get_cells("split")
    groups: dict[int, str] = {}
    if group_column := typed_columns.get("group"):
        spellings: dict[str, str] = {}
        for row_number, key in group_column.get_keys().items():
            groups[row_number] = spellings.setdefault(key, group_column.cells[row_number])
    times, dates = _read_times(path, typed_columns, groups)

    attribute_cells = {}
    for column in columns:
        column_type = next((name for name, typed in typed_columns.items() if typed is column), "attribute")
        if column_type in ("attribute", "date", "time"):
            # A qualified time, such as "discharge time", may also be a test condition.
            is_only_time = column_type == "time" and column.heading and column.heading.heading_type == "time"
            attribute_cells[_get_attribute_name(column.title)] = {
                row_number: cell
                for row_number, cell in _normalise_cells(column).items()
                if not (is_only_time and row_number in times)
            }
    return [
        NumberedRow(
            number,
            files.get(number, ""),
            directories.get(number, ""),
            Row(
                group=groups.get(number),
                class_name=class_names.get(number),
                time=times.get(number),
                attributes={name: cells[number] for name, cells in attribute_cells.items() if number in cells},
                split=parse_split_name(splits[number]) if number in splits else None,
                date=dates.get(number),
            ),
        )
        for number in sorted({number for column in columns for number in column.cells})
    ]


def _read_times(
    path: Path, typed_columns: Mapping[ColumnType, Column], groups: Mapping[int, str]
) -> tuple[dict[int, float], dict[int, float | None]]:
    """Return `Row.time` and `Row.date` by row number, for the rows that name a file."""
    file_rows = typed_columns["file"].cells.keys() if "file" in typed_columns else set()
    time_column = typed_columns.get("time")
    date_cells = typed_columns["date"].cells if "date" in typed_columns else {}
    if time_column is None:
        cells = {number: cell for number, cell in date_cells.items() if number in file_rows}
        days = parse_dates(cells)
        counts = Counter((groups.get(number), day) for number, day in days.items())
        repeated_groups = {group for (group, _), count in counts.items() if count > 1}
        timestamps = {number: cell for number, cell in cells.items() if ":" in cell and number not in days}
        return parse_times(timestamps, {}, ""), {
            number: convert_date(day) for number, day in days.items() if groups.get(number) not in repeated_groups
        }

    cells = {number: cell for number, cell in _normalise_cells(time_column).items() if number in file_rows}
    unit = time_column.heading.unit if time_column.heading else ""
    times = parse_times(cells, date_cells, unit)
    if unread_rows := [number for number in cells if number not in times]:
        log.warning(
            "%s: %d times are kept as text only, such as %r in row %d. Write 2024-03-05 14:30:00, or seconds.",
            *(path, len(unread_rows), cells[unread_rows[0]], unread_rows[0]),
        )
    for earlier, later in pairwise(number for number in times if ":" in cells[number]):
        is_wrapped = 0 < times[later] < 4 * _HOUR_SECONDS and 20 * _HOUR_SECONDS < times[earlier] < 24 * _HOUR_SECONDS
        if is_wrapped and groups.get(earlier) == groups.get(later):
            raise InputError(
                f"Rows {earlier} and {later} of {path} go from {cells[earlier]} to {cells[later]} with no date, so "
                "their order is ambiguous. Add a date column, or sort the rows by time if both are durations."
            )
    return times, {}
