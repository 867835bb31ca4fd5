"""What a pattern file holds: a picture, a matrix of counts, or a list of pulses."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ctds.arrays import Image
from ctds.errors import InputError, reading
from ctds.io.images import IMAGE_SUFFIXES, decode_image
from ctds.io.naming import words
from ctds.io.tables import read_grids
from ctds.prpd.cell_numbers import (
    Numbers,
    check_amplitude_separators,
    could_be_grouped_integers,
    parse_numbers,
    remove_count_separators,
)

SUFFIXES = IMAGE_SUFFIXES | {".csv", ".tsv", ".xlsx"}
SMALLEST_MATRIX = 8

_TITLE_ROWS = 50
_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,'\uff0e \xa0\u202f]*([eE][-+]?\d+)?")
_HEADINGS = {
    "phase": {"phase", "phi", "φ", "angle", "deg", "相位", "相角", "角度"},
    "amplitude": {
        "amplitude",
        "amp",
        "magnitude",
        "charge",
        "q",
        "peak",
        "pc",
        "nc",
        "dbm",
        "幅",
        "放电量",
        "电荷",
        "峰值",
    },
    "count": {"count", "counts", "次数", "个数", "数量", "计数", "频次", "脉冲数"},
}
_CHINESE_WORDS = [word for names in _HEADINGS.values() for word in names if not word.isascii()]

type _Rows = dict[int, list[str]]
"""Filled rows, by their number in the file."""


@dataclass(frozen=True, slots=True)
class Matrix:
    counts: Numbers
    """(amplitude, phase), with the largest amplitude in the first row, as in a plot."""


@dataclass(frozen=True, slots=True)
class Pulses:
    phase: Numbers
    """Degrees, from 0 to 360."""
    amplitude: Numbers
    """From 0 up, in any unit."""
    count: Numbers | None = None


type Recording = Image | Matrix | Pulses


def read_recording(path: Path, encoding: str | None = None) -> Recording:
    """Read an image, or a table. A table is a pulse list if it has two columns, or a header that names them."""
    if path.suffix.lower() in IMAGE_SUFFIXES:
        with reading(path):
            return decode_image(path.read_bytes(), str(path)).image
    for grid in read_grids(path, encoding, apply_formats=False):
        rows = {line: row for line, row in enumerate(grid, 1) if any(row)}
        for line in list(rows)[:_TITLE_ROWS]:
            if columns := _columns(rows[line]):
                return _listed_pulses(path, rows, line, columns)
        if body := _numeric_body(rows):
            return _bare_table(path, body)
    raise InputError(
        f"{path} is not a matrix or a pulse list. It needs rows of numbers, separated by commas, semicolons or tabs."
    )


def _columns(header: Sequence[str]) -> dict[str, int] | None:
    """Which column plays which role, if this row is the header of a pulse list."""
    said = {
        column: {*words(cell), *words(cell.lower()), *(word for word in _CHINESE_WORDS if word in cell)}
        for column, cell in enumerate(header)
        if not _NUMBER.fullmatch(cell) and not re.search(r"[;\t|]", cell)
    }
    found = {role: [column for column in said if said[column] & names] for role, names in _HEADINGS.items()}
    found["count"] += [column for column in said if said[column] == {"n"} and column > 0]
    found["amplitude"] = [column for column in found["amplitude"] if column not in found["phase"]]
    if not found["amplitude"] or not 0 < len(found["phase"]) < SMALLEST_MATRIX:
        return None
    # "Phase" may be the conductor, L1 to L3, beside "Phase angle".
    found["phase"].sort(key=lambda column: not said[column] & {"angle", "deg", "rad", "相角", "角度"})
    return {role: columns[0] for role, columns in found.items() if columns}


def _listed_pulses(path: Path, rows: _Rows, header: int, columns: dict[str, int]) -> Pulses:
    titles = headings = rows[header]
    below = rows.get(header + 1, [])
    if below and not re.search(r"\d", "".join(below)):  # a row of units, as Origin writes it
        header, headings = header + 1, [" ".join(pair) for pair in zip_longest(titles, below, fillvalue="")]
    body = {}
    for line, row in rows.items():
        if line > header and row != titles:
            if any(row[len(titles) :]):
                raise InputError(f"Row {line} of {path} has more cells than the header. Is a comma its decimal mark?")
            body[line] = [row[column] if column < len(row) else "" for column in columns.values()]
    check_amplitude_separators(path, [cells[1] for cells in body.values()])
    if "count" in columns:
        other_cells = (cell for cells in body.values() for cell in cells[:2])
        counts = remove_count_separators(path, [cells[2] for cells in body.values()], other_cells)
        body = {line: [*cells[:2], count] for (line, cells), count in zip(body.items(), counts, strict=True)}
    phase, amplitude, *count = parse_numbers(path, body).reshape(-1, len(columns)).T
    if count and (count[0] < 0).any():
        raise InputError(f"{path} has a negative count of pulses.")
    return Pulses(
        _degrees(path, phase, headings[columns["phase"]]),
        _magnitude(path, amplitude, headings[columns["amplitude"]]),
        *count,
    )


def _degrees(path: Path, phase: Numbers, title: str) -> Numbers:
    if re.search("rad|弧度", title.lower()):
        phase = np.degrees(phase)
    elif len(phase) >= 10 and np.abs(phase).max() < 6.3 and not re.search("deg|°|度", title.lower()):
        raise InputError(f"No phase in {path} is above 6.3. Head that column `phase (rad)` or `phase (deg)`.")
    if (np.abs(phase) > 360).any():
        raise InputError(
            f"{path} has a phase of {np.abs(phase).max():g}, beyond 360 degrees. "
            "Head the right columns `phase` and `amplitude`."
        )
    return phase % 360


def _magnitude(path: Path, amplitude: Numbers, title: str) -> Numbers:
    """Decibels count from the weakest pulse, and the sign of a charge or a voltage is dropped."""
    if not len(amplitude):
        return amplitude
    if "db" in title.lower():
        return amplitude - float(amplitude.min())
    if (amplitude < 0).all() and not re.search(r"(?<![a-z])[pnμum]?[cv]\b", title.casefold()):
        raise InputError(f"Every amplitude in {path} is negative. Head that column with its unit: `amplitude (dBm)`.")
    return np.abs(amplitude)


def _numeric_body(rows: _Rows) -> _Rows:
    """From the first row of numbers on, if the table is mostly that. A row may start with a label."""
    numeric = [line for line, row in list(rows.items())[: 2 * _TITLE_ROWS] if _is_numeric(row)]
    if 2 * len(numeric) < min(len(rows), 2 * _TITLE_ROWS) or not numeric:
        return {}
    usual = Counter(_width(rows[line]) for line in numeric).most_common(1)[0][0]
    # A title such as "Voltage, 20" is a label and a number too.
    first = next(
        (line for line in numeric if _NUMBER.fullmatch(rows[line][0]) or _width(rows[line]) == usual > 2), numeric[0]
    )
    return {line: row[: _width(row)] for line, row in rows.items() if line >= first}


def _is_numeric(row: Sequence[str]) -> bool:
    cells = [cell for cell in row[1:SMALLEST_MATRIX] if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    return 2 * numbers > len(cells) and not any(re.search(r"[;\t|]", cell) for cell in row[:SMALLEST_MATRIX])


def _width(row: Sequence[str]) -> int:
    return next(column + 1 for column in reversed(range(len(row))) if row[column])


def _bare_table(path: Path, rows: _Rows) -> Matrix | Pulses:
    margin = min(next(column for column, cell in enumerate(row) if cell) for row in rows.values())
    rows = {line: row[margin:] for line, row in rows.items()}
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    for line, row in rows.items():
        if len(row) != width:
            raise InputError(f"{path} is ragged: row {line} has {len(row)} values, and most rows have {width}.")
    if width == 2:
        check_amplitude_separators(path, [row[1] for row in rows.values()])
        phase, amplitude = parse_numbers(path, rows).T
        return Pulses(_degrees(path, phase, ""), _magnitude(path, amplitude, ""))
    if min(width, len(rows)) < SMALLEST_MATRIX:
        raise InputError(
            f"{path} has {len(rows)} rows of {width} values. A matrix needs {SMALLEST_MATRIX} each way, and a pulse "
            "list needs a header that names `phase` and `amplitude`."
        )
    return _matrix(path, rows)


def _matrix(path: Path, rows: _Rows) -> Matrix:
    """A first row or column that runs one way throughout is an axis, and holds no counts."""
    top = next(iter(rows.values()))
    cornered = not _NUMBER.fullmatch(top[0])
    if cornered:
        top[0] = "0"
    values = parse_numbers(path, _remove_matrix_separators(path, rows))
    if _is_axis(values[0, 1:]):
        values = values[1:]
    elif cornered:
        raise InputError(f"Row {next(iter(rows))} of {path} does not start with a number.")
    descending = False
    if _is_axis(values[:, 0]):
        descending, values = values[0, 0] > values[-1, 0], values[:, 1:]
    if (values < 0).any():
        raise InputError(f"{path} holds negative values, so it is no matrix of pulse counts by amplitude and phase.")
    return Matrix(values if descending else values[::-1])


def _remove_matrix_separators(path: Path, rows: _Rows) -> _Rows:
    """Apply `remove_count_separators`, except to a first row or column that has fractions, as an axis may."""
    cells = np.array(list(rows.values()), object)
    is_count = np.ones(cells.shape, bool)
    is_count[0] = could_be_grouped_integers(cells[0, 1:])
    is_count[:, 0] = could_be_grouped_integers(cells[1:, 0])
    is_count[0, 0] &= is_count[0, 1] & could_be_grouped_integers(cells[0, :1])
    cells[is_count] = remove_count_separators(path, cells[is_count].tolist(), cells[~is_count].tolist())
    return dict(zip(rows, cells.tolist(), strict=True))


def _is_axis(values: Numbers) -> bool:
    """Whether they are evenly spaced, but for rounding."""
    steps = np.diff(values)
    return bool((np.abs(steps - steps.mean()) < 0.3 * abs(steps.mean())).all())
