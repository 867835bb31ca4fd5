"""Another tool's mask image as runs of raw values, which are quick to count and small enough to keep."""

import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag

from ctds.arrays import IGNORE
from ctds.errors import reading
from ctds.io.images import PILLOW_FORMATS, TIFF_SUFFIXES, refusing_damage
from ctds.io.limits import check_pixels
from ctds.label_formats.documents import read_bytes

type Values = NDArray[np.uint32]
type Counts = NDArray[np.int64]
type Encoding = Literal["grey", "palette", "colour"]

WHITE = 0xFFFFFF
GREY_STEP = 0x010101
"""A grey level times this is its 0xRRGGBB."""
MAX_CLASS_INDEX = 31
"""A mask with more distinct values holds shades or instance ids, and a greater value is a grey level."""
MAX_16_BIT = 65535
_JPEG_NOISE = 20
"""The range of levels that compression adds to a flat 3x3 neighbourhood."""


@dataclass(frozen=True, slots=True)
class MaskHistogram:
    """Which values a mask holds: grey levels, palette indices or 0xRRGGBB. Each array has an item for each value."""

    size: tuple[int, int]
    encoding: Encoding
    is_lossy: bool
    values: Values
    colours: Values
    """As 0xRRGGBB."""
    pixel_counts: Counts
    run_counts: Counts
    flat_counts: Counts
    """Pixels whose 3x3 neighbourhood is flat."""
    isolated_counts: Counts
    """Pixels in runs that have the value 0 on both sides."""

    def looks_like_mask(self) -> bool:
        """Return True for a few flat colours, or nearly all black and full brightness. A photograph is neither."""
        is_few = len(self.values) <= MAX_CLASS_INDEX + 1
        if is_few and (self.encoding == "palette" or np.isin(self.colours, (0, WHITE)).any()):
            return True
        levels, tolerance = get_brightness(self.colours), 12 if self.is_lossy else 0
        is_extreme = (levels <= tolerance) | (levels >= 255 - tolerance)
        return bool(self.pixel_counts[is_extreme].sum() >= 0.6 * self.pixel_counts.sum())


@dataclass(frozen=True, slots=True)
class Runs:
    values: Values
    lengths: NDArray[np.int32]

    def expand[Scalar: np.generic](self, histogram: MaskHistogram, lookup: NDArray[Scalar]) -> NDArray[Scalar]:
        """Return the (H, W) image in which each of `histogram.values` is replaced by its item of `lookup`."""
        if histogram.values[-1] < 256:
            table = np.zeros(256, lookup.dtype)
            table[histogram.values] = lookup
            run_items = table[self.values]
        else:
            run_items = lookup[np.searchsorted(histogram.values, self.values)]
        return np.repeat(run_items, self.lengths).reshape(histogram.size[::-1])


def split_channels(colours: Values | list[int]) -> NDArray[np.int32]:
    """Return the (N, 3) red, green and blue of 0xRRGGBB."""
    return np.asarray(np.asarray(colours, np.int32)[:, None] >> (16, 8, 0) & 255, np.int32)


def get_brightness(colours: Values) -> Values:
    """Return the strongest channel, so that pure red is as much foreground as white."""
    return np.asarray(np.max([colours >> 16, colours >> 8 & 255, colours & 255], axis=0), np.uint32)


def read_mask_file(path: Path, page_index: int = 0) -> tuple[MaskHistogram, Runs]:
    """Return one mask: of a stack, that at `page_index`."""
    return next(read_mask_pages(path, page_index))


def read_mask_pages(path: Path, first_page_index: int = 0) -> Iterator[tuple[MaskHistogram, Runs]]:
    """Yield each mask of a TIFF stack, or the one mask of another file."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        yield decode_mask_file(read_bytes(path))
        return
    with (
        reading("it"),
        path.open("rb") as stream,
        refusing_damage("it"),
        PIL.Image.open(stream, formats=PILLOW_FORMATS) as file,
    ):
        for _ in itertools.islice(_seek_pages(file), first_page_index, None):
            yield _decode_page(file, is_lossy=file.format == "JPEG" or "jpeg" in str(file.info.get("compression")))


def _seek_pages(file: PIL.Image.Image) -> Iterator[None]:
    """Seek to each page that is not a thumbnail."""
    for index in range(getattr(file, "n_frames", 1)):
        file.seek(index)
        if index == 0 or not file.getexif().get(Tag.NewSubfileType, 0) & 1:
            yield


def decode_mask_file(data: bytes) -> tuple[MaskHistogram, Runs]:
    with refusing_damage("it"), PIL.Image.open(io.BytesIO(data), formats=PILLOW_FORMATS) as file:
        is_lossy = file.format in ("JPEG", "MPO", "AVIF") or (file.format == "WEBP" and b"VP8L" not in data[:64])
        return _decode_page(file, is_lossy=is_lossy)


def _decode_page(file: PIL.Image.Image, *, is_lossy: bool) -> tuple[MaskHistogram, Runs]:
    check_pixels(*file.size, "it")
    PIL.ImageOps.exif_transpose(file, in_place=True)
    encoding, samples = _read_samples(file)
    pixels = (_pack(samples) if encoding == "colour" else samples).ravel()
    starts = np.append(0, np.flatnonzero(pixels[1:] != pixels[:-1]) + 1)
    runs = Runs(pixels[starts].astype(np.uint32), np.diff(starts, append=pixels.size).astype(np.int32))
    if pixels.dtype == np.uint8:  # counting needs no sort
        bins, values = pixels[starts].astype(np.intp), np.arange(256, dtype=np.uint32)
    else:
        values, bins = np.unique(runs.values, return_inverse=True)
    run_counts = np.bincount(bins)
    used_bins = np.flatnonzero(run_counts)
    values, run_counts = values[used_bins], run_counts[used_bins]

    def count_by_value(run_pixel_counts: NDArray[Any]) -> Counts:
        return np.bincount(bins, run_pixel_counts)[used_bins].astype(np.int64)

    if encoding == "palette":
        palette, entries = np.zeros((256, 3), np.uint8), np.reshape(file.getpalette() or [], (-1, 3))[:256]
        palette[: len(entries)] = entries
        colours = _pack(palette)[values]
    elif encoding == "grey":
        colours = np.rint(values * (255 / max(int(values[-1]), 255))).astype(np.uint32) * GREY_STEP
    else:
        colours = values
    pixel_counts = flat_counts = isolated_counts = count_by_value(runs.lengths)
    # With so few values, or only class indices, there is no soft edge to tell from the regions.
    if len(values) > 3 and values[-2] > MAX_CLASS_INDEX:
        is_flat = _find_flat_pixels(samples, _JPEG_NOISE if is_lossy else 0)
        # Most of a mask is flat, so it is quicker to count the rest.
        edge_runs = np.searchsorted(starts, np.flatnonzero(~is_flat), side="right") - 1
        flat_counts = pixel_counts - np.bincount(bins[edge_runs], minlength=bins.max() + 1)[used_bins]
        padded = np.pad(runs.values, 1)
        isolated_counts = count_by_value(runs.lengths * ((padded[:-2] == 0) & (padded[2:] == 0)))
    size = (samples.shape[1], samples.shape[0])
    counts = (pixel_counts, run_counts, flat_counts, isolated_counts)
    return MaskHistogram(size, encoding, is_lossy, values, colours, *counts), runs


def _find_flat_pixels(samples: NDArray[Any], tolerance: int) -> NDArray[np.bool_]:
    image = samples if samples.dtype == np.uint8 else samples.astype(np.float32)
    gradient = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return np.asarray(reduce(np.maximum, cv2.split(gradient)) <= tolerance)


def _read_samples(file: PIL.Image.Image) -> tuple[Encoding, NDArray[np.uint8] | Values]:
    """Return (H, W) palette indices or grey levels, or (H, W, 3) colours."""
    if file.mode == "P":
        return "palette", np.asarray(file)
    if file.mode in ("1", "L"):
        return "grey", np.asarray(file.convert("L"))
    if file.mode.startswith(("I", "F")):
        stored = np.nan_to_num(np.asarray(file).astype(np.float64))
        levels = stored.clip(0, 2**32 - 1).round().astype(np.uint32)
        # Above 8 bits, -1 and 65535 take the place of 255.
        is_top = (stored == -1) | (levels == MAX_16_BIT)
        if levels[~is_top].max(initial=0) < IGNORE:
            levels[is_top] = IGNORE
        return "grey", levels

    if file.has_transparency_data:
        rgba = np.asarray(file.convert("RGBA"))
        colours, alpha = np.array(rgba[..., :3]), rgba[..., 3]
        if alpha.min() < 128 and not colours[alpha >= 128].any():  # black paint on a transparent layer
            return "grey", np.ascontiguousarray(alpha)
        colours[alpha < 128] = 0
    else:
        colours = np.asarray(file.convert("RGB"))
    red, green, blue = cv2.split(colours)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    return ("grey", np.asarray(red, np.uint8)) if is_grey else ("colour", colours)


def _pack(channels: NDArray[np.uint8] | Values) -> Values:
    red, green, blue = (channels[..., channel].astype(np.uint32) for channel in range(3))
    return np.asarray(red << 16 | green << 8 | blue, np.uint32)
