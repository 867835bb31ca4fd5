"""Recovering the painted colours of masks that JPEG or anti-aliasing has blurred."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.label_formats.mask_file import MaskHistogram, Values, get_brightness, split_channels


@dataclass(frozen=True, slots=True)
class QuantisationConfig:
    tolerance: int = 32
    """Colours this near in every channel are the same paint."""
    min_flat_pixels: int = 12
    min_flat_fraction: float = 0.15
    """Of the pixels near a painted colour, at least this fraction lie in flat areas. Those of an edge do not."""
    min_hue_cosine: float = 0.9
    """JPEG stores colour at half resolution, so a thin line is a duller colour with about its paint's hue."""
    min_same_hue_flat_fraction: float = 0.5
    """`min_flat_fraction` for a second paint of the same hue."""
    min_saturation: int = 64
    """A colour has a hue if its channels differ by more than this."""
    min_hue_fraction: float = 0.1
    """A hue with no flat area is a paint if it has this fraction of the pixels that have any hue."""
    max_overshoot: int = 80
    """How much brighter than its paint JPEG makes a pixel beside an edge."""
    edge_radius_px: int = 4
    """How far the blur and ringing of an edge reach."""


QUANTISATION_CONFIG = QuantisationConfig()


def find_painted_colours(
    histograms: Sequence[MaskHistogram], stated_colours: Iterable[int], config: QuantisationConfig = QUANTISATION_CONFIG
) -> list[int]:
    """Return the 0xRRGGBB that fill areas of the masks, and those of `stated_colours` that occur in them."""
    colours, flat_counts, pixel_counts = _merge_histograms(histograms)
    channels = split_channels(colours)

    def select_near(colour: int) -> NDArray[np.bool_]:
        return np.asarray(np.abs(channels - split_channels([colour])).max(axis=1) <= config.tolerance)

    painted = [colour for colour in dict.fromkeys(stated_colours) if select_near(colour).any()]
    remaining = flat_counts.copy()
    for colour in painted:
        remaining[select_near(colour)] = 0
    while remaining.any():
        index = remaining.argmax()
        is_near = select_near(int(colours[index]))
        has_known_hue = _match_hues(channels[[index]], painted, config)[0]
        min_fraction = config.min_same_hue_flat_fraction if has_known_hue else config.min_flat_fraction
        if remaining[is_near].sum() >= max(config.min_flat_pixels, min_fraction * pixel_counts[is_near].sum()):
            painted.append(int(colours[index]))
        remaining[is_near] = 0

    # Thin lines have no flat area. They show as a hue of their own, or as pixels far brighter than every paint.
    saturations = np.ptp(channels, axis=1)
    hue_counts = pixel_counts * (saturations > config.min_saturation)
    min_count = max(config.min_flat_pixels, config.min_hue_fraction * hue_counts.sum())
    while (remaining := hue_counts * ~_match_hues(channels, painted, config)).sum() >= min_count:
        painted.append(int(colours[np.argmax(remaining * saturations.astype(float) ** 2)]))
    levels = get_brightness(colours)
    brightest = int(get_brightness(np.array(painted or [0], np.uint32)).max())
    if levels.max() > brightest + config.max_overshoot:
        painted.append(int(colours[np.argmax(pixel_counts * (levels > (brightest + levels.max()) / 2))]))
    return painted


def _merge_histograms(histograms: Sequence[MaskHistogram]) -> tuple[Values, NDArray[np.float64], NDArray[np.float64]]:
    colours, indices = np.unique(np.concatenate([item.colours for item in histograms]), return_inverse=True)
    flat_counts = np.bincount(indices, np.concatenate([item.flat_counts for item in histograms]))
    pixel_counts = np.bincount(indices, np.concatenate([item.pixel_counts for item in histograms]))
    return colours, np.asarray(flat_counts, np.float64), np.asarray(pixel_counts, np.float64)


def _match_hues(channels: NDArray[np.int32], paints: list[int], config: QuantisationConfig) -> NDArray[np.bool_]:
    """Return, for each row of the (N, 3) `channels`, whether it has the hue of any of `paints`."""

    def get_hue_vectors(colours: NDArray[np.int32]) -> NDArray[np.float64]:
        chroma = (colours - colours.mean(axis=1, keepdims=True)) * (np.ptp(colours, axis=1)[:, None] > config.tolerance)
        return np.asarray(chroma / np.linalg.norm(chroma, axis=1, keepdims=True).clip(1))

    cosines = get_hue_vectors(channels) @ get_hue_vectors(split_channels(paints)).T
    return np.asarray((cosines > config.min_hue_cosine).any(axis=1))


def find_nearest_colours(colours: Values, painted_colours: Sequence[int]) -> NDArray[np.intp]:
    """Return, for each of `colours`, the index of the nearest of `painted_colours`."""
    channels = split_channels(colours)
    distances = [np.square(channels - paint).sum(axis=1) for paint in split_channels(list(painted_colours))]
    return np.asarray(np.argmin(distances, axis=0), np.intp)


def remove_edge_halos(
    paint_indices: NDArray[np.uint8],
    contrast: NDArray[np.uint8],
    paint_contrasts: Sequence[int],
    config: QuantisationConfig = QUANTISATION_CONFIG,
) -> None:
    """Reassign in place the blurred edge of a strong paint, which passes through the colours of weaker paints.

    `paint_indices` is (H, W), with 0 for the background. `contrast` is (H, W), and `paint_contrasts` has an item for
    each paint; both are differences from the background.
    """
    neighbourhood = np.ones((2 * config.edge_radius_px + 1,) * 2, np.uint8)
    for weak, weak_contrast in enumerate(paint_contrasts):
        is_weak = (paint_indices == weak).astype(np.uint8)
        if not weak or not is_weak.any():
            continue
        is_thin = is_weak > cv2.morphologyEx(is_weak, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        for strong, strong_contrast in enumerate(paint_contrasts):
            if strong_contrast > weak_contrast + config.tolerance:
                is_halo = is_thin & (cv2.dilate((paint_indices == strong).astype(np.uint8), neighbourhood) > 0)
                paint_indices[is_halo] = np.where(contrast[is_halo] > strong_contrast / 2, strong, 0)
