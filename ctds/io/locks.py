"""A lock between commands that leaves no file in the user's directory."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_LEASE_SECONDS = 10  # how long the lock of a command that was killed on another computer outlives it
_EMPTY_FILE_TIMEOUT_SECONDS = 1


@contextmanager
def hold_lock(path: Path) -> Iterator[None]:
    """Wait for the lock file `path`, create it, and delete it on exit. A killed holder's lock is taken over."""
    from filelock import SoftFileLease

    # A command that was killed between creating the file and writing its process id leaves it empty, and filelock
    # never takes over such a file.
    with suppress(FileNotFoundError):
        if not path.stat().st_size:
            time.sleep(_EMPTY_FILE_TIMEOUT_SECONDS)
            if not path.stat().st_size:
                path.unlink()
    with SoftFileLease(path, lease_duration=_LEASE_SECONDS):
        yield
