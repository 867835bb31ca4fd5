"""Parsing the cells of a pulse list or matrix as numbers, whichever decimal and thousands separators they use."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ctds.errors import InputError
from ctds.io.cell_formats import normalise_numbers

type Numbers = NDArray[np.float64]

_MAX_MAGNITUDE = 1e100  # sums of larger numbers would overflow
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}([.,'\u2019])\d{3}(?:\1\d{3})*")
_SMALL_INTEGER = re.compile(r"\d{1,3}")
_CERTAIN_DECIMAL = re.compile(r"[-+]?[\d.,]*?\d([.,])(?:\d\d?|\d{4,})")


def could_be_grouped_integers(cells: Iterable[str]) -> bool:
    """Return True if each cell is an integer below 1000, or has the form of one with thousands separators."""
    return all(_SMALL_INTEGER.fullmatch(cell) or _GROUPED_INTEGER.fullmatch(cell) for cell in cells)


def remove_count_separators(path: Path, counts: Sequence[str], other_cells: Iterable[str]) -> list[str]:
    """Return `counts` with `1.176` or `1,176` as `1176`, if the separator marks thousands.

    A count is an integer, unless other counts show fractions. `other_cells` may show the file's decimal separator.
    Raises `InputError` if either reading is possible.
    """
    if not could_be_grouped_integers(counts):
        return list(counts)
    grouped = [match for cell in counts if (match := _GROUPED_INTEGER.fullmatch(cell))]
    has_plain_count = any(cell.isdecimal() and int(cell) for cell in counts)
    if not grouped or (not has_plain_count and all(match[0].endswith("000") for match in grouped)):
        return list(counts)  # no separator, or integers that were printed with three decimals
    decimal_separators = {match[1] for cell in other_cells if (match := _CERTAIN_DECIMAL.fullmatch(cell))}
    if grouped[0][1] in decimal_separators or not (has_plain_count or decimal_separators):
        raise _create_ambiguity_error(path, grouped[0][0])
    return [re.sub(r"\D", "", cell) for cell in counts]


def check_amplitude_separators(path: Path, amplitudes: Sequence[str]) -> None:
    """Raise `InputError` for the likes of `850` beside `1.176`, with no amplitude that is certainly a fraction."""
    unsigned = [cell.lstrip("+-") for cell in amplitudes]
    if could_be_grouped_integers(unsigned) and any(cell.isdecimal() and int(cell) >= 100 for cell in unsigned):
        for cell in filter(_GROUPED_INTEGER.fullmatch, unsigned):
            raise _create_ambiguity_error(path, cell)


def _create_ambiguity_error(path: Path, cell: str) -> InputError:
    return InputError(
        f"{path} has {cell!r}, which may be a fraction or {re.sub(r'\D', '', cell)}. "
        "Save it with no marks for thousands, or with another number of decimals."
    )


def parse_numbers(path: Path, rows: Mapping[int, Sequence[str]]) -> Numbers:
    """Return `rows`, which are keyed by row number and equally long, as a 2-D array."""
    with suppress(ValueError):
        if (np.abs(plain_values := np.array(list(rows.values()), np.float64)) < _MAX_MAGNITUDE).all():
            return plain_values
    cells = [re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", cell) for row in rows.values() for cell in row]
    point_cell = next((cell for cell in cells if "." in cell and "," not in cell), None)
    if point_cell and any(re.fullmatch(r"[-+]?[\d.]+,(\d\d?|\d{4,})", cell) for cell in cells):
        raise InputError(f"{path} has decimal commas, and also {point_cell!r}. Save it with no marks for thousands.")
    column_count = len(cells) // len(rows)
    values = np.full(len(cells), np.nan)
    for index, cell in enumerate(normalise_numbers(cells)):
        with suppress(ValueError):
            values[index] = float(cell)
        if not abs(values[index]) < _MAX_MAGNITUDE:
            raise InputError(
                f"Row {list(rows)[index // column_count]} of {path} has {repr(cell) if cell else 'an empty cell'} "
                "where a plain number, such as 1234.5, belongs."
            )
    return values.reshape(-1, column_count)
