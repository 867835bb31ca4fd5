"""The one writer of files outside a project's `.ctds` directory."""

# For many small files, pathlib takes longer than the system calls.
# ruff: noqa: PTH116, PTH120

import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from ctds.errors import OutputError
from ctds.io import atomic
from ctds.io.image_tags import add_tag
from ctds.io.naming import fold
from ctds.io.output_recognition import find_own_outputs, get_prediction_origin
from ctds.io.output_records import (
    ANY,
    FORMAT_1_RECORD_FILE,
    NO_OWNER,
    RECORD_FILE,
    Content,
    RecordEntry,
    RecordIndex,
    append_entry,
    compact_record,
    compute_file_digest,
)
from ctds.io.real_paths import PathResolver
from ctds.records import CONFIG_FILE, DATA_DIRECTORY

__all__ = ["ChangedOutputError", "OutputWriter", "find_own_outputs", "get_prediction_origin"]

_ADVICE = "Choose another output path, or pass --overwrite to replace it."


class ChangedOutputError(OutputError):
    """The file is an earlier output of this kind and owner, but has been changed since."""


class OutputWriter:
    """Writes files that are new, or that a writer of the same `kind` and `owner` wrote and nobody has changed.

    Use it as a context manager, and `check` each path before the work. It is thread-safe and picklable.

    Args:
        kind: The command, such as "export".
        owner: The project's id, or None for a command that has no project.
        overwrite: Also replace other files, but never `inputs` or a project's files.
        directory: The root of a tree of outputs, which then share one record. By default, each file is recorded in
            its own directory.
        inputs: The files that the command reads.
        content: What `find_own_outputs` takes the files for. PNG and JPEG files of a `result` are tagged as ctds's.
    """

    def __init__(
        self,
        kind: str,
        owner: str | None,
        *,
        overwrite: bool,
        directory: Path | None = None,
        inputs: Iterable[Path] = (),
        content: Content = "result",
    ) -> None:
        self._kind, self._owner, self._overwrite, self._content = kind, owner, overwrite, content
        self._inputs = list(inputs)
        self._resolver = PathResolver()
        self._root = None if directory is None else self._resolver.resolve_directory(directory)
        self._index = RecordIndex()
        self._start_time = time.time()
        self._checked_directories: set[str] = set()
        self._checked_files: dict[str, tuple[tuple[int, ...], OutputError | None]] = {}
        self._record_directories: set[str] = set()
        self._entries: dict[str, tuple[str, RecordEntry]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        entries: dict[str, list[RecordEntry]] = {directory: [] for directory in self._record_directories}
        for directory, entry in self._entries.values():
            entries.setdefault(directory, []).append(entry)
        for directory in {*entries, *map(os.path.dirname, self._entries)}:
            atomic.sweep(Path(directory), files_before=self._start_time)
        for directory, new_entries in entries.items():
            with _convert_os_errors(Path(directory)):
                compact_record(Path(directory), new_entries)

    def check(self, path: Path) -> None:
        """Raise `OutputError`, an `InputError`, unless `path` may be written."""
        with _convert_os_errors(path):
            self._check(path, self._resolver.resolve_file(path))

    def check_directory(self, directory: Path) -> None:
        """Raise `OutputError` unless files may be created in `directory`, which need not exist."""
        with _convert_os_errors(directory):
            _check_directory(directory, Path(self._resolver.resolve_directory(directory)))

    def write_bytes(self, path: Path, data: bytes) -> RecordEntry:
        """Write `path` atomically, creating its directory."""
        if self._content == "result":
            data = add_tag(data, self._kind)
        with _convert_os_errors(path):
            self._check(path, real_path := self._resolver.resolve_file(path))
            entry = self._record(real_path, hashlib.sha256(data).hexdigest(), len(data))
            atomic.write_bytes(real_path, data)
        return entry

    @contextmanager
    def open_draft(self, path: Path, *, record: bool = True) -> Iterator[Path]:
        """Yield a path of the same name in a temporary directory. The file written there then replaces `path`.

        `record=False` is for a file that identifies its owner itself.
        """
        self.check(path)
        target = Path(real_path := self._resolver.resolve_file(path))
        with _convert_os_errors(path), atomic.scratch_folder(target.parent) as scratch_directory:
            yield (draft_path := scratch_directory / path.name)
            with draft_path.open("r+b") as file:
                os.fsync(file.fileno())
            digest = compute_file_digest(draft_path) if record else None
            self._check(path, real_path)
            if digest:
                self._record(real_path, digest, draft_path.stat().st_size)
            atomic.replace_path(draft_path, target)

    def remove_file(self, path: Path) -> None:
        """Delete an obsolete output, on the same terms as it could be replaced."""
        with _convert_os_errors(path):
            self._check(path, real_path := self._resolver.resolve_file(path))
            self._record_directories.add(self._get_record_directory(real_path))
            path.unlink(missing_ok=True)
        self._resolver.forget_file(path)

    def is_recorded(self, path: Path) -> bool:
        """Return True if a writer of this kind, with any owner, wrote `path`, whether or not it has changed since."""
        entries = self._index.find_entries(self._resolver.resolve_file(path))
        return any(entry.kind == self._kind for _, entry in entries)

    def add_entry(self, path: Path, entry: RecordEntry) -> None:
        """Take over the `entry` that a copy of this writer, in another process, returned for `path`."""
        real_path = self._resolver.resolve_file(path)
        self._entries[real_path] = self._get_record_directory(real_path), entry

    def _get_record_directory(self, real_path: str) -> str:
        is_below_root = self._root is not None and real_path.startswith(self._root.rstrip(os.sep) + os.sep)
        return self._root if self._root and is_below_root else os.path.dirname(real_path)

    def _record(self, real_path: str, digest: str, size: int) -> RecordEntry:
        directory = self._get_record_directory(real_path)
        name = real_path.removeprefix(directory).lstrip(os.sep).replace(os.sep, "/")
        entry = RecordEntry(name, digest, size, self._kind, self._owner, self._content)
        if directory not in self._record_directories:
            Path(directory).mkdir(exist_ok=True, parents=True)
            self._record_directories.add(directory)
        append_entry(directory, entry)
        self._entries[real_path] = directory, entry
        return entry

    def _check(self, path: Path, real_path: str) -> None:
        directory, name = os.path.split(real_path)
        if directory not in self._checked_directories:
            _check_directory(path, Path(directory))
            self._checked_directories.add(directory)
        if fold(name) in (CONFIG_FILE, DATA_DIRECTORY, RECORD_FILE, FORMAT_1_RECORD_FILE):
            raise OutputError(f"{path} is a name that ctds reserves. Choose another output path.")
        try:
            status = os.stat(real_path)
        except FileNotFoundError:
            return
        signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        checked_signature, error = self._checked_files.get(real_path, (None, None))
        if checked_signature != signature:
            error = self._find_conflict(path, real_path, status.st_mode)
            self._checked_files[real_path] = signature, error
        if error:
            raise error

    def _find_conflict(self, path: Path, real_path: str, file_mode: int) -> OutputError | None:
        """Return why the existing file must be kept, if it must."""
        if not stat.S_ISREG(file_mode):
            return OutputError(f"{path} is not a regular file. Choose another output path.")
        if any(Path(real_path).samefile(other) for other in self._input_paths.get(fold(real_path), ())):
            return OutputError(f"{path} is an input, and is never replaced. Choose another output path.")
        os.close(os.open(real_path, os.O_RDWR))  # fails if it is read-only, or open in Excel
        if self._overwrite:
            return None
        digest = compute_file_digest(real_path)
        for index in (self._index, RecordIndex()):  # a concurrent command may have extended the record
            entries = [entry for _, entry in index.find_entries(real_path)]
            own_entries = [entry for entry in entries if entry.kind == self._kind and entry.owner in (self._owner, ANY)]
            if any(entry.digest in (digest, ANY) for entry in own_entries):
                return None
        matching = [entry for entry in entries if entry.digest == digest and entry.owner != NO_OWNER]
        if matching and matching[-1].kind == self._kind:
            return OutputError(f"{path} is the output of another project. {_ADVICE}")
        if matching:
            return OutputError(f"{path} is the output of another command, `{matching[-1].kind}`. {_ADVICE}")
        if own_entries:
            return ChangedOutputError(f"{path} has been changed since ctds wrote it. {_ADVICE}")
        return OutputError(f"{path} exists, and ctds has no record of writing it. {_ADVICE}")

    @cached_property
    def _input_paths(self) -> dict[str, list[str]]:
        """The real paths of the inputs, by their case-folded form."""
        paths: dict[str, list[str]] = {}
        for real_path in map(self._resolver.resolve_file, self._inputs):
            paths.setdefault(fold(real_path), []).append(real_path)
        return paths


def _check_directory(path: Path, directory: Path) -> None:
    """Raise `OutputError` unless the output `path` can be created in `directory`, which need not exist."""
    ancestors = (directory, *directory.parents)
    if any(fold(a.name) == DATA_DIRECTORY and a.with_name(CONFIG_FILE).exists() for a in ancestors):
        raise OutputError(f"{path} is in a project's {DATA_DIRECTORY} directory. Choose another output path.")
    existing = next((ancestor for ancestor in ancestors if ancestor.exists()), directory)
    if not existing.is_dir():
        raise OutputError(f"{path} cannot be written: {existing} is not a directory.")
    if not os.access(existing, os.W_OK):
        raise OutputError(f"{path} cannot be written: the directory {existing} is read-only.")


@contextmanager
def _convert_os_errors(path: Path) -> Iterator[None]:
    """Make an `OSError` name `path` instead of a draft. A `PermissionError` becomes an `OutputError`."""
    try:
        yield
    except PermissionError as error:
        message = f"{path} cannot be written: {error.strerror}. If it is open in another program, close it."
        raise OutputError(message) from error
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
