"""The rules by which a rotated, cropped, scaled or tiled copy merges sets of images."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from ctds.arrays import Binary
from ctds.execution.parallel import imap
from ctds.grouping.config import GroupingConfig
from ctds.grouping.feature_search import FeatureLoader, find_candidates
from ctds.grouping.linking import Linker
from ctds.grouping.partition import Partition
from ctds.grouping.registration import Registration, register_features
from ctds.grouping.runs import Runs


@dataclass(frozen=True, slots=True)
class Overlap:
    """Two runs that show one scene."""

    first: int
    second: int
    registration: Registration | None
    """None where the thumbnails align."""


def find_overlaps(
    runs: Runs, partition: Partition, is_ambiguous: Binary, loader: FeatureLoader, config: GroupingConfig
) -> list[Overlap]:
    """Register the representatives of the new runs with their candidates in other sets."""
    new, stored = _select_representatives(runs, partition, is_ambiguous, config)
    representatives = [*new, *stored]
    roots = [partition.get_root(run) for run in representatives]
    if not new or len(set(roots)) < 2:
        return []
    features = loader.load_features(runs.keys[run].id for run in representatives)
    targets = list(zip(features, roots, strict=True))
    copies = DisjointSet(range(len(targets)))

    def select_pairs() -> Iterator[tuple[int, int, bool]]:
        """Yield a query, a target, and whether to register them. It reads the catalogue, so no worker runs it."""
        examined = set()
        for query, candidates in enumerate(list(find_candidates(targets[: len(new)], targets, config))):
            for target in candidates:
                if (target, query) not in examined and not copies.connected(query, target):
                    examined.add((query, target))
                    a, b = representatives[query], representatives[target]
                    # Aligned thumbnails are judged with all the stages of both sets, which is better evidence.
                    # But the check of a copy between explicit groups needs a more exact alignment than theirs.
                    yield query, target, not runs.are_aligned(a, b) or partition.are_declared_apart(a, b)

    def register_pair(pair: tuple[int, int, bool]) -> tuple[int, int, Registration | None]:
        query, target, should_register = pair
        if not should_register:
            return query, target, None
        return query, target, register_features(features[query], features[target], config.registration)

    overlaps = []
    for query, target, registration in imap(register_pair, select_pairs()):
        if copies.connected(query, target):  # tested again, so that the number of workers changes nothing
            continue
        a, b = representatives[query], representatives[target]
        if runs.compare(a, b).is_similar:
            overlaps.append(Overlap(a, b, None))
        if registration is None or registration.comparison.correlation < config.min_relative_correlation:
            continue
        if not runs.are_aligned(a, b) or registration.comparison.texture_correlation >= config.min_identity_correlation:
            overlaps.append(Overlap(a, b, registration))
            if registration.comparison.is_unchanged and registration.overlap_fraction > 0.9:
                copies.merge(query, target)
    return overlaps


def link_overlaps(
    overlaps: Sequence[Overlap], runs: Runs, partition: Partition, linker: Linker, config: GroupingConfig
) -> None:
    """Merge the sets that `overlaps` show to be one specimen, the least changed first."""
    rivals: defaultdict[int, list[int]] = defaultdict(list)
    linker.link_pairs([(x.first, x.second) for x in overlaps if x.registration is None])
    registered = [(x.first, x.second, x.registration) for x in overlaps if x.registration]
    for a, b, registration in registered:
        if registration.comparison.is_divergent:
            rivals[a].append(b)
            rivals[b].append(a)

    def get_rival_roots(run: int) -> set[int]:
        stages = partition.get_set(run).stages
        return {partition.get_root(rival) for stage in stages for rival in rivals.get(stage.run, ())}

    for a, b, registration in sorted(registered, key=lambda item: item[2].comparison.changed_darkness):
        comparison = registration.comparison
        roots = {partition.get_root(a), partition.get_root(b)}
        if comparison.is_divergent or len(roots) == 1:
            continue
        traces = runs.keys[a].has_trace, runs.keys[b].has_trace
        is_exact = comparison.correlation >= config.min_copy_correlation
        shares_trace = all(traces) and registration.overlap_fraction >= config.min_copy_overlap_fraction
        is_contradicted = partition.get_root(b) in get_rival_roots(a)
        is_shared = bool((get_rival_roots(a) | get_rival_roots(b)) - roots) or linker.has_shared_background(a, b)
        if partition.are_declared_apart(a, b):
            is_copy = is_exact and comparison.is_unchanged and (shares_trace if is_shared else any(traces))
            should_merge = is_copy and not (linker.has_grown_since(a) and linker.has_grown_since(b))
        elif partition.get_set(a).is_unattached or partition.get_set(b).is_unattached:
            should_merge = is_exact or not is_shared
        elif is_shared or is_contradicted:
            should_merge = is_exact and shares_trace and (comparison.is_unchanged or not is_contradicted)
        else:
            should_merge = True
        if should_merge:
            partition.merge(a, b)


def _select_representatives(
    runs: Runs, partition: Partition, is_ambiguous: Binary, config: GroupingConfig
) -> tuple[list[int], list[int]]:
    """Return the new runs and the stored ones that get features: those with a trace first, and the newest stored."""
    new: list[int] = []
    stored: list[int] = []
    for run_set in partition.get_sets():
        set_runs = (stage.run for stage in run_set.stages if not is_ambiguous[stage.run])
        for run in runs.select_views(set_runs, config.max_view_count):
            (new if runs.keys[run].group is None else stored).append(run)
    new.sort(key=lambda run: (not runs.keys[run].has_trace, run))
    stored.sort(key=lambda run: (not runs.keys[run].has_trace, -run))
    return new[: config.max_new_representative_count], stored[: config.max_stored_representative_count]
