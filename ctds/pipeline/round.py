"""One round of the loop, over any annotator."""

from dataclasses import dataclass

from ctds.active_learning.prelabelling import Prelabelled, prelabel
from ctds.annotation.protocol import Annotator
from ctds.splitting.versioning import split
from ctds.storage.models import ModelCard
from ctds.storage.project import Project
from ctds.training.retraining import retrain


@dataclass(frozen=True, slots=True)
class Round:
    batch: Prelabelled
    card: ModelCard


def learn(
    project: Project, annotator: Annotator, *, minutes: float | None = None, steps: int | None = None, seed: int = 0
) -> ModelCard:
    """The second half of a round: pull, freeze a version and retrain."""
    split(project, annotator)
    return retrain(project, minutes=minutes, steps=steps, seed=seed)


def run_round(
    project: Project,
    annotator: Annotator,
    count: int,
    *,
    strategy: str = "default",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> Round:
    """Send a batch to an annotator that answers at once, and learn from it."""
    batch = prelabel(project, count, strategy=strategy, annotator=annotator)
    return Round(batch, learn(project, annotator, minutes=minutes, steps=steps, seed=seed))
