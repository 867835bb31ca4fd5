"""Labels in any format, matched with the images of an ingest."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath
from types import MappingProxyType

import numpy as np

from ctds.arrays import Mask
from ctds.errors import InputError, reading
from ctds.io.images import orient
from ctds.io.walk import Found
from ctds.label_formats.assignment import Target, assign_labels, format_examples
from ctds.label_formats.classes import ClassOptions, ClassResolver
from ctds.label_formats.composition import LINE_CONFIG
from ctds.label_formats.detection.matching import Match, Matcher
from ctds.label_formats.detection.recognise import LabelSource, read_label_source
from ctds.label_formats.detection.uploads import has_upload_names
from ctds.label_formats.label import ClassIndices, Label, LabelStatus, LabelValue, ShapeType
from ctds.label_formats.summary import ClassMapping, LabelSummary

_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)
"""The EXIF orientations that swap width and height."""


@dataclass(frozen=True, slots=True)
class LabelOptions:
    classes: Sequence[str]
    default_class: str | None = None
    """The class of values that have no name, and of labels that use one name only."""
    rename: Mapping[str, str] = field(default_factory=dict)
    """From a name, mask value, #rrggbb or * (any other) to a class, "background" or "ignore"."""
    invert: bool = False
    missing_empty: bool = False


@dataclass(frozen=True, slots=True)
class ImportedMask:
    mask: Mask
    file: Path | None
    """None if no label file has an entry for the image."""
    is_assumed_empty: bool
    """The mask is empty only because of `missing_empty`."""
    modified_time: float | None
    """In POSIX seconds: the annotation's own where the format has one, else the file's."""
    is_prediction: bool = False
    """The file itself shows that a model made the label: its shapes carry confidences, or were accepted in bulk."""


class LabelSet:
    """The labels at `path`, matched with `found`. `hints` are a sheet's classes, by image path.

    Raises `InputError` for a problem of the whole set. A problem of one label is listed in `refusals`.
    """

    def __init__(
        self,
        path: Path,
        found: Sequence[Found],
        options: LabelOptions,
        hints: Mapping[Path, str] = MappingProxyType({}),
    ) -> None:
        class_options = ClassOptions(options.classes, options.default_class, options.rename)
        self._source = read_label_source(path, found, class_options, invert=options.invert)
        self.own_files = self._source.mask_files
        """The found files that are masks, and so are not images."""
        self._missing_empty = options.missing_empty
        self._requested_targets: set[Target] = set()
        self._rotated_sources: set[str] = set()

        images = [file for file in found if file.path not in self.own_files]
        if not images:
            raise InputError(f"No images were found for the labels in {path}.")
        self._image_count = len(images)
        matches = _match_labels(path, self._source, images, options.classes)
        self._assignment = assign_labels(matches, options.classes, missing_empty=options.missing_empty)
        self.refusals = self._assignment.refusals
        self._labels = self._assignment.labels
        labels = [label for labels in self._labels.values() for label in labels]
        self._shape_counts = Counter(shape_type for label in labels for shape_type in label.shape_types)
        values = {value for label in labels for value in label.values}
        if self._shape_counts and not values:
            raise InputError(f"{path} outlines no regions, only {self._format_box_counts()}. Export masks or polygons.")

        self._resolver = ClassResolver(class_options, values)
        self._indices = self._resolve_classes(hints)
        self._resolver.check_default_class()
        self._frame_indices: dict[Path, set[int]] = defaultdict(set)
        for target, (label, *_) in self._labels.items():
            if target.frame_index is not None and label.status is LabelStatus.ANNOTATED:
                self._frame_indices[target.path].add(target.frame_index)

    def _resolve_classes(self, hints: Mapping[Path, str]) -> dict[Label, ClassIndices]:
        indices_by_label: dict[Label, ClassIndices] = {}
        failures: list[tuple[Target, Label, list[LabelValue]]] = []
        for target, labels in self._labels.items():
            for label in labels:
                indices = {value: self._resolver.resolve_box(value) for value in label.box_values}
                get_paths, unresolved = partial(_list_class_paths, label.file, target.path), []
                for value in label.values:
                    if (index := self._resolver.resolve(value, hints.get(target.path), get_paths)) is None:
                        unresolved.append(value)
                    else:
                        indices[value] = index
                indices_by_label[label] = indices
                if unresolved:
                    failures.append((target, label, unresolved))

        classified_count = sum(any(value.default_index is None for value in label.values) for label in indices_by_label)
        if len(failures) > classified_count / 2:
            other_count = len({label.file for _, label, _ in failures}) - 1
            others = f", like {other_count} other file(s)," if other_count else ""
            explanation = self._resolver.explain([value for _, _, values in failures for value in values])
            raise InputError(f"{failures[0][1].file.as_posix()}{others} {explanation}.")
        for target, label, values in failures:
            self._assignment.reject(label, self._resolver.explain(values))
            self._assignment.rejected_targets.add(target)
            self._labels.pop(target, None)
        return indices_by_label

    def has_label(self, found: Found) -> bool:
        """Return False if `read_label` gives nothing for the image or for any of its frames."""
        return self._missing_empty or found.path in self._frame_indices or Target(found.path) in self._labels

    def get_frame_indices(self, found: Found) -> frozenset[int]:
        """Return the indices of the labelled frames of a video or stack."""
        return frozenset(self._frame_indices.get(found.path, ()))

    def read_label(
        self, found: Found, width: int, height: int, orientation: int = 1, frame_index: int | None = None
    ) -> ImportedMask | None:
        """Return the label of an image or frame of this upright size and EXIF orientation, or None if it has none.

        An `InputError` rejects that label only. Safe to call from several threads.
        """
        target = Target(found.path, frame_index)
        self._requested_targets.add(target)
        labels = self._labels.get(target, [])
        if not labels or labels[0].status is LabelStatus.UNANNOTATED:
            is_rejected = not labels and not self._assignment.rejected_targets.isdisjoint([target, Target(found.path)])
            if not self._missing_empty or is_rejected:
                return None
            return ImportedMask(np.zeros((height, width), np.uint8), labels[0].file if labels else None, True, None)
        if labels[0].status is not LabelStatus.ANNOTATED:
            return None
        mask, *other_masks = (self._rasterise(label, found, (width, height), orientation) for label in labels)
        for other_mask in other_masks:
            np.copyto(mask, other_mask, where=other_mask != 0)
        with reading(labels[0].file):
            modified_time = max(label.modified_time or label.file.stat().st_mtime for label in labels)
        return ImportedMask(mask, labels[0].file, False, modified_time, labels[0].is_prediction)

    def _rasterise(self, label: Label, found: Found, size: tuple[int, int], orientation: int) -> Mask:
        assert label.rasterise
        label_size = label.size or size
        is_transposed = label_size != size and label_size == size[::-1] and orientation in _TRANSPOSING_ORIENTATIONS
        if label_size != size and not is_transposed:
            raise InputError(
                f"{label.title} is {label_size[0]}x{label_size[1]} pixels, "
                f"but its image {found.source} is {size[0]}x{size[1]}."
            )
        try:
            mask = label.rasterise(*label_size, self._indices[label])
        except InputError as error:
            raise InputError(f"{label.title} cannot be used: {error}.") from None
        if is_transposed:
            return orient(mask, orientation)
        if orientation in (2, 3, 4) or (orientation in _TRANSPOSING_ORIENTATIONS and size[0] == size[1]):
            self._rotated_sources.add(found.source)
        return mask

    def summarise(self) -> LabelSummary:
        """Return the summary. Its notes are complete once `read_label` has been called for every image and frame."""
        mappings = self._resolver.list_mappings()
        return LabelSummary(
            label_format=self._source.label_format,
            class_mappings=mappings,
            unused_renames=self._resolver.list_unused_renames(),
            notes=[*self._describe_inferences(mappings), *self._describe_omissions()],
        )

    def _format_box_counts(self) -> str:
        counts = self._shape_counts
        names = {ShapeType.BOX: "box(es)", ShapeType.POINT: "point(s)"}
        return " and ".join(
            f"{counts[shape_type]:,} {name}" for shape_type, name in names.items() if counts[shape_type]
        )

    def _describe_inferences(self, mappings: Sequence[ClassMapping]) -> Iterator[str]:
        if positional := [mapping for mapping in mappings if mapping.evidence == "position"]:
            pairs = ", ".join(f"{mapping.value} as {mapping.class_name}" for mapping in positional)
            yield (
                f"No class list names the values, so they were numbered by position in the project's classes: {pairs}. "
                "If that is wrong, give each with --map VALUE=CLASS."
            )
        if line_count := self._shape_counts[ShapeType.LINE]:
            yield (
                f"Drew {line_count:,} line(s) {2 * LINE_CONFIG.radius_px + 1} pixels wide, and marked the rest within "
                f"{LINE_CONFIG.ignore_radius_px} pixels of each as ignore."
            )
        if box_counts := self._format_box_counts():
            yield f"Marked {box_counts} as ignore, since they have no outline."
        if self._rotated_sources:
            yield (
                "These images are rotated by EXIF, and their labels were taken as drawn on the upright image: "
                f"{format_examples(sorted(self._rotated_sources))}."
            )

    def _describe_omissions(self) -> Iterator[str]:
        first_labels = [labels[0] for labels in self._labels.values()]
        status_counts = Counter(label.status for label in first_labels)
        if count := status_counts[LabelStatus.UNANNOTATED]:
            outcome = "were assumed empty" if self._missing_empty else "stay unlabelled"
            advice = "" if self._missing_empty else " If they show no trace, add --missing empty."
            paths = (path for label in first_labels for path in (label.file.name, *label.image_paths))
            if self._source.label_format != "Label Studio JSON" and has_upload_names(paths):
                advice += " Label Studio leaves brush regions out of this format; its JSON export has them."
            yield f"{count:,} image(s) are listed with no shapes, as unannotated images are, and {outcome}.{advice}"
        matched_paths = {target.path for target in (*self._labels, *self._assignment.rejected_targets)}
        if (count := self._image_count - len(matched_paths)) and not self._missing_empty:
            yield f"{count:,} file(s) have no entry in the labels. If they show no trace, add --missing empty."
        if count := status_counts[LabelStatus.NO_OUTLINE]:
            yield f"{count:,} image(s) have only boxes or points, and stay unlabelled."
        if count := status_counts[LabelStatus.EXCLUDED]:
            yield f"{count:,} image(s) were skipped or marked unusable by their annotator, and stay unlabelled."
        unmatched = [label for label in self._assignment.unmatched if label.values]
        if unmatched:
            files = format_examples(dict.fromkeys(label.file.as_posix() for label in unmatched))
            names = format_examples(label.image_name for label in unmatched)
            yield f"{files} also labels {len(unmatched):,} image(s) that were not given: {names}."
        unread = [
            labels[0].title
            for target, labels in self._labels.items()
            if labels[0].rasterise and target not in self._requested_targets
        ]
        if unread:
            yield f"These labels were not used, since their image or frame was not read: {format_examples(unread)}."
        if auxiliary_files := self._source.auxiliary_files:
            names = format_examples(path.as_posix() for path in auxiliary_files)
            yield f"Skipped {len(auxiliary_files):,} file(s) beside the class masks: {names}."


def _match_labels(path: Path, source: LabelSource, images: Sequence[Found], classes: Sequence[str]) -> list[Match]:
    labels = source.labels
    matcher = Matcher(images, labels, source.root, classes)
    matches = [matcher.match(label) for label in labels]
    if any(match.images for match in matches):
        return matches
    if path.is_file() and len(images) == 1 and all(label.is_per_image for label in labels):
        return [Match(label, images, frame_index=label.page_index) for label in labels]  # the user paired them
    if any(label.status is LabelStatus.INVALID for label in labels):
        return matches
    is_brush_export = labels[0].file.name.startswith("task-") and "-annotation-" in labels[0].file.name
    advice = (
        "Label Studio's PNG export does not name the images: export JSON."
        if is_brush_export
        else "Names and subdirectories must agree."
    )
    raise InputError(
        f"None of the {source.label_format} in {path} belongs to these images: the first is for "
        f"{labels[0].image_name}, and the first image is {images[0].source}. {advice}"
    )


def _list_class_paths(label_file: Path, image_file: Path) -> tuple[PurePath, ...]:
    """Return where to look for a class name: in each file's own part of its path, and then in the shared part."""
    label_parts, image_parts = label_file.parts, image_file.parts
    shared = len(list(takewhile(bool, map(str.__eq__, label_parts, image_parts, strict=False))))
    return PurePath(*label_parts[shared:]), PurePath(*image_parts[shared:]), PurePath(*label_parts[:shared])
