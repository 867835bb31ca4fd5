"""The split of each group: assigned once, and afterwards only ever moved towards training."""

import logging
import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ctds.records import SPLITS, Refusal, Split
from ctds.splitting.conditions import Condition, check_stratify, select_conditions
from ctds.splitting.stratification import FEWEST_GROUPS, SHARES, Unit, assign_roles, exclude_splits, most_exposed
from ctds.storage.images import Entry, group_images
from ctds.storage.labels import MODEL_ORIGINS
from ctds.storage.project import Project
from ctds.storage.splits import assign_splits, record_use

log = logging.getLogger(__name__)


def to_unit(image: Entry, conditions: Sequence[Condition] = ()) -> Unit:
    """Return an image's stratum: from its label, else from its class hint and the label-free estimate."""
    if not image.trace_share:
        class_index = 0
    elif image.label:
        class_index = 1 + image.label.areas.index(max(image.label.areas))
    else:
        class_index = image.class_hint or -1
    levels = tuple(condition.get_level(image) for condition in conditions)
    return Unit(image.group, class_index, image.trace_share, levels)


def plan(project: Project, entries: Sequence[Entry], *, unlabelled: bool) -> dict[str, Split]:
    """Return a split for each labelled group that has none, and with `unlabelled` for the others too.

    Nothing is stored, and equal projects get equal plans. A pinned validation or test split receives no other group.
    Unresolved groups go to training. A label from a model counts as none; a group that has only those goes to training,
    unless `unlabelled` places it.
    """
    if all(image.role for image in entries):
        return {}
    fixed: dict[str, Split] = {image.group: image.role for image in entries if image.role}
    pinned_splits = {image.pin for image in entries}
    fractions = exclude_splits(SHARES, pinned_splits)
    check_stratify(entries, project.config.stratify)
    conditions = select_conditions(entries, project.config.stratify)
    unresolved_groups = {image.group for image in entries if image.group_evidence == "unresolved"} - fixed.keys()
    images = [replace(image, label=None) if _has_model_label(image) else image for image in entries]
    passes = [[image for image in images if image.label]]
    if unlabelled:
        from ctds.splitting.guessed_classes import with_guessed_classes

        passes.append(with_guessed_classes(project, images))

    planned: dict[str, Split] = {}
    for counted in passes:
        planned |= {image.group: "train" for image in counted if image.group in unresolved_groups}
        # The estimate can miss a faint trace, so any unlabelled image may yet show one.
        foreground_groups = {image.group for image in counted if image.trace_share or not image.label}
        can_hold_out = len(foreground_groups - unresolved_groups) >= FEWEST_GROUPS
        units = [to_unit(image, conditions) for image in counted]
        planned |= assign_roles(units, fixed | planned, random.Random(0), fractions if can_hold_out else {"train": 1.0})
    for image in entries:
        if image.label and image.group not in fixed:
            planned.setdefault(image.group, "train")

    if "test" in pinned_splits and (validation_count := list(planned.values()).count("val")):
        log.info(
            "The test split is pinned and validation is not, so %d of the other groups are held out for validation.",
            validation_count,
        )
    return planned


def _has_model_label(image: Entry) -> bool:
    return image.label is not None and image.label.origin in MODEL_ORIGINS


def fix(project: Project, roles: Mapping[str, Split]) -> None:
    """Store the result of `plan`."""
    assign_splits(project.catalogue, roles)


def expose(project: Project, images: Iterable[str]) -> None:
    """Record that the images with these ids were used in their current split."""
    record_use(project.catalogue, images)


def settle(project: Project, groups: Collection[str] | None = None) -> list[Refusal]:
    """Give each group one split again, after groups or pins have changed. Returns the pins that were rejected.

    `groups` limits the work to those groups. Pass it only if no stored image has changed its group.
    """
    rejected = []
    with project.transaction():
        stored = project.images.everything() if groups is None else project.images.get_group_members(groups)
        images = [image for image in stored if image.group]
        for group, members in group_images(images).items():
            used_split = most_exposed(image.exposure for image in members)
            pinned_split = most_exposed(image.pin for image in members)
            split = most_exposed([used_split, pinned_split] if pinned_split else [image.role for image in members])
            if split and not pinned_split and any(image.group_evidence == "unresolved" for image in members):
                split = "train"
            if split and any(image.role != split for image in members):
                project.images.update((image.id for image in members), role=split)
            for image in members:
                if image.pin and image.pin != split:
                    cause = "has already been used for" if used_split == split else "is also pinned to"
                    reason = f"cannot be pinned to {image.pin}: its group {group!r} {cause} {split}, and stays there."
                    rejected.append(Refusal(source=image.source, reason=reason))
                    project.images.update([image.id], pin=None)
        if groups is None:
            mark_spoiled(project, {image.id: image.group for image in images})
    return rejected


def mark_spoiled(project: Project, groups: Mapping[str, str]) -> None:
    """Mark each held-out score whose images now share a group with images that shaped the model or an ancestor.

    `groups` maps image ids to their current groups. An image that it lacks keeps the group that its version records.
    """
    lineage_groups: dict[str | None, dict[Split, set[str]]] = {None: {split: set() for split in SPLITS}}
    for name in project.models.names():
        card = project.models.card(name)
        version = project.versions.get(card.version)
        model_groups = {split: {groups.get(item.image, item.group) for item in version.of(split)} for split in SPLITS}
        lineage = {split: model_groups[split] | lineage_groups[card.parent][split] for split in SPLITS}
        lineage_groups[name] = lineage
        leaks: dict[Split, set[str]] = {
            "val": model_groups["val"] & lineage["train"],
            "test": model_groups["test"] & (lineage["train"] | lineage["val"]),
        }
        leaked_splits = project.models.spoiled(name)
        for split, leaked_groups in leaks.items():
            if leaked_groups and split not in leaked_splits:
                leaked_splits.append(split)
                project.models.set_spoiled(name, leaked_splits)
                log.warning(
                    "The %s score of model %s is spoiled: group %r has turned out to hold images that shaped it. "
                    "Run `ctds split` and `ctds retrain` for a sound one.",
                    split,
                    name,
                    min(leaked_groups),
                )
