"""Freezing the labelled images as a dataset version."""

import logging
from collections.abc import Sequence

from ctds.annotation.protocol import Annotator
from ctds.errors import ProjectError
from ctds.grouping.pattern_suggestion import describe_remedy
from ctds.records import SPLITS, Record, Split
from ctds.splitting import assignment
from ctds.splitting.conditions import ConditionGap, find_condition_gaps
from ctds.splitting.leaks import assign_splits_without_leaks
from ctds.splitting.stratification import FEWEST_GROUPS
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.storage.versions import Item, Version

log = logging.getLogger(__name__)


class Frozen(Record):
    version: int
    new: bool
    """False when nothing had changed, and the newest version stands."""
    counts: dict[Split, int]
    groups: dict[Split, int]
    classes: dict[str, dict[Split, int]]
    """Images that show each class."""
    empty: dict[Split, int]
    pulled: int = 0
    unresolved: int = 0
    """Images that are in training because their specimens cannot be told apart."""
    condition_gaps: tuple[ConditionGap, ...] = ()


def split(project: Project, annotator: Annotator | None = None) -> Frozen:
    """Pull if tasks are out, give each labelled group a role, and freeze a version."""
    pulled = 0
    if project.tasks.counts():
        from ctds.annotation.synchronisation import pull_before_split

        pulled = pull_before_split(project, annotator)
    return freeze(project).model_copy(update={"pulled": pulled})


def freeze(project: Project) -> Frozen:
    """`split` without the pull."""
    with project.transaction():
        assign_splits_without_leaks(project)
        entries = [image for image in project.images.labelled() if image.usable_label]
        if not entries:
            raise ProjectError(
                "no labelled images yet.\nRun `ctds prelabel` and correct a batch in Label Studio, "
                "or import masks with `ctds ingest IMAGES --labels MASKS`."
            )
        unresolved = [image for image in entries if image.group_evidence == "unresolved"]
        # Unresolved images are in training only until their specimens are declared, so their use binds no split.
        assignment.expose(
            project, {image.id for image in entries} - {image.id for image in unresolved if not image.pin}
        )
        version, new = project.versions.freeze(to_items(project, entries), project.config.classes, project.config.ahe)
    if unresolved:
        remedy = describe_remedy([x.relative for x in project.images.each() if x.group_evidence == "unresolved"])
        log.warning(
            "The specimens of %d labelled images cannot be told apart, so none of them is held out. %s",
            len(unresolved),
            remedy,
        )
    if reason := shortfall(version):
        log.warning(reason)
    condition_gaps = find_condition_gaps(entries, project.config.stratify)
    for gap in condition_gaps:
        log.warning(gap.describe())
    parts = {split: version.of(split) for split in SPLITS}
    return Frozen(
        version=version.number,
        new=new,
        counts=version.counts(),
        groups={split: len({item.group for item in items}) for split, items in parts.items()},
        classes={
            name: {split: sum(any(item.areas[i : i + 1]) for item in items) for split, items in parts.items()}
            for i, name in enumerate(version.classes)
        },
        condition_gaps=tuple(condition_gaps),
        unresolved=len(unresolved),
        empty={split: sum(not any(item.areas) for item in items) for split, items in parts.items()},
    )


def shortfall(version: Version) -> str | None:
    """Why the version gives no held-out score, if it does not, and what is needed."""
    if (groups := version.traced_groups()) < FEWEST_GROUPS:
        return (
            f"Only {groups} labelled {'group shows' if groups == 1 else 'groups show'} a trace, so there is no "
            f"held-out score. That takes labels from {FEWEST_GROUPS} or more specimens. If a group holds "
            "several, declare them with `ctds ingest --group-by` or `--sheet`."
        )
    if len(version.of("train")) == len(version.items):
        return (
            "Every labelled image is in training, so there is no held-out score. If the specimens cannot be told "
            "apart, declare them with `ctds ingest --group-by` or `--sheet`. Otherwise label the held-out images that "
            "`ctds prelabel` sends, or ingest more specimens."
        )
    if lacking := [split for split in SPLITS[1:] if not any(any(item.areas) for item in version.of(split))]:
        return (
            f"No {' or '.join(lacking)} image shows a trace yet, so there is no Dice for it. "
            "Label the held-out images that `ctds prelabel` sends, or ingest more specimens."
        )
    return None


def to_items(project: Project, entries: Sequence[Entry]) -> list[Item]:
    """The labelled entries as a version records them. One with no role yet counts as training."""
    return [
        Item(
            image=entry.id,
            suffix=entry.suffix,
            label=entry.label.mask,
            group=entry.group,
            split=entry.role or "train",
            source=entry.source,
            relative=entry.relative,
            width=entry.width,
            height=entry.height,
            bits=entry.bits,
            enhanced=entry.enhanced,
            original=entry.original,
            exclusion=exclusion,
            areas=entry.label.areas,
            independent=entry.label.independent,
            provenance=entry.label.provenance,
        )
        for entry, exclusion in zip(entries, project.exclusions(entries), strict=True)
        if entry.label
    ]
