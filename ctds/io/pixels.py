"""Conversion of a decoder's output to the upright 8-bit pixels that a viewer shows."""

from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from ctds.arrays import Floats, Image
from ctds.errors import InputError
from ctds.io.depth import EIGHT_BITS, BitDepth, Samples, choose_bit_depth, collect_used_bits, scale_to_8_bits
from ctds.io.times import CaptureTime


@dataclass(frozen=True, slots=True)
class RawImage:
    """One image, page or frame as it is stored."""

    samples: Samples
    declared_bits: int | None = None
    """The significant bits of uint16 samples, if the file states them."""
    opacity: Floats | None = None
    """(H, W) from 0 to 1, for uint16 samples. uint8 samples are already composited."""
    orientation: int = 1
    """The EXIF orientation that makes `samples` upright."""
    original_time: CaptureTime | None = None
    modified_time: CaptureTime | None = None


@dataclass(frozen=True, slots=True)
class Decoded:
    image: Image
    bits: int
    """8, or the depth that 16-bit samples were scaled from."""
    orientation: int
    """The EXIF orientation that was applied, 1 to 8."""
    samples: Samples
    """`image` before it was scaled to 8 bits."""
    is_depth_inferred: bool
    """Neither the file nor the caller stated `bits`."""
    original_time: CaptureTime | None
    """EXIF DateTimeOriginal."""
    modified_time: CaptureTime | None
    """EXIF DateTime, which an editor or converter overwrites."""

    @property
    def time(self) -> float | None:
        """The time in the metadata, in seconds. `choose_capture_time` also considers the file name."""
        capture_time = self.original_time or self.modified_time
        return capture_time.seconds if capture_time else None


def choose_image_depth(raw: RawImage, name: str, stated_bits: int | None) -> BitDepth:
    """Return the depth of a file whose only image is `raw`."""
    if raw.samples.dtype == np.uint8:
        return EIGHT_BITS
    return choose_bit_depth(collect_used_bits([raw.samples]), name, stated_bits, raw.declared_bits)


def render_image(raw: RawImage, depth: BitDepth) -> Decoded:
    """Return `raw` upright, over white and scaled from `depth`, which does not apply to uint8 samples."""
    samples = raw.samples
    if samples.dtype == np.uint8:
        samples, depth = grey_if_colourless(cast(Image, samples)), EIGHT_BITS
    elif raw.opacity is not None:
        white, opacity = 2**depth.bits - 1, raw.opacity if samples.ndim == 2 else raw.opacity[..., None]
        samples = np.rint(white + (samples.astype(np.float32) - white) * opacity).astype(np.uint16)
    samples = cast(Samples, orient(cast(Image, samples), raw.orientation))
    image = scale_to_8_bits(samples, depth.bits)
    return Decoded(image, depth.bits, raw.orientation, samples, depth.is_inferred, raw.original_time, raw.modified_time)


def orient[Scalar: np.generic](pixels: NDArray[Scalar], orientation: int) -> NDArray[Scalar]:
    """Return an image or a mask upright, given the EXIF `orientation` that it is stored under."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)


def grey_if_colourless(image: Image) -> Image:
    """Return one channel in place of three equal ones, as a monochrome camera often writes them."""
    if image.ndim == 2 or np.ptp(image[::32, ::32], axis=2).any():
        return image
    red, green, blue = cv2.split(image)
    return cast(Image, red) if np.array_equal(red, green) and np.array_equal(red, blue) else image


def composite_over_white(pixels: Image, to_rgb: int = cv2.COLOR_RGBA2RGB) -> Image:
    """Return the RGB image of (H, W, 4) `pixels` over white. `to_rgb` is the OpenCV code for their channel order."""
    opacity = cv2.cvtColor(cv2.extractChannel(pixels, 3), cv2.COLOR_GRAY2RGB)
    inverted = ~cast(Image, cv2.cvtColor(pixels, to_rgb))
    return ~cast(Image, cv2.multiply(inverted, opacity, scale=1 / 255))


def convert_pillow_image(file: PIL.Image.Image) -> Image:
    """Return an 8-bit image of any mode as grey or RGB pixels, over white."""
    if file.has_transparency_data:
        return composite_over_white(np.asarray(file.convert("RGBA")))
    mode = "L" if file.mode in ("1", "L") else "RGB"
    return np.array(file if file.mode == mode else file.convert(mode))


def convert_to_uint16(values: NDArray[Any], name: str) -> NDArray[np.uint16]:
    """Return `values` as native uint16, or raise `InputError` if they do not fit."""
    if values.dtype != np.uint16 and (values.dtype.kind not in "iu" or values.min() < 0 or values.max() > 65535):
        raise InputError(f"{name} holds floating-point, negative or 32-bit values. Save it with 8 or 16 bits.")
    return values.astype(np.uint16, copy=False)
