"""How far labelling has come, and whether more of it would help."""

from statistics import fmean

import numpy as np

from ctds.inference.model_loading import load_project_model
from ctds.io.masks import read_mask
from ctds.metrics.scores import pooled_dice
from ctds.records import Record
from ctds.reporting.status import status
from ctds.storage.project import Project
from ctds.training.plateau import earlier_round, levelled_off

RECENT = 10


class Standing(Record):
    labels: int
    waiting: int
    annotation_minutes: float
    model: str | None
    val_dice: float | None
    corrected: float | None
    """Of the pixels in a pre-label or its label, the share that the annotator changed. A mean of the latest ones."""

    def __str__(self) -> str:
        parts = [f"Labels {self.labels}", f"waiting {self.waiting}", f"annotation {self.annotation_minutes:.0f} min"]
        if self.model:
            parts.append(f"model {self.model}")
        if self.val_dice is not None:
            parts.append(f"validation Dice {self.val_dice:.3f}")
        if self.corrected is not None:
            parts.append(f"corrected {self.corrected:.0%} of a pre-label")
        return ", ".join(parts) + "."


def standing(project: Project) -> Standing:
    now = status(project)
    return Standing(
        labels=now.labelled,
        waiting=project.tasks.count_queued(),
        annotation_minutes=now.annotation_minutes,
        model=now.model.name if now.model else None,
        val_dice=now.model.val_dice if now.model else None,
        corrected=_corrected(project),
    )


def _corrected(project: Project) -> float | None:
    pairs = {label.task: (label.prelabel, label.mask) for label in project.labels.history() if label.prelabel}
    shares = []
    for pair in list(pairs.values())[-RECENT:]:
        before, after = (read_mask(project.store.mask(name)) for name in pair)
        shares.append(np.count_nonzero(before != after) / (np.count_nonzero(before | after) or 1))
    return fmean(shares) if shares else None


def plateau(project: Project) -> str | None:
    """The evidence that more labels have stopped helping, if there is any.

    The validation set grows too, so the Dice on two model cards cannot be compared. Both models are scored afresh.
    """
    cards = [project.models.card(name) for name in project.models.names()]
    cards = [card for card in cards if card.classes == project.config.classes]
    index = earlier_round([card.counts["train"] for card in cards])
    if index is None or not cards[-1].gated:
        return None
    then = next((card for card in reversed(cards[: index + 1]) if card.promoted), None)
    if then is None:
        return None

    from ctds.inference.scoring import count_errors

    val = project.examples(project.versions.get().of("val"))
    earlier, now = (
        pooled_dice(count_errors(load_project_model(project, name), val, skeletons=False))
        for name in (then.name, project.models.resolve())
    )
    if not levelled_off(earlier, now):
        return None
    return (
        f"More labels have stopped helping: from {cards[index].counts['train']} training labels to "
        f"{cards[-1].counts['train']}, Dice on the same {len(val)} validation images "
        f"went from {earlier:.3f} to {now:.3f}."
    )
