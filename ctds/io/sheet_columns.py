"""Deciding the type of each column of a metadata table, from its heading and its cells."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from ctds.errors import InputError
from ctds.io.frames import MEDIA_SUFFIXES
from ctds.io.naming import fold
from ctds.io.sheet_headings import ColumnType, Heading, HeadingType
from ctds.io.split_names import parse_split_name

_PLACEHOLDERS = frozenset({"-", "--", "–", "—", "/", "?", "n/a", "#n/a", "none", "null", "unknown", "无", "未知"})
_UNASSIGNED_SPLITS = frozenset({"unlabelled", "unlabeled", "未标注"})
_FILE_NAME = re.compile(r".+\.[A-Za-z][A-Za-z0-9]{1,3}")


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    """The heading as typed."""
    heading: Heading | None
    cells: dict[int, str]
    """The non-empty cells, by row number."""

    def get_keys(self) -> dict[int, str]:
        """Return the cells in the form in which they are compared, without placeholders such as `n/a`."""
        keys = {row_number: normalise_key(cell) for row_number, cell in self.cells.items()}
        return {row_number: key for row_number, key in keys.items() if key not in _PLACEHOLDERS}


def normalise_key(text: str) -> str:
    """Return `text` without differences of case or character width."""
    return fold(unicodedata.normalize("NFKC", text))


def assign_column_types(path: Path, columns: Sequence[Column]) -> dict[ColumnType, Column]:
    """Return the column of each type that the table has. Raises `InputError` if the specimen column is ambiguous."""
    split_column = _find_split_column(path, columns)
    columns = [column for column in columns if column is not split_column]
    file_column, directory_column = _find_path_columns(columns)
    selected: dict[ColumnType, Column | None] = {
        "file": file_column,
        "folder": directory_column,
        "group": _find_specimen_column(path, columns, has_file_column=file_column is not None),
        "class": next(iter(_select_columns(columns, "class")), None),
        "time": next(iter(_select_columns(columns, "time", "qualified_time")), None),
        "date": next(iter(_select_columns(columns, "date")), None),
        "split": split_column,
    }
    if selected["time"] and not selected["date"] and len(other_dates := _select_columns(columns, "other_date")) == 1:
        selected["date"] = other_dates[0]
    return {column_type: column for column_type, column in selected.items() if column}


def _select_columns(columns: Sequence[Column], *heading_types: HeadingType) -> list[Column]:
    """Return the non-empty columns whose heading has one of `heading_types`, the preferred heading first."""
    ranked = [
        (column.heading.rank, index)
        for index, column in enumerate(columns)
        if column.heading and column.heading.heading_type in heading_types and column.cells
    ]
    return [columns[index] for _, index in sorted(ranked)]


def _find_path_columns(columns: Sequence[Column]) -> tuple[Column | None, Column | None]:
    """Return the file column and the directory column."""

    def has_file_names(column: Column) -> bool:
        return any(_FILE_NAME.fullmatch(cell) for cell in column.cells.values())

    directory_column = next(iter(_select_columns(columns, "folder")), None)
    candidates = _select_columns(columns, "file", "path", "source")
    if _select_columns(columns, "folder", "specimen", "sample", "group"):
        # "Source" may be the voltage source, and "photo" a yes or no.
        named_by_heading = [column for column in _select_columns(columns, "file", "path") if not _is_flag(column)]
        candidates = [column for column in candidates if has_file_names(column) or column in named_by_heading]
    candidates = candidates or [
        column for column in columns if column.heading is None and _holds_only_file_names(column)
    ]
    path_column = next(iter(_select_columns(columns, "path")), None)
    if path_column and has_file_names(path_column):
        return path_column, directory_column
    file_column = next(filter(has_file_names, candidates), next(iter(candidates), None))
    return file_column, directory_column or (path_column if path_column is not file_column else None)


def _holds_only_file_names(column: Column) -> bool:
    return bool(column.cells) and all(PurePath(cell).suffix.lower() in MEDIA_SUFFIXES for cell in column.cells.values())


def _is_flag(column: Column) -> bool:
    return set(column.get_keys().values()) <= {"yes", "no", "y", "n", "true", "false", "是", "否", "有"}


def _find_split_column(path: Path, columns: Sequence[Column]) -> Column | None:
    """Return the column headed as a split, or else one that names the training split and another in all its cells."""
    for column in _select_columns(columns, "split"):
        unknown_rows = [
            row_number
            for row_number, key in column.get_keys().items()
            if not parse_split_name(key) and key not in _UNASSIGNED_SPLITS
        ]
        if unknown_rows:
            raise InputError(
                f"Row {unknown_rows[0]} of {path} has {column.cells[unknown_rows[0]]!r} under {column.title!r}. "
                "Write train, val or test, leave the cell empty, or rename the column."
            )
        return column
    for column in columns:
        if column.heading is None or column.heading.heading_type == "group":
            splits = {parse_split_name(key) for key in set(column.get_keys().values()) - _UNASSIGNED_SPLITS}
            if "train" in splits and None not in splits and len(splits) > 1:
                return column
    return None


def _find_specimen_column(path: Path, columns: Sequence[Column], *, has_file_column: bool) -> Column | None:
    """Return the column that identifies the specimen. Beside one, a column headed `group` is a treatment."""
    row_counters = [column for column in _select_columns(columns, "sample") if has_file_column and _counts_rows(column)]
    candidates = [column for column in _select_columns(columns, "specimen", "sample") if column not in row_counters]
    treatments = _select_columns(columns, "group")
    if not candidates and treatments:
        candidates, treatments = treatments + row_counters, []
    # Beside a column that varies, a constant one such as "Sample: pressboard" identifies nothing.
    candidates = [column for column in candidates if len(set(column.get_keys().values())) > 1] or candidates
    if not candidates:
        return None
    specimen_column = max(candidates, key=lambda column: len(column.cells))
    for other in candidates:
        if rows := _find_conflict(specimen_column, other) or _find_conflict(other, specimen_column):
            raise InputError(
                f"{path} has two columns that may identify the specimen, {specimen_column.title!r} and "
                f"{other.title!r}, and they disagree on whether rows {rows[0]} and {rows[1]} are one specimen. "
                "Rename the column that does not identify it."
            )
    for treatment in treatments:
        if (rows := _find_conflict(specimen_column, treatment)) and _find_conflict(treatment, specimen_column):
            raise InputError(
                f"Rows {rows[0]} and {rows[1]} of {path} have the same {specimen_column.title!r}, "
                f"{specimen_column.cells[rows[0]]!r}, and differ in {treatment.title!r}. If they are different "
                f"specimens, give each its own identifier. If they are one, rename {treatment.title!r} to 'treatment'."
            )
    return specimen_column


def _counts_rows(column: Column) -> bool:
    """Return True for a running number. Taken for specimens, it would separate the frames of each."""
    cells = list(column.cells.values())
    return len(cells) > 2 and any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))


def _find_conflict(first: Column, second: Column) -> tuple[int, int] | None:
    """Return the numbers of two rows that agree in `first` and differ in `second`, or None."""
    second_keys = second.get_keys()
    first_row_by_key: dict[str, int] = {}
    for row_number, key in first.get_keys().items():
        if row_number in second_keys:
            first_row = first_row_by_key.setdefault(key, row_number)
            if second_keys[first_row] != second_keys[row_number]:
                return first_row, row_number
    return None
