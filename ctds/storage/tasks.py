"""The record of every image that was sent for labelling."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal

from ctds.storage.catalogue import Catalogue
from ctds.storage.images import PRESENT, Entry

type State = Literal["pending", "out", "done", "skipped", "unusable", "invalid", "lost"]
"""`pending`: its push is not confirmed. `invalid`: its answer was rejected. `lost`: deleted without a label."""

QUEUED_STATES: tuple[State, ...] = ("out", "invalid")
"""The task is in the annotator's queue."""
OPEN_STATES: tuple[State, ...] = ("pending", *QUEUED_STATES)

MODEL_MADE = (
    "EXISTS (SELECT 1 FROM labels WHERE labels.number = images.label "
    "AND (origin = 'model' OR (origin = 'edited_model' AND role IN ('val', 'test'))))"
)
"""SQL condition on `images`: the current label exists, and `needs_annotation` holds."""


def needs_annotation(image: Entry) -> bool:
    """Return True if `image` has no usable label, or only a model's."""
    return image.usable_label is None or image.usable_label.origin == "model"


@dataclass(frozen=True, slots=True)
class Sent:
    key: str
    image: str
    round: int
    picked: str
    """The strategy that chose it."""
    reason: str
    confidence: float
    prelabel: str | None
    """The hash of the stored pre-label. None when it went blind."""
    model: str | None
    state: State = "pending"
    remote_id: int | None = None
    """The server's id of the task whose annotation decided `state`."""
    problem: str | None = None
    """Why the answer was rejected, if `state` is "invalid"."""
    displaced_label: int | None = None
    """The number of the label that the image returns to if the annotations are deleted."""
    revert_time: float | None = None
    """POSIX time of the image's latest `revert` since the task was created."""
    has_removed_image: bool = False
    answer_labels: tuple[int, ...] = ()
    """The numbers of the labels that its annotations hold now, with the one that takes precedence last."""

    @property
    def is_answered(self) -> bool:
        return self.state not in ("pending", "out", "lost")


_COLUMNS = ", ".join(field.name for field in fields(Sent))
_LABEL_CHANGES = (
    "import_number IN (SELECT number FROM imports) AND column_name = 'label' "
    "AND image = (SELECT number FROM images WHERE id = ?1)"
)


def _to_task(row: Sequence[Any]) -> Sent:
    values: list[Any] = [*row[:-2], bool(row[-2]), tuple(json.loads(row[-1]))]
    return Sent(*values)


def _to_columns(task: Sent) -> dict[str, Any]:
    return asdict(task) | {"answer_labels": json.dumps(task.answer_labels)}


class Tasks:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def _select(self, where: str, *values: object) -> list[Sent]:
        rows = self._catalogue.rows(f"SELECT {_COLUMNS} FROM tasks WHERE {where} ORDER BY rowid", *values)
        return [_to_task(row) for row in rows]

    def all(self, *states: State) -> list[Sent]:
        """Return the tasks in any of `states`, or every task, oldest first."""
        return self._select(f"state IN ({', '.join('?' * len(states))})" if states else "TRUE", *states)

    def get_for_image(self, image_id: str) -> list[Sent]:
        return self._select("image = ?", image_id)

    def get_image_states(self) -> dict[str, State]:
        """Map each image id to the state of its open task, else to that of its latest task."""
        tasks = sorted(self.all(), key=lambda task: task.state in OPEN_STATES)
        return {task.image: task.state for task in tasks}

    def counts(self) -> dict[State, int]:
        return dict(self._catalogue.rows("SELECT state, count(*) FROM tasks GROUP BY state"))

    def count_queued(self) -> int:
        counts = self.counts()
        return sum(counts.get(state, 0) for state in QUEUED_STATES)

    def has_unsent_image(self, *, skipped: bool) -> bool:
        """Return True if an image that needs annotation has no open task, and was `skipped` or was not."""
        has_task = "EXISTS (SELECT 1 FROM tasks WHERE tasks.image = images.id AND state IN {})"
        condition = (
            f"{PRESENT} AND (label IS NULL OR {MODEL_MADE}) AND NOT {has_task.format(OPEN_STATES)} "
            f"AND {has_task.format("('skipped')")} = ?"
        )
        return bool(self._catalogue.value(f"SELECT EXISTS (SELECT 1 FROM images WHERE {condition})", skipped))

    def last_round(self) -> int:
        return int(self._catalogue.value("SELECT coalesce(max(round), 0) FROM tasks"))

    def add(self, task: Sent) -> None:
        self._catalogue.insert("tasks", _to_columns(task))

    def update(self, task: Sent) -> None:
        columns = _to_columns(task)
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._catalogue.write(f"UPDATE tasks SET {assignments} WHERE key = ?", *columns.values(), task.key)

    def set_state(self, keys: Iterable[str], state: State, *, only_from: State | None = None) -> None:
        sql = "UPDATE tasks SET state = ? WHERE key = ? AND state = coalesce(?, state)"
        self._catalogue.write_many(sql, ((state, key, only_from) for key in keys))

    def replace_displaced_label(self, image_id: str, old_number: int, new_number: int | None) -> None:
        """Make the image's tasks and imports that would return to label `old_number` return to `new_number`."""
        for sql in (
            "UPDATE tasks SET displaced_label = ?3 WHERE image = ?1 AND displaced_label = ?2",
            f"UPDATE import_changes SET previous_value = ?3 WHERE {_LABEL_CHANGES} AND previous_value = ?2",
        ):
            self._catalogue.write(sql, image_id, old_number, new_number)

    def resolve_displaced_label(self, task: Sent) -> int | None:
        """Return `task.displaced_label` or, if an undone import added that, the label that `undo` would have set."""
        is_undone = (
            "SELECT is_undone FROM labels JOIN imports ON imports.number = import_number WHERE labels.number = ?"
        )
        previous = f"SELECT previous_value FROM import_changes WHERE {_LABEL_CHANGES} AND new_value = ?2"
        number = task.displaced_label
        while self._catalogue.value(is_undone, number):
            number = self._catalogue.value(f"{previous} AND previous_value < new_value", task.image, number)
        return number

    def record_revert(self, image_id: str) -> None:
        """Keep annotations that were saved before now, and are pulled later, from displacing the image's label."""
        self._catalogue.write("UPDATE tasks SET revert_time = ? WHERE image = ?", time.time(), image_id)
