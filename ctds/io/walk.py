"""Recursive discovery of the files below the paths that a user names."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ctds.errors import InputError, reading

# Thumbnails and deleted files that an operating system or a NAS leaves beside the images.
_SYSTEM_NAMES = {
    "__macosx",
    "$recycle.bin",
    "system volume information",
    "@eadir",
    "#recycle",
    "thumbs.db",
    "desktop.ini",
}
_DIGITS = re.compile(r"([0-9]+)")


@dataclass(frozen=True, slots=True)
class Found:
    path: Path
    relative: PurePosixPath
    """Relative to the directory that was named; the bare name of a file that was named itself."""
    source: str
    """The path as typed, with forward slashes."""


@dataclass(frozen=True, slots=True)
class FileScan:
    files: list[Found]
    skipped_suffixes: Counter[str]
    """The count of other files by lower-case suffix, such as ".cine" or "". Hidden and system files are not counted."""


def as_paths(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a sort key that orders frame2 before frame10."""
    parts = _DIGITS.split(name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def scan_files(paths: Sequence[Path], suffixes: Collection[str]) -> FileScan:
    """Return the files with one of the lower-case `suffixes`, in natural order and each once, and count the others.

    A file in `paths` is returned whatever its suffix, unless it is hidden, so that its reader can report the error.
    """
    files: dict[str, Found] = {}  # by absolute path; a str hashes faster than a Path
    skipped: dict[str, str] = {}
    for root in paths:
        if root.is_dir():
            for directory, relative_directory, name in _walk_directory(root):
                key, suffix = os.path.normcase(directory + os.sep + name), os.path.splitext(name)[1].lower()  # noqa: PTH122
                if suffix not in suffixes:
                    skipped[key] = suffix
                elif key not in files:
                    path = root / (relative_directory + name)
                    files[key] = Found(path, PurePosixPath(relative_directory + name), path.as_posix())
        elif not root.exists():
            raise InputError(f"{root} does not exist.")
        elif not is_litter(root.name):
            key = os.path.normcase(str(root.parent.resolve()) + os.sep + root.name)
            files.setdefault(key, Found(root, PurePosixPath(root.name), root.as_posix()))
    return FileScan(list(files.values()), Counter(suffix for key, suffix in skipped.items() if key not in files))


def find_files(paths: Sequence[Path], suffixes: Collection[str]) -> list[Found]:
    """Return the files of `scan_files`."""
    return scan_files(paths, suffixes).files


def is_litter(name: str) -> bool:
    """Return True if `name` is that of a hidden or system file or directory."""
    return name.startswith(".") or name.casefold() in _SYSTEM_NAMES


def _walk_directory(root: Path) -> Iterator[tuple[str, str, str]]:
    """Yield (resolved directory, its path relative to `root` with a trailing slash, file name), depth first."""
    resolved_root = str(root.resolve())
    visited = {resolved_root}  # prevents a cycle of links
    stack = [(resolved_root, "", _list_directory(resolved_root, root))]
    while stack:
        directory, relative_directory, entries = stack[-1]
        for entry in entries:
            if not entry.is_dir():
                yield directory, relative_directory, entry.name
                continue
            is_link = entry.is_symlink() or entry.is_junction()
            child = os.path.realpath(entry.path) if is_link else entry.path
            if child not in visited:
                visited.add(child)
                relative_child = f"{relative_directory}{entry.name}/"
                stack.append((child, relative_child, _list_directory(child, f"{root}/{relative_child}")))
                break
        else:
            stack.pop()


def _list_directory(directory: str, display_name: object) -> Iterator[os.DirEntry[str]]:
    with reading(f"The directory {display_name}"), os.scandir(directory) as listing:
        entries = [entry for entry in listing if not is_litter(entry.name)]
    return iter(sorted(entries, key=lambda entry: natural_key(entry.name)))
