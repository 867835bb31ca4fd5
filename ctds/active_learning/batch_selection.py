"""Choosing a batch: held-out images at random, and training images by a strategy."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from ctds.active_learning.candidates import Candidate, Pool
from ctds.active_learning.near_duplicates import distinct
from ctds.active_learning.strategies import at_random, find_strategy
from ctds.inference.evidence import Evidence
from ctds.inference.predictions import Predictions
from ctds.records import Split
from ctds.splitting import assignment
from ctds.splitting.stratification import SHARES
from ctds.storage.images import Entry, group_images
from ctds.storage.project import Project
from ctds.storage.sequences import places
from ctds.storage.tasks import OPEN_STATES, Sent, needs_annotation

SHORTLIST = 15
"""Candidates that are looked at for each image to pick. It bounds the cost of a round in a pool of any size."""
_LEAST_SHORTLIST = 300
_UNIFORM = ("random", "foreground")
_HELD_OUT: Mapping[Split, str] = {"val": "validation", "test": "test"}


@dataclass(frozen=True, slots=True)
class Choice:
    entry: Entry
    split: Split
    picked: str
    reason: str


@dataclass(frozen=True, slots=True)
class Batch:
    choices: list[Choice]
    roles: dict[str, Split]
    """The roles that must be fixed before it goes out."""
    unsent: int
    """Images that needed annotation, and were neither out nor skipped."""


@dataclass(frozen=True, slots=True)
class _Asked:
    """The current model, as a strategy asks it."""

    predictions: Predictions
    entries: Mapping[str, Entry]

    def evidence(self, images: Sequence[Candidate]) -> list[Evidence]:
        return self.predictions.evidence([self.entries[image.id] for image in images])

    def disagreement(self, images: Sequence[Candidate]) -> list[int]:
        return self.predictions.disagreement([self.entries[image.id] for image in images])


def choose_batch(project: Project, count: int, strategy: str, predictions: Predictions, seed: int = 0) -> Batch:
    """Choose up to `count` images. It changes nothing, and the same project gives the same batch.

    Images that were skipped once fill whatever capacity the others leave.
    """
    rank = find_strategy(strategy)
    entries = project.images.all()
    planned = assignment.plan(project, entries, unlabelled=True)
    tasks = project.tasks.all()
    open_ids = {task.image for task in tasks if task.state in OPEN_STATES}
    skipped_ids = {task.image for task in tasks if task.state == "skipped"}
    free: dict[Split, list[Entry]] = {split: [] for split in SHARES}
    taken: dict[Split, list[Entry]] = {split: [] for split in SHARES}
    for entry in entries:
        split = entry.role or planned[entry.group]
        if entry.id in open_ids or not needs_annotation(entry):
            taken[split].append(entry)
        elif entry.id not in skipped_ids:
            free[split].append(entry)

    by_id = {entry.id: entry for entry in entries}
    rng = np.random.default_rng([seed, project.tasks.last_round()])
    progress = places(entries)
    most = max(SHORTLIST * count, _LEAST_SHORTLIST)

    def draw(split: Split, number: int) -> list[Choice]:
        pool = Pool(_candidates(project, _sample(free[split], most, rng), progress))
        reason = f"drawn at random for {_HELD_OUT[split]}, to be painted blind"
        return [Choice(by_id[p.candidate.id], split, "random", reason) for p in distinct(at_random(pool, rng), number)]

    # A random order of each held-out split, of which the batch takes a first part.
    drawn = {split: draw(split, count) for split in _HELD_OUT}
    quotas = _quotas({split: len(taken[split]) for split in SHARES}, count)
    held_out = [choice for split in _HELD_OUT for choice in drawn[split][: quotas[split]]]

    shortlist = _sample(free["train"], len(entries), rng)
    shortlist = (shortlist if strategy in _UNIFORM else _spread(shortlist, progress))[:most]
    pool = Pool(
        _candidates(project, shortlist, progress),
        _candidates(project, taken["train"], progress),
        _Asked(predictions, by_id) if predictions.model else None,
    )
    ranked = rank(pool, rng) if shortlist else iter(())
    wanted = count - len(held_out)
    picks = list(islice(ranked, wanted)) if strategy == "random" else distinct(ranked, wanted, pool.taken)
    choices = [Choice(by_id[pick.candidate.id], "train", strategy, pick.reason) for pick in picks]
    if len(picks) == len(free["train"]):
        spare = _interleave([drawn[split][quotas[split] :] for split in _HELD_OUT])
        held_out += spare[: wanted - len(picks)]
    elif len(picks) < wanted:
        quotas = _quotas({split: len(taken[split]) for split in SHARES}, round(len(picks) / SHARES["train"]))
        held_out = [choice for split in _HELD_OUT for choice in drawn[split][: quotas[split]]][: count - len(picks)]
    choices += held_out
    choices += _find_skipped(entries, tasks, planned, max_skip_count=1)[: count - len(choices)]
    return Batch(choices, planned, sum(map(len, free.values())))


def choose_skipped(project: Project, count: int) -> Batch:
    """Choose up to `count` of the skipped images, the least often skipped first."""
    entries = project.images.all()
    planned = assignment.plan(project, entries, unlabelled=True)
    return Batch(_find_skipped(entries, project.tasks.all(), planned, max_skip_count=math.inf)[:count], planned, 0)


def _find_skipped(
    entries: Sequence[Entry], tasks: Sequence[Sent], planned: Mapping[str, Split], max_skip_count: float
) -> list[Choice]:
    """Return the skipped images that still need annotation, each with the strategy that first chose it."""
    open_ids = {task.image for task in tasks if task.state in OPEN_STATES}
    strategy_by_round: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for task in tasks:
        if task.state == "skipped" and task.image not in open_ids:
            strategy_by_round[task.image][task.round] = task.picked
    choices = [
        Choice(entry, entry.role or planned[entry.group], strategies[min(strategies)], "skipped in an earlier batch")
        for entry in entries
        if (strategies := strategy_by_round.get(entry.id)) and len(strategies) <= max_skip_count
        if needs_annotation(entry)
    ]
    return sorted(choices, key=lambda choice: len(strategy_by_round[choice.entry.id]))


def _quotas(have: Mapping[Split, int], count: int) -> Counter[Split]:
    """Held-out images for a batch of `count`: what brings each split to its share, within half of the batch."""
    total = sum(have.values()) + count
    quotas: Counter[Split] = Counter()
    for _ in range(count // 2):
        lack = {split: max(SHARES[split] * total, 1) - have[split] - quotas[split] for split in _HELD_OUT}
        split = max(lack, key=lambda split: lack[split])
        if lack[split] >= 0.5:
            quotas[split] += 1
    return quotas


def _sample(entries: Sequence[Entry], most: int, rng: np.random.Generator) -> list[Entry]:
    return [entries[index] for index in rng.permutation(len(entries))[:most].tolist()]


def _spread(shuffled: Sequence[Entry], progress: Mapping[str, float]) -> list[Entry]:
    """From each group in turn, so that a long film does not crowd out a short one.

    A trace may appear only in a film's last moments, so each leads with its latest frame and its largest estimate.
    """
    rows = []
    for members in group_images(shuffled).values():
        leaders = {max(members, key=lambda e: progress.get(e.id, 0)).id, max(members, key=lambda e: e.trace).id}
        rows.append([e for e in members if e.id in leaders] + [e for e in members if e.id not in leaders])
    return _interleave(rows)


def _interleave[T](rows: Sequence[Sequence[T]]) -> list[T]:
    return [item for item in chain.from_iterable(zip_longest(*rows)) if item is not None]


def _candidates(project: Project, entries: Sequence[Entry], progress: Mapping[str, float]) -> list[Candidate]:
    prints = project.images.fingerprints(entry.id for entry in entries)
    return [
        Candidate(e.id, e.group, prints[e.id], e.trace_share, _kind(e), progress.get(e.id), not needs_annotation(e))
        for e in entries
    ]


def _kind(entry: Entry) -> int:
    return assignment.to_unit(entry).kind if entry.label else entry.class_hint or 0
