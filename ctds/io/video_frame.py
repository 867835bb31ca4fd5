"""Conversion of a decoded video frame to the pixels that a player shows."""

from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av
import av.filter
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from ctds.arrays import Image
from ctds.io.depth import Samples
from ctds.io.limits import check_pixels
from ctds.io.pixels import RawImage

_PLANAR_8_BIT_FORMATS = {f"{prefix}{chroma}p" for prefix in ("yuv", "yuvj") for chroma in (411, 420, 422, 444)}
# From the signs of the elements a, b, c and d of FFmpeg's display matrix to the EXIF orientation.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def get_component_bits(pixel_format: av.VideoFormat) -> int:
    """Return the bits of each sample of `pixel_format`."""
    if pixel_format.is_bayer:
        return pixel_format.bits_per_pixel
    return max(component.bits for component in pixel_format.components)


def is_grey_format(pixel_format: av.VideoFormat) -> bool:
    return len(pixel_format.components) <= 2 and not pixel_format.has_palette


def get_declared_bits(pixel_format: av.VideoFormat) -> int | None:
    """Return the significant bits of `pixel_format`, or None for 16-bit grey or RGB, which cameras often underfill."""
    bits = get_component_bits(pixel_format)
    return None if bits == 16 and (pixel_format.is_rgb or is_grey_format(pixel_format)) else min(bits, 16)


@dataclass(frozen=True, slots=True)
class FrameConverter:
    """Converts the frames of one video. It reuses FFmpeg's scalers, which are slow to create."""

    name: str
    pixel_aspect: float
    colour_scaler: VideoReformatter
    grey_scaler: VideoReformatter

    def read_luminance(self, frame: av.VideoFrame) -> Samples:
        """Return the stored (H, W) luminance, at the depth of `read_samples`. It is cheaper than `read_image`."""
        if frame.format.name not in _PLANAR_8_BIT_FORMATS or frame.planes[0].line_size < 0:
            return self._convert_format(self.grey_scaler, frame, is_grey=True)
        plane = frame.planes[0]
        luminance = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[: frame.height, : frame.width]
        if frame.color_range == ColorRange.JPEG:
            return luminance
        return cast(Image, cv2.convertScaleAbs(luminance, alpha=255 / 219, beta=-16 * 255 / 219))

    def read_samples(self, frame: av.VideoFrame) -> Samples:
        """Return the stored grey or RGB samples, at the depth of their pixel format."""
        return self._convert_format(self.colour_scaler, frame, is_grey=is_grey_format(frame.format))

    def read_image(self, previous: av.VideoFrame, frame: av.VideoFrame, following: av.VideoFrame) -> RawImage:
        """Return `frame` deinterlaced with its two neighbours, with square pixels and its orientation."""
        samples = self.read_samples(_deinterlace(previous, frame, following) if frame.interlaced_frame else frame)
        width = round(frame.width * self.pixel_aspect)
        if width != frame.width:
            check_pixels(width, frame.height, self.name)
            interpolation = cv2.INTER_LINEAR if width > frame.width else cv2.INTER_AREA  # neither overshoots the depth
            samples = cast(Samples, cv2.resize(samples, (width, frame.height), interpolation=interpolation))
        return RawImage(samples, orientation=_get_orientation(frame))

    @staticmethod
    def _convert_format(scaler: VideoReformatter, frame: av.VideoFrame, *, is_grey: bool) -> Samples:
        bits = min(get_component_bits(frame.format), 16)
        grey_format, colour_format = ("gray", "rgb24") if bits <= 8 else ("gray16le", "rgb48le")
        # Untagged grey is full range, as machine-vision cameras write it.
        source_range = "JPEG" if is_grey_format(frame.format) and not frame.color_range else None
        converted = scaler.reformat(
            frame,
            format=grey_format if is_grey else colour_format,
            src_color_range=source_range,
            dst_color_range="JPEG",
            interpolation="BICUBIC",
            threads=1,
        )
        samples = cast(Image, converted.to_ndarray())
        if 8 < bits < 16:
            return cast(Samples, cv2.multiply(samples, (2**bits - 1,) * 4, scale=1 / 65535))
        return np.ascontiguousarray(samples)


def _deinterlace(previous: av.VideoFrame, frame: av.VideoFrame, following: av.VideoFrame) -> av.VideoFrame:
    """Return the first field of `frame` at full height. Static regions keep the detail of both fields."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 25))
    graph.link_nodes(source, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")).configure()
    for neighbour in previous, frame, following:
        is_compatible = (neighbour.width, neighbour.height) == (frame.width, frame.height)
        graph.vpush(neighbour if is_compatible and neighbour.format.name == frame.format.name else frame)
    graph.vpull()
    return graph.vpull()


def _get_orientation(frame: av.VideoFrame) -> int:
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return 1
    matrix = np.frombuffer(bytes(side_data), np.int32)[[0, 1, 3, 4]].astype(float)
    a, b, c, d = (int(value) for value in np.sign(matrix) * (np.abs(matrix) > np.abs(matrix).max() / 100))
    return _ORIENTATIONS.get((a, b, c, d), 1)
