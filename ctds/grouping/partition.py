"""The sets of runs that are taken for one specimen, as they merge."""

from bisect import insort
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ctds.grouping.neighbour_index import Indices
from ctds.grouping.runs import Runs


class Basis(IntEnum):
    """What holds a set together. The higher it is, the more evidence a merge with another such set needs."""

    SIMILARITY = 0
    HINT = 1
    EXPLICIT = 2


class Stage(NamedTuple):
    """A run, ordered as a trace grows."""

    has_trace: bool
    darkness: float
    run: int


@dataclass(slots=True)
class RunSet:
    basis: Basis
    is_stored: bool
    stages: list[Stage]
    similar_pairs: list[tuple[int, int]] = field(default_factory=list)
    """Each is a run of this set and one of another that shows the same scene."""

    @property
    def has_trace(self) -> bool:
        return self.stages[-1].has_trace

    @property
    def last_run(self) -> int:
        """The run with the largest trace."""
        return self.stages[-1].run

    @property
    def is_unattached(self) -> bool:
        """Empty frames that no hint places. They may join any similar set, since they bring no specimen along."""
        return self.basis == Basis.SIMILARITY and not self.has_trace


class Partition:
    """Starts from the stored and the explicit groups, which are never divided."""

    def __init__(self, runs: Runs) -> None:
        self._sets = DisjointSet(range(len(runs)))
        self._by_root = {
            run: RunSet(
                _get_basis(key.explicit_group, key.evidence),
                key.group is not None,
                [Stage(key.has_trace, float(runs.darkness[run]), run)],
            )
            for run, key in enumerate(runs.keys)
        }
        self._keys = runs.keys
        self.copies: list[tuple[int, int]] = []
        """The pairs of runs that merged two explicit groups."""
        first_runs: dict[str, int] = {}
        for run, key in enumerate(runs.keys):
            if key.group is not None:
                self._unite(first_runs.setdefault(key.group, run), run)
        # An explicit group that was merged or renamed continues where most of its members are.
        for (explicit_group, group), _ in Counter((m.explicit_group, m.group) for m in runs.members).most_common():
            if explicit_group is not None and group is not None:
                first_runs.setdefault(explicit_group, first_runs[group])
        for run, key in enumerate(runs.keys):
            if key.group is None and key.explicit_group is not None:
                self._unite(first_runs.setdefault(key.explicit_group, run), run)

    def get_root(self, run: int) -> int:
        return int(self._sets[run])

    def get_roots(self) -> Indices:
        return np.array([self.get_root(run) for run in range(len(self._keys))])

    def get_set(self, run: int) -> RunSet:
        return self._by_root[self.get_root(run)]

    def get_sets(self) -> list[RunSet]:
        return list(self._by_root.values())

    def are_declared_apart(self, a: int, b: int) -> bool:
        """Return True if both sets are explicit, or if one is what `regroup` left of the other."""
        lower, higher = sorted((self.get_set(a), self.get_set(b)), key=lambda run_set: run_set.basis)
        are_stored = lower.is_stored and higher.is_stored
        return higher.basis == Basis.EXPLICIT and lower.basis >= (Basis.HINT if are_stored else Basis.EXPLICIT)

    def merge(self, a: int, b: int) -> None:
        if self.get_set(a).basis == self.get_set(b).basis == Basis.EXPLICIT:
            self.copies.append((a, b))
        self._unite(a, b)

    def apply_hint(self, runs: Sequence[int], basis: Basis) -> None:
        """Merge the new runs among `runs` with the largest stored set, and with other sets that no fact keeps apart."""
        if all(self._keys[run].group is not None for run in runs):
            return
        stored_roots = Counter(self.get_root(run) for run in runs if self._keys[run].group is not None)
        anchor = stored_roots.most_common(1)[0][0] if stored_roots else runs[0]
        for run in runs:
            first, second = self.get_set(anchor), self.get_set(run)
            lower_basis, higher_basis = sorted((first.basis, second.basis))
            are_stored = first.is_stored and second.is_stored
            if higher_basis < Basis.EXPLICIT or (lower_basis < Basis.EXPLICIT and not are_stored):
                self._unite(anchor, run)
        merged = self.get_set(anchor)
        merged.basis = max(merged.basis, basis)

    def _unite(self, a: int, b: int) -> None:
        if self._sets.connected(a, b):
            return
        small, large = sorted((self._by_root.pop(self.get_root(run)) for run in (a, b)), key=lambda x: len(x.stages))
        large.basis, large.is_stored = max(large.basis, small.basis), large.is_stored or small.is_stored
        large.similar_pairs += small.similar_pairs
        for stage in small.stages:
            insort(large.stages, stage)
        self._sets.merge(a, b)
        self._by_root[self.get_root(a)] = large


def _get_basis(explicit_group: str | None, evidence: str | None) -> Basis:
    if explicit_group is not None:
        return Basis.EXPLICIT
    return Basis.HINT if evidence in ("folder", "video", "name") else Basis.SIMILARITY
