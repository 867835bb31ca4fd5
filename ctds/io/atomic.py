"""Atomic file writes: a draft beside the target, then a rename."""

# For many small files, pathlib takes longer than the system calls.
# ruff: noqa: PTH105, PTH118, PTH120, PTH123

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".ctds-partial"
"""The suffix of a draft file or directory. Its name also starts with a dot."""

_ABANDONED_SECONDS = 3600
_RETRY_DELAYS_SECONDS = (0.01, 0.04, 0.15, 0.3, 0.5, 1.0)


def write_bytes(path: str | Path, data: bytes, *, durable: bool = False) -> None:
    """Write `path`, creating its directory. `durable` flushes it to disk, so that it survives a power failure.

    An `OSError` names `path`, not the draft.
    """
    try:
        try:
            _write_draft_and_replace(path, data, durable)
        except FileNotFoundError:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            _write_draft_and_replace(path, data, durable)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _write_draft_and_replace(path: str | Path, data: bytes, durable: bool) -> None:
    draft_path = os.path.join(os.path.dirname(path), _make_draft_name())
    try:
        with open(draft_path, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        replace_path(draft_path, path)
    except BaseException:
        Path(draft_path).unlink(missing_ok=True)
        raise


def replace_path(source: str | Path, target: str | Path) -> None:
    """Rename `source` to `target`. Retries for 2 s: on Windows a virus scanner or indexer briefly locks new files."""
    for delay_seconds in _RETRY_DELAYS_SECONDS:
        with suppress(PermissionError):
            os.replace(source, target)
            return
        time.sleep(delay_seconds)
    os.replace(source, target)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a temporary directory in `parent`, for drafts that are renamed into `parent`."""
    parent.mkdir(parents=True, exist_ok=True)
    sweep(parent)
    # Not `mkdtemp`: on Windows, files inherit its owner-only access list and keep it when they are renamed.
    directory = parent / _make_draft_name()
    directory.mkdir()
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def sweep(directory: Path, subdirectory_pattern: str = "", *, files_before: float = 0) -> None:
    """Delete the drafts that a killed command left in `directory`, or in subdirectories that match the pattern.

    A draft is abandoned after an hour without change. So is a draft file last modified before the POSIX time
    `files_before`: `write_bytes` starts again if its draft disappears.
    """
    abandoned_before = time.time() - _ABANDONED_SECONDS
    for draft in list(directory.glob(f"{subdirectory_pattern}.*{PARTIAL}")):
        with suppress(OSError):  # its command may be running, and finish meanwhile
            if not draft.is_dir():
                if draft.stat().st_mtime < max(abandoned_before, files_before):
                    draft.unlink()
            elif all(part.stat().st_mtime < abandoned_before for part in (draft, *draft.rglob("*"))):
                shutil.rmtree(draft)


def _make_draft_name() -> str:
    return f".{os.urandom(16).hex()}{PARTIAL}"
