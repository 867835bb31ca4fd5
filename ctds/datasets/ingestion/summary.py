"""The result of an import, which is also its plan as the user sees it."""

from collections import Counter
from collections.abc import Sequence

from ctds.datasets.ingestion.inputs import ImportInputs
from ctds.datasets.ingestion.label_rules import ConflictReason
from ctds.datasets.ingestion.planning import ImportPlan
from ctds.label_formats.summary import LabelSummary
from ctds.records import SPLITS, Record, Refusal, Split
from ctds.storage.labels import Provenance


class GroupSummary(Record):
    name: str
    image_count: int
    """Among the images of this import."""
    evidence: list[str]


class LabelConflict(Record):
    source: str
    label_file: str | None
    reason: ConflictReason


class ReplacedImage(Record):
    id: str
    source: str
    is_removed: bool


class IngestResult(Record):
    dry_run: bool
    added: int
    known: int
    """Images that the project had already, under any name."""
    labels: int
    """Images whose label is new or has changed."""
    groups: int
    """How many groups the images fall into."""
    grouped_by: dict[str, int]
    """For each kind of evidence, how many images it placed."""
    group_details: list[GroupSummary]
    taken_suffixes: dict[str, int]
    """Image and video files, by suffix."""
    skipped_suffixes: dict[str, int]
    """Files that are neither images nor videos, by suffix."""
    skipped_masks: int
    """Masks among the images, when no labels were asked for."""
    skipped_outputs: int
    """Files that ctds wrote."""
    bit_depths: dict[int, int]
    """Images deeper than 8 bits, by their depth."""
    pinned: dict[Split, int]
    held_out_relatives: list[str]
    """Unpinned images that are held out because their group has a pinned one."""
    sheet_columns: dict[str, str]
    """What each heading of the sheet was taken for."""
    label_summary: LabelSummary | None
    new_labels: int
    changed_labels: int
    label_provenances: dict[Provenance, int]
    """Of the new and changed labels."""
    conflicts: list[LabelConflict]
    """Labels that did not displace the current one."""
    replaced: list[ReplacedImage]
    """Images whose files now hold another image."""
    refused: list[Refusal]


def summarise_plan(
    plan: ImportPlan,
    inputs: ImportInputs,
    label_summary: LabelSummary | None,
    rejected: Sequence[Refusal],
    occurrence_count: int,
    *,
    dry_run: bool,
) -> IngestResult:
    images = plan.images.values()
    evidence_counts: Counter[tuple[str, str]] = Counter(
        (image.group, plan.first_occurrences[image.id].file.group_source or image.group_evidence or "earlier import")
        for image in images
    )
    grouped_by: Counter[str] = Counter()
    evidence_by_group: dict[str, dict[str, int]] = {}
    for (group, evidence), count in evidence_counts.items():
        grouped_by[evidence] += count
        evidence_by_group.setdefault(group, {})[evidence] = count
    taken_paths = {occurrence.file.found.source for occurrence in plan.first_occurrences.values()}
    taken = [decision for decision in plan.labels if decision.outcome in ("new", "changed")]
    pin_counts = Counter(image.pin for image in images)
    held_out_groups = {image.group for image in images if image.pin in ("val", "test")}
    held_out_groups -= {image.group for image in images if "train" in (image.pin, image.exposure)}
    duplicates = [
        Refusal(
            source=decision.incoming.source,
            reason=f"{decision.incoming.source} is the same image as {decision.rival_source}, but has another label. "
            f"The label of {decision.rival_source} is taken; `ctds history` lists both for `ctds revert --to`.",
        )
        for decision in plan.labels
        if decision.outcome == "duplicate"
    ]
    return IngestResult(
        dry_run=dry_run,
        added=len(plan.added_ids),
        known=occurrence_count - len(plan.added_ids),
        labels=len(taken),
        groups=len(evidence_by_group),
        grouped_by=dict(grouped_by.most_common()),
        group_details=[
            GroupSummary(name=group, image_count=sum(counts.values()), evidence=list(counts))
            for group, counts in evidence_by_group.items()
        ],
        taken_suffixes=Counter("." + path.rpartition(".")[2].lower() for path in taken_paths),
        skipped_suffixes=dict(inputs.discovery.skipped_suffixes.most_common()),
        skipped_masks=inputs.skipped_mask_count,
        skipped_outputs=inputs.skipped_output_count,
        bit_depths=Counter(image.bits for image in images if image.bits > 8),
        pinned={split: pin_counts[split] for split in SPLITS if pin_counts[split]},
        held_out_relatives=[image.source for image in images if not image.pin and image.group in held_out_groups],
        sheet_columns=inputs.sheet_columns,
        label_summary=label_summary,
        new_labels=sum(decision.outcome == "new" for decision in taken),
        changed_labels=sum(decision.outcome == "changed" for decision in taken),
        label_provenances=Counter(decision.incoming.label.provenance for decision in taken),
        conflicts=[
            LabelConflict(
                source=decision.incoming.source, label_file=decision.incoming.label.source_file, reason=decision.outcome
            )
            for decision in plan.labels
            if decision.outcome not in ("new", "changed", "unchanged")
        ],
        replaced=[
            ReplacedImage(id=item.image.id, source=item.image.source, is_removed=item.is_removed)
            for item in plan.replacements
        ],
        refused=[*rejected, *duplicates],
    )
