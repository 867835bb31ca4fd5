"""Fetching the annotator's answers."""

import logging
from collections import Counter
from collections.abc import Sequence

from filelock import FileLock

from ctds.annotation.agreement import agreement
from ctds.annotation.label_studio.cursor import may_have_changes
from ctds.annotation.label_studio.links import get_queue_url, get_task_url
from ctds.annotation.protocol import Annotator, Task
from ctds.annotation.reconciliation import TaskOutcome, reconcile_task
from ctds.errors import StudioError
from ctds.records import Record, Refusal
from ctds.storage.labels import Origin
from ctds.storage.project import Project
from ctds.storage.tasks import OPEN_STATES, QUEUED_STATES, Sent

log = logging.getLogger(__name__)

_CURSOR_SETTING = "pull cursor"


class PullResult(Record):
    labels: int = 0
    """Images that got their first label from a person."""
    revised: int = 0
    withdrawn: int = 0
    """Labels whose annotation was deleted or became invalid. Their images have their earlier label, or none."""
    skipped: int = 0
    unusable: int = 0
    """Images that the annotator rejected. They are removed, and can be restored."""
    lost: int = 0
    """Tasks that were deleted without a label. Their images are back in the pool."""
    waiting: int = 0
    invalid: tuple[Refusal, ...] = ()
    """Answers that are no label, and what to do about each."""


def pull(project: Project, annotator: Annotator | None = None) -> PullResult:
    """Take the answers that were added, edited or deleted since the last pull, in Label Studio or by `annotator`."""
    has_remote_project = get_queue_url(project) is not None
    if not project.tasks.counts() or not (annotator or has_remote_project or project.tasks.all(*OPEN_STATES)):
        log.info("Nothing has been sent to Label Studio yet.")
        return PullResult()
    annotator = to_annotator(project, annotator)
    origin: Origin = "simulated" if annotator.simulated else "annotator"
    # A concurrent pull with an older view of the server would withdraw the labels that this one has stored.
    with FileLock(project.cache / "pull.lock"):
        tasks = {task.key: task for task in project.tasks.all()}
        changes = annotator.pull(to_tasks(project, list(tasks.values())), project.catalogue.setting(_CURSOR_SETTING))
        outcomes = [
            reconcile_task(project, tasks[answers[0].key], answers, origin) for answers in changes.answers if answers
        ]
        reopened_keys = [key for key in changes.unanswered() if tasks[key].state not in ("pending", "out")]
        outcomes += [reconcile_task(project, tasks[key], (), origin) for key in reopened_keys]
        lost_keys = [key for key in changes.missing() if tasks[key].state in (*QUEUED_STATES, "skipped")]
        with project.transaction():
            project.tasks.set_state(lost_keys, "lost")
            project.catalogue.set_setting(_CURSOR_SETTING, changes.cursor())
    agreement(project)  # compares any new pair of labels now, so that `status` need not
    if lost_keys:
        log.warning("%d tasks were deleted without a label. Their images are back in the pool.", len(lost_keys))
    label_changes = Counter(outcome.label_change for outcome in outcomes)
    new_states = Counter(outcome.new_state for outcome in outcomes)
    return PullResult(
        labels=label_changes["new"],
        revised=label_changes["revised"],
        withdrawn=label_changes["withdrawn"],
        skipped=new_states["skipped"],
        unusable=new_states["unusable"],
        lost=len(lost_keys),
        waiting=project.tasks.count_queued(),
        invalid=_report_problems(project, outcomes),
    )


def _report_problems(project: Project, outcomes: Sequence[TaskOutcome]) -> tuple[Refusal, ...]:
    """Log each rejected answer and withdrawn label, and return the rejections."""
    rejections = []
    for outcome in outcomes:
        if answer := outcome.rejected_answer:
            url = get_task_url(project, answer.remote_id)
            reason = f"{answer.problem}. Correct it at {url} and press Update." if url else answer.problem
            rejections.append(Refusal(source=outcome.source, reason=reason))
            effect = "has an earlier label, as its latest answer is rejected" if outcome.has_label else "has no label"
            log.warning("%s %s: %s", outcome.source, effect, reason)
        elif outcome.label_change == "withdrawn":
            effect = "has its earlier label again" if outcome.has_label else "has no label"
            log.warning("%s %s: its annotation was withdrawn. `ctds history` still lists it.", outcome.source, effect)
    return tuple(rejections)


def pull_before_split(project: Project, annotator: Annotator | None) -> int:
    """Pull for `split`, and return the number of images that got their first label."""
    if annotator is None and not may_have_changes(project, project.catalogue.setting(_CURSOR_SETTING)):
        return 0
    try:
        return pull(project, annotator).labels
    except StudioError as error:
        if project.tasks.all(*OPEN_STATES):
            raise StudioError(f"{error}\nTo go on with the labels already here, run `ctds split --no-pull`.") from None
        log.warning("%s\nNo task is waiting, so the version holds the labels as they were last pulled.", error)
        return 0


def to_annotator(project: Project, annotator: Annotator | None) -> Annotator:
    """Return `annotator`, or the project's Label Studio if it is None."""
    if annotator is not None:
        return annotator
    from ctds.annotation.label_studio.connection import connect

    return connect(project)


def to_tasks(project: Project, records: Sequence[Sent]) -> list[Task]:
    """Convert stored task `records` to the tasks that an annotator takes."""
    images = [image for record in records if (image := project.images.get(record.image))]
    return [
        Task(
            key=record.key,
            image=image.id,
            source=image.source,
            picture=picture,
            width=image.width,
            height=image.height,
            prelabel=project.store.mask(record.prelabel) if record.prelabel else None,
            reason=record.reason,
            confidence=record.confidence,
            round=record.round,
            is_answered=record.is_answered,
            finished_id=record.remote_id if record.state in ("done", "unusable") else None,
        )
        for record, image, picture in zip(records, images, project.pictures(images), strict=True)
    ]
