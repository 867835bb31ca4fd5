"""Dividing groups among training, validation and test."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ctds.records import SPLITS, Split
from ctds.splitting.balancing import balance_conditions
from ctds.splitting.strata import Stratum, Unit, count_strata, get_stratum_weight

__all__ = ["FEWEST_GROUPS", "SHARES", "SHARES_BESIDE_PINNED_TEST", "Unit", "assign_roles", "most_exposed"]

SHARES: Mapping[Split, float] = {"train": 0.8, "val": 0.1, "test": 0.1}
FEWEST_GROUPS = 3
"""With fewer groups that show a trace, none is held out."""
_MIN_GROUPS_FOR_BOTH_SPLITS = 5  # a class with this many groups gives one to validation and one to test


def exclude_splits(fractions: Mapping[Split, float], excluded: Iterable[Split | None]) -> dict[Split, float]:
    """Return `fractions` without the held-out splits among `excluded`, rescaled to sum to 1."""
    closed_splits = set(excluded) - {"train"}
    remaining = {split: fraction for split, fraction in fractions.items() if split not in closed_splits}
    return {split: fraction / sum(remaining.values()) for split, fraction in remaining.items()}


SHARES_BESIDE_PINNED_TEST: Mapping[Split, float] = exclude_splits(SHARES, ["test"])


def most_exposed(roles: Iterable[Split | None]) -> Split | None:
    """Return the first of train, val and test that is among `roles`."""
    present = set(roles)
    return next((split for split in SPLITS if split in present), None)


def assign_roles(
    units: Sequence[Unit], fixed: Mapping[str, Split], rng: random.Random, shares: Mapping[Split, float] = SHARES
) -> dict[str, Split]:
    """Return a split for each group that is not `fixed`, so that every stratum of the images comes near `shares`.

    Groups are assigned greedily by class and size, in several random orders, of which the best balanced is kept.
    Swaps then balance the test conditions.
    """
    units = [unit for unit in units if fixed.get(unit.group, "train") in shares]
    strata = count_strata(units, with_conditions=False)
    classes_by_group: defaultdict[str, set[int]] = defaultdict(set)
    for unit in units:
        if unit.kind:
            classes_by_group[unit.group].add(unit.kind)
    fixed_splits = {group: fixed[group] for group in strata if group in fixed}
    free_groups = sorted(strata.keys() - fixed_splits.keys())
    if not free_groups:
        return {}

    def run_attempt() -> tuple[float, dict[str, Split]]:
        order = rng.sample(free_groups, len(free_groups))
        split_by_group = _cover_classes(order, classes_by_group, fixed_splits, list(shares))
        return _assign_greedily(order, strata, split_by_group, shares), split_by_group

    attempt_count = max(1, min(100, 5000 // len(strata)))
    _, best = min((run_attempt() for _ in range(attempt_count)), key=lambda result: result[0])
    if any(unit.conditions for unit in units):
        best = balance_conditions(count_strata(units, with_conditions=True), best, free_groups, shares, rng)
    return {group: best[group] for group in free_groups}


def _cover_classes(
    order: Sequence[str],
    classes_by_group: Mapping[str, set[int]],
    fixed_splits: Mapping[str, Split],
    splits: Sequence[Split],
) -> dict[str, Split]:
    """Return the assignments that precede any balance: each class is trained on, then held out where possible."""
    split_by_group = dict(fixed_splits)
    groups_by_class: defaultdict[int, list[str]] = defaultdict(list)
    for group in (*fixed_splits, *order):
        for class_index in classes_by_group.get(group, ()):
            groups_by_class[class_index].append(group)
    rarest_first = sorted(groups_by_class.values(), key=len)
    foreground_groups = [group for groups in reversed(rarest_first) for group in groups]
    held_out_splits = [split for split in reversed(splits) if split != "train"]

    def is_represented(groups: Sequence[str], *requested_splits: Split) -> bool:
        return any(split_by_group.get(group) in requested_splits for group in groups)

    def ensure_represented(groups: Sequence[str], split: Split) -> None:
        unassigned = next((group for group in groups if group not in split_by_group), None)
        if unassigned is not None and not is_represented(groups, split):
            split_by_group[unassigned] = split

    for groups in rarest_first:
        ensure_represented(groups, "train")
    for groups in rarest_first:
        if len(groups) >= _MIN_GROUPS_FOR_BOTH_SPLITS:
            for split in held_out_splits:
                ensure_represented(groups, split)
        elif held_out_splits and not is_represented(groups, *held_out_splits):
            ensure_represented(groups, min(held_out_splits, key=lambda split: is_represented(foreground_groups, split)))
    for split in held_out_splits:
        ensure_represented(foreground_groups, split)
        ensure_represented([*fixed_splits, *order], split)
    return split_by_group


def _assign_greedily(
    order: Sequence[str],
    strata: Mapping[str, Counter[Stratum]],
    split_by_group: dict[str, Split],
    fractions: Mapping[Split, float],
) -> float:
    """Complete `split_by_group`, and return the weighted squared deviation of the strata from `fractions`."""
    deviations: dict[Split, defaultdict[Stratum, float]] = {split: defaultdict(float) for split in fractions}

    def add_group(group: str) -> None:
        for split, fraction in fractions.items():
            gain = (split == split_by_group[group]) - fraction
            for stratum, count in strata[group].items():
                deviations[split][stratum] += gain * count

    def compute_cost(group: str, split: Split) -> float:
        return sum(
            count * (deviations[split][stratum] - fractions[split] * count) for stratum, count in strata[group].items()
        )

    for group in split_by_group:
        add_group(group)
    for group in order:
        if group not in split_by_group:
            split_by_group[group] = min(fractions, key=lambda split: compute_cost(group, split))
            add_group(group)
    return sum(
        deviation**2 * get_stratum_weight(stratum)
        for split_deviations in deviations.values()
        for stratum, deviation in split_deviations.items()
    )
