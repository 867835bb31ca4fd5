"""Groups that paths declare: by a pattern, or by a directory for each specimen."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath

from ctds.errors import InputError
from ctds.io.naming import class_in_path, words

# These names only say "images", so the parent directory names the specimen.
GENERIC_DIRECTORIES = {
    "videos",
    "视频",
    "images",
    "image",
    "imgs",
    "img",
    "frames",
    "photos",
    "pictures",
    "jpegimages",
    "图片",
    "图像",
    "照片",
}
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "labelled", "labeled", "unlabelled"}
_SPLITS |= {"unlabeled", "训练集", "验证集", "测试集"}
_COLLECTIONS = {"selected", "best", "figures", "examples", "misc", "other", "others", "精选", "其他"}
_NO_TRACE = {"empty", "background", "negative", "normal", "free"}


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"--group-by {pattern!r} is not a regular expression: {error}.") from None
    if not compiled.groups:
        raise InputError(
            f"--group-by takes dir, likeness, or a regular expression with the group's name in brackets, "
            f"such as '(specimen\\d+)'. {pattern!r} has no brackets."
        )
    return compiled


def group_by_pattern(pattern: re.Pattern[str], relative: PurePath) -> str | None:
    match = pattern.search(relative.as_posix())
    return (match[1] or None) if match else None


def folder_names(folders: Collection[Path]) -> dict[Path, str]:
    """A group name for each absolute folder: its path below what they all share."""
    specimens = {folder: _skip_generic_directories(folder) for folder in folders}
    if not folders or len({folder.anchor for folder in folders}) > 1:
        return {folder: specimen.as_posix() for folder, specimen in specimens.items()}
    shared = Path(os.path.commonpath(list(specimens.values())))
    return {f: s.relative_to(shared).as_posix() if s != shared else s.name or "/" for f, s in specimens.items()}


def _skip_generic_directories(folder: Path) -> Path:
    while folder.name.casefold() in GENERIC_DIRECTORIES:
        folder = folder.parent
    return folder


def is_category_directory(name: str, classes: Sequence[str]) -> bool:
    """`dendritic` and `train2017` sort images, while `dendritic_03` and `test 3` are specimens."""
    tokens = words(name)
    if name.casefold() in {known.casefold() for known in classes} | _SPLITS | _COLLECTIONS:
        return True
    if any(word.isdecimal() and not re.fullmatch(r"20\d\d", word) for word in tokens):
        return False
    return (
        bool(tokens and (tokens[0] in _SPLITS or tokens[-1] in _NO_TRACE))
        or class_in_path(PurePath(name), classes) is not None
    )
