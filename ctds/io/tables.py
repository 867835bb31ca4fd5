"""Reading and writing CSV and XLSX files as rows of text."""

import csv
import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ctds.errors import InputError, reading
from ctds.io.cell_formats import format_cell
from ctds.io.limits import MAX_SHEET_BYTES, MAX_SHEET_CELLS, MAX_SHEET_ROWS

type Grid = list[list[str]]

_FORMULA = re.compile(r"'*[\s]*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_MERGED_RANGE = re.compile(rb"mergeCell ref=\"([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})\"")
# openpyxl has no error of its own for a corrupt workbook. SyntaxError covers those of the XML parsers.
_DECODE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, ValueError, TypeError, LookupError, OSError)
_UNSUPPORTED_FEATURE_ERRORS = (RuntimeError, AttributeError, ArithmeticError)


class SheetText(str):
    """A cell of the user's sheet. XLSX gets a column of them as numbers only if Excel would show each unchanged."""

    __slots__ = ()


def encode_table(path: Path, rows: Sequence[Mapping[str, object]]) -> bytes:
    """Return `rows` as XLSX if `path` has that suffix, else as CSV for Excel. No cell becomes a formula.

    The columns are the rows' keys, in the order of first appearance. None and NaN leave a cell empty.
    """
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    is_workbook = path.suffix.lower() == ".xlsx"
    if is_workbook and len(rows) >= MAX_SHEET_ROWS:
        raise InputError(f"{len(rows):,} rows are more than a workbook holds. Name a .csv file in place of {path}.")
    numeric_headings = {
        heading for heading in headings if is_workbook and all(_is_exact_number(row.get(heading)) for row in rows)
    }
    body = ([_convert_value(row.get(heading), heading in numeric_headings) for heading in headings] for row in rows)
    cells: Iterable[Sequence[object]] = chain([headings], body)
    return _encode_workbook(cells) if is_workbook else _encode_csv(cells)


def unescape(cell: str) -> str:
    """Return the text of a CSV cell that `encode_table` escaped with an apostrophe."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def _is_exact_number(value: object) -> bool:
    """Return True for None, and for a `SheetText` that a round trip through a float leaves unchanged."""
    if not isinstance(value, SheetText):
        return value is None
    return bool(_NUMBER.fullmatch(value)) and f"{float(value):.11g}" == value  # "General" shows 11 digits


def _convert_value(value: object, is_numeric_text: bool) -> str | float | None:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    return float(str(value)) if is_numeric_text else str(value)


def _encode_csv(cells: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in row] for row in cells
    )
    return text.getvalue().encode("utf-8-sig", errors="replace")  # without a BOM, Excel assumes a local code page


def _encode_workbook(cells: Iterable[Sequence[object]]) -> bytes:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    workbook = openpyxl.Workbook(write_only=True)
    worksheet = workbook.create_sheet()
    worksheet.freeze_panes = "A2"

    def create_text_cell(value: str) -> object:
        cell = WriteOnlyCell(worksheet, _CONTROL_CHARACTER.sub("", value))
        cell.data_type = "s"
        return cell

    for values in cells:
        worksheet.append([create_text_cell(value) if isinstance(value, str) else value for value in values])
    data = io.BytesIO()
    workbook.save(data)
    return data.getvalue()


def read_grids(path: Path, encoding: str | None = None, *, apply_formats: bool = True) -> Iterator[Grid]:
    """Yield the candidate tables of a file: each visible worksheet, or the text split at each usual separator.

    With `apply_formats` false, the numbers of a workbook come without the padding and literals of their formats.
    """
    with reading(path), path.open("rb") as file:
        data = file.read(MAX_SHEET_BYTES + 1)
    if len(data) > MAX_SHEET_BYTES:
        raise _create_size_error(path)
    if path.suffix.lower() in (".xls", ".ods", ".xlsb", ".numbers", ".et"):
        raise InputError(f"ctds does not read {path.suffix} files. Save {path} as XLSX or CSV.")
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        try:
            yield from _read_worksheets(data, path, apply_formats)
        except (*_DECODE_ERRORS, *_UNSUPPORTED_FEATURE_ERRORS) as error:
            raise InputError(f"{path} is damaged, has a password, or is not an XLSX workbook.") from error
        return
    try:
        text = data.decode(encoding or "utf-8").removeprefix("\ufeff")
    except LookupError as error:
        raise InputError(f"--encoding {encoding} is unknown. Try gbk, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, as in --encoding gbk, cp1252 or utf-16, "
            'or save it as "CSV UTF-8".'
        ) from error
    for separator in ",;\t|":
        # The appended blank line stays a row of its own unless a quotation mark is left open.
        rows = csv.reader(io.StringIO(text + "\n\n", newline=""), delimiter=separator, skipinitialspace=True)
        try:
            grid = _collect_grid(([unescape(cell) for cell in row] for row in rows), path)
        except csv.Error as error:
            raise InputError(f"{path} has a quotation mark that is never closed, or is not a CSV file.") from error
        if grid[-1] and any(len(row) > 1 for row in grid[:-1]):
            raise InputError(f"Row {len(grid)} of {path} has a quotation mark that is never closed.")
        yield grid


def _create_size_error(path: Path) -> InputError:
    return InputError(
        f"{path} is above the limit for a sheet: {MAX_SHEET_BYTES // 10**6} MB, {MAX_SHEET_ROWS:,} rows "
        f"and {MAX_SHEET_CELLS:,} cells."
    )


def _collect_grid(rows: Iterable[Sequence[str]], path: Path) -> Grid:
    grid: Grid = []
    cell_count = 0
    for row in rows:
        cell_count += len(row)
        if cell_count > MAX_SHEET_CELLS or len(grid) == MAX_SHEET_ROWS:
            raise _create_size_error(path)
        grid.append([cell.strip() for cell in row])
    return grid


def _read_worksheets(data: bytes, path: Path, apply_formats: bool) -> Iterator[Grid]:
    import openpyxl
    from openpyxl.utils import column_index_from_string

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_SHEET_BYTES:
            raise _create_size_error(path)
    worksheets: list[Any] = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    for worksheet in worksheets:
        if worksheet.sheet_state != "visible":
            continue
        worksheet.reset_dimensions()  # some writers state them wrongly
        rows = (
            [format_cell(cell.value, cell.number_format if apply_formats else None) for cell in row]
            for row in worksheet.rows
        )
        grid = _collect_grid(rows, path)
        # A cell merged down several rows applies to each. The streaming reader does not report merges.
        with worksheet._get_source() as xml:
            merges = [
                (column_index_from_string(letters.decode()) - 1, range(int(top) - 1, min(int(bottom), len(grid))))
                for letters, top, bottom in _MERGED_RANGE.findall(xml.read())
            ]
        if sum((column + 1) * len(row_indices) for column, row_indices in merges) > 10 * MAX_SHEET_CELLS:
            raise _create_size_error(path)
        for column, row_indices in merges:
            for row_index in row_indices:
                grid[row_index] += [""] * (column + 1 - len(grid[row_index]))
                grid[row_index][column] = grid[row_indices[0]][column]
        yield grid
