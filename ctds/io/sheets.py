"""Matching files to the rows of a metadata table, which has a row for each file, directory or specimen."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ctds.errors import InputError
from ctds.io.naming import fold
from ctds.io.sheet_columns import normalise_key
from ctds.io.sheet_headings import ColumnType
from ctds.io.sheet_rows import NumberedRow, Row, read_rows

__all__ = ["Row", "Sheet", "read_sheet"]


@dataclass(frozen=True, slots=True)
class _IndexedRow:
    number: int
    name: str
    """The path or specimen that the row is about, as typed."""
    path_parts: tuple[str, ...]
    row: Row


type _RowIndex = defaultdict[str, list[_IndexedRow]]
"""Rows by the last part of their path, or by their specimen."""


class Sheet:
    def __init__(self, path: Path, rows: Sequence[NumberedRow], column_types: Mapping[str, ColumnType]) -> None:
        self.path = path
        self._column_types = column_types
        self._unmatched_names: dict[int, str] = {}
        self._files: _RowIndex = defaultdict(list)
        self._directories: _RowIndex = defaultdict(list)
        self._specimens: _RowIndex = defaultdict(list)
        for numbered in rows:
            is_bare_name = len(_split_path(numbered.file_name)) == 1
            name = "/".join(filter(None, [numbered.directory_name if is_bare_name else "", numbered.file_name]))
            indexed = _IndexedRow(numbered.number, name, _split_path(name), numbered.row)
            self._unmatched_names[numbered.number] = name or numbered.row.group or "names nothing"
            if numbered.file_name:
                self._files[indexed.path_parts[-1]].append(indexed)
            if name:  # a column headed "file" may also hold directories
                self._directories[indexed.path_parts[-1]].append(indexed)
            elif numbered.row.group:
                self._specimens[normalise_key(numbered.row.group)].append(indexed)

    def get_column_types(self) -> dict[str, str]:
        """Return the `ColumnType` of every column, by its heading as typed."""
        return dict(self._column_types)

    def match(self, relative: PurePosixPath, group: str | None = None) -> Row | None:
        """Return the rows for a file's specimen, its directories and itself, merged so that the most specific wins.

        Paths are compared from their ends, so `relative` may begin above the table's paths, or below.
        """
        *directories, name = _split_path(str(relative))
        stem = PurePosixPath(name).stem
        rows = [
            replace(row, time=None, date=None)
            for depth in range(1, len(directories) + 1)
            if (row := self._find_row(self._directories, directories[:depth], relative))
        ]
        if file_row := (
            self._find_row(self._files, [*directories, name], relative)
            or self._find_row(self._files, [*directories, stem], relative)
        ):
            rows.append(file_row)
        explicit_group = next((row.group for row in reversed(rows) if row.group), None)
        prefixes = [stem[: separator.start()] for separator in re.finditer(r"[-_ .]", stem)]
        names = [explicit_group] if explicit_group else [group or "", *directories[::-1], stem, *prefixes[::-1]]
        if key := next((key for key in map(normalise_key, names) if key in self._specimens), None):
            rows.insert(0, self._require_agreement(self._specimens[key], relative))
        if not rows:
            return None
        return replace(
            rows[-1],
            group=explicit_group or rows[0].group,
            class_name=next((row.class_name for row in reversed(rows) if row.class_name), None),
            split=next((row.split for row in reversed(rows) if row.split), None),
            attributes={heading: text for row in rows for heading, text in row.attributes.items()},
        )

    def unmatched(self) -> list[str]:
        """Return the rows that no call of `match` has used so far, as in "row 7 (S12)"."""
        return [f"row {number} ({name})" for number, name in self._unmatched_names.items()]

    def _find_row(self, index: _RowIndex, path_parts: Sequence[str], file: PurePosixPath) -> Row | None:
        scored = [(_score_path(indexed, path_parts), indexed) for indexed in index.get(path_parts[-1], [])]
        best_score = max((score for score, _ in scored), default=0)
        if not best_score:
            return None
        return self._require_agreement([indexed for score, indexed in scored if score == best_score], file)

    def _require_agreement(self, matches: Sequence[_IndexedRow], file: PurePosixPath) -> Row:
        first = matches[0]
        for other in matches:
            if other.row != first.row:
                raise InputError(
                    f"Rows {first.number} and {other.number} of {self.path} both fit {file}, and they differ. "
                    "Remove one, or tell them apart by their directories."
                )
            self._unmatched_names.pop(other.number, None)
        return first.row


def read_sheet(path: Path, encoding: str | None = None) -> Sheet:
    """Read a CSV or XLSX file. Its header is the row with the most known headings; titles above it are skipped."""
    return Sheet(path, *read_rows(path, encoding))


def _split_path(name: str) -> tuple[str, ...]:
    return tuple(part for part in re.split(r"[/\\]", fold(name)) if part not in ("", ".", "..")) or ("",)


def _score_path(indexed: _IndexedRow, path_parts: Sequence[str]) -> float:
    """Return how specifically a row names the file or directory with `path_parts`, or 0 if it names another."""
    min_length = min(len(indexed.path_parts), len(path_parts))
    shared_count = next(
        (count for count in range(min_length) if indexed.path_parts[-1 - count] != path_parts[-1 - count]), min_length
    )
    if shared_count == len(indexed.path_parts):
        return shared_count + 0.5
    is_moved = shared_count >= 2 and re.match(r"[/\\]|[A-Za-z]:", indexed.name)  # absolute, from another computer
    return shared_count if shared_count == min_length or is_moved else 0
