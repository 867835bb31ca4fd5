"""Counts of images by stratum and split, against the fractions that the splits should have."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import quantiles
from typing import Literal

from ctds.records import Split

type Stratum = tuple[Literal["all", "class", "size", "condition"], Hashable]

ALL_IMAGES: Stratum = ("all", None)
_ALL_IMAGES_WEIGHT = 4  # the overall ratio matters more than that of any one stratum


@dataclass(frozen=True, slots=True)
class Unit:
    """What splitting knows of an image."""

    group: str
    kind: int
    """Its main class index; 0 when it is empty, and -1 for a trace of unknown class."""
    size: float
    """The fraction of the frame that the trace covers."""
    conditions: tuple[str, ...] = ()
    """Its level of each test condition, or "" where that is unknown."""


def count_strata(units: Sequence[Unit], *, with_conditions: bool) -> dict[str, Counter[Stratum]]:
    """Return each group's image counts: in all, by class, by class and tercile of size, and by condition level."""
    sizes: defaultdict[int, list[float]] = defaultdict(list)
    for unit in units:
        sizes[unit.kind].append(unit.size)
    cuts = {class_index: quantiles(values, n=3) if len(values) > 2 else [] for class_index, values in sizes.items()}
    strata: defaultdict[str, Counter[Stratum]] = defaultdict(Counter)
    for unit in units:
        counts = strata[unit.group]
        counts[ALL_IMAGES] += 1
        counts["class", unit.kind] += 1
        counts["size", (unit.kind, bisect_left(cuts[unit.kind], unit.size))] += 1
        for index, level in enumerate(unit.conditions if with_conditions else ()):
            if level:
                counts["condition", (index, level)] += 1
    return dict(strata)


def compute_deviations(counts: Mapping[Split, int], fractions: Mapping[Split, float]) -> list[float]:
    """Return how many images of one stratum each split has above its fraction, in the order of `fractions`."""
    total = sum(counts.values())
    return [counts[split] - fraction * total for split, fraction in fractions.items()]


def get_stratum_weight(stratum: Stratum) -> int:
    """Return the weight of a stratum's squared deviations in the cost of an assignment."""
    return _ALL_IMAGES_WEIGHT if stratum == ALL_IMAGES else 1
