"""From the raw values of one mask to label values, under each encoding."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ctds.arrays import IGNORE
from ctds.errors import InputError
from ctds.io.masks import PALETTE
from ctds.label_formats import voc
from ctds.label_formats.class_list import ClassList
from ctds.label_formats.classes import is_background_name
from ctds.label_formats.label import LabelValue
from ctds.label_formats.mask_file import GREY_STEP, MAX_16_BIT, MAX_CLASS_INDEX, MaskHistogram, get_brightness
from ctds.label_formats.quantisation import find_nearest_colours

HEX_COLOUR = re.compile(r"#[0-9a-f]{6}")


@dataclass(frozen=True, slots=True)
class ValueTable:
    """The label values of one mask."""

    values: Sequence[LabelValue]
    value_indices: NDArray[np.intp]
    """For each raw value in the mask's histogram, its index in `values`."""
    painted_colours: Sequence[int] = ()
    """For a blurred mask, the 0xRRGGBB of each of `values`, from the background."""

    def invert(self) -> ValueTable:
        """Return the table of a binary mask whose trace is where its background would be."""
        background, foreground = self.values
        values = [
            LabelValue("", None, default_index=0),
            replace(foreground, aliases=(*foreground.aliases, background.text)),
        ]
        return ValueTable(values, 1 - self.value_indices)


@dataclass(frozen=True, slots=True)
class MaskEncoding:
    name: str
    read: Callable[[MaskHistogram, ClassList | None], ValueTable]
    is_binary: bool = False
    """Each table has two values: the background and the foreground."""
    max_index: int = 0
    """The greatest class index in the set."""


def _format_colour(colour: int) -> str:
    return f"#{colour:06x}"


def _get_spellings(colour: int) -> tuple[str, ...]:
    """Return how --map may refer to `colour`: a grey also goes by its level."""
    level, remainder = divmod(colour, GREY_STEP)
    return (_format_colour(colour),) if remainder else (str(level), _format_colour(colour))


def _make_value(
    spellings: Sequence[str],
    name: str | None,
    *,
    position: int | None = None,
    is_binary: bool = False,
    default_index: int | None = None,
) -> LabelValue:
    spellings = (*spellings, str(MAX_16_BIT)) if "255" in spellings else spellings
    if name is None:
        return LabelValue(spellings[0], None, tuple(spellings[1:]), position, is_binary, default_index)
    return LabelValue(name, "class list", tuple(spellings), None, is_binary, default_index)


def _get_only_name(class_list: ClassList | None) -> str | None:
    """Return the foreground's name in a list that has just one."""
    names = class_list.names if class_list else {}
    foreground = [name for number, name in names.items() if number > 0 and not is_background_name(name)]
    return foreground[0] if len(foreground) == 1 else None


def _get_colour_name(colour: int, class_list: ClassList | None) -> str | None:
    if class_list is None:
        return None
    level, remainder = divmod(colour, GREY_STEP)
    return class_list.colour_names.get(colour) or (None if remainder else class_list.names.get(level))


def _make_binary_values(
    background: int, paint: int, class_list: ClassList | None, position: int | None = None
) -> list[LabelValue]:
    name = _get_colour_name(paint, class_list) or _get_only_name(class_list)
    # 255 stands for the foreground of every binary mask, and 1 for that of one that has indices.
    spellings = dict.fromkeys([*_get_spellings(paint), "255", *(["1"] if position else [])])
    return [
        _make_value(_get_spellings(background)[-1 if background else 0 :], None, default_index=0),
        _make_value(list(spellings), name, position=position, is_binary=True),
    ]


def read_binary(
    histogram: MaskHistogram,
    class_list: ClassList | None,
    *,
    threshold: int,
    paint: int = GREY_STEP,
    has_index: bool = False,
) -> ValueTable:
    """Cut at the brightness `threshold`. `has_index` says that the foreground is also index 1 of a palette."""
    levels = get_brightness(histogram.colours)
    if histogram.is_lossy and threshold <= MAX_CLASS_INDEX:
        threshold = 128
    if 0 < levels.max() < threshold:
        cause = (
            "JPEG does not keep class indices" if histogram.is_lossy else "the other masks mark a trace more brightly"
        )
        raise InputError(f"its values reach only {levels.max()}, and {cause}")
    values = _make_binary_values(0, paint, class_list, 1 if has_index else None)
    return ValueTable(values, (levels >= threshold).astype(np.intp))


def read_painted(
    histogram: MaskHistogram, class_list: ClassList | None, *, painted_colours: Sequence[int]
) -> ValueTable:
    """Take the nearest of `painted_colours`, the first of which is the background."""
    background, *paints = painted_colours
    value_indices = find_nearest_colours(histogram.colours, painted_colours)
    if len(paints) == 1:
        return ValueTable(_make_binary_values(background, paints[0], class_list), value_indices)
    values = [
        _make_value(_get_spellings(colour), _get_colour_name(colour, class_list), default_index=None if index else 0)
        for index, colour in enumerate(painted_colours)
    ]
    return ValueTable(values, value_indices, painted_colours)


def _tabulate(histogram: MaskHistogram, make_value: Callable[[int, int], LabelValue]) -> ValueTable:
    """`make_value` takes a raw value and its colour."""
    if histogram.is_lossy:
        raise InputError("JPEG does not keep the exact values that the other masks use for classes; save it as PNG")
    values = list(map(make_value, histogram.values.tolist(), histogram.colours.tolist(), strict=True))
    return ValueTable(values, np.arange(len(values)))


def read_indices(
    histogram: MaskHistogram,
    class_list: ClassList | None,
    *,
    void: int | None,
    has_void: bool,
    is_binary: bool,
    use_levels: bool,
) -> ValueTable:
    """Read class indices, with `void` for ignore. `has_void` says that some mask has it beside a class.

    With `use_levels`, the class index is the grey level of a palette entry.
    """
    if use_levels:
        histogram = replace(histogram, values=histogram.colours // GREY_STEP)
    if histogram.encoding == "colour":
        palette = find_known_palette(set(histogram.values.tolist()) - {0})
        return read_colours(histogram, class_list, background=0, palette=palette, is_binary=is_binary)
    if histogram.encoding == "grey" and histogram.values.tolist() == [0, void] and not has_void:
        raise InputError("it is a 0/255 mask among class-index masks; say what 255 is with --map 255=CLASS")
    # An editor may reorder a palette, so the colours take precedence where the list has them all.
    colour_names = class_list.colour_names if class_list else {}
    is_void = histogram.values == void
    use_colours = (set(histogram.colours[~is_void].tolist()) - {0}) <= colour_names.keys()
    is_binary = is_binary and (class_list is None or _get_only_name(class_list) is not None)

    def make_value(index: int, colour: int) -> LabelValue:
        name = (colour_names.get(colour) if use_colours else None) or (class_list and class_list.names.get(index))
        spellings = [str(index), *([_format_colour(colour)] if histogram.encoding == "palette" or index < 256 else [])]
        if index == 0:
            return _make_value(spellings, name or None, default_index=0)
        if index == void and not name:
            return _make_value([*spellings, voc.IGNORED], None, default_index=IGNORE)
        return _make_value(spellings, name or None, position=None if class_list else index, is_binary=is_binary)

    return _tabulate(histogram, make_value)


def read_levels(histogram: MaskHistogram, class_list: ClassList | None) -> ValueTable:
    def make_value(level: int, _: int) -> LabelValue:
        is_8_bit = level < 256
        spellings = _get_spellings(level * GREY_STEP) if is_8_bit else [str(level)]
        name = (
            _get_colour_name(level * GREY_STEP, class_list) if is_8_bit else class_list and class_list.names.get(level)
        )
        return _make_value(spellings, name or None, default_index=None if level else 0)

    return _tabulate(histogram, make_value)


def read_colours(
    histogram: MaskHistogram,
    class_list: ClassList | None,
    *,
    background: int,
    palette: Mapping[int, int],
    is_binary: bool,
) -> ValueTable:
    """Read exact colours. `palette` gives the class index of each, if they all belong to a well-known one."""

    def make_value(_: int, colour: int) -> LabelValue:
        name, index = (class_list.colour_names.get(colour) if class_list else None), palette.get(colour)
        spellings = [_format_colour(colour), *(_get_spellings(colour)[:-1] if index is None else [str(index)])]
        if colour == background:
            return _make_value(spellings, name, default_index=0)
        if name is None and (index == IGNORE or (class_list and colour == voc.get_palette_colour(IGNORE))):
            return _make_value([*spellings, voc.IGNORED], None, default_index=IGNORE)
        if name is None and class_list and not class_list.colour_names and index is not None:
            name = class_list.names.get(index)
        only_name = _get_only_name(class_list) if is_binary else None
        is_sole = is_binary and (class_list is None or only_name is not None)
        return _make_value(spellings, name or only_name, position=None if class_list else index, is_binary=is_sole)

    return _tabulate(histogram, make_value)


def find_known_palette(colours: Collection[int]) -> dict[int, int]:
    """Return the class index of each of `colours` in ctds's or VOC's palette, or nothing unless one holds them all."""
    palettes = (palette for palette in _build_known_palettes() if all(colour in palette for colour in colours))
    return next(({colour: palette[colour] for colour in colours} for palette in palettes), {})


@cache
def _build_known_palettes() -> list[dict[int, int]]:
    indices = (IGNORE, *range(MAX_CLASS_INDEX, 0, -1))
    return [
        {int.from_bytes(bytes(PALETTE[index])): index for index in indices},
        {voc.get_palette_colour(index): index for index in indices},
    ]
