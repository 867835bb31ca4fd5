"""Which images belong together, so that no specimen is in two splits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctds.arrays import Image
from ctds.grouping.ambiguity import find_ambiguous_runs
from ctds.grouping.config import DEFAULT_CONFIG, GroupingConfig
from ctds.grouping.copy_linking import find_overlaps, link_overlaps
from ctds.grouping.feature_search import FeatureLoader
from ctds.grouping.hint_validation import HintValidator, RunsByHint, index_hints, select_certain_hints
from ctds.grouping.linking import Linker
from ctds.grouping.name_hints import HintType
from ctds.grouping.partition import Basis, Partition
from ctds.grouping.path_rules import folder_names
from ctds.grouping.records import Evidence, GroupAssignment
from ctds.grouping.runs import Member, Runs

_EVIDENCE_BY_HINT: dict[HintType, Evidence] = {
    "directory": "folder",
    "video": "video",
    "specimen": "name",
    "stem": "name",
    "tile": "name",
    "origin": "name",
}
"""In order of precedence."""


@dataclass(frozen=True)
class Grouping:
    assignments: list[GroupAssignment]
    """One for each member."""
    copies: list[tuple[int, int]]
    """The indices of the members whose verified similarity merged two explicit groups."""
    refuted_directories: list[str]
    """Those that could have been one specimen, but hold several."""


def assign_groups(
    members: Sequence[Member],
    load_fingerprint: Callable[[str], bytes],
    load_pixels: Callable[[str], Image],
    *,
    cache_directory: Path | None = None,
    is_name_taken: Callable[[str], bool] = lambda name: False,
    config: GroupingConfig = DEFAULT_CONFIG,
) -> Grouping:
    """Group the new members, which are in ingest order among the stored. Stored groups may merge, but never divide.

    The images are clustered without the hints that need a test, and then again with those that passed it.
    """
    if not members:
        return Grouping([], [], [])
    runs = Runs(members, load_fingerprint, load_pixels, config)
    runs_by_hint = index_hints(runs)
    hints = select_certain_hints(runs, runs_by_hint)
    partition, linker = _link_thumbnails(runs, hints, config)
    is_ambiguous = find_ambiguous_runs(runs, partition, config)
    loader = FeatureLoader(load_pixels, cache_directory, config.registration)
    overlaps = find_overlaps(runs, partition, is_ambiguous, loader, config)
    link_overlaps(overlaps, runs, partition, linker, config)

    validator = HintValidator(runs, runs_by_hint, partition.get_roots(), is_ambiguous, config)
    valid_hints, refuted_directories = validator.test_hints()
    if valid_hints:
        hints |= valid_hints
        partition, linker = _link_thumbnails(runs, hints, config)
        link_overlaps(overlaps, runs, partition, linker, config)

    roots = [partition.get_root(run) for run, span in enumerate(runs.spans) for _ in span]
    unresolved_roots = {
        partition.get_root(run)
        for run in is_ambiguous.nonzero()[0].tolist()
        if partition.get_set(run).basis == Basis.SIMILARITY
    }
    names = _name_groups(members, roots, hints, is_name_taken)
    assignments = [
        GroupAssignment(names[root], "unresolved" if root in unresolved_roots else _get_evidence(member, hints))
        for member, root in zip(members, roots, strict=True)
    ]
    copies = [(runs.spans[a].start, runs.spans[b].start) for a, b in partition.copies]
    return Grouping(assignments, copies, refuted_directories)


def _link_thumbnails(runs: Runs, hints: RunsByHint, config: GroupingConfig) -> tuple[Partition, Linker]:
    partition = Partition(runs)
    for hint, hint_runs in hints.items():
        # Files from one origin belong together, but that says nothing against their belonging with others.
        partition.apply_hint(hint_runs, Basis.SIMILARITY if hint.type in ("origin", "tile") else Basis.HINT)
    linker = Linker(runs, partition, config)
    linker.link()
    return partition, linker


def _get_evidence(member: Member, hints: RunsByHint) -> Evidence:
    if member.explicit_group is not None:
        return "explicit"
    types = {named.hint.type for named in member.hints if named.hint in hints}
    return next((evidence for hint_type, evidence in _EVIDENCE_BY_HINT.items() if hint_type in types), "likeness")


def _name_groups(
    members: Sequence[Member], roots: Sequence[int], hints: RunsByHint, is_name_taken: Callable[[str], bool]
) -> dict[int, str]:
    """Name each set after its oldest explicit group, else its oldest group, else a hint, else its first member."""
    pairs = list(zip(members, roots, strict=True))
    names: dict[int, str] = {}
    for candidates in (
        ((root, member.explicit_group and member.group) for member, root in pairs),
        ((root, member.explicit_group) for member, root in pairs),
        ((root, member.group) for member, root in pairs),
    ):
        for root, name in candidates:
            if name:
                names.setdefault(root, name)
    unnamed: defaultdict[int, list[Member]] = defaultdict(list)
    for member, root in pairs:
        if root not in names:
            unnamed[root].append(member)
    directories = {Path(hint.scope, hint.key) for hint in hints if hint.type == "directory"}
    directory_names = {str(directory): name for directory, name in folder_names(directories).items()}
    taken = {name for member in members for name in (member.explicit_group, member.group)}
    suffixes: Counter[str] = Counter()
    for root, group_members in unnamed.items():
        name = base_name = _choose_name(group_members, hints, directory_names)
        while name in taken or is_name_taken(name):
            suffixes[base_name] += 1
            name = f"{base_name}-{suffixes[base_name] + 1}"
        taken.add(name)
        names[root] = name
    return names


def _choose_name(members: Sequence[Member], hints: RunsByHint, directory_names: dict[str, str]) -> str:
    """Return the name of a hint that all the members have, else that of the first member's."""
    first = [named for named in members[0].hints if named.hint in hints]
    precedence = list(_EVIDENCE_BY_HINT)
    first.sort(key=lambda named: precedence.index(named.hint.type))
    common = (named for named in first if all(any(x.hint == named.hint for x in m.hints) for m in members))
    chosen = next(common, first[0] if first else None)
    return directory_names.get(chosen.group_name, chosen.group_name) if chosen else members[0].name
