"""Testing the hints of paths against the clusters that the images form without them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from ctds.arrays import Binary
from ctds.grouping.config import GroupingConfig
from ctds.grouping.name_hints import Hint
from ctds.grouping.neighbour_index import Indices, NeighbourIndex
from ctds.grouping.runs import Runs

type RunsByHint = dict[Hint, list[int]]


def index_hints(runs: Runs) -> RunsByHint:
    """Map each hint to its runs, with a run repeated for each of its members that has the hint."""
    runs_by_hint: RunsByHint = defaultdict(list)
    for run, span in enumerate(runs.spans):
        for index in span:
            for named in runs.members[index].hints:
                runs_by_hint[named.hint].append(run)
    return dict(runs_by_hint)


def select_certain_hints(runs: Runs, runs_by_hint: RunsByHint) -> RunsByHint:
    """Return the hints that need no test: a video, and the origin of files that were derived from one."""
    origins = [named for member in runs.members for named in member.hints if named.hint.type == "origin"]
    derived = {named.hint for named in origins if named.is_derived}
    sibling_counts = Counter(hint.scope for hint in derived)
    # One stem on all files, as in `crack_patch_17`, is the data set's name.
    confirmed = {hint for hint in derived if sibling_counts[hint.scope] > 1} | derived & {
        named.hint for named in origins if not named.is_derived
    }
    return {
        hint: hint_runs
        for hint, hint_runs in runs_by_hint.items()
        if hint.type == "video" or (hint in confirmed and len(hint_runs) > 1)
    }


@dataclass(frozen=True, slots=True)
class _Content:
    """The clusters among the images of one hint."""

    cluster_count: int
    is_mixed: bool
    """No cluster dominates."""
    recurring_count: int
    """Clusters that also have images without the hint."""
    partner_count: int
    """The directories of those images."""


class HintValidator:
    """`clusters` gives each run's cluster, and `is_ambiguous` the runs whose cluster means nothing."""

    def __init__(
        self, runs: Runs, runs_by_hint: RunsByHint, clusters: Indices, is_ambiguous: Binary, config: GroupingConfig
    ) -> None:
        self._runs, self._runs_by_hint, self._config = runs, runs_by_hint, config
        self._clusters: list[int] = clusters.tolist()
        self._is_ambiguous = is_ambiguous
        self._runs_by_cluster: defaultdict[int, list[int]] = defaultdict(list)
        clusters_by_directory = defaultdict(set)
        for run, cluster in enumerate(self._clusters):
            self._runs_by_cluster[cluster].append(run)
            clusters_by_directory[runs.keys[run].directory].add(cluster)
        self._cluster_counts = {directory: len(found) for directory, found in clusters_by_directory.items()}

    def test_hints(self) -> tuple[RunsByHint, list[str]]:
        """Return the hints with a new image that are taken for one specimen each, and the refuted directories."""
        has_support = self._find_candidates()
        families: defaultdict[tuple[str, str], list[Hint]] = defaultdict(list)
        for hint in has_support:
            families[hint.type, hint.scope].append(hint)
        valid = [hint for family in families.values() for hint in self._test_siblings(family, has_support)]
        specimen_by_run = {
            run: hint
            for hint in valid
            if hint.type == "specimen" and not hint.is_weak
            for run in self._runs_by_hint[hint]
        }
        accepted = {
            hint: self._runs_by_hint[hint]
            for hint in valid
            if len({specimen_by_run[run] for run in self._runs_by_hint[hint] if run in specimen_by_run}) < 2
        }
        accepted_directories = {Path(hint.scope, hint.key) for hint in accepted if hint.type == "directory"}
        refuted = [hint for hint in has_support if hint.type == "directory" and hint not in accepted]
        return accepted, [hint.key for hint in refuted if Path(hint.scope) not in accepted_directories]

    def _find_candidates(self) -> dict[Hint, bool]:
        """Map each hint that may be a specimen to whether its name or its siblings support that."""
        keys, min_count = self._runs.keys, self._config.min_sibling_count
        new = [hint for hint, runs in self._runs_by_hint.items() if any(keys[run].group is None for run in runs)]
        sibling_counts = Counter((hint.type, hint.scope) for hint in self._runs_by_hint)
        candidates = {hint: not hint.is_weak for hint in new if hint.type == "specimen"}
        candidates |= {
            hint: hint.type == "tile"
            for hint in new
            if hint.type in ("stem", "tile")
            and len(self._runs_by_hint[hint]) > 1
            and sibling_counts[hint.type, hint.scope] >= min_count
        }
        established = {hint for hint in self._runs_by_hint if hint.type == "directory" and self._is_established(hint)}
        established_scopes = {hint.scope for hint in established}
        for is_weak in (False, True):
            directories = _drop_top_directory([h for h in new if h.type == "directory" and h.is_weak == is_weak])
            has_siblings = len(directories) >= min_count
            candidates |= {h: has_siblings for h in directories if has_siblings or h.scope in established_scopes}
        return candidates | dict.fromkeys(established.intersection(new), True)

    def _is_established(self, hint: Hint) -> bool:
        """Return True if an earlier import took this directory for a specimen."""
        stored = [key for run in self._runs_by_hint[hint] if (key := self._runs.keys[run]).group is not None]
        return not self._spans_stored_groups(hint) and any(
            PurePosixPath(key.explicit_group or "").name == hint.key
            or (key.evidence == "folder" and (Path(key.directory).name == hint.key or hint.key in (key.group or "")))
            for key in stored
        )

    def _test_siblings(self, siblings: list[Hint], has_support: Mapping[Hint, bool]) -> list[Hint]:
        ambiguous = [hint for hint in siblings if self._is_ambiguous[self._runs_by_hint[hint]].mean() > 0.5]
        valid = [hint for hint in ambiguous if has_support[hint] and not hint.is_weak]
        if valid and valid[0].type != "specimen" and not self._do_neighbours_agree(valid):
            valid = []
        contents = {hint: self._describe(hint) for hint in set(siblings).difference(ambiguous)}
        # The same specimens in one directory after another: the directories are days, cameras or stages.
        is_shared = {
            hint: content.recurring_count >= max(2, content.cluster_count / 2) for hint, content in contents.items()
        }
        is_by_condition = 2 * sum(is_shared.values()) >= max(len(contents), 2)
        named = {hint for hint in siblings if self._has_specimen_name(hint)}
        # Beside S01, S02 and S03, a directory called `figures` is more likely a collection than a specimen.
        odd_ones = set(siblings) - named if 2 * len(named) >= len(siblings) else set()
        for hint in filter(contents.__contains__, siblings):
            content, image_count = contents[hint], len(self._runs_by_hint[hint])
            # A specimen's name outweighs one odd cluster, so only the vote of all its siblings refutes it.
            is_widely_shared = content.partner_count > 1 and hint.type != "specimen"
            is_doubtful = hint.is_weak or hint in odd_ones
            is_refuted = content.cluster_count > 1 and (
                is_by_condition
                or (is_shared[hint] and content.is_mixed and (is_widely_shared or hint.is_weak))
                or (hint.type == "directory" and is_doubtful and (content.is_mixed or content.recurring_count > 0))
                or (hint.type == "tile" and 2 * content.cluster_count <= image_count)
                or (not has_support[hint] and content.cluster_count > self._config.max_scene_count)
            )
            if not is_refuted and not self._spans_stored_groups(hint):
                valid.append(hint)
        return valid

    def _has_specimen_name(self, hint: Hint) -> bool:
        return any(named.hint.type == "specimen" for named in self._runs.keys[self._runs_by_hint[hint][0]].hints)

    def _describe(self, hint: Hint) -> _Content:
        keys, own_runs = self._runs.keys, self._runs_by_hint[hint]
        distinct_runs = dict.fromkeys(own_runs)
        # An empty frame on a shared board can be in any specimen's cluster, so it counts only as a scene of its own.
        views = self._runs.select_views(distinct_runs, 2 * self._config.max_scene_count)
        counted = {self._clusters[run] for run in (*views, *(run for run in distinct_runs if keys[run].has_trace))}
        sizes = Counter(cluster for run in own_runs if (cluster := self._clusters[run]) in counted)
        # A directory that collects images of many specimens is no evidence against the directory of each.
        max_partner_size = max(4 * len(counted), self._config.max_scene_count // 2)
        partners = [
            {
                keys[run].directory
                for run in self._runs_by_cluster[cluster]
                if run not in distinct_runs
                and (hint.type != "directory" or self._cluster_counts[keys[run].directory] <= max_partner_size)
            }
            for cluster in counted
        ]
        return _Content(
            cluster_count=len(counted),
            is_mixed=max(sizes.values()) <= self._config.max_dominant_fraction * sizes.total(),
            recurring_count=sum(map(bool, partners)),
            partner_count=len(set().union(*partners)),
        )

    def _spans_stored_groups(self, hint: Hint) -> bool:
        """Return True if an earlier import, or the user, divided this directory among several groups."""
        keys = (self._runs.keys[run] for run in self._runs_by_hint[hint])
        sizes = Counter(group for key in keys if (group := key.group or key.explicit_group))
        return hint.type == "directory" and len(sizes) > 1 and 2 * max(sizes.values()) < sizes.total()

    def _do_neighbours_agree(self, hints: list[Hint]) -> bool:
        """Return True if the nearest neighbour of an image often has the same one of `hints`."""
        hint_by_run = {run: index for index, hint in enumerate(hints) for run in self._runs_by_hint[hint]}
        labels = list(hint_by_run.values())
        index = NeighbourIndex(self._runs.spectra[list(hint_by_run)])
        pairs = index.find_pairs(np.ones(len(labels), bool), np.arange(len(labels)), 1, 0)
        agreement_count = sum(labels[a] == labels[b] for a, b in pairs)
        return agreement_count >= self._config.min_neighbour_fraction * len(pairs)


def _drop_top_directory(hints: Iterable[Hint]) -> list[Hint]:
    """Return `hints` without a directory that contains all the others."""
    paths = {hint: Path(hint.scope, hint.key) for hint in hints}
    top = min(paths.values(), key=lambda path: len(path.parts), default=Path())
    has_top = len(paths) > 1 and all(path.is_relative_to(top) for path in paths.values())
    return [hint for hint, path in paths.items() if not (has_top and path == top)]
