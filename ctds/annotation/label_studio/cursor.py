"""Detecting which tasks have changed since the last pull.

The cursor holds a signature of each answered task as it was last read, and not a time. So neither a wrong clock nor an
edit during a pull can hide an answer, and the signatures of another server or project match nothing.
"""

import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ctds.annotation.label_studio.account import ServerFiles
from ctds.annotation.label_studio.links import PROJECT_SETTING, is_private_server_stopped, parse_project_id
from ctds.storage.project import Project


class RemoteTask(BaseModel):
    """A task as the server lists it."""

    id: int
    data: dict[str, Any]
    meta: dict[str, Any] | None = None
    updated_at: datetime
    total_annotations: int
    cancelled_annotations: int
    total_predictions: int

    @property
    def is_answered(self) -> bool:
        return bool(self.total_annotations or self.cancelled_annotations)


def group_by_key(tasks: Iterable[RemoteTask]) -> dict[str, list[RemoteTask]]:
    """Map each key to its copies. A requeued task has several, as may one whose import timed out."""
    copies: dict[str, list[RemoteTask]] = defaultdict(list)
    for task in tasks:
        copies[str(task.data.get("key"))].append(task)
    return dict(copies)


def compute_signatures(copies: Mapping[str, Sequence[RemoteTask]], identity: str, class_count: int) -> dict[str, str]:
    """Map each answered key to its signature. `class_count` is included since a new class can validate an answer."""
    signatures = {}
    for key, tasks in copies.items():
        states = [(t.id, t.updated_at.timestamp(), t.total_annotations, t.cancelled_annotations) for t in tasks]
        if answered_states := [state for state, task in zip(states, tasks, strict=True) if task.is_answered]:
            text = json.dumps([identity, class_count, key, answered_states])
            signatures[key] = hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
    return signatures


def find_changed_keys(
    is_answered: Mapping[str, bool], remote_keys: Iterable[str], signatures: Mapping[str, str], cursor: str | None
) -> set[str]:
    """Return the keys whose answers were added, edited or deleted. `is_answered` has the local state of each key."""
    known_signatures = set((cursor or "").split())
    return {
        key
        for key in is_answered.keys() & remote_keys
        if (signatures[key] not in known_signatures if key in signatures else is_answered[key])
    }


def may_have_changes(project: Project, cursor: str | None) -> bool:
    """Return False if a pull could not change any label, without starting or contacting a server."""
    identity = project.catalogue.setting(PROJECT_SETTING)
    if not identity:  # Only an `Annotator` other than Label Studio has had tasks.
        return False
    if os.environ.get("LABEL_STUDIO_URL") or not is_private_server_stopped(project):
        return True
    database_file = ServerFiles().database_file
    if not database_file.exists():
        return False
    try:
        copies = group_by_key(_read_tasks(database_file, parse_project_id(identity)))
    except sqlite3.Error:  # A killed server's journal has to be rolled back, which its next start does.
        return True
    signatures = compute_signatures(copies, identity, len(project.config.classes))
    is_answered = {task.key: task.is_answered for task in project.tasks.all()}
    return bool(find_changed_keys(is_answered, copies, signatures, cursor))


def _read_tasks(database_file: Path, project_id: int) -> list[RemoteTask]:
    """Read a project's tasks from the stopped private server, whose version, and so whose schema, is pinned."""
    with closing(sqlite3.connect(f"{database_file.as_uri()}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        rows = connection.execute(
            "SELECT id, data, updated_at || 'Z' AS updated_at, total_annotations, cancelled_annotations, "
            "total_predictions FROM task WHERE project_id = ? ORDER BY id",
            (project_id,),
        )
        return [RemoteTask.model_validate(dict(row) | {"data": json.loads(row["data"])}) for row in rows]
