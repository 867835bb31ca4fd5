"""How the score has grown with labels and with annotation time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata

from ctds.inference.model_loading import load_project_model
from ctds.metrics.scores import Scores, score
from ctds.morphometry.growth_rates import sample_evenly
from ctds.records import Split
from ctds.reporting.charts import Line, Panel, line_chart
from ctds.reporting.publication import select_shown_splits
from ctds.reporting.wording import time_unit
from ctds.splitting.leaks import has_seen_held_out_images
from ctds.storage.cache import cache_path, remembered
from ctds.storage.images import Entry
from ctds.storage.models import ModelCard
from ctds.storage.project import Project
from ctds.storage.versions import Item, Version

MOST_MODELS = 6
MOST_IMAGES = 40


@dataclass(frozen=True, slots=True)
class Rounds:
    cards: list[tuple[ModelCard, list[Split], list[Split]]]
    """Each model, with the splits whose scores on its card are leaked, and those whose scores are shown."""
    scores: dict[str, Scores]
    """Of the models in the chart, all on the same test images."""
    chart: bytes | None
    timed: bool


def compare_rounds(project: Project, version: Version, images: Sequence[Entry], test: Sequence[Item]) -> Rounds:
    """The held-out sets grow with each round, so the scores on the cards make no curve. Models are scored afresh."""
    cards = [project.models.card(name) for name in project.models.names()]
    current = project.models.current()
    unleaked = [card for card in cards if not has_seen_held_out_images(project, card.name, version)]
    usable = sorted((c for c in unleaked if c.promoted or c.val), key=lambda c: (c.name == current, c.promoted))
    by_version = {card.version: card for card in usable}
    shown = sample_evenly([by_version[number] for number in sorted(by_version)], MOST_MODELS)
    items = sample_evenly(test, MOST_IMAGES)
    comparable = len(shown) > 1 and any(any(item.areas) for item in items)
    scores = {card.name: _score(project, card.name, items) for card in shown if comparable}
    timed = len({card.annotation_seconds for card in shown}) > 1
    versions = {number: project.versions.get(number) for number in {card.version for card in cards}}
    return Rounds(
        cards=[
            (card, project.models.spoiled(card.name), select_shown_splits(card, versions[card.version], images))
            for card in cards
        ],
        scores=scores,
        chart=_chart(shown, list(scores.values()), timed) if scores else None,
        timed=timed,
    )


def _chart(cards: Sequence[ModelCard], scores: Sequence[Scores], timed: bool) -> bytes:
    axes: dict[str, list[float]] = {"Training labels": [card.counts["train"] for card in cards]}
    if timed:
        unit, length = time_unit(min(cards[-1].annotation_seconds, 86400))
        axes[f"Annotation time ({unit})"] = [card.annotation_seconds / length for card in cards]
    dice, bounds = [each.dice or 0 for each in scores], [each.interval for each in scores]
    bottom = max(math.floor(10 * min(*dice, *(low for low, _ in filter(None, bounds)))) / 10 - 0.1, 0)
    panels = [Panel(title, "Test Dice", [Line("", x, dice, bounds=bounds)], (bottom, 1)) for title, x in axes.items()]
    return line_chart(panels, (5, 2.6))


def _score(project: Project, model: str, items: Sequence[Item]) -> Scores:
    classes = project.config.classes

    def compute() -> Scores:
        from ctds.inference.scoring import count_errors

        segmenter = load_project_model(project, model)
        counts = count_errors(segmenter, project.examples(items), skeletons=False, classes=len(classes))
        return score(counts, [item.group for item in items], classes)

    path = cache_path(project.cache / "rounds", metadata.version("carbon-ctds"), model, classes, items)
    return remembered(path, Scores, compute)
