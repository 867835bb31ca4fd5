"""Splits that a data set publishes as directories named train, val and test."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from ctds.io.split_names import parse_split_name
from ctds.records import Split


def find_published_splits(directories: Iterable[tuple[Path, int]]) -> dict[Path, Split]:
    """Return the split to pin for each absolute directory, given with its depth below the imported path.

    A directory counts if it, or an ancestor up to the parent of the imported path, is named after a split and has a
    sibling named after another. Without a validation directory, training is left unpinned to supply validation.
    """

    @cache
    def get_child_splits(parent: Path) -> set[Split]:
        with suppress(OSError):
            return {split for child in parent.iterdir() if (split := parse_split_name(child.name)) and child.is_dir()}
        return set()

    pins: dict[Path, Split] = {}
    for directory, depth in directories:
        for ancestor in (directory, *directory.parents)[: depth + 2]:
            if (split := parse_split_name(ancestor.name)) and len(splits := get_child_splits(ancestor.parent)) > 1:
                if split != "train" or "val" in splits:
                    pins[directory] = split
                break
    return pins
