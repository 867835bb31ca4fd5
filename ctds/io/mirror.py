"""The name of each input file's result in an output directory, such that no two collide on any file system."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from os.path import abspath
from pathlib import PurePath, PurePosixPath

from ctds.io.naming import fold
from ctds.io.walk import Found


def assign_output_names(files: Sequence[Found], are_sequences: Sequence[bool]) -> list[str]:
    """Return a relative path without suffix for each file. The result of a sequence is a directory of that name.

    It is the path below the PATH that was named. If files of two PATHs would collide, all paths start from their
    common ancestor instead. Files that differ only in their suffix keep it.
    """
    paths = [file.relative for file in files]
    absolute_parts = [PurePath(abspath(file.path)).parts for file in files]  # noqa: PTH100 - links keep their names
    locations = {
        (_get_key(path.with_suffix("")), parts[:-1]) for path, parts in zip(paths, absolute_parts, strict=True)
    }
    if len(locations) > len({stem for stem, _ in locations}):
        levels = zip(*(parts[:-1] for parts in absolute_parts), strict=False)
        common_depth = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        paths = [PurePosixPath(*map(_sanitise_drive, parts[common_depth:])) for parts in absolute_parts]
    stem_counts = Counter(_get_key(path.with_suffix("")) for path in paths)
    parents = {_get_key(parent) for path in paths for parent in path.parents}
    used_keys: set[str] = set()
    names = []
    for path, is_sequence in zip(paths, are_sequences, strict=True):
        stem = path.with_suffix("")
        name = str(path if stem_counts[_get_key(stem)] > 1 or (is_sequence and _get_key(stem) in parents) else stem)
        while fold(name) in used_keys:
            name += "~"
        used_keys.add(fold(name))
        names.append(name)
    return names


def get_frame_name(sequence_name: str, frame_index: int) -> str:
    """Return the relative path, without a suffix, of one frame of the video or stack `sequence_name`."""
    return f"{sequence_name}/{frame_index:06d}"


def _get_key(path: PurePosixPath) -> str:
    return fold(str(path))


def _sanitise_drive(part: str) -> str:
    """Paths on two Windows drives have no common ancestor, and `C:\\` is not a valid directory name."""
    return "".join(filter(str.isalnum, part)) if PurePath(part).anchor else part
