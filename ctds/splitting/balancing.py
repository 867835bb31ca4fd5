"""Improving the balance of test conditions by swapping groups between splits."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ctds.records import Split
from ctds.splitting.strata import ALL_IMAGES, Stratum, compute_deviations, get_stratum_weight


@dataclass(frozen=True, slots=True)
class BalancingConfig:
    max_swap_trials: int = 4000
    swap_trials_per_group: int = 60
    count_tolerance: float = 0.5
    """In mean group sizes. A swap may leave a split this far from its image count, in all or of a class."""
    held_out_gap_cost: float = 3.0
    """In squared mean group sizes: for a level missing from a held-out split, and again if it is missing from all."""
    training_gap_cost: float = 30.0
    """The same, for a level that is not trained on."""


def balance_conditions(
    strata: Mapping[str, Counter[Stratum]],
    split_by_group: Mapping[str, Split],
    free_groups: Sequence[str],
    fractions: Mapping[Split, float],
    rng: random.Random,
    config: BalancingConfig = BalancingConfig(),
) -> dict[str, Split]:
    """Return `split_by_group` after swaps among `free_groups` that spread the condition levels more evenly.

    No swap takes the last images of a class from a split, or moves a split's image count, in all or of a class,
    further from its target than `count_tolerance` or than it was at the start.
    """
    result = dict(split_by_group)
    counts: defaultdict[Stratum, dict[Split, int]] = defaultdict(lambda: dict.fromkeys(fractions, 0))
    for group, split in result.items():
        for stratum, count in strata[group].items():
            counts[stratum][split] += count
    mean_group_size = sum(counts[ALL_IMAGES].values()) / len(result)
    max_deviations = {
        stratum: [
            max(abs(deviation), config.count_tolerance * mean_group_size) + 1e-9
            for deviation in compute_deviations(split_counts, fractions)
        ]
        for stratum, split_counts in counts.items()
        if stratum[0] in ("all", "class")
    }

    def compute_cost(stratum: Stratum, split_counts: Mapping[Split, int]) -> float:
        cost = get_stratum_weight(stratum) * sum(value**2 for value in compute_deviations(split_counts, fractions))
        if stratum[0] != "condition":
            return cost
        gaps = [not count for split, count in split_counts.items() if split != "train"]
        gap_cost = config.held_out_gap_cost * (sum(gaps) + all(gaps))
        return cost + mean_group_size**2 * (gap_cost + config.training_gap_cost * (not split_counts["train"]))

    def is_allowed(stratum: Stratum, split_counts: Mapping[Split, int]) -> bool:
        if stratum not in max_deviations:
            return True
        limits = zip(compute_deviations(split_counts, fractions), max_deviations[stratum], strict=True)
        return all(abs(deviation) <= limit for deviation, limit in limits) and all(
            split_counts[split] or not count for split, count in counts[stratum].items()
        )

    held_out = [group for group in free_groups if result[group] != "train"]
    trial_count = min(config.max_swap_trials, config.swap_trials_per_group * len(free_groups)) if held_out else 0
    for _ in range(trial_count):
        index = rng.randrange(len(held_out))
        first, second = held_out[index], rng.choice(free_groups)
        if result[first] == result[second]:
            continue
        proposed = {}
        for stratum in strata[first] | strata[second]:
            if moved_count := strata[first][stratum] - strata[second][stratum]:
                proposed[stratum] = dict(counts[stratum])
                proposed[stratum][result[first]] -= moved_count
                proposed[stratum][result[second]] += moved_count
        if all(is_allowed(*item) for item in proposed.items()) and (
            sum(
                compute_cost(stratum, new) - compute_cost(stratum, counts[stratum]) for stratum, new in proposed.items()
            )
            <= 0
        ):
            counts.update(proposed)
            result[first], result[second] = result[second], result[first]
            if result[first] == "train":
                held_out[index] = second
    return result
