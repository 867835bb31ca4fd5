"""Held-out images that have a relative in a more exposed split: finding them, and keeping them out of a version."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from importlib import metadata

from ctds.errors import ProjectError
from ctds.grouping.config import DEFAULT_CONFIG, GroupingConfig
from ctds.records import Record, Split
from ctds.splitting import assignment
from ctds.splitting.stratification import most_exposed
from ctds.storage.cache import cache_path, remembered
from ctds.storage.groups import merge_groups
from ctds.storage.images import Entry, group_images
from ctds.storage.project import Project
from ctds.storage.versions import Version

log = logging.getLogger(__name__)


class Leak(Record):
    """Two images of one specimen, by id."""

    held_out: str
    exposed: str


class _SearchResult(Record):
    leaks: list[Leak]


def find_leaks(project: Project, images: Sequence[Entry], config: GroupingConfig = DEFAULT_CONFIG) -> list[Leak]:
    """Search the labelled ones among `images` that have a split. Returns one leak for each pair of groups with any."""
    labelled = [image for image in images if image.usable_label and image.role]
    if len({image.role for image in labelled}) < 2:
        return []

    def search() -> _SearchResult:
        from ctds.grouping.leak_search import LeakSearch  # loads OpenCV and SciPy, which a cached result does not need

        pairs = LeakSearch(project, labelled, config).find_relatives()
        return _SearchResult(leaks=[Leak(held_out=held_out.id, exposed=exposed.id) for held_out, exposed in pairs])

    state = [(x.id, x.label and x.label.mask, x.bits, x.group, x.role) for x in labelled]
    path = cache_path(project.cache / "leaks", state, config, metadata.version("carbon-ctds"))
    return remembered(path, _SearchResult, search).leaks


def describe_leak(held_out: Entry, exposed: Entry) -> str:
    return f"{held_out.source} ({held_out.role}) shows the same specimen as {exposed.source} ({exposed.role})"


def describe_frozen_leak(project: Project, version: Version) -> str | None:
    """Describe a leak within `version`, if it has one. Only format 1 froze versions without a search."""
    if not project.versions.is_format_1(version.number):
        return None
    stored = project.images.get_many(item.image for item in version.items)
    images = {item.image: replace(stored[item.image], group=item.group, role=item.split) for item in version.items}
    leaks = find_leaks(project, list(images.values()))
    return describe_leak(images[leaks[0].held_out], images[leaks[0].exposed]) if leaks else None


def assign_splits_without_leaks(project: Project) -> None:
    """Give each labelled group a split, so that no held-out image has a relative in a more exposed one.

    Related groups are merged. Two explicit groups stay as declared, and only share a split.

    Raises:
        ProjectError: if that would override a pin, or if the explicit groups leave nothing to hold out.
    """
    images = project.images.all()
    units = {image.group: image.group for image in images}  # groups with the same unit share a split
    names = dict(units)
    explicit_groups = {image.group for image in images if image.declared is not None}
    messages: list[str] = []
    conflict = None
    while leaks := find_leaks(project, planned := _plan_units(project, images, units)):
        by_id = {image.id: image for image in planned}
        group_by_id = {image.id: image.group for image in images}
        for leak in leaks:
            cause = describe_leak(by_id[leak.held_out], by_id[leak.exposed])
            held_out, exposed = group_by_id[leak.held_out], group_by_id[leak.exposed]
            _check_pin(planned, by_id[leak.held_out], cause, exposed)
            if units[held_out] == units[exposed]:
                continue
            units = _rename(units, units[held_out], units[exposed])
            if {names[held_out], names[exposed]} <= explicit_groups:
                conflict = conflict or f"{cause}, but they were declared as groups {held_out!r} and {exposed!r}"
                messages.append(f"{cause}, so groups {held_out!r} and {exposed!r} now share a split.")
            else:
                merged, kept = sorted((names[held_out], names[exposed]), key=explicit_groups.__contains__)
                names = _rename(names, merged, kept)
                messages.append(f"{cause}, so both are now group {kept!r}.")
    if conflict and not any(image.trace_share and image.label and image.role != "train" for image in planned):
        raise ProjectError(
            f"{conflict}. The declared groups share so many specimens that none can be held out.\n"
            "Ingest them again with a --group-by or --sheet that names the specimens, or with --group-by likeness."
        )
    for split, members in _get_moves(images, planned).items():
        project.images.update(members, role=split)
    if messages:
        merge_groups(project.catalogue, {group: name for group, name in names.items() if group != name})
        assignment.settle(project)
        assignment.mark_spoiled(project, {image.id: image.group for image in planned})
    assignment.fix(project, {names[x.group]: y.role for x, y in zip(images, planned, strict=True) if y.role})
    for message in messages:
        log.warning(message)


def has_seen_held_out_images(project: Project, model: str, version: Version) -> bool:
    """Return True if `model` or an ancestor was trained on an image that `version` holds out.

    That happens when specimens are declared after a model was trained on them as unresolved.
    """
    held_out = {item.image for item in version.items if item.split != "train"}
    name: str | None = model
    while name is not None:
        card = project.models.card(name)
        if any(item.image in held_out for item in project.versions.get(card.version).of("train")):
            return True
        name = card.parent
    return False


def _plan_units(project: Project, images: Sequence[Entry], units: dict[str, str]) -> list[Entry]:
    """Return `images` with their unit as their group, and with the split that it has or would get."""
    images = [x if units[x.group] == x.group else replace(x, group=units[x.group]) for x in images]
    splits = {unit: most_exposed(image.role for image in members) for unit, members in group_images(images).items()}

    def apply_splits() -> list[Entry]:
        return [x if x.role == splits[x.group] else replace(x, role=splits[x.group]) for x in images]

    splits |= assignment.plan(project, apply_splits(), unlabelled=False)
    return apply_splits()


def _get_moves(images: Sequence[Entry], planned: Sequence[Entry]) -> dict[Split | None, list[str]]:
    """Map each split to the ids of the images that move to it from another."""
    moves: dict[Split | None, list[str]] = {}
    for before, after in zip(images, planned, strict=True):
        if before.role not in (None, after.role):
            moves.setdefault(after.role, []).append(before.id)
    return moves


def _rename(names: dict[str, str], old_name: str, new_name: str) -> dict[str, str]:
    return {group: new_name if name == old_name else name for group, name in names.items()}


def _check_pin(images: Sequence[Entry], held_out: Entry, cause: str, exposed_group: str) -> None:
    if any(image.pin and image.group == held_out.group for image in images):
        raise ProjectError(
            f"{cause}, but its group is pinned to {held_out.role}.\n"
            f'Drop it with `ctds remove "{held_out.source}"`, or move its group with '
            f'`ctds regroup --group "{held_out.group}" --to "{exposed_group}"`.'
        )
