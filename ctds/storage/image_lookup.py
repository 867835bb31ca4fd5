"""The images and groups that a user names in a command."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ctds.errors import InputError
from ctds.storage.images import Entry
from ctds.storage.project import Project


def named_images(project: Project, names: Sequence[str], groups: Sequence[str] = ()) -> list[Entry]:
    """The images, removed or not, of `groups` and of each name: an image, a folder or video, or a pattern with `*`."""
    if not names and not groups:
        raise InputError("name some images, or a group with --group. `ctds list` shows both.")
    entries = [entry for entry in project.images.everything() if entry.group]
    chosen = {entry.id for group in groups for entry in members(entries, group)}
    for name in names:
        chosen.update(entry.id for entry in _several(entries, name) or [project.images.find(name)])
    return [entry for entry in entries if entry.id in chosen]


def members(entries: Sequence[Entry], group: str) -> list[Entry]:
    found = [entry for entry in entries if entry.group == group]
    if not found:
        raise InputError(f"no group is called {group!r}. `ctds list` shows the groups.")
    return found


def _several(entries: Sequence[Entry], name: str) -> list[Entry]:
    name = name.replace("\\", "/").removeprefix("./").rstrip("/")
    if "*" in name:
        pattern = name.replace("[", "[[]")
        return [e for e in entries if fnmatchcase(e.source, pattern) or fnmatchcase(e.source, f"*/{pattern}")]
    return [entry for entry in entries if entry.source.startswith((f"{name}/", f"{name}#"))]
