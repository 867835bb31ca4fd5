"""How mask images encode classes. It is decided for a whole set, since one file may hold only 0 and 2."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import partial

import numpy as np

from ctds.arrays import IGNORE
from ctds.label_formats import mask_values
from ctds.label_formats.class_list import ClassList
from ctds.label_formats.mask_file import (
    GREY_STEP,
    MAX_CLASS_INDEX,
    WHITE,
    MaskHistogram,
    get_brightness,
    split_channels,
)
from ctds.label_formats.mask_values import MaskEncoding
from ctds.label_formats.quantisation import QUANTISATION_CONFIG, find_painted_colours

_MAX_MID_LEVEL = 240
"""A brighter grey is white that an editor rounded."""


def detect_encoding(
    histograms: Sequence[MaskHistogram], class_lists: Collection[ClassList], mapped_keys: Collection[str]
) -> MaskEncoding:
    """Return the encoding of a set with these `class_lists`. `mapped_keys` holds each OLD of --map."""
    palettes, colours, greys = (
        [histogram for histogram in histograms if histogram.encoding == encoding and not histogram.is_lossy]
        for encoding in ("palette", "colour", "grey")
    )
    if palettes and not _is_monochrome(palettes):
        if _holds_index_levels(palettes):
            return _make_index_encoding("class-index masks", palettes + greys, has_void=True, use_levels=True)
        if not _has_stable_palette(palettes):
            return _make_colour_encoding(histograms)
        return _make_index_encoding("palette masks", palettes + greys, has_void=True)
    if colours:
        encoding = _detect_colours(colours, bool(class_lists))
    else:
        encoding = _detect_greys(greys, bool(class_lists), str(IGNORE) in mapped_keys)
    return encoding or _detect_blurred(histograms, _list_stated_colours(class_lists, mapped_keys))


def _collect_values(histograms: Iterable[MaskHistogram]) -> set[int]:
    return {value for histogram in histograms for value in histogram.values.tolist()}


def _collect_colours(histograms: Iterable[MaskHistogram]) -> set[int]:
    return {colour for histogram in histograms for colour in histogram.colours.tolist()}


def _choose_background(colours: Collection[int]) -> int:
    return WHITE if WHITE in colours and 0 not in colours else 0


def _is_monochrome(palettes: Sequence[MaskHistogram]) -> bool:
    """Return True if the palette is only how a GIF, or a PNG optimiser, stores a binary mask."""
    colours = _collect_colours(palettes)
    if any(colour % GREY_STEP for colour in colours):
        return False
    is_two_valued = _collect_values(palettes) in ({0, 1}, {0, 255})
    return len(colours) > MAX_CLASS_INDEX + 1 or (colours == {0, WHITE} and is_two_valued)


def _holds_index_levels(palettes: Sequence[MaskHistogram]) -> bool:
    """Return True for grey class-index masks that were given a palette, whose indices a GIF writer renumbers."""
    levels = {colour / GREY_STEP for colour in _collect_colours(palettes)}
    return levels <= {*range(MAX_CLASS_INDEX + 1), IGNORE} and not levels <= {0, IGNORE}


def _has_stable_palette(palettes: Sequence[MaskHistogram]) -> bool:
    """Return False if an editor gave each file a palette of its own, so that only the colours mean anything."""
    pairs = {pair for item in palettes for pair in zip(item.values.tolist(), item.colours.tolist(), strict=True)}
    if len({index for index, _ in pairs}) < len(pairs):
        return False
    black_indices = {index for index, colour in pairs if colour == 0} - {IGNORE}
    return not black_indices or 0 in black_indices


def _make_index_encoding(
    name: str, histograms: Sequence[MaskHistogram], *, has_void: bool, use_levels: bool = False
) -> MaskEncoding:
    values = (
        {colour // GREY_STEP for colour in _collect_colours(histograms)} if use_levels else _collect_values(histograms)
    )
    # 255 is an instance id like any other when the ids reach it.
    void = None if IGNORE - 1 in values else IGNORE
    indices = values - {0, void}
    read = partial(
        mask_values.read_indices, void=void, has_void=has_void, is_binary=len(indices) == 1, use_levels=use_levels
    )
    return MaskEncoding(name, read, max_index=max(indices, default=0))


def _make_colour_encoding(histograms: Sequence[MaskHistogram]) -> MaskEncoding:
    colours = _collect_colours(histogram for histogram in histograms if not histogram.is_lossy)
    background = _choose_background(colours)
    foreground = colours - {background}
    palette = mask_values.find_known_palette(foreground)
    read = partial(mask_values.read_colours, background=background, palette=palette, is_binary=len(foreground) == 1)
    return MaskEncoding("colour masks", read, max_index=max(set(palette.values()) - {IGNORE}, default=0))


def _detect_colours(histograms: Sequence[MaskHistogram], has_class_list: bool) -> MaskEncoding | None:
    """Return None for one colour, or for colours with soft edges."""
    colours = _collect_values(histograms)
    foreground = colours - {_choose_background(colours)}
    if len(foreground) == 1:
        return _make_colour_encoding(histograms) if has_class_list else None
    if _fills_rows(histograms, foreground) or _is_discrete(histograms, foreground):
        return _make_colour_encoding(histograms)
    # Thin lines fill nothing, but a few colours of different hues are no soft edge either.
    is_few = len(foreground) <= MAX_CLASS_INDEX
    return _make_colour_encoding(histograms) if is_few and not _has_one_hue(foreground) else None


def _detect_greys(histograms: Sequence[MaskHistogram], has_class_list: bool, maps_255: bool) -> MaskEncoding | None:
    """Return None for one level, or for levels with soft edges."""
    levels_by_file = [levels for histogram in histograms if (levels := _collect_values([histogram]) - {0, 255})]
    levels = set().union(*levels_by_file)
    has_void = any(255 in histogram.values and histogram.values[:-1].any() for histogram in histograms)
    if not levels:
        return None
    if levels == {1} and not (has_void or has_class_list):
        return MaskEncoding("binary masks", partial(mask_values.read_binary, threshold=1), is_binary=True)
    is_small = sum(max(own) <= MAX_CLASS_INDEX for own in levels_by_file) >= len(levels_by_file) / 2
    if is_small or (min(levels) <= MAX_CLASS_INDEX and _is_discrete(histograms, levels)):
        return _make_index_encoding("class-index masks", histograms, has_void=has_void or maps_255)
    has_mid_level = any(level > MAX_CLASS_INDEX and not _MAX_MID_LEVEL < level <= 255 for level in levels)
    is_exact = len(levels) < 3 or _fills_rows(histograms, levels) or _is_discrete(histograms, levels)
    if has_mid_level and len(_collect_values(histograms) - {0}) > 1 and is_exact:
        return MaskEncoding("masks of several grey levels", mask_values.read_levels)
    return None


def _detect_blurred(histograms: Sequence[MaskHistogram], stated_colours: Sequence[int]) -> MaskEncoding:
    """Return the encoding of masks with one paint, or whose values only approximate their paints."""
    peak = max((int(get_brightness(histogram.colours).max()) for histogram in histograms), default=0)
    is_exact = all(len(histogram.values) <= 2 and not histogram.is_lossy for histogram in histograms)
    if is_exact or peak <= MAX_CLASS_INDEX:
        painted = sorted(_collect_colours(histograms))
    else:
        painted = find_painted_colours(histograms, stated_colours) or [0]
    channels = split_channels(painted)
    is_black, is_white = (np.abs(channels - level).max(axis=1) <= QUANTISATION_CONFIG.tolerance for level in (0, 255))
    is_coloured = np.ptp(channels, axis=1) > QUANTISATION_CONFIG.tolerance
    is_on_white = bool(is_white.any() and not is_black.any() and is_coloured.any())
    foreground = [
        colour for colour, skip in zip(painted, is_white if is_on_white else is_black, strict=True) if not skip
    ]
    if is_on_white or (len(foreground) > 1 and not is_exact):
        read = partial(mask_values.read_painted, painted_colours=[WHITE if is_on_white else 0, *foreground])
        is_binary = len(foreground) == 1
        return MaskEncoding("binary masks" if is_binary else "blurred masks of several classes", read, is_binary)
    paint = foreground[0] if foreground else WHITE
    # JPEG overshoots at an edge, so the paint gives a truer half level than the peak does.
    level = int(get_brightness(np.array([paint], np.uint32))[0]) if peak < 255 and any(is_black) else peak
    has_index = _collect_values(histogram for histogram in histograms if histogram.encoding == "palette") == {0, 1}
    read = partial(
        mask_values.read_binary,
        threshold=level // 2 + 1 if peak > MAX_CLASS_INDEX else 128,
        paint=paint,
        has_index=has_index,
    )
    return MaskEncoding("binary masks", read, is_binary=True)


def _list_stated_colours(class_lists: Collection[ClassList], mapped_keys: Collection[str]) -> list[int]:
    """Return the colours and grey levels that --map or a class list names."""
    colours = [int(key[1:], 16) for key in mapped_keys if mask_values.HEX_COLOUR.fullmatch(key)]
    levels = [int(key) for key in mapped_keys if key.isdecimal() and len(key) < 4]
    for class_list in class_lists:
        colours += class_list.colour_names
        levels += class_list.names if class_list.is_numbered else ()
    colours += [level * GREY_STEP for level in levels if level <= 255]
    return [colour for colour in colours if max(colour.to_bytes(3)) > MAX_CLASS_INDEX]


def _has_one_hue(colours: set[int]) -> bool:
    """Return True if each is the brightest of them, dimmed."""
    channels = split_channels(list(colours)).astype(float)
    levels = channels.max(axis=1, keepdims=True)
    return bool(np.abs(channels - channels[levels.argmax()] * levels / levels.max()).max() <= 8)


def _fills_rows(histograms: Sequence[MaskHistogram], values: set[int]) -> bool:
    """Return True if a few `values` each form long runs. The shades of a soft edge come a pixel or two at a time."""
    surplus = _sum_by_value(histograms, (item.pixel_counts - 4 * item.run_counts for item in histograms))
    return len(values) <= MAX_CLASS_INDEX + 1 and all(surplus[value] >= 0 for value in values)


def _is_discrete(histograms: Sequence[MaskHistogram], values: set[int]) -> bool:
    """Return True if nearly all `values` fill areas or stand alone, as instance ids do. Those of an edge form ramps."""
    counts = (2 * (item.flat_counts + item.isolated_counts) - item.pixel_counts for item in histograms)
    surplus = _sum_by_value(histograms, counts)
    return sum(surplus[value] >= 0 for value in values) >= 0.8 * len(values)


def _sum_by_value(histograms: Sequence[MaskHistogram], counts: Iterable[np.ndarray]) -> Counter[int]:
    totals = Counter[int]()
    for histogram, own_counts in zip(histograms, counts, strict=True):
        totals.update(dict(zip(histogram.values.tolist(), own_counts.tolist(), strict=True)))
    return totals
