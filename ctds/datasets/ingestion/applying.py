"""Writing of an import plan to the catalogue."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

from ctds.datasets.ingestion.planning import ImportPlan
from ctds.records import Refusal
from ctds.splitting.assignment import settle
from ctds.storage.images import Entry
from ctds.storage.project import Project

_FIELD_NAMES = [field.name for field in fields(Entry) if field.name != "label"]


def apply_plan(project: Project, plan: ImportPlan, stored: Mapping[str, Entry], paths: Sequence[str]) -> list[Refusal]:
    """Apply `plan` in one transaction, as an import of `paths` that `undo` can revert. Return the rejected pins.

    `stored` holds the present record of each image in `plan.images`. A plan that changes nothing is not journalled.
    """
    assignments = plan.grouping.assignments
    others = project.images.get_many(assignments.keys() - plan.images.keys())
    planned = plan.images | {
        image_id: replace(image, group=assignments[image_id].group, group_evidence=assignments[image_id].evidence)
        for image_id, image in others.items()
    }
    changes = [(before, after) for i, after in planned.items() if (before := others.get(i) or stored[i]) != after]
    removed_ids = [replacement.image.id for replacement in plan.replacements if replacement.is_removed]
    decisions = [decision for decision in plan.labels if decision.should_store]
    if not (changes or removed_ids or decisions):
        return []

    with project.imports.record_import(paths) as import_number:
        project.images.update((before.id for before, _ in changes if not before.group), import_number=import_number)
        _write_changes(project, changes)
        project.images.update(removed_ids, removed=True, removed_by="replacement")
        for decision in decisions:
            label = decision.incoming.label
            revision = project.labels.add(
                replace(label, reference=f"{label.mask} {import_number}", import_number=import_number)
            )
            if revision and decision.outcome in ("new", "changed"):
                project.labels.use(revision)

        # A merged group keeps the exclusion of its largest part that has one.
        moves = Counter(
            (before.group, after.group) for before, after in changes if before.group not in ("", after.group)
        )
        project.catalogue.copy_group_settings(pair for pair, _ in moves.most_common())
        if moves or any(after.pin != before.pin or after.exposure != before.exposure for before, after in changes):
            return settle(project)
        return settle(project, {after.group for before, after in changes if not before.group})


def _write_changes(project: Project, changes: Sequence[tuple[Entry, Entry]]) -> None:
    images_by_fields = defaultdict(list)
    for before, after in changes:
        images_by_fields[*(name for name in _FIELD_NAMES if getattr(before, name) != getattr(after, name))].append(
            after
        )
    for field_names, images in images_by_fields.items():
        if field_names:
            project.images.save(images, field_names)
