"""A set of mask images as labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from ctds.arrays import Mask
from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.label_formats import voc
from ctds.label_formats.class_list import ClassList
from ctds.label_formats.classes import ClassOptions, is_background_name
from ctds.label_formats.detection.class_lists import MASK_LISTS, ClassListFinder
from ctds.label_formats.detection.mask_encodings import detect_encoding
from ctds.label_formats.label import ClassIndices, Label, LabelStatus, LabelValue, make_invalid_label
from ctds.label_formats.mask_file import (
    MAX_CLASS_INDEX,
    MaskHistogram,
    Runs,
    read_mask_file,
    read_mask_pages,
    split_channels,
)
from ctds.label_formats.mask_values import MaskEncoding, ValueTable
from ctds.label_formats.quantisation import remove_edge_halos

_MAX_CACHED_RUNS = 2**24
"""At 8 bytes each. Masks past this are decoded a second time."""
_MAX_TRACE_FRACTION = 0.6
_LABELME_LISTS = (voc.CLASS_NAMES, "label_names.txt")


@dataclass(frozen=True, slots=True)
class _Page:
    file: Path
    index: int
    count: int
    histogram: MaskHistogram
    runs: Runs | None


def read_mask_set(files: Sequence[Path], root: Path, options: ClassOptions, *, invert: bool) -> tuple[str, list[Label]]:
    """Return the name of the masks' encoding, and a label for each file or each page of a stack."""
    pages, labels = _read_pages(files)
    finder = ClassListFinder(root, MASK_LISTS)
    class_lists = {found.file: found for page in pages if (found := finder.find(page.file.parent))}
    encoding = detect_encoding([page.histogram for page in pages], class_lists.values(), options.renames.keys())
    if invert and not encoding.is_binary:
        raise InputError(f"--invert is for binary masks, and {root} holds {encoding.name}.")

    @cache
    def get_class_list(directory: Path) -> ClassList | None:
        class_list = finder.find(directory)
        return class_list and _align_with_background(class_list, encoding, options)

    assumed_fractions = []
    for page in pages:
        class_list, histogram = get_class_list(page.file.parent), page.histogram
        label = Label(page.file, LabelStatus.ANNOTATED, size=histogram.size)
        if page.count > 1:
            label = replace(label, page_index=page.index, page_count=page.count)
        try:
            table = encoding.read(histogram, class_list)
        except InputError as error:
            labels.append(replace(label, status=LabelStatus.INVALID, error=str(error)))
            continue
        table = table.invert() if invert else table
        counts = np.bincount(table.value_indices, histogram.pixel_counts, len(table.values)).tolist()
        present = [(value, count) for value, count in zip(table.values, counts, strict=True) if count]
        values = frozenset(value for value, _ in present)
        labels.append(replace(label, values=values, rasterise=partial(_rasterise, page, table)))
        assumed_fractions.append(sum(n for value, n in present if _is_assumed_trace(value, options)) / sum(counts))

    # A trace covers little of its frame, so in masks that are mostly foreground the background is misread.
    if sum(fraction > _MAX_TRACE_FRACTION for fraction in assumed_fractions) > len(assumed_fractions) / 2:
        if not encoding.is_binary:
            raise InputError(
                f"The masks in {root} would be mostly foreground, so their background is not 0 or black. "
                "Give each value's meaning with --map VALUE=background or --map VALUE=CLASS."
            )
        fix = "Leave out --invert" if invert else "If they show the trace black on white, add --invert"
        raise InputError(
            f"The masks in {root} look inverted: most of them are mostly foreground. {fix}. "
            "If they are right as they are, say so with --map 255=CLASS."
        )
    return encoding.name, labels


def _read_pages(files: Sequence[Path]) -> tuple[list[_Page], list[Label]]:
    """Return the pages of `files`, and a label for each file that cannot be read."""
    pages, invalid_labels, capacity = [], [], _MAX_CACHED_RUNS
    for file, result in zip(files, imap(_read_file, list(files), "Reading masks"), strict=True):
        if isinstance(result, InputError):
            invalid_labels.append(make_invalid_label(file, str(result).rstrip(".")))
            continue
        for index, (histogram, runs) in enumerate(result):
            is_cached = len(runs.values) <= capacity
            capacity -= len(runs.values) * is_cached
            pages.append(_Page(file, index, len(result), histogram, runs if is_cached else None))
    return pages, invalid_labels


def _read_file(file: Path) -> list[tuple[MaskHistogram, Runs]] | InputError:
    pages = []
    try:
        for histogram, runs in read_mask_pages(file):
            is_flat = 2 * histogram.flat_counts.sum() > histogram.pixel_counts.sum() and not histogram.is_lossy
            if len(histogram.values) > MAX_CLASS_INDEX + 1 and not (is_flat or histogram.looks_like_mask()):
                return InputError("it looks like a photograph, not a mask")
            pages.append((histogram, runs))
    except InputError as error:
        return error
    return pages


def _align_with_background(class_list: ClassList, encoding: MaskEncoding, options: ClassOptions) -> ClassList:
    """Return `class_list` numbered from 1 if it leaves out the background."""
    names = class_list.names
    if class_list.is_numbered or 0 not in names or any(map(is_background_name, names.values())):
        return class_list
    first_index = options.find_class(names[0])
    if first_index == 0 or class_list.colour_names.get(0) == names[0]:
        return class_list
    if first_index is not None or len(names) == 1 or encoding.max_index == len(names):
        return replace(class_list, names={number + 1: name for number, name in names.items()})
    if class_list.file.name in _LABELME_LISTS or class_list.colour_names or not encoding.max_index:
        return class_list
    raise InputError(
        f"The class list {class_list.file} does not say whether {names[0]!r} is the mask value 0 or 1. "
        f'Add --map "{names[0]}=background" if it is 0, or map it to a class or to ignore if it is 1.'
    )


def _is_assumed_trace(value: LabelValue, options: ClassOptions) -> bool:
    """Return True if `value` would be foreground, and neither --map nor its own name confirms that."""
    if options.find_rename(value) is not None:
        return False
    if value.default_index is not None:
        return value.default_index == 0 and bool(value.named_by and options.find_class(value.text))
    return value.is_binary or not (value.named_by or options.has_wildcard)


def _rasterise(page: _Page, table: ValueTable, width: int, height: int, indices: ClassIndices) -> Mask:
    histogram, runs = page.histogram, page.runs
    if runs is None:
        current, runs = read_mask_file(page.file, page.index)
        if current.size != histogram.size or not np.array_equal(current.values, histogram.values):
            raise InputError("it changed while it was being read")
    class_indices = np.array([indices.get(value, 0) for value in table.values], np.uint8)
    if not table.painted_colours:
        return runs.expand(histogram, class_indices[table.value_indices])

    paints = split_channels(list(table.painted_colours))
    contrasts = np.abs(split_channels(histogram.colours) - paints[0]).max(axis=1).astype(np.uint8)
    paint_indices = runs.expand(histogram, table.value_indices.astype(np.uint8))
    remove_edge_halos(paint_indices, runs.expand(histogram, contrasts), np.abs(paints - paints[0]).max(axis=1).tolist())
    return class_indices[paint_indices]
