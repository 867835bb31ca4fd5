"""Renaming and adding classes."""

from collections.abc import Mapping, Sequence

from ctds.records import Record
from ctds.storage.project import Project


class Classes(Record):
    classes: tuple[str, ...]
    """The first is index 1 in a mask."""
    images: tuple[int, ...]
    """Labelled images that show each."""


def edit_classes(project: Project, add: Sequence[str] = (), rename: Mapping[str, str] | None = None) -> Classes:
    """Rename classes in place, then add others at the end. Labels hold indices, so none of them changes."""
    names = list(project.config.classes)
    for old, new in (rename or {}).items():
        names[project.config.class_index(old) - 1] = new
    if add or rename:
        project.configure(project.config.changed(classes=[*names, *add]))
    areas = [entry.label.areas for entry in project.images.labelled() if entry.label]
    classes = project.config.classes
    return Classes(classes=classes, images=tuple(sum(any(a[i : i + 1]) for a in areas) for i in range(len(classes))))
