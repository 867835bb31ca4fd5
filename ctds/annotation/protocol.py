"""The interface between a round and its annotator: Label Studio, or an oracle that knows the masks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, Protocol

from ctds.arrays import Mask
from ctds.records import Picture

type Verdict = Literal["label", "skipped", "unusable", "invalid"]


@dataclass(frozen=True, slots=True)
class Task:
    """One request for a label."""

    key: str
    """Letters, digits and hyphens; unique in the project. It identifies the task on any server."""
    image: str
    source: str
    picture: Picture
    width: int
    height: int
    prelabel: Path | None
    """The stored mask to start from. None sends the image blind."""
    reason: str
    confidence: float
    """0 to 1. The least confident task is served first."""
    round: int
    is_answered: bool = False
    """An earlier pull found an answer."""
    finished_id: int | None = None
    """`Submission.remote_id` of the label or "unusable" answer that an earlier pull took."""


@dataclass(frozen=True, slots=True)
class Submission:
    """One annotator's latest answer to a task."""

    key: str
    annotation: str
    """Identifies the answer within its task, and stays the same when the answer is edited."""
    verdict: Verdict
    mask: Mask | None
    """Present when the verdict is "label". All zeros for "no trace"."""
    time: datetime
    """When it was last saved, with a time zone."""
    annotator: str | None = None
    seconds: float | None = None
    ground_truth: bool = False
    problem: str = ""
    """Why an "invalid" answer is no label."""
    remote_id: int | None = None
    """The server's id of the task."""
    is_prelabelled: bool | None = None
    """Whether the editor offered a mask to start from. None means that it did if the task has a pre-label."""


@dataclass(frozen=True, slots=True)
class Changes:
    """What happened to the tasks since a cursor."""

    answers: Iterator[Sequence[Submission]]
    """For each changed task, all of its submissions. Lazy, so that few masks are in memory at once."""
    cursor: Callable[[], str | None]
    """Where the next pull starts. Valid once `answers` is exhausted."""
    missing: Callable[[], Iterable[str]]
    """Keys of the tasks asked about that the annotator no longer holds."""
    unanswered: Callable[[], Iterable[str]] = tuple
    """Keys of the tasks that it holds with no answer, deleted answers included. Valid once `answers` is exhausted."""


def sort_answers(answers: Iterable[Submission]) -> list[Submission]:
    """Return one task's `answers` by rising precedence, so that the last decides the task's state.

    A label or "unusable" outranks a skip or an invalid answer. Then ground truth wins, and then the latest.
    """
    return sorted(answers, key=lambda a: (a.verdict in ("label", "unusable"), a.ground_truth, a.time))


class Annotator(Protocol):
    simulated: bool
    """Its labels are recorded as a program's, and not as a person's."""

    def push(self, tasks: Sequence[Task]) -> str | None:
        """Hand over the tasks that it does not hold yet, and return the link to open, if it has one."""

    def pull(self, tasks: Sequence[Task], cursor: str | None) -> Changes:
        """Report on `tasks`. It may repeat answers from before `cursor`, and never omits a later one."""
