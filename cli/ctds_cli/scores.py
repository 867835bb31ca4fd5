"""Scores as tables."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ctds_cli.output import table

if TYPE_CHECKING:
    from rich.table import Table

    from ctds.metrics.scores import Overlap, Scores

METRICS = ("Dice", "IoU", "recall", "MIoU", "PA", "CPA", "clDice")


def metrics(scores: Overlap) -> list[float | None]:
    return [getattr(scores, name.lower()) for name in METRICS]


def interval(bounds: tuple[float, float] | None, sign: str = "") -> str | None:
    return bounds and f"{bounds[0]:{sign}.3f} to {bounds[1]:{sign}.3f}"


def false_alarms(scores: Scores) -> str | None:
    if scores.false_alarm_rate is None:
        return None
    return f"{round(scores.false_alarm_rate * scores.empty_images)} of {scores.empty_images} empty"


def scores_table(title: str, parts: Mapping[str, Scores]) -> Table | str | None:
    """A row for each set of images."""
    rows = ((name, s.images, *metrics(s), interval(s.interval), false_alarms(s)) for name, s in parts.items())
    return table((title, "images", *METRICS, "Dice, 95%", "false alarms"), rows)
