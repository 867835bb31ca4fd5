"""The import plan: every change that an import will make, as a pure function of what was read and what is stored."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace

from ctds.datasets.ingestion.label_rules import ConflictReason, IncomingLabel, LabelAction, decide_label, rank_copies
from ctds.datasets.ingestion.options import IngestOptions
from ctds.datasets.ingestion.staging import Occurrence, StagedFiles
from ctds.grouping.records import GroupingInput, GroupingPlan
from ctds.io.times import CaptureTime, align_times, get_earliest_offset
from ctds.storage.images import Entry, group_images
from ctds.storage.labels import Label


@dataclass(frozen=True, slots=True)
class ProjectState:
    """What the catalogue holds about the images of an import."""

    images: Mapping[str, Entry]
    """By id: the images that occur, and those that their paths held before."""
    histories: Mapping[str, Sequence[Label]]
    """Label revisions by image id, less those of undone imports."""
    busy_ids: Container[str]
    """Images that an annotator has yet to answer."""
    is_own_file: Callable[[Occurrence], bool]
    """Whether a stored image came from this file, as opposed to a copy that lies elsewhere."""
    utc_offsets: Mapping[str, float]
    """By group, the UTC offset of the clock that its times are on."""


@dataclass(frozen=True, slots=True)
class LabelDecision:
    incoming: IncomingLabel
    outcome: LabelAction | ConflictReason
    should_store: bool
    """A label in conflict goes into the history, so that `revert --to` can choose it."""
    rival_source: str | None = None
    """For a duplicate, the copy of the image whose label is taken."""


@dataclass(frozen=True, slots=True)
class Replacement:
    """An image whose file now holds another."""

    image: Entry
    is_removed: bool


@dataclass(frozen=True, slots=True)
class ImportPlan:
    first_occurrences: dict[str, Occurrence]
    images: dict[str, Entry]
    """By id, each image of the import as it will be."""
    added_ids: set[str]
    labels: list[LabelDecision]
    replacements: list[Replacement]
    grouping: GroupingPlan


def plan_import(
    staged: StagedFiles,
    labels: Sequence[IncomingLabel],
    state: ProjectState,
    options: IngestOptions,
    plan_groups: Callable[[Sequence[GroupingInput]], GroupingPlan],
) -> ImportPlan:
    first_occurrences: dict[str, Occurrence] = {}
    for occurrence in staged.occurrences:
        first_occurrences.setdefault(occurrence.image_id, occurrence)
    images, added_ids, reassigned_ids = {}, set(), set()
    for image_id, occurrence in first_occurrences.items():
        image = state.images[image_id]
        if not image.group or image.removed_by:
            added_ids.add(image_id)
            image = _plan_addition(image, occurrence, options)
        if image.group and _states_other_group(image, occurrence, options) and state.is_own_file(occurrence):
            reassigned_ids.add(image_id)
            image = replace(image, declared=occurrence.file.explicit_group)
        images[image_id] = _plan_metadata(image, occurrence, staged.redecoded.get(image_id), options)

    decisions = _plan_labels(labels, state, overwrite=options.overwrite)
    for decision in decisions:
        if decision.outcome in ("new", "changed"):
            label = decision.incoming.label
            images[label.image] = replace(images[label.image], label=label)

    grouping = plan_groups(
        [
            GroupingInput(
                image=images[occurrence.image_id],
                path=occurrence.file.absolute_path,
                relative_path=occurrence.file.found.relative,
                frame_index=occurrence.frame_index,
                explicit_group=occurrence.file.explicit_group,
                is_reassigned=occurrence.image_id in reassigned_ids,
            )
            for occurrence in staged.occurrences
        ]
    )
    for image_id in grouping.assignments.keys() & images.keys():
        assignment = grouping.assignments[image_id]
        images[image_id] = replace(images[image_id], group=assignment.group, group_evidence=assignment.evidence)
    still_ids = (i for i in added_ids if not (file := first_occurrences[i].file).is_sequence and file.time is None)
    images |= _align_clocks([images[image_id] for image_id in still_ids], state.utc_offsets)
    replacements = _plan_replacements(staged, images, added_ids, state, overwrite=options.overwrite)
    return ImportPlan(first_occurrences, images, added_ids, decisions, replacements, grouping)


def _align_clocks(images: Sequence[Entry], utc_offsets: Mapping[str, float]) -> dict[str, Entry]:
    """Return `images` on one clock for each group, so that a change to daylight saving time adds no hour."""
    aligned = {}
    for group, members in group_images(image for image in images if image.time is not None).items():
        times = [CaptureTime(image.time or 0, image.utc_offset) for image in members]
        if (utc_offset := utc_offsets.get(group, get_earliest_offset(times))) is not None:
            for image, time in zip(members, align_times(times, utc_offset), strict=True):
                aligned[image.id] = replace(
                    image, time=time, utc_offset=None if image.utc_offset is None else utc_offset
                )
    return aligned


def _plan_addition(image: Entry, occurrence: Occurrence, options: IngestOptions) -> Entry:
    file = occurrence.file
    image = replace(
        image,
        removed=False,
        removed_by=None,
        class_hint=file.class_hint,
        pin=file.split,
        time=file.date if image.time is None and not file.is_sequence else image.time,
    )
    if image.group:
        return image
    # A model may have been trained on an export, so its split is an exposure.
    row = file.manifest_row
    split = row.split if row and (row.independent is False or not options.resplit) else None
    return replace(image, attributes={}, declared=file.explicit_group, role=split, exposure=split)


def _states_other_group(image: Entry, occurrence: Occurrence, options: IngestOptions) -> bool:
    file = occurrence.file
    if options.group_by == "likeness":
        return image.declared is not None or image.group_evidence not in ("likeness", "unresolved")
    return file.group_source not in (None, "manifest") and file.explicit_group != image.declared


def _plan_metadata(image: Entry, occurrence: Occurrence, redecoded: Entry | None, options: IngestOptions) -> Entry:
    """Apply what this import states about the image. What it leaves unstated stays."""
    file = occurrence.file
    if file.attributes:
        image = replace(image, attributes={**image.attributes, **file.attributes})
    time = (occurrence.frame_time if options.fps else None) if file.is_sequence else file.time
    if time is not None and time != image.time:
        image = replace(image, time=time)
    if file.class_name and file.class_hint:
        image = replace(image, class_hint=file.class_hint)
    if file.is_split_explicit:
        image = replace(image, pin=file.split)
    elif options.resplit and image.pin:
        image = replace(image, pin=None, role=image.exposure)
    if redecoded:
        image = replace(image, bits=redecoded.bits, trace=redecoded.trace, brightness=redecoded.brightness)
    return image


def _plan_labels(labels: Sequence[IncomingLabel], state: ProjectState, *, overwrite: bool) -> list[LabelDecision]:
    labels_by_image = defaultdict(list)
    for incoming in labels:
        labels_by_image[incoming.label.image].append(incoming)
    decisions = []
    for image_id, copies in labels_by_image.items():
        current, history = state.images[image_id].label, state.histories.get(image_id, ())
        stored_masks = {revision.mask for revision in history}
        best, *others = rank_copies(copies)
        # Duplicates go first, so that the label that is taken is the newest revision.
        for other in others:
            if other.label.mask != best.label.mask and other.label.origin != "assumed_empty":
                decisions.append(LabelDecision(other, "duplicate", other.label.mask not in stored_masks, best.source))
                stored_masks.add(other.label.mask)
        outcome = decide_label(best, current, history, overwrite=overwrite)
        is_new_revision = outcome != "unchanged" and best.label.foreground > 0 and best.label.mask not in stored_masks
        decisions.append(LabelDecision(best, outcome, outcome in ("new", "changed") or is_new_revision))
    return decisions


def _plan_replacements(
    staged: StagedFiles, images: Mapping[str, Entry], added_ids: Container[str], state: ProjectState, *, overwrite: bool
) -> list[Replacement]:
    """Remove an image whose file was replaced, unless that would drop a label or a different exposure."""
    replacements: dict[str, Replacement] = {}
    for occurrence in staged.occurrences if staged.previous_ids else ():
        path, successor = str(occurrence.file.absolute_path), images[occurrence.image_id]
        for image_id in sorted(staged.previous_ids.get(path, set()) - images.keys() - replacements.keys()):
            image = state.images[image_id]
            is_unreadable = image.link == path
            if image.removed or not (is_unreadable or successor.id in added_ids):
                continue
            is_label_kept = not image.label or (successor.label and successor.label.mask == image.label.mask)
            is_other_exposure = image.time != successor.time and not occurrence.file.is_sequence
            is_safe = is_label_kept and not is_other_exposure and image_id not in state.busy_ids
            replacements[image_id] = Replacement(image, bool(is_unreadable or overwrite or is_safe))
    return list(replacements.values())
