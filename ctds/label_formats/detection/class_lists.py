"""Finding the class list of a directory of labels."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ctds.errors import InputError
from ctds.label_formats.class_list import ClassList, parse_class_list
from ctds.label_formats.detection.roles import is_split_name, strip_role
from ctds.label_formats.documents import MAX_LIST_BYTES, read_text

LIST_SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".yaml", ".yml", ".json", ".names", ".labels"})

_CLASS_LIST_STEM = (
    r"_?(class(es)?|labels?)[ _-]?(names?|list|dict|map(ping)?|colou?rs?|ids?|index)(_seg)?|_?classes|类别"
)
_DEDICATED = rf"({_CLASS_LIST_STEM}|id2label|obj_class_to_machine_color)\.(txt|csv|tsv|json|ya?ml)|.+\.(names|labels)"
"""Names that only a class list has. A file of another name that cannot be parsed is skipped."""

YOLO_LISTS = (r"notes\.json", r"data\.ya?ml", r".+\.ya?ml", r"classes\.txt", _DEDICATED, r"labels\.txt")
MASK_LISTS = (
    r"(label|class)_names\.txt",
    r"labelmap\.txt|_classes\.csv|obj_class_to_machine_color\.json",
    _DEDICATED,
    r"(dataset(_meta)?|meta(info)?)\.json|.+\.ya?ml",
    r"labels\.(txt|csv|json)|colou?r_?map\.(txt|csv)|palette\.(txt|csv)",
)
"""Patterns of file names, in order of precedence within one directory."""


class ClassListFinder:
    def __init__(self, root: Path, patterns: Sequence[str]) -> None:
        self._root, self._patterns = root, patterns
        self._own_lists: dict[Path, ClassList | None] = {}
        self._nearest_lists: dict[Path, ClassList | None] = {}

    def find(self, directory: Path) -> ClassList | None:
        """Return the nearest list in or above `directory`."""
        if directory not in self._nearest_lists:
            lists = map(self._read_directory, _iterate_dataset_directories(directory, self._root))
            self._nearest_lists[directory] = next(filter(None, lists), None)
        return self._nearest_lists[directory]

    def _read_directory(self, directory: Path) -> ClassList | None:
        if directory not in self._own_lists:
            lists = map(_read_class_list, _list_candidates(directory, self._patterns))
            self._own_lists[directory] = next(filter(None, lists), None)
        return self._own_lists[directory]


def list_possible_class_lists(root: Path) -> list[Path]:
    """Return the files in and above `root` that might be class lists."""
    directories = _iterate_dataset_directories(root, root)
    return [path for directory in directories for path in _list_candidates(directory, YOLO_LISTS + MASK_LISTS)]


def _iterate_dataset_directories(directory: Path, root: Path) -> Iterator[Path]:
    """Yield from `directory` up to `root`, and on to the top of the dataset when `root` is its `labels` or `train`."""
    root = root.absolute()
    for ancestor in (directory.absolute(), *directory.absolute().parents):
        yield ancestor
        name = strip_role(ancestor.name)
        if root not in ancestor.parents and name and not is_split_name(name):
            return


def _list_candidates(directory: Path, patterns: Sequence[str]) -> list[Path]:
    any_pattern = re.compile("|".join(patterns), re.IGNORECASE)
    names: list[str] = []
    with suppress(OSError):  # a directory above the labels need not be readable
        names = sorted(filter(any_pattern.fullmatch, os.listdir(directory)))  # noqa: PTH208 - it may hold 100,000 masks
    ordered = (name for pattern in patterns for name in names if re.fullmatch(pattern, name, re.IGNORECASE))
    return [directory / name for name in dict.fromkeys(ordered) if not name.startswith(".")]


def _read_class_list(path: Path) -> ClassList | None:
    try:
        return parse_class_list(path, read_text(path, MAX_LIST_BYTES))
    except InputError as error:
        if re.fullmatch(rf"{_DEDICATED}|data(set)?\.ya?ml", path.name, re.IGNORECASE):
            raise InputError(f"The class list {path} cannot be used: {error}.") from None
        return None
