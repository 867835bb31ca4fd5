"""Bringing a task's state and its image's label into line with the task's answers.

Each task records the label that its own displaced, so an image's labels form a linked list from the current one down.
A deleted annotation is unlinked from that list. The image's label changes only if it was that annotation's, which
leaves a reverted or imported label in place.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ctds.annotation.protocol import Submission, sort_answers
from ctds.arrays import IGNORE
from ctds.io.masks import read_mask
from ctds.storage.images import Entry
from ctds.storage.labels import Label, Origin
from ctds.storage.masks import store_mask
from ctds.storage.project import Project
from ctds.storage.tasks import Sent, State, needs_annotation

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TaskOutcome:
    source: str
    new_state: State | None
    """None if the state is unchanged."""
    label_change: Literal["new", "revised", "withdrawn"] | None
    has_label: bool
    rejected_answer: Submission | None
    """The latest answer, if it is invalid."""


def reconcile_task(project: Project, task: Sent, answers: Sequence[Submission], origin: Origin) -> TaskOutcome:
    """Store the labels among `answers`, which are all that `task` has now, and update the task and its image."""
    answers = sort_answers(answers)
    labels = [_create_label(project, task, answer, origin) for answer in answers if answer.verdict == "label"]
    deciding_answer = answers[-1] if answers else None
    state = _get_state(deciding_answer)
    with project.transaction():
        previous = next(stored for stored in project.tasks.get_for_image(task.image) if stored.key == task.key)
        image = project.images.get(task.image)
        assert image is not None
        added_numbers = {added.number for label in labels if (added := project.labels.add(label))}
        history = {label.number: label for label in project.labels.history(image.id) if label.number}
        numbers = {label.reference: number for number, label in history.items()}
        if (
            not answers
            and origin != "simulated"
            and any(history[number].origin == "simulated" for number in previous.answer_labels)
        ):  # Label Studio never had a simulated answer, so its absence there is no deletion.
            return TaskOutcome(image.source, None, None, has_label=image.label is not None, rejected_answer=None)
        task = replace(
            previous,
            state=state,
            remote_id=deciding_answer.remote_id if deciding_answer else None,
            problem=deciding_answer.problem if deciding_answer and state == "invalid" else None,
            answer_labels=tuple(numbers[label.reference] for label in labels)
            or _get_retained_labels(previous, answers, history),
        )
        task, label = _choose_label(project, previous, task, image.label, history, added_numbers)
        if label is None:
            project.labels.clear(image.id)
        else:
            project.labels.use(label)
        project.tasks.update(_update_removal(project, previous, task, image))

    label_change: Literal["new", "revised", "withdrawn"] | None = None
    if label != image.label:
        is_own_label = label is not None and label.number in task.answer_labels
        label_change = "withdrawn" if not is_own_label else "new" if needs_annotation(image) else "revised"
    latest_answer = max(answers, key=lambda answer: answer.time, default=None)
    return TaskOutcome(
        source=image.source,
        new_state=state if state != previous.state else None,
        label_change=label_change,
        has_label=label is not None,
        rejected_answer=latest_answer if latest_answer and latest_answer.verdict == "invalid" else None,
    )


def _get_state(answer: Submission | None) -> State:
    if answer is None:
        return "out"
    return "done" if answer.verdict == "label" else answer.verdict


def _get_retained_labels(task: Sent, answers: Sequence[Submission], history: Mapping[int, Label]) -> tuple[int, ...]:
    """Return the labels of annotations that were since ticked "unusable", which `restore` brings back."""
    prefixes = tuple(f"{task.key} {answer.annotation} " for answer in answers if answer.verdict == "unusable")
    return tuple(number for number in task.answer_labels if history[number].reference.startswith(prefixes))


def _choose_label(
    project: Project,
    previous: Sent,
    task: Sent,
    current: Label | None,
    history: Mapping[int, Label],
    added_numbers: set[int | None],
) -> tuple[Sent, Label | None]:
    """Return `task` with its new `displaced_label`, and the label that the image is to have."""
    old, new = (history[each.answer_labels[-1]] if each.answer_labels else None for each in (previous, task))
    if old == new:
        return task, current
    is_new_work = new is not None and (old is None or (new.number in added_numbers and new.mask != old.mask))
    if new and is_new_work:
        if new.time >= (task.revert_time or new.time):
            return _promote_label(project, task, old, new, current)
        log.warning(
            "Image %s keeps its reverted label: its annotation was saved before the revert. `ctds history` lists both.",
            task.image[:12],
        )

    successor = new or history.get(project.tasks.resolve_displaced_label(task) or 0)
    if old and old.number:
        project.tasks.replace_displaced_label(task.image, old.number, successor.number if successor else None)
    elif current:
        task = replace(task, displaced_label=current.number)
    return task, successor if current == old and not is_new_work else current


def _promote_label(
    project: Project, task: Sent, old: Label | None, new: Label, current: Label | None
) -> tuple[Sent, Label | None]:
    """Put `new` at the head of the image's list, or directly below another task's later answer."""
    if old and old.number:
        project.tasks.replace_displaced_label(task.image, old.number, task.displaced_label)
    if current and current.task == task.key:
        return task, new
    if current and current.task and current.time > new.time:
        later_task = next(other for other in project.tasks.get_for_image(task.image) if other.key == current.task)
        project.tasks.update(replace(later_task, displaced_label=new.number))
        return replace(task, displaced_label=later_task.displaced_label), current
    return replace(task, displaced_label=current.number if current else None), new


def _update_removal(project: Project, previous: Sent, task: Sent, image: Entry) -> Sent:
    """Remove the image when `task` becomes "unusable". Withdrawing that answer reverts only its own removal."""
    if task.state == "unusable":
        if previous.state == "unusable" or image.removed:
            return task
        project.images.update([image.id], removed=True)
        return replace(task, has_removed_image=True)
    if task.has_removed_image:
        others = (other for other in project.tasks.get_for_image(image.id) if other.key != task.key)
        if unusable_task := next((other for other in others if other.state == "unusable"), None):
            project.tasks.update(replace(unusable_task, has_removed_image=True))
        elif not image.removed_by:
            project.images.update([image.id], removed=False)
    return replace(task, has_removed_image=False)


def _create_label(project: Project, task: Sent, answer: Submission, origin: Origin) -> Label:
    assert answer.mask is not None
    mask, corrected_pixels = answer.mask, None
    prelabel = None if answer.is_prelabelled is False else task.prelabel
    if task.prelabel:
        initial_mask = read_mask(project.store.mask(task.prelabel))
        # The editor cannot show the ignored pixels of a label under review, so they stay unless painted over.
        mask = np.where((initial_mask == IGNORE) & (mask == 0), initial_mask, mask)
        corrected_pixels = int(np.count_nonzero(initial_mask != mask)) if prelabel else None
    elif answer.is_prelabelled:  # by a prediction that ctds did not send, such as an ML backend's
        origin = "edited_model"
    mask_hash, areas = store_mask(project.store, mask, len(project.config.classes))
    return Label(
        image=task.image,
        mask=mask_hash,
        areas=areas,
        origin=origin,
        reference=f"{task.key} {answer.annotation} {answer.time.timestamp()}",
        time=answer.time.timestamp(),
        task=task.key,
        picked=task.picked,
        prelabel=prelabel,
        corrected=corrected_pixels,
        annotator=answer.annotator,
        seconds=answer.seconds,
    )
