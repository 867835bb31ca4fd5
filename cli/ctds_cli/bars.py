"""Progress bars with the time left, on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ctds.execution.progress import Update

if TYPE_CHECKING:
    from rich.progress import Progress


class Bars:
    """One live display for as long as any stage is open."""

    def __init__(self) -> None:
        self._display: Progress | None = None

    @contextmanager
    def stage(self, title: str, total: float | None) -> Iterator[Update]:
        if self._display is None and not sys.stderr.isatty():
            yield lambda done: None
            return
        display = self._display = self._display or _display()
        task = display.add_task(title, total=total)
        display.start()
        try:
            yield lambda done: display.update(task, completed=done)
        finally:
            display.remove_task(task)
            if not display.tasks:
                display.stop()
                self._display = None


def _display() -> Progress:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
