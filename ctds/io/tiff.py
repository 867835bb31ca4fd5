"""The frames of a TIFF file, decoded by tifffile."""

import logging
import math
import struct
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, BinaryIO, cast

import numpy as np
import PIL.Image
import tifffile
from numpy.typing import NDArray
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.io.limits import check_image_bytes, check_pixels
from ctds.io.pixels import RawImage, convert_pillow_image, convert_to_uint16, orient
from ctds.io.stack_times import read_imagej_times, read_ome_times
from ctds.io.times import parse_exif_time

# What matters of tifffile's messages is raised here, with the file's name.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_SENSOR_BITS = {2**bits - 1: bits for bits in (10, 12, 14, 16)}
_DIRECT_PHOTOMETRICS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
_INVERSE_ORIENTATIONS = {6: 8, 8: 6}


class TiffReader:
    """The full-resolution images of an open TIFF file. Call it within `refusing_damage`."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name
        # Without these flags, tifffile opens the other files of an OME data set and replaces pages by stubs.
        self._tiff = tifffile.TiffFile(file, is_ome=False, is_scanimage=False, is_lsm=False, is_ndpi=False)
        self._imagej_metadata = self._tiff.imagej_metadata or {}
        self.is_truncated = False
        """The file refers to pages that it does not hold."""
        self._page_indices = self._list_pages()
        self._contiguous_count = self._count_contiguous_planes()
        is_composite = (self._imagej_metadata.get("mode"), self._imagej_metadata.get("channels")) == ("composite", 3)
        self._planes_per_frame = 3 if is_composite and self._get_page(0).samplesperpixel == 1 else 1
        self.frame_count = -(-(self._contiguous_count or len(self._page_indices)) // self._planes_per_frame)

    def read_times(self, fps: float | None) -> list[float] | None:
        """Return each frame's seconds from the start, by `fps` or else by the ImageJ or OME metadata, if any."""
        plane_count = self.frame_count * self._planes_per_frame
        if self._imagej_metadata:
            times = read_imagej_times(self._imagej_metadata, plane_count, fps)
        else:
            times = read_ome_times(self._tiff.pages.first.description, plane_count, fps)
        if times is None and fps:
            return [index / fps for index in range(self.frame_count)]
        return times and times[:: self._planes_per_frame]

    def is_high_bit_depth(self, index: int) -> bool:
        return int(np.max(self._get_page(index * self._planes_per_frame).bitspersample)) > 8

    def check_frame(self, index: int) -> None:
        """Raise `InputError` if the header of the frame states a size above the limits."""
        page = self._get_page(index * self._planes_per_frame)
        check_pixels(page.imagewidth, page.imagelength, self._name)
        if page.is_tiled:
            check_pixels(page.tilewidth, page.tilelength * page.tiledepth, self._name)
        check_image_bytes(page.nbytes, self._name)
        if page.imagedepth > 1:
            raise InputError(f"{self._name} holds a volume in one page. Save it with one page for each frame.")

    def read_frame(self, index: int) -> RawImage:
        self.check_frame(index)
        first_plane = index * self._planes_per_frame
        page = self._get_page(first_plane)
        orientation = page.tags.valueof("Orientation")
        orientation = int(orientation) if orientation in range(1, 9) else 1
        if page.photometric not in _DIRECT_PHOTOMETRICS:
            raw = RawImage(self._convert_colour_space(page, orientation))
        elif self._planes_per_frame == 1:
            raw = _interpret_samples(page, self._read_plane(first_plane), self._name)
        else:
            planes = np.dstack([self._read_plane(first_plane + channel) for channel in range(3)])
            raw = _interpret_samples(page, planes, self._name)
        exif = page.tags.valueof("ExifTag")
        get_tag = exif.get if isinstance(exif, dict) else {}.get
        original = get_tag("DateTimeOriginal"), get_tag("SubsecTimeOriginal"), get_tag("OffsetTimeOriginal")
        modified = page.tags.valueof("DateTime"), get_tag("SubsecTime"), get_tag("OffsetTime")
        original_time, modified_time = parse_exif_time(*original), parse_exif_time(*modified)
        return replace(raw, orientation=orientation, original_time=original_time, modified_time=modified_time)

    def _list_pages(self) -> list[int]:
        """Return the indices of the pages that are neither thumbnails nor transparency masks."""
        pages, handle = self._tiff.pages, self._tiff.filehandle
        indices: list[int] = []
        self.is_truncated = True
        with suppress(ValueError, IndexError, struct.error):
            for index in range(len(pages)):
                page = cast(TiffPage, pages[index])
                if not (page.is_reduced or page.is_mask):
                    indices.append(index)
            # tifffile ends the list without an error at an offset that it cannot follow.
            handle.seek(cast(int, pages.next_page_offset))
            self.is_truncated = (
                struct.unpack(self._tiff.tiff.offsetformat, handle.read(self._tiff.tiff.offsetsize))[0] > 0
            )
        return indices or [0]

    def _count_contiguous_planes(self) -> int:
        """Return the plane count of a stack that follows one page header, as ImageJ writes above 4 GB, or else 0."""
        page = self._tiff.pages.first
        stated_count = self._imagej_metadata.get("images", 1)
        if page.shaped_description and len(self._page_indices) == 1 and '"truncated": true' in page.shaped_description:
            stated_count = math.prod(self._tiff.series[0].shape) // page.size
        if stated_count <= len(self._page_indices) or not page.is_final:
            return 0
        stored_count = (self._tiff.filehandle.size - page.dataoffsets[0]) // page.nbytes
        if stored_count < 2 and not self.is_truncated:  # one page, saved with the description of its stack
            return 0
        self.is_truncated = stored_count < stated_count
        return int(min(stated_count, stored_count))

    def _get_page(self, plane_index: int) -> TiffPage:
        if plane_index == 0 or self._contiguous_count:
            return self._first_page
        return cast(TiffPage, self._tiff.pages[self._page_indices[plane_index]])

    @cached_property
    def _first_page(self) -> TiffPage:
        page = cast(TiffPage, self._tiff.pages[self._page_indices[0]])
        # In TIFF/EP, the only page is a thumbnail, and the image is its child.
        return cast(TiffPage, page.pages[0]) if page.is_reduced and page.pages else page

    def _read_plane(self, plane_index: int) -> NDArray[Any]:
        """Return the stored values as (H, W, samples per pixel)."""
        page, handle = self._get_page(plane_index), self._tiff.filehandle
        if self._contiguous_count:
            handle.seek(page.dataoffsets[0] + plane_index * page.nbytes)
            values = handle.read_array(self._tiff.byteorder + cast(np.dtype[Any], page.dtype).char, page.size)
        else:
            ends = [offset + count for offset, count in zip(page.dataoffsets, page.databytecounts, strict=True)]
            if page.compression != COMPRESSION.NONE and max(ends) > handle.size:
                raise EOFError  # some codecs fill in what is missing
            if page.compression not in tifffile.TIFF.DECOMPRESSORS:
                raise InputError(f"{self._name} has the unsupported TIFF compression {page.compression!r}.")
            values = page.asarray(maxworkers=1)
        separate_count, _, height, width, _ = page.shaped
        return np.moveaxis(values.reshape(separate_count, height, width, -1), 0, 2).reshape(height, width, -1)

    @cached_property
    def _pillow_file(self) -> TiffImageFile:
        self._file.seek(0)
        return TiffImageFile(self._file)

    def _convert_colour_space(self, page: TiffPage, orientation: int) -> Image:
        """Return a CMYK, YCbCr or Lab page as RGB. tifffile does not convert colour spaces, and Pillow does."""
        if page.is_subifd or page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
            raise InputError(f"{self._name} holds raw sensor data. Convert it to a grey or RGB image.")
        self._pillow_file.seek(page.index)
        # Pillow returns a TIFF page upright.
        return orient(convert_pillow_image(self._pillow_file), _INVERSE_ORIENTATIONS.get(orientation, orientation))


def _interpret_samples(page: TiffPage, values: NDArray[Any], name: str) -> RawImage:
    """Convert the (H, W, samples per pixel) `values` of a grey, RGB or palette page."""
    alpha_types = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    alpha_type = page.extrasamples[0] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    colour_count = 3 if page.photometric == PHOTOMETRIC.RGB or values.shape[2] == 3 else 1
    if values.shape[2] < colour_count:
        raise ValueError(f"an RGB page has {values.shape[2]} samples per pixel")
    has_alpha = values.shape[2] == colour_count + 1 and alpha_type in alpha_types
    stored_bits = int(np.max(page.bitspersample))
    values = convert_to_uint16(values, name) if stored_bits > 8 else values.astype(np.uint8, copy=False)
    max_value = 2 ** min(stored_bits, 16) - 1
    colours = values[..., :3] if colour_count == 3 else values[..., 0]
    opacity = (values[..., colour_count] / np.float32(max_value)) if has_alpha else None
    if page.photometric == PHOTOMETRIC.PALETTE and colour_count == 1:
        colours, stored_bits = (np.asarray(page.colormap, np.uint16).T >> 8).astype(np.uint8)[colours], 8
    elif page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = max_value - colours
    if stored_bits < 8 and isinstance(page.bitspersample, int):
        colours = np.rint(colours * (255 / max_value)).astype(np.uint8)
    if opacity is not None and alpha_type == EXTRASAMPLE.ASSOCALPHA:
        divisor = np.maximum(opacity if colours.ndim == 2 else opacity[..., None], 1e-6)
        colours = np.minimum(colours / divisor + 1e-3, max_value).astype(colours.dtype)
    if stored_bits > 8:
        # Some writers put the brightest pixel in MaxSampleValue, so only a sensor's whole range counts.
        max_sample_value = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
        return RawImage(colours, stored_bits if stored_bits < 16 else _SENSOR_BITS.get(max_sample_value), opacity)
    if opacity is not None:
        colours = convert_pillow_image(PIL.Image.fromarray(np.dstack([colours, values[..., colour_count]])))
    return RawImage(colours)
