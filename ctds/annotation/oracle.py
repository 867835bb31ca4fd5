"""A simulated annotator, which knows the true masks."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from ctds.annotation.protocol import Changes, Submission, Task
from ctds.arrays import Mask


class Oracle:
    """Answers every task at once with `truth(task)`. It keeps no state, so it can take up any project."""

    simulated = True

    def __init__(self, truth: Callable[[Task], Mask]) -> None:
        self._truth = truth

    def push(self, tasks: Sequence[Task]) -> None:
        """Nothing to hand over: `pull` is given the tasks."""

    def pull(self, tasks: Sequence[Task], cursor: str | None) -> Changes:
        answered = int(cursor) if cursor and cursor.isdecimal() else 0
        answers = (
            # A time that depends only on the task makes a repeated pull give the same answer.
            [Submission(task.key, "1", "label", self._truth(task), datetime.fromtimestamp(task.round, UTC))]
            for task in tasks
            if task.round > answered
        )
        return Changes(answers, lambda: str(max((task.round for task in tasks), default=answered)), tuple)
