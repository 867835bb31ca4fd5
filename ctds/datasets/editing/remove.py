"""Taking images out of use, and putting them back. Their files and labels stay in the project."""

from collections.abc import Sequence

from ctds.records import Record
from ctds.storage.image_lookup import named_images
from ctds.storage.project import Project


class Toggled(Record):
    sources: list[str]
    """The images that changed."""
    unchanged: int


def remove(project: Project, images: Sequence[str] = (), groups: Sequence[str] = ()) -> Toggled:
    """Leave images out of later batches and versions. Earlier versions keep them, and ingest does not add them anew."""
    return _toggle(project, images, groups, removed=True)


def restore(project: Project, images: Sequence[str] = (), groups: Sequence[str] = ()) -> Toggled:
    """Bring removed images back, with their labels, groups and roles."""
    return _toggle(project, images, groups, removed=False)


def _toggle(project: Project, images: Sequence[str], groups: Sequence[str], *, removed: bool) -> Toggled:
    with project.transaction():
        chosen = named_images(project, images, groups)
        changed = [entry for entry in chosen if entry.removed != removed]
        project.images.update((entry.id for entry in changed), removed=removed)
        project.images.update((entry.id for entry in chosen), removed_by=None)
    return Toggled(sources=[entry.source for entry in changed], unchanged=len(chosen) - len(changed))
