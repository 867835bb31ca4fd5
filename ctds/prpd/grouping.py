"""Grouping related samples, so that a test cell is in one split."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ctds.errors import InputError
from ctds.grouping.path_rules import compile_pattern, group_by_pattern
from ctds.io.naming import fold
from ctds.io.times import time_in_name
from ctds.prpd.dataset import Dataset
from ctds.prpd.path_evidence import PathEvidenceType, read_path_evidence
from ctds.prpd.samples import Sample
from ctds.prpd.similarity import (
    DEFAULT_SIMILARITY_CONFIG,
    SimilarityConfig,
    create_thumbnails,
    find_near_copies,
    find_run_links,
)

log = logging.getLogger(__name__)

_MAX_SESSION_GAP_SECONDS = 600


@dataclass(frozen=True, slots=True)
class SampleGroups:
    group_ids: list[int]
    """One for each sample."""
    unresolved_ids: frozenset[int]
    """The groups that may share a test cell with any other of their class."""


def find_groups(
    dataset: Dataset, group_by: str | None = None, config: SimilarityConfig = DEFAULT_SIMILARITY_CONFIG
) -> SampleGroups:
    """Return the group of each sample. Copies and near copies always share one.

    `group_by` is `dir` or a regular expression, to declare the groups, or `likeness`, to declare that only copies are
    related. Samples that it leaves undeclared are grouped by their paths, and by runs of similar recordings.
    """
    samples = dataset.samples
    explicit_groups = _read_explicit_groups(samples, group_by)
    sets = DisjointSet(range(len(samples)))
    first_index_by_key: dict[Hashable, int] = {}

    def merge_by_key(index: int, key: Hashable) -> int:
        sets.merge(first_index := first_index_by_key.setdefault(key, index), index)
        return first_index

    for index, (sample, pattern) in enumerate(zip(samples, dataset.patterns, strict=True)):
        duplicate_index = merge_by_key(index, hash(pattern.tobytes()))
        if dataset.labels[duplicate_index] != dataset.labels[index]:
            duplicate = samples[duplicate_index]
            log.warning("%s and %s give the same pattern, in different classes.", duplicate.source, sample.source)
        origin, is_derived, _ = str(sample.name).partition(".rf.")  # Roboflow's NAME.rf.HASH
        merge_by_key(index, ("origin", None if is_derived else sample.published_split, origin))
        if explicit_groups[index]:
            merge_by_key(index, ("explicit", explicit_groups[index]))

    inferred_indices = [index for index, group in enumerate(explicit_groups) if not group and group_by != "likeness"]
    evidence_types: dict[int, PathEvidenceType] = {}
    partitions = _partition_by_class_and_split(samples, inferred_indices)
    for (class_name, split), indices in partitions.items():
        paths = [PurePosixPath(*samples[index].name.parts[1:]) for index in indices]
        for index, evidence in zip(indices, read_path_evidence(paths), strict=True):
            evidence_types[index] = evidence.evidence_type
            for key in evidence.keys:  # only a cell's name is taken to mean the same in another published split
                merge_by_key(index, (class_name, None if evidence.evidence_type == "cell" else split, key))

    thumbnails = create_thumbnails(dataset.patterns, config)
    for label in np.unique(dataset.labels):
        members = np.flatnonzero(dataset.labels == label).tolist()
        for first, second in find_near_copies(thumbnails[members], config):
            sets.merge(members[first], members[second])

    named_only = [[index for index in indices if evidence_types[index] == "name"] for indices in partitions.values()]
    for indices in named_only:
        for first, second in _find_session_links(samples, indices):
            sets.merge(first, second)
    representatives = [list({sets[index]: index for index in indices}.values()) for indices in named_only]
    for first, second in find_run_links(thumbnails, representatives, np.random.default_rng(0), config):
        sets.merge(first, second)

    unresolved_ids = {sets[index] for index, evidence_type in evidence_types.items() if evidence_type == "unresolved"}
    return SampleGroups([sets[index] for index in range(len(samples))], frozenset(unresolved_ids))


def _read_explicit_groups(samples: Sequence[Sample], group_by: str | None) -> list[str | None]:
    if group_by in (None, "likeness"):
        return [None] * len(samples)
    if group_by == "dir":
        names = [str(sample.name.parent) if len(sample.name.parts) > 2 else None for sample in samples]
    else:
        pattern = compile_pattern(str(group_by))
        names = [group_by_pattern(pattern, next(iter(sample.files.values())).relative) for sample in samples]
    if not any(names):
        raise InputError(f"--group-by {group_by} finds no group in paths such as {samples[0].source}.")
    if None in names:
        log.warning("--group-by finds no group for %d of the samples. They are grouped without it.", names.count(None))
    return [name and fold(name) for name in names]


def _partition_by_class_and_split(
    samples: Sequence[Sample], indices: Iterable[int]
) -> dict[tuple[str, str | None], list[int]]:
    partitions: defaultdict[tuple[str, str | None], list[int]] = defaultdict(list)
    for index in indices:
        partitions[samples[index].name.parts[0], samples[index].published_split].append(index)
    return partitions


def _find_session_links(samples: Sequence[Sample], indices: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Yield the pairs of samples whose names hold timestamps that closely follow each other."""
    timed = sorted((time, index) for index in indices if (time := time_in_name(samples[index].name.name)) is not None)
    for (first_time, first), (second_time, second) in pairwise(timed):
        if second_time - first_time <= _MAX_SESSION_GAP_SECONDS:
            yield first, second
