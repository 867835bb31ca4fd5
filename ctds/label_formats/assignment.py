"""Assigning matched labels to images and frames, and rejecting those that are ambiguous."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ctds.errors import InputError, reading
from ctds.io.frame_sources import open_frame_source
from ctds.io.frames import is_sequence
from ctds.io.naming import class_in_path
from ctds.io.walk import Found
from ctds.label_formats.detection.matching import Match
from ctds.label_formats.label import Label, LabelStatus
from ctds.records import Refusal


class Target(NamedTuple):
    """What a label is for: a still image, or one frame of a video or stack."""

    path: Path
    frame_index: int | None = None


@dataclass(slots=True)
class Assignment:
    labels: dict[Target, list[Label]] = field(default_factory=dict)
    """Several labels of one target are a binary mask for each class."""
    rejected_targets: set[Target] = field(default_factory=set)
    """Without a frame index, every frame of the file."""
    refusals: list[Refusal] = field(default_factory=list)
    unmatched: list[Label] = field(default_factory=list)
    """Entries of a file that also labels other images than those given."""

    def reject(self, label: Label, reason: str) -> None:
        self.refusals.append(Refusal(source=label.file.as_posix(), reason=f"{label.title} {reason.rstrip('.')}."))


def format_examples(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def assign_labels(matches: Sequence[Match], classes: Sequence[str], *, missing_empty: bool) -> Assignment:
    assignment = Assignment()
    matches_by_target: dict[Target, list[Match]] = defaultdict(list)
    file_errors: dict[tuple[Path, Path], str] = {}
    for match in matches:
        label, is_first_page = match.label, not match.label.page_index
        if len(match.images) == 1:
            [image] = match.images
            key = (label.file, image.path)
            error = file_errors[key] = _check_frame_count(match, image) if is_first_page else file_errors[key]
            if not error:
                matches_by_target[Target(image.path, match.frame_index)].append(match)
                continue
        elif match.images:
            error = f"fits several images: {format_examples(image.source for image in match.images)}"
            if label.status is LabelStatus.UNANNOTATED:
                continue
        elif label.status is LabelStatus.INVALID:
            error = f"cannot be used: {label.error}"
            if missing_empty and label.file.suffix.lower() in (".json", ".xml"):
                raise InputError(
                    f"{label.title} {error}. Repair or remove it first, "
                    "or --missing empty would take its images for empty."
                )
        elif label.is_per_image and label.status is not LabelStatus.UNANNOTATED:
            error = "has no image"
        else:
            assignment.unmatched.append(label)
            continue
        assignment.rejected_targets.update(Target(image.path) for image in match.images)
        if is_first_page:
            assignment.reject(Label(label.file, label.status, label.image_paths, label.is_per_image), error)

    for target, rivals in matches_by_target.items():
        if labels := _choose_labels(rivals, classes, assignment):
            assignment.labels[target] = labels
        else:
            assignment.rejected_targets.add(target)
    return assignment


def _check_frame_count(match: Match, image: Found) -> str:
    """Return why the label does not fit the frames of `image`, or nothing."""
    label = match.label
    if match.frame_index is not None and label.page_index is None:
        return ""
    if label.status is LabelStatus.INVALID and match.frame_index is None:
        return f"cannot be used: {label.error}" if is_sequence(image.path) else ""
    if not is_sequence(image.path):
        return "" if match.frame_index is None else f"is for several frames, but {image.source} is a single image"
    if match.frame_index is None:
        return (
            f"labels a single image, but {image.source} has several frames. Give a mask stack, or name each label "
            f"after its frame, counted from 0, as in {image.path.stem}/000017.png"
        )
    try:
        with reading(image.source), open_frame_source(image.path, None, None) as source:
            frame_count = sum(1 for _ in source.read_frames())  # a video's header only estimates it
    except InputError as error:
        return f"cannot be used: {error}"
    if frame_count == label.page_count:
        return ""
    return f"has {label.page_count:,} pages, but {image.source} has {frame_count:,} frames"


def _choose_labels(rivals: Sequence[Match], classes: Sequence[str], assignment: Assignment) -> list[Label]:
    """Return the labels of the one target that `rivals` match, or none after recording why."""
    source = rivals[0].images[0].source
    # Half-finished exports list each other's images without shapes. Two uploads of one name are different images.
    if len({match.label.file for match in rivals}) == len(rivals) or len({m.label.image_paths for m in rivals}) == 1:
        rivals = [match for match in rivals if match.label.status is not LabelStatus.UNANNOTATED] or rivals[:1]
    best_rank = max(match.rank for match in rivals)
    labels = [match.label for match in rivals if match.rank == best_rank]
    for match in rivals:
        if match.rank != best_rank:
            assignment.reject(match.label, f"has no image of its own: {source} has {labels[0].file}")
    if invalid := [label for label in labels if label.status is LabelStatus.INVALID]:
        assignment.reject(invalid[0], f"cannot be used: {invalid[0].error}")
        return []
    if len(labels) > 1 and not _is_one_mask_per_class(labels, classes):
        others = format_examples(label.file.as_posix() for label in labels[1:])
        assignment.reject(labels[0], f"is not the only label of {source}: there is another in {others}")
        return []
    return labels


def _is_one_mask_per_class(labels: Sequence[Label], classes: Sequence[str]) -> bool:
    """Return True for binary masks such as `a_dendritic.png` and `a_clustered.png`, which together make one label."""
    named_classes = {class_in_path(label.file, classes) for label in labels} - {None}
    return len(named_classes) == len(labels) and all(
        label.is_per_image
        and label.rasterise
        and all(value.is_binary or value.default_index == 0 for value in label.values)
        for label in labels
    )
