"""Sending labels back to the annotator."""

import logging
import random
from collections.abc import Sequence

from ctds.active_learning.prelabelling import deliver, task_key
from ctds.annotation.protocol import Annotator
from ctds.annotation.synchronisation import to_annotator
from ctds.label_quality.audit import Suspect
from ctds.splitting import assignment
from ctds.storage.project import Project
from ctds.storage.tasks import OPEN_STATES, Sent

log = logging.getLogger(__name__)

REVIEW = "audit"


def send_back(
    project: Project, suspects: Sequence[Suspect], worst: int, recheck: int, annotator: Annotator | None
) -> tuple[list[str], str | None]:
    """Push the `worst` training labels for correction, and `recheck` held-out images blind. Returns sources and link.

    The model's ranking has no say among held-out images, or the test set would drift towards the model. A label that
    is out, or that a review has confirmed, is passed over.
    """
    annotator = to_annotator(project, annotator)
    with project.transaction():
        number = project.tasks.last_round() + 1
        out = {task.image for task in project.tasks.all(*OPEN_STATES)}
        now = {entry.id: entry for entry in project.images.labelled() if entry.id not in out}
        free = [
            (each, now[each.id].role)
            for each in suspects
            if each.id in now and (label := now[each.id].label) and label.mask == each.mask and label.picked != REVIEW
        ]
        train = [each for each, role in free if role == "train"][:worst]
        held_out = sorted((each for each, role in free if role != "train"), key=lambda each: each.id)
        random.Random(number).shuffle(held_out)
        held_out = sorted(held_out, key=lambda each: not each.model_free)[:recheck]
        for each in train:
            key, reason = task_key(each.id, number), f"Check this label: {each.reason}"
            project.tasks.add(Sent(key, each.id, number, REVIEW, reason, 1 - each.score, each.mask, None))
        for each in held_out:
            reason = "held out, and to be painted once more, blind"
            project.tasks.add(Sent(task_key(each.id, number), each.id, number, "random", reason, 0, None, None))
        assignment.expose(project, (each.id for each in train))
    if len(train) < worst or len(held_out) < recheck:
        log.info("No other label can be sent: the rest are out already, or were reviewed before.")
    return [each.source for each in (*train, *held_out)], deliver(project, annotator)
