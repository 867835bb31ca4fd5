"""Correcting groups by hand."""

from collections.abc import Sequence

from ctds.errors import InputError
from ctds.records import Record, Refusal, Split
from ctds.splitting import assignment
from ctds.storage.image_lookup import named_images
from ctds.storage.images import group_images
from ctds.storage.project import Project


class Moved(Record):
    group: str
    moved: int
    images: int
    """In the group now."""
    split: Split | None
    refused: list[Refusal]
    """Pins that the merged group cannot keep."""


def move_images(project: Project, to: str, images: Sequence[str] = (), groups: Sequence[str] = ()) -> Moved:
    """Move images or whole groups into the group `to`, new or not. It takes the most exposed of their roles."""
    to = to.strip()
    if not to or not to.isprintable():
        raise InputError("a group needs a name, on one line.")
    catalogue = project.catalogue
    with project.transaction():
        moved = [entry for entry in named_images(project, images, groups) if entry.group != to]
        before = group_images(project.images.everything())
        project.images.update((entry.id for entry in moved), group=to, group_evidence="explicit")
        # Likeness leaves declared groups apart. What a sheet or folder declared stays, so that to ingest it again is
        # no news, and its later frames follow these.
        project.images.update((entry.id for entry in moved if entry.declared is None), declared=to)
        for group, leaving in group_images(moved).items():
            whole = len(leaving) == len(before[group])
            if whole or to not in before:
                catalogue.copy_group_settings([(group, to)])
            if whole:
                catalogue.delete_group_settings(group)
        if moved and catalogue.setting("exclusion", to):
            catalogue.touch()
        refused = assignment.settle(project)
        now = [entry for entry in project.images.everything() if entry.group == to]
    present = sum(not entry.removed for entry in now)
    return Moved(group=to, moved=len(moved), images=present, split=now[0].role, refused=refused)
