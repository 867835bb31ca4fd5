"""Pre-labelling the most useful images and sending them to the annotator."""

import logging
import math
import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ctds.active_learning.batch_selection import Batch, choose_batch, choose_skipped
from ctds.active_learning.initial_masks import store_prelabels
from ctds.annotation.protocol import Annotator
from ctds.annotation.synchronisation import pull, to_annotator, to_tasks
from ctds.errors import InputError, ProjectError
from ctds.inference.predictions import Predictions
from ctds.records import Record, Split
from ctds.splitting import assignment
from ctds.storage.links import copy_in
from ctds.storage.project import Project
from ctds.storage.sequences import guess_is_fickle
from ctds.storage.tasks import OPEN_STATES, Sent

log = logging.getLogger(__name__)

COUNT = 20
_COPY_SUFFIX = "-b"
_SECOND_OPINION_REASON = "a second opinion: if you painted this image yourself, leave it for someone else"


class Selected(Record):
    id: str
    source: str
    reason: str
    group: str
    split: Split | None
    blind: bool
    twice: bool
    """It goes to two annotators."""


class Prelabelled(Record):
    selected: list[Selected]
    model: str | None
    """None when the pre-labels came from the threshold."""
    pushed: bool
    url: str | None = None


def prelabel(
    project: Project,
    count: int = COUNT,
    *,
    push: bool = True,
    strategy: str = "default",
    blind: bool = False,
    overlap: float = 0.0,
    skipped: bool = False,
    seed: int = 0,
    annotator: Annotator | None = None,
) -> Prelabelled:
    """Pick up to `count` images, held-out ones included, and push them to Label Studio or to `annotator`.

    Without `push`, only the choice is returned. `blind` sends no pre-labels. `overlap` is the share of the batch that
    goes out twice, blind, for two people to paint. `skipped` sends only images that were skipped. If the last batch
    was not delivered, it goes in place of a new one.
    """
    if count < 1:
        raise InputError("the count must be 1 or more.")
    if not 0 <= overlap <= 1:
        raise InputError("the overlap is a share, from 0 to 1.")
    if skipped and strategy != "default":
        raise InputError(f"skipped images are not chosen by a strategy, got strategy={strategy!r} with skipped.")
    project.images.require()
    predictions = Predictions(project)
    if sent := project.tasks.all("pending"):
        log.info("The last batch did not reach Label Studio, so it goes before any other.")
    else:
        if push and project.tasks.counts():
            annotator = to_annotator(project, annotator)
            pull(project, annotator)
        batch = choose_skipped(project, count) if skipped else choose_batch(project, count, strategy, predictions, seed)
        _explain_shortfall(batch, count, skipped=skipped)
        if not (blind or predictions.model) and guess_is_fickle(project.images.all()):
            log.info("This batch has no pre-labels: what the threshold finds comes and goes, as a trace does not.")
            blind = True
        twice = _draw_overlap(batch, overlap)
        if not push:
            selected = [
                Selected(
                    id=c.entry.id,
                    source=c.entry.source,
                    reason=c.reason,
                    group=c.entry.group,
                    split=c.split,
                    blind=blind or c.split != "train" or c.entry.id in twice,
                    twice=c.entry.id in twice,
                )
                for c in batch.choices
            ]
            return Prelabelled(selected=selected, model=predictions.model, pushed=False)
        if batch.choices:
            annotator = to_annotator(project, annotator)
        sent = _record_tasks(project, batch, predictions, blind, twice)
    url = deliver(project, annotator) if push else None
    return Prelabelled(
        selected=_describe_selection(project, sent), model=predictions.model, pushed=push and bool(sent), url=url
    )


def deliver(project: Project, annotator: Annotator | None) -> str | None:
    """Push every task that awaits an answer, and return the link to open."""
    if not (waiting := project.tasks.all("pending", "out")):
        return None
    url = to_annotator(project, annotator).push(to_tasks(project, waiting))
    project.tasks.set_state((task.key for task in waiting), "out", only_from="pending")
    return url


def task_key(image: str, number: int) -> str:
    return f"{image[:24]}-{number}"


def _draw_overlap(batch: Batch, share: float) -> set[str]:
    """At random, so that agreement is not measured on the hardest images alone. Equal batches get equal draws."""
    images = [choice.entry.id for choice in batch.choices]
    return set(random.Random(" ".join(images)).sample(images, math.ceil(round(share * len(images), 6))))


def _explain_shortfall(batch: Batch, count: int, *, skipped: bool) -> None:
    if not (batch.unsent or batch.choices):
        log.info("No skipped image needs a label." if skipped else "Every image is labelled, out or skipped already.")
    elif len(batch.choices) < min(count, batch.unsent):
        log.info(
            "Picked only %d: each other training image nearly repeats one that is picked, labelled or out.",
            len(batch.choices),
        )


def _record_tasks(
    project: Project, batch: Batch, predictions: Predictions, blind: bool, twice: Collection[str]
) -> list[Sent]:
    """Fix the roles and note the tasks, before anything leaves, so that a push can always be repeated."""
    guided = [c.entry for c in batch.choices if c.split == "train" and not blind and c.entry.id not in twice]
    confidence = {e.id: each.confidence for e, each in zip(guided, predictions.evidence(guided), strict=True)}
    masks = store_prelabels(project, guided, predictions)
    for choice in batch.choices:
        copy_in(project.store, choice.entry)
    with project.transaction():
        number = project.tasks.last_round() + 1
        open_ids = {task.image for task in project.tasks.all(*OPEN_STATES)}
        for choice in batch.choices:
            if project.images.get(choice.entry.id) != choice.entry or choice.entry.id in open_ids:
                raise ProjectError("another command changed the project meanwhile. Run `ctds prelabel` again.")
        project.images.unlink(choice.entry.id for choice in batch.choices)
        assignment.fix(project, batch.roles)
        assignment.expose(project, (c.entry.id for c in batch.choices if c.entry.id in masks or c.picked != "random"))
        sent = [
            Sent(
                key=task_key(choice.entry.id, number),
                image=choice.entry.id,
                round=number,
                picked=choice.picked,
                reason=choice.reason,
                confidence=confidence.get(choice.entry.id, 0),
                prelabel=masks.get(choice.entry.id),
                model=predictions.model if choice.entry.id in masks else None,
            )
            for choice in batch.choices
        ]
        # The highest confidence puts the copies at the end of the queue, away from their firsts.
        sent += [
            replace(t, key=t.key + _COPY_SUFFIX, reason=_SECOND_OPINION_REASON, confidence=1)
            for t in sent
            if t.image in twice
        ]
        for task in sent:
            project.tasks.add(task)
    return sent


def _describe_selection(project: Project, sent: Sequence[Sent]) -> list[Selected]:
    copies = Counter(task.image for task in sent)
    return [
        Selected(
            id=entry.id,
            source=entry.source,
            reason=task.reason,
            group=entry.group,
            split=entry.role,
            blind=task.prelabel is None,
            twice=copies[task.image] > 1,
        )
        for task in sent
        if not task.key.endswith(_COPY_SUFFIX) and (entry := project.images.get(task.image))
    ]
