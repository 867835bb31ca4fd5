"""The rules by which similar thumbnails merge sets of images. `a` and `b` are always runs."""

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import numpy as np

from ctds.grouping.comparison import MIN_DARK_FEATURE_CORRELATION, MIN_DARKNESS
from ctds.grouping.config import GroupingConfig
from ctds.grouping.neighbour_index import NeighbourIndex
from ctds.grouping.partition import Basis, Partition
from ctds.grouping.runs import Runs
from ctds.grouping.thumbnails import MIN_COSINE_SIMILARITY

_CHANCE_COSINE_SIGMA = 0.075  # between unrelated spectra


def get_min_cosine(run_count: int) -> float:
    """Return the cosine of spectra that no unrelated run is expected to reach among `run_count`."""
    return max(MIN_COSINE_SIMILARITY, _CHANCE_COSINE_SIGMA * math.sqrt(2 * math.log(run_count)))


class Linker:
    def __init__(self, runs: Runs, partition: Partition, config: GroupingConfig) -> None:
        self._runs, self._keys, self._partition, self._config = runs, runs.keys, partition, config
        self._get_set, self._get_root = partition.get_set, partition.get_root

    def link(self) -> None:
        """Merge the sets of the partition that show one specimen."""
        self._link_in_order()
        self._link_neighbours(NeighbourIndex(self._runs.spectra), 4, get_min_cosine(len(self._runs)))
        self._link_neighbours(NeighbourIndex(self._runs.layouts), 2, MIN_DARK_FEATURE_CORRELATION)

    def link_pairs(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Try pairs of similar runs that were retrieved by other means, the least changed first."""
        for a, b in pairs:
            self._record_pair(a, b)
        for a, b in sorted(pairs, key=lambda pair: self._runs.compare(*pair).changed_darkness):
            # On a shared background the features that retrieved the pair may all be the background's.
            if self._may_merge(a, b) and (
                self._runs.compare(a, b).is_unchanged or not self.has_shared_background(a, b)
            ):
                self._try_merge(a, b)

    def has_shared_background(self, a: int, b: int) -> bool:
        """Return True if a third set grows another trace on the scene of `a` or `b`."""
        return any(
            self._runs.compare(own, other).is_divergent or self._do_diverge(other, a) or self._do_diverge(other, b)
            for own, other in islice(self._get_outside_pairs(a, b), 2 * self._config.max_attempt_count)
        )

    def has_grown_since(self, run: int) -> bool:
        """Return True if the last run of this set shows the same scene with all of this run's trace, and more."""
        last_run = self._get_set(run).last_run
        comparison = self._runs.compare(run, last_run)
        is_same_scene = comparison.is_similar or self._runs.have_same_background(run, last_run)
        return comparison.has_gain and not comparison.has_loss and is_same_scene

    def _record_pair(self, a: int, b: int) -> None:
        self._get_set(a).similar_pairs.append((a, b))
        self._get_set(b).similar_pairs.append((b, a))

    def _get_outside_pairs(self, a: int, b: int) -> Iterator[tuple[int, int]]:
        """Yield the similar pairs between the set of `a` or `b` and a third set."""
        roots = self._get_root(a), self._get_root(b)
        pairs = (pair for run in (a, b) for pair in self._get_set(run).similar_pairs)
        return (pair for pair in pairs if self._get_root(pair[1]) not in roots)

    def _link_in_order(self) -> None:
        """Join each frame to the next if that continues it, then each empty frame to the next similar trace."""
        for a, b in pairwise(range(len(self._runs))):
            if (self._keys[b].has_trace or not self._keys[a].has_trace) and self._is_continuation(a, b):
                self._partition.merge(a, b)
        traced = [run for run, key in enumerate(self._keys) if key.has_trace]
        for a in range(len(self._runs)):
            start = bisect(traced, a)
            for b in traced[start : start + self._config.lookahead_count]:
                if not self._get_set(a).has_trace and self._is_continuation(a, b):
                    self._partition.merge(a, b)

    def _link_neighbours(self, index: NeighbourIndex, count: int, min_cosine: float) -> None:
        """Try each new run with its nearest in other sets, and again from the sets that grew, until none does."""
        is_query = is_new = np.array([key.group is None for key in self._keys])
        roots = self._partition.get_roots()
        deferred: list[tuple[float, int, int]] = []
        while is_query.any():
            merged = []
            for a, b in self._filter_pairs(index.find_pairs(is_query, roots, count, min_cosine)):
                if self._runs.may_be_similar(a, b) and (comparison := self._runs.compare(a, b)).is_similar:
                    self._record_pair(a, b)
                    if comparison.changed_darkness > self._config.max_step_darkness or self._are_hinted(a, b):
                        deferred.append((comparison.changed_darkness, a, b))
                    elif self._try_merge(a, b):
                        merged.append(a)
            # Much growth is the weakest evidence, and hinted sets need to know all their similar pairs first.
            if not merged:
                merged = [a for _, a, b in sorted(deferred) if self._may_merge(a, b) and self._try_merge(a, b)]
                deferred = []
            roots = self._partition.get_roots()
            is_query = is_new & np.isin(roots, roots[merged])

    def _filter_pairs(self, pairs: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Yield the pairs that may still merge when their turn comes, and only a few between any two sets."""

        def is_low_priority(pair: tuple[int, int]) -> bool:
            # Between hinted sets the last runs go first, since a copy of one cannot be a mere background.
            return self._are_hinted(*pair) and all(self._get_set(run).last_run != run for run in pair)

        attempt_counts: Counter[frozenset[int]] = Counter()
        for a, b in sorted(pairs, key=is_low_priority):
            roots = frozenset((self._get_root(a), self._get_root(b)))
            if attempt_counts[roots] < self._config.max_attempt_count and self._may_merge(a, b):
                attempt_counts[roots] += 1
                yield a, b

    def _may_merge(self, a: int, b: int) -> bool:
        """Return True if these two runs may merge their sets, whatever they look like."""
        first, second = self._keys[a], self._keys[b]
        if self._get_root(a) == self._get_root(b) or (first.group is not None and second.group is not None):
            return False
        return first.has_trace or second.has_trace or not self._partition.are_declared_apart(a, b)

    def _are_hinted(self, a: int, b: int) -> bool:
        """Return True if both sets are taken for specimens already."""
        return min(self._get_set(a).basis, self._get_set(b).basis) >= Basis.HINT

    def _are_named_apart(self, a: int, b: int) -> bool:
        """Return True if the paths of the two runs name different specimens."""
        return len({x.hint for run in (a, b) for x in self._keys[run].hints if x.hint.type == "specimen"}) > 1

    def _is_similarity_sufficient(self, a: int, b: int) -> bool:
        both_have_trace = self._keys[a].has_trace and self._keys[b].has_trace
        is_unattached = self._get_set(a).is_unattached or self._get_set(b).is_unattached
        return not self._are_hinted(a, b) and (both_have_trace or is_unattached)

    def _is_continuation(self, a: int, b: int) -> bool:
        if not self._may_merge(a, b) or not self._is_similarity_sufficient(a, b):
            return False
        # A bare, smooth board has nothing to identify it, except that nothing distinguishes it.
        is_bare = not self._keys[a].has_trace and self._runs.darkness[a] < MIN_DARKNESS
        if is_bare and self._runs.have_same_background(a, b):
            return True
        if not self._runs.may_be_similar(a, b):
            return False
        comparison = self._runs.compare(a, b)
        return comparison.is_similar and not comparison.has_loss and not self._do_diverge(a, b)

    def _try_merge(self, a: int, b: int) -> bool:
        """Merge the sets of two similar runs, unless they hold different traces."""
        is_compatible = not self._runs.compare(a, b).is_divergent and not self._do_diverge(a, b)
        if self._is_similarity_sufficient(a, b):
            should_merge = is_compatible
        elif self._is_copy(a, b):
            should_merge = True
        elif (
            not is_compatible
            or self._partition.are_declared_apart(a, b)
            or self._may_be_bare_board(a, b)
            or self._is_reference_frame(a)
            or self._is_reference_frame(b)
        ):
            should_merge = False
        elif self.has_shared_background(a, b):
            should_merge = not self._are_named_apart(a, b) and self._is_one_trace(a, b)
        else:
            # Where a third set is similar too, the similarity may be the rig's alone.
            is_unique = not any(self._get_outside_pairs(a, b))
            should_merge = is_unique or self._runs.have_same_background(a, b) or self._runs.agree_in_detail(a, b)
        if should_merge:
            self._partition.merge(a, b)
        return should_merge

    def _is_copy(self, a: int, b: int) -> bool:
        """Return True for a verified copy that shows a trace. If both sets go on to grow, it shows only the rig."""
        return (
            (self._keys[a].has_trace or self._keys[b].has_trace)
            and self._runs.compare(a, b).is_unchanged
            and not (self.has_grown_since(a) and self.has_grown_since(b))
            and self._runs.agree_in_detail(a, b)
        )

    def _is_reference_frame(self, run: int) -> bool:
        """Return True for an empty frame of another scene than the one on which its set grows a trace."""
        run_set = self._get_set(run)
        if self._keys[run].has_trace or not run_set.has_trace:
            return False
        is_similar = self._runs.compare(run, run_set.last_run).is_similar
        return not (is_similar or self._runs.have_same_background(run, run_set.last_run))

    def _may_be_bare_board(self, a: int, b: int) -> bool:
        """Return True if a set shows no trace yet, on a scene that several other sets show too."""
        empty_count = sum(not self._get_set(run).has_trace for run in (a, b))
        if not empty_count:
            return False
        other_count = len({self._get_root(other) for _, other in self._get_outside_pairs(a, b)})
        max_other_count = 0 if empty_count == 2 else self._config.min_sibling_count - 1
        return other_count > max_other_count or self._are_named_apart(a, b)

    def _is_one_trace(self, a: int, b: int) -> bool:
        """Return True if the smaller set's trace is a stage of the larger's, wherever their stages meet."""
        if not (self._keys[a].has_trace and self._keys[b].has_trace):
            return False
        smaller, larger = sorted((self._get_set(a), self._get_set(b)), key=lambda run_set: run_set.stages[-1])
        traced = [stage for stage in smaller.stages if stage.has_trace]
        pairs = [
            (stage.run, peer.run)
            for stage in (traced[-1], traced[len(traced) // 2])
            for index in [bisect(larger.stages, stage)]
            for peer in larger.stages[max(index - 1, 0) : index + 1]
        ]
        is_nested = not any(self._runs.compare(*pair).is_divergent for pair in pairs)
        if not is_nested:
            return False
        # Parts that follow each other in time can differ by too much growth to correlate in detail.
        first_traced = next(stage for stage in larger.stages if stage.has_trace)
        if larger.stages[0] == first_traced and smaller.stages[-1] < first_traced:
            comparison = self._runs.compare(smaller.last_run, first_traced.run)
            is_growth = comparison.has_gain and not comparison.has_loss
            if is_growth and self._runs.have_same_background(smaller.last_run, first_traced.run):
                return True
        return all(self._runs.agree_in_detail(*pair) for pair in dict.fromkeys([(a, b), *pairs[:2]]))

    def _do_diverge(self, a: int, b: int) -> bool:
        """Return True if the two sets grow different traces from these runs, which then share only background."""
        a, b = sorted((a, b), key=lambda run: self._get_set(run).stages[-1])
        smaller, larger = self._get_set(a), self._get_set(b)
        # A small trace can lie wholly within a large one, but not within that one's frame of its own size.
        peer = larger.stages[bisect(larger.stages, smaller.stages[-1])].run
        return any(
            self._runs.compare(smaller.last_run, later).is_divergent
            and self._are_nested(a, smaller.last_run)
            and self._are_nested(b, later)
            for later in (larger.last_run, peer)
        )

    def _are_nested(self, a: int, b: int) -> bool:
        return a == b or not self._runs.compare(a, b).is_divergent
