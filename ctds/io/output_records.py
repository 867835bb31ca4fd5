"""`.ctds-outputs`: the record of the files that ctds wrote at or below a directory.

It has one JSON array a line. A line is appended before its file is renamed into place, so a killed command leaves no
unrecorded file. Names are relative, so the directory can be moved.
"""

# For many small files, pathlib takes longer than the system calls.
# ruff: noqa: PTH113, PTH116, PTH118, PTH120, PTH123

import csv
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from ctds.io import atomic
from ctds.io.locks import hold_lock
from ctds.io.naming import fold

RECORD_FILE = ".ctds-outputs"
FORMAT_1_RECORD_FILE = ".ctds-export"
MANIFEST_FILE = "manifest.csv"
EXPORT_KIND, PREDICTION_KIND = "export", "predict"
ANY = "*"
"""An `owner` or `digest` that a format 1 export did not record."""
NO_OWNER = ""
"""The `owner` of a file that only a manifest lists, which gives no writer the right to replace it."""

_BLOCK_SIZE = 2**16

type Content = Literal["result", "dataset", "source"]
"""`result` is never an input. `dataset` is one where the user names its directory. `source` is generated input data."""


class RecordEntry(NamedTuple):
    name: str
    """Relative to the record's directory, with forward slashes."""
    digest: str
    size: int | None
    kind: str
    owner: str | None
    content: Content


type OutputRecord = Mapping[str, list[RecordEntry]]
"""The entries for each case-folded name, oldest first."""


def compute_file_digest(path: str | Path) -> str:
    digest = hashlib.sha256()
    # Not `hashlib.file_digest`, which takes longer to zero its buffer than a small file takes to hash.
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK_SIZE):
            digest.update(block)
    return digest.hexdigest()


def append_entry(directory: str, entry: RecordEntry) -> None:
    """Append without a lock. `compact_record` restores a line that a concurrent command displaced."""
    # The leading newline ends a line that a full disk left incomplete.
    with open(f"{directory}{os.sep}{RECORD_FILE}", "ab", buffering=0) as file:
        file.write(f"\n{json.dumps(entry)}".encode())


def compact_record(directory: Path, new_entries: Iterable[RecordEntry]) -> None:
    """Rewrite the record with `new_entries`, sorted, and without those of deleted or replaced files."""
    path = directory / RECORD_FILE
    with hold_lock(directory / f"{RECORD_FILE}.lock"):
        entries_by_name: defaultdict[str, dict[str, RecordEntry]] = defaultdict(dict)
        for entry in (*_parse_record(path), *new_entries):
            entries_by_name[entry.name][entry.digest] = entry  # of two writers of the same bytes, the last owns them
        lines: list[str] = []
        for name, entries in sorted(entries_by_name.items()):
            if os.path.isfile(file := f"{directory}{os.sep}{name}"):
                with suppress(OSError):
                    if len(entries) > 1 and (digest := compute_file_digest(file)) in entries:
                        entries = {digest: entries[digest]}
                lines += map(json.dumps, entries.values())
        if lines:
            atomic.write_bytes(path, "\n".join(lines).encode())
        else:
            path.unlink(missing_ok=True)


class RecordIndex:
    """Looks files up in the records of their ancestor directories, each of which it reads once."""

    def __init__(self) -> None:
        self._records: dict[str, list[tuple[str, str, OutputRecord]]] = {}

    def find_entries(self, real_path: str) -> Iterator[tuple[str, RecordEntry]]:
        """Yield each entry for `real_path`, which has no symbolic links, with the directory of its record."""
        directory, name = os.path.split(real_path)
        for record_directory, prefix, record in self._get_records(directory):
            for entry in record.get(fold(prefix + name), ()):
                yield record_directory, entry

    def _get_records(self, directory: str) -> list[tuple[str, str, OutputRecord]]:
        """Return (record directory, path of `directory` below it, record) for each record at or above `directory`."""
        uncached: list[str] = []
        ancestor = directory
        while ancestor not in self._records and ancestor not in uncached[-1:]:
            uncached.append(ancestor)
            ancestor = os.path.dirname(ancestor)
        for current in reversed(uncached):
            parent, name = os.path.split(current)
            inherited = [(root, f"{prefix}{name}/", record) for root, prefix, record in self._records.get(parent, ())]
            self._records[current] = inherited + [(current, "", record) for record in _load_records(current)]
        return self._records[directory]


def _load_records(directory: str) -> Iterator[OutputRecord]:
    for name in (RECORD_FILE, FORMAT_1_RECORD_FILE, MANIFEST_FILE):
        with suppress(OSError):
            status = os.stat(path := os.path.join(directory, name))
            yield _load_record(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=8)
def _load_record(path: str, file_signature: tuple[int, ...]) -> OutputRecord:
    parse = {RECORD_FILE: _parse_record, FORMAT_1_RECORD_FILE: _parse_format_1_record, MANIFEST_FILE: _parse_manifest}
    record = defaultdict(list)
    for entry in parse[Path(path).name](Path(path)):
        record[fold(entry.name)].append(entry)
    return dict(record)


def _parse_record(path: Path) -> Iterator[RecordEntry]:
    """Skips malformed lines, whose files then count as the user's."""
    with suppress(FileNotFoundError):
        for line in path.read_text(encoding="ascii", errors="replace").splitlines():
            try:
                entry = RecordEntry(*json.loads(line))
            except ValueError, TypeError:
                continue
            if isinstance(entry.name, str) and isinstance(entry.digest, str):
                yield entry


def _parse_format_1_record(path: Path) -> Iterator[RecordEntry]:
    """It has no digest for an image, which is in the manifest, nor for any file of an interrupted export."""
    image_digests = {entry.name: entry.digest for entry in _parse_manifest(path.with_name(MANIFEST_FILE))}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for name, digest in json.loads(path.read_bytes())["files"].items():
            yield RecordEntry(name, digest or image_digests.get(name, ANY), None, EXPORT_KIND, ANY, "dataset")


def _parse_manifest(path: Path) -> Iterator[RecordEntry]:
    """Identifies the images of an export that was copied without its hidden files."""
    with suppress(FileNotFoundError, csv.Error), path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.DictReader(file, restval="")
        if {"file", "sha256", "augmentation", "original", "enhanced"} <= set(rows.fieldnames or ()):
            for row in rows:
                yield RecordEntry(row["file"], row["sha256"], None, EXPORT_KIND, NO_OWNER, "dataset")
