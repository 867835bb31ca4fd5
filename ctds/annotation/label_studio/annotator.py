"""Label Studio as an `Annotator`."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ctds.annotation.label_studio import editor
from ctds.annotation.label_studio.client import Client, retry_when_locked
from ctds.annotation.label_studio.receiving import receive_changes
from ctds.annotation.label_studio.remote import Remote, create_remote, find_remote
from ctds.annotation.label_studio.sending import send_tasks
from ctds.annotation.protocol import Changes, Task
from ctds.records import Ahe

log = logging.getLogger(__name__)


@dataclass(slots=True)
class StudioAnnotator:
    client: Client
    project_id: str
    title: str
    classes: Sequence[str]
    ahe: Ahe
    lock_file: Path
    identity: str | None
    """Of the Label Studio project that was last used."""
    save_identity: Callable[[str], None]
    simulated: bool = False

    def push(self, tasks: Sequence[Task]) -> str:
        # The server removes no duplicates, so two commands must not both find a task absent.
        with FileLock(self.lock_file):
            return retry_when_locked(lambda: self._send_tasks(tasks))

    def pull(self, tasks: Sequence[Task], cursor: str | None) -> Changes:
        remote = self._find_remote()
        if remote is None:
            return Changes(iter(()), cursor=lambda: cursor, missing=lambda: [task.key for task in tasks])
        return receive_changes(remote, tasks, cursor, editor.stored_names(self.classes, remote.state.labels))

    def _send_tasks(self, tasks: Sequence[Task]) -> str:
        remote = self._find_remote() or self._create_remote()
        send_tasks(remote, tasks, remote.configure_editor(self.classes), self.ahe)
        return remote.queue_url

    def _find_remote(self) -> Remote | None:
        remote = find_remote(self.client, self.project_id, self.identity)
        return remote and self._record_remote(remote)

    def _create_remote(self) -> Remote:
        if self.identity:
            log.warning(
                "Label Studio at %s does not have this project's tasks, so they are sent afresh.", self.client.url
            )
        return self._record_remote(create_remote(self.client, self.project_id, self.title, self.classes))

    def _record_remote(self, remote: Remote) -> Remote:
        self.identity = remote.identity
        self.save_identity(remote.identity)
        return remote
