"""Dividing groups into folds for cross-validation."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from ctds.splitting.stratification import Unit


def assign_folds(units: Sequence[Unit], folds: int, rng: random.Random) -> dict[str, int]:
    """The fold of each group, from 0, so that the folds are alike in their classes and their numbers of images.

    Each fold gets a group that shows a trace, if there are as many such groups as folds.
    """
    kinds: defaultdict[str, Counter[int]] = defaultdict(Counter)
    for unit in units:
        kinds[unit.group][unit.kind] += 1
    groups = rng.sample(sorted(kinds), len(kinds))
    groups.sort(key=lambda group: kinds[group][0] - kinds[group].total())  # the most traces first
    held: list[Counter[int]] = [Counter() for _ in range(folds)]
    assigned = {}
    for group in groups:
        own = kinds[group]
        costs = [
            (fold.total() > fold[0], sum(count * fold[kind] for kind, count in own.items()), fold.total())
            for fold in held
        ]
        assigned[group] = costs.index(min(costs))
        held[assigned[group]] += own
    return assigned
