"""Run lengths that alternate between background and foreground, as COCO and CVAT store masks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Binary
from ctds.errors import InputError

type Counts = NDArray[np.int64]

MAX_RLE = 50_000_000
"""Runs, or characters of a compressed string."""
_DAMAGED = "a run-length mask is damaged"


def unpack(text: bytes) -> Counts:
    """COCO's compressed form: signed numbers in 5-bit digits, from the fourth on relative to the last but one.

    pycocotools trusts such a string, and reads past the end of a damaged one.
    """
    digits = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    if not digits.size or digits.min() < 0 or digits.max() > 63 or digits[-1] & 32:
        raise InputError(_DAMAGED)
    ends = np.flatnonzero(digits < 32)
    starts = np.append(0, ends[:-1] + 1)
    sizes = ends - starts + 1
    if sizes.max() > 7:
        raise InputError(_DAMAGED)
    places = np.arange(digits.size) - np.repeat(starts, sizes)
    counts: Counts = np.add.reduceat((digits & 31) << 5 * places, starts) - ((digits[ends] >> 4) << 5 * sizes)
    counts[1::2] = counts[1::2].cumsum()
    counts[2::2] = counts[2::2].cumsum()
    return counts


def expand(runs: Sequence[int] | str | bytes, lines: int, length: int) -> tuple[int, Binary]:
    """The first line that holds foreground, and the (N, length) lines from there to the last that does."""
    if len(runs) > MAX_RLE:
        raise InputError(f"a run-length mask is past the limit of {MAX_RLE:,} runs")
    try:
        packed = runs.encode("ascii") if isinstance(runs, str) else runs
        counts = unpack(packed) if isinstance(packed, bytes) else np.array(packed, np.int64)
    except OverflowError, UnicodeEncodeError:
        raise InputError(_DAMAGED) from None
    total = lines * length
    if not counts.size or counts.min() < 0 or counts.max() > total or counts.sum() != total:
        raise InputError(f"{_DAMAGED}: its runs do not add up to its {total:,} pixels")
    if counts.size == 1:
        return 0, np.zeros((0, length), bool)
    first = int(counts[0] // length)
    counts[0] %= length
    if counts.size % 2:
        counts[-1] %= length
    return first, np.repeat(np.arange(counts.size) % 2 == 1, counts).reshape(-1, length)
