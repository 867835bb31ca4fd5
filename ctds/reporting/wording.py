"""Numbers and lists as the page and its methods paragraph write them."""

import math
from collections.abc import Sequence

from ctds.records import Split

SPLIT_NAMES: dict[Split | None, str] = {"train": "training", "val": "validation", "test": "test", None: "no split yet"}
GROUP_EVIDENCE_NAMES = {
    "unresolved": "of specimens that could not be told apart",
    "explicit": "declared by the user",
    "format_1": "taken from a directory, file name, video or table",
    "name": "inferred from file names",
    "folder": "inferred from directories",
    "video": "inferred from video files",
    "likeness": "formed by visual similarity",
}
"""By `Entry.group_evidence`. Format 1 recorded only whether a path or a sheet named the group."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def decimals(score: float | None, places: int = 3) -> str:
    return "–" if score is None else f"{score:.{places}f}"


def rounded(value: float | None) -> str:
    """Three significant digits or all of the whole ones, with no exponent."""
    if not value:
        return "–" if value is None else "0"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit that suits a span of time, and its length in seconds."""
    return next((unit for unit in (("d", 86400.0), ("h", 3600.0), ("min", 60.0)) if seconds >= 3 * unit[1]), ("s", 1.0))


def duration(seconds: float) -> str:
    name, length = time_unit(seconds) if seconds < 86400 else ("h", 3600)
    return f"{seconds / length:,.{int(name == 'h')}f} {name}"
