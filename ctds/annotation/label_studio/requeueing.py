"""Returning a rejected answer to the labelling queue.

The queue never serves a task to a user who has annotated it, and ctds deletes no annotation. So the task is queued
again as a copy with the same key, which is deleted if the original is corrected first.
"""

from collections.abc import Mapping, Sequence

from ctds.annotation.label_studio.cursor import RemoteTask
from ctds.annotation.label_studio.remote import Annotation, Remote
from ctds.annotation.label_studio.sending import encode_predictions
from ctds.annotation.protocol import Submission, Task, sort_answers

_COPY_MARKER = "ctds_requeued"


def update_queue(
    remote: Remote,
    task: Task,
    copies: Sequence[RemoteTask],
    annotations: Mapping[int, Sequence[Annotation]],
    answers: Sequence[Submission],
    stored_names: Sequence[str],
) -> None:
    """Keep one unanswered copy of `task` while its answer is invalid. `annotations` is keyed by remote task id."""
    unanswered = [copy for copy in copies if not annotations[copy.id]]
    answer = sort_answers(answers)[-1] if answers else None
    if answer is None or answer.verdict != "invalid":
        for copy in unanswered if answer else unanswered[1:]:
            if _COPY_MARKER in (copy.meta or {}):
                remote.delete_task(copy.id)
    elif not unanswered:
        original = next(copy for copy in copies if copy.id == answer.remote_id)
        data = original.data | {"reason": f"Not accepted: {answer.problem}."}
        predictions = encode_predictions(task, stored_names)
        (copy_id,) = remote.import_tasks([{"data": data, "meta": {_COPY_MARKER: True}, "predictions": predictions}])
        rejected = next(each for each in annotations[original.id] if str(each.id) == answer.annotation)
        if rejected.result and rejected.lead_time is not None:
            remote.add_draft(copy_id, rejected.result)
