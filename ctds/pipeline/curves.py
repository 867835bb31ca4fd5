"""Learning curves, and how strategies compare on them."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import mean

from pydantic import Field

from ctds.records import Record

LEARNED = 0.5
"""The Dice that a baseline must reach before matching it with fewer labels counts as a saving."""


class Point(Record):
    """The state after a round. Every count runs from the start."""

    labels: int = Field(description="Images revealed for training.")
    dice: float = Field(description="Of the current model, on the test groups.")
    corrected_pixels: int = Field(description="Pixels that the annotator changed in the pre-labels.")
    painted_pixels: int = Field(description="Pixels of trace in the same labels: the work of painting from nothing.")
    empty: int = Field(description="Labels that show no trace.")


class Run(Record):
    strategy: str
    seed: int
    val_images: int
    test_images: int
    curve: list[Point]


class Spread(Record):
    """Over the seeds."""

    mean: float
    least: float
    most: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Spread:
        return cls(mean=mean(values), least=min(values), most=max(values))


class Step(Record):
    labels: float
    dice: Spread
    gain: Spread | None = Field(description="Dice less the baseline's in the same round, seed by seed.")


class Summary(Record):
    strategy: str
    baseline: str | None
    rounds: list[Step]
    labels_to_match: float | None = Field(
        description="Where its mean curve first reaches the baseline's last Dice. Null if it never does, or if the "
        f"baseline stays under {LEARNED}."
    )
    corrected_share: float | None = Field(description="Pixels corrected, over pixels of trace.")


def summarise(runs: Sequence[Run], strategy: str, baseline: str = "random") -> Summary:
    """One strategy's runs, paired by seed with the baseline's if those are there."""
    rounds = max(len(run.curve) for run in runs)
    own, base = (_by_round(runs, name, rounds) for name in (strategy, baseline))
    steps = [
        Step(
            labels=mean(point.labels for point in points.values()),
            dice=Spread.of([point.dice for point in points.values()]),
            gain=Spread.of(gains) if strategy != baseline and gains else None,
        )
        for points, others in zip(own, base, strict=True)
        for gains in [[points[seed].dice - others[seed].dice for seed in points.keys() & others.keys()]]
    ]
    goal = mean(point.dice for point in base[-1].values()) if base[-1] else 0
    painted = sum(point.painted_pixels for point in own[-1].values())
    return Summary(
        strategy=strategy,
        baseline=baseline if base[-1] else None,
        rounds=steps,
        labels_to_match=_labels_to_reach(steps, goal) if goal >= LEARNED else None,
        corrected_share=sum(point.corrected_pixels for point in own[-1].values()) / painted if painted else None,
    )


def _by_round(runs: Sequence[Run], strategy: str, rounds: int) -> list[dict[int, Point]]:
    """A run that found nothing more worth labelling stays at its last point."""
    own = [run for run in runs if run.strategy == strategy]
    return [{run.seed: run.curve[: index + 1][-1] for run in own} for index in range(rounds)]


def _labels_to_reach(steps: Sequence[Step], goal: float) -> float | None:
    if steps[0].dice.mean >= goal:
        return steps[0].labels
    for before, after in pairwise(steps):
        if after.dice.mean >= goal:
            share = (goal - before.dice.mean) / (after.dice.mean - before.dice.mean)
            return before.labels + share * (after.labels - before.labels)
    return None
