"""Fetching the answers of the tasks that have changed in Label Studio."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, chain, pairwise

from ctds.annotation.label_studio.client import retry_when_locked
from ctds.annotation.label_studio.cursor import RemoteTask, compute_signatures, find_changed_keys, group_by_key
from ctds.annotation.label_studio.parsing import parse_annotation
from ctds.annotation.label_studio.remote import Annotation, Remote
from ctds.annotation.label_studio.requeueing import update_queue
from ctds.annotation.protocol import Changes, Submission, Task
from ctds.execution.progress import track

_BATCH_SIZE = 100


def receive_changes(remote: Remote, tasks: Sequence[Task], cursor: str | None, stored_names: Sequence[str]) -> Changes:
    copies = group_by_key(remote.list_tasks())
    signatures = compute_signatures(copies, remote.identity, len(stored_names))
    changed_keys = find_changed_keys({task.key: task.is_answered for task in tasks}, copies, signatures, cursor)
    changed_tasks = [task for task in tasks if task.key in changed_keys]
    unanswered_keys = [t.key for t in tasks if t.key in copies and not (t.key in signatures or t.key in changed_keys)]

    def read_answers() -> Iterator[list[Submission]]:
        emails = remote.fetch_emails()
        for task, annotations in _fetch_annotations(remote, changed_tasks, copies):
            live_copies = [copy for copy in copies[task.key] if copy.id in annotations]
            answers = [
                parse_annotation(annotation, task, copy, stored_names, emails.get(annotation.completed_by))
                for copy in live_copies
                for annotation in annotations[copy.id]
            ]
            if not live_copies or _is_finished_copy_deleted(task, live_copies, answers):
                continue
            retry_when_locked(partial(update_queue, remote, task, live_copies, annotations, answers, stored_names))
            if answers:
                yield answers
            else:
                unanswered_keys.append(task.key)

    return Changes(
        answers=track(read_answers(), "Fetching from Label Studio", len(changed_tasks)) if changed_tasks else iter(()),
        cursor=lambda: " ".join(signatures[task.key] for task in tasks if task.key in signatures),
        missing=lambda: [task.key for task in tasks if task.key not in copies],
        unanswered=lambda: unanswered_keys,
    )


def _is_finished_copy_deleted(task: Task, copies: Sequence[RemoteTask], answers: Sequence[Submission]) -> bool:
    """Deleting a finished task keeps its label, also when a copy without a label remains."""
    return (
        task.finished_id is not None
        and all(copy.id != task.finished_id for copy in copies)
        and not any(answer.verdict in ("label", "unusable") for answer in answers)
    )


def _fetch_annotations(
    remote: Remote, tasks: Sequence[Task], copies: Mapping[str, Sequence[RemoteTask]]
) -> Iterator[tuple[Task, dict[int, list[Annotation]]]]:
    """Yield each task with its batch's annotations. The server prepares the next batch while this one is stored."""
    batches = list(batched(tasks, _BATCH_SIZE, strict=False))
    id_batches = ([copy.id for task in batch for copy in copies[task.key]] for batch in batches)
    with ThreadPoolExecutor(1) as pool:
        futures = (pool.submit(remote.fetch_annotations, task_ids) for task_ids in id_batches)
        # Pairing each future with its successor is what submits that one early.
        for batch, (future, _) in zip(batches, pairwise(chain(futures, [None])), strict=True):
            assert future
            yield from ((task, future.result()) for task in batch)
