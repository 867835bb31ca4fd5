"""Decoding and encoding of still images."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from ctds.arrays import Image
from ctds.errors import InputError, reading
from ctds.io.depth import Samples
from ctds.io.limits import check_image_bytes, check_pixels, too_many_pixels
from ctds.io.pixels import (
    Decoded,
    RawImage,
    choose_image_depth,
    composite_over_white,
    convert_pillow_image,
    convert_to_uint16,
    orient,
    render_image,
)
from ctds.io.times import parse_exif_time

__all__ = [
    "DECODE_ERRORS",
    "IMAGE_SUFFIXES",
    "PILLOW_FORMATS",
    "TIFF_SUFFIXES",
    "Decoded",
    "decode_image",
    "decode_raw_image",
    "encode_jpeg",
    "encode_png",
    "orient",
    "read_image_bytes",
    "refusing_damage",
]

TIFF_SUFFIXES = frozenset({".tif", ".tiff", ".btf", ".tf8"})
IMAGE_SUFFIXES = TIFF_SUFFIXES.union(
    (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".webp", ".gif", ".pgm", ".ppm", ".pnm"),
    (".avif", ".heic", ".heif", ".hif"),
)
PILLOW_FORMATS = ["PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF"]
DECODE_ERRORS = (
    *(OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, ArithmeticError, RuntimeError),
    *(struct.error, cv2.error),
)
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_OPENCV_PNG_FLAGS = {"L": cv2.IMREAD_GRAYSCALE, "RGB": cv2.IMREAD_COLOR_RGB, "RGBA": cv2.IMREAD_UNCHANGED}
_IGNORED_PNG_METADATA = {"dpi", "gamma", "srgb", "chromaticity", "Software"}
_MAX_UNCHECKED_BYTES = 16_000_000  # a smaller file is read at once, which saves parsing its header twice

# Pillow warns of odd metadata and of large images. What matters of either is raised here, with the file's name.
warnings.filterwarnings("ignore", module=r"PIL\.(Image|TiffImagePlugin|JpegImagePlugin)$")


def read_image_bytes(path: Path, name: str | None = None) -> bytes:
    """Return the contents of an image file. A large one is first checked by its size and header. Errors use `name`."""
    name = name or str(path)
    with reading(name), path.open("rb") as file:
        byte_count = file.seek(0, io.SEEK_END)
        check_image_bytes(byte_count, name)
        if byte_count > _MAX_UNCHECKED_BYTES:
            with refusing_damage(name):
                _check_header(file, name)
        file.seek(0)
        return file.read()


def decode_image(data: bytes, name: str, bits: int | None = None) -> Decoded:
    """Return the pixels that a viewer shows: upright, and with transparency over white. Of several pages, the first.

    `bits` states the depth of 16-bit samples; see `choose_bit_depth`. They are never stretched to their own range,
    which would turn an empty frame into noise.
    """
    raw = decode_raw_image(data, name)
    return render_image(raw, choose_image_depth(raw, name, bits))


def decode_raw_image(data: bytes, name: str) -> RawImage:
    """Return the samples and metadata of the first image in `data`. The format is recognised by content."""
    with refusing_damage(name):
        if data.startswith(_TIFF_SIGNATURES):
            from ctds.io.tiff import TiffReader

            return TiffReader(io.BytesIO(data), name).read_frame(0)
        if _is_bit_field_bmp(data):
            return RawImage(_decode_bit_field_bmp(data, name))
        if data.startswith(b"\xff\xd8"):
            data = data.rstrip(b"\0")  # an interrupted copy ends in zeros, which libjpeg would decode as pixels
        file = _open_with_pillow(io.BytesIO(data), data[:64], name)
        if file.format == "PNG":
            if (pixels := _decode_plain_png(file, data)) is not None:
                return RawImage(pixels)
            file.verify()  # decoding alone skips the checksums
            file = _open_with_pillow(io.BytesIO(data), data[:64], name)
        return _add_exif_metadata(_decode_samples(file, data, name), file)


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Convert the exceptions of a decoder to an `InputError` about the file `name`."""
    try:
        yield
    except PIL.Image.DecompressionBombError as error:
        raise too_many_pixels(name) from error
    except PIL.UnidentifiedImageError as error:
        formats = "PNG, JPEG, BMP, TIFF, WebP, GIF, PGM, AVIF or HEIC"
        raise InputError(f"{name} is damaged, or is not a {formats} image.") from error
    except DECODE_ERRORS as error:
        raise InputError(f"{name} is damaged or truncated. Copy it again from its source.") from error


def _check_header(file: BinaryIO, name: str) -> None:
    file.seek(0)
    header = file.read(64)
    file.seek(0)
    if header.startswith(_TIFF_SIGNATURES):
        from ctds.io.tiff import TiffReader

        TiffReader(file, name).check_frame(0)
    elif not _is_bit_field_bmp(header):
        _open_with_pillow(file, header, name)


def _open_with_pillow(stream: BinaryIO, header: bytes, name: str) -> ImageFile:
    """Parse the header of `stream`, whose first bytes are `header`, and check the image size."""
    file: ImageFile
    if header[4:8] == b"ftyp" and b"avif" not in header and b"avis" not in header:
        from pi_heif import HeifImageFile

        file = HeifImageFile(stream)
    else:
        file = PIL.Image.open(stream, formats=PILLOW_FORMATS)
    check_pixels(*file.size, name)
    return file


def _list_png_chunks(data: bytes) -> set[bytes]:
    """Return the chunk types. Raises if a chunk overruns the file, since OpenCV would allocate its stated length."""
    chunk_types: set[bytes] = set()
    offset = 8
    while b"IEND" not in chunk_types:
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        if offset + length > len(data):
            raise EOFError
        chunk_types.add(chunk_type)
        offset += 12 + length
    return chunk_types


def _decode_plain_png(file: ImageFile, data: bytes) -> Image | None:
    """Return the pixels of an 8-bit grey, RGB or RGBA PNG with no relevant metadata, and None for any other.

    OpenCV decodes it in one call. Pillow acquires the GIL for each 8 KB chunk, which halves the speed of two threads.
    """
    is_plain = file.mode in _OPENCV_PNG_FLAGS and data[24] == 8 and file.info.keys() <= _IGNORED_PNG_METADATA
    if b"eXIf" in _list_png_chunks(data) or not is_plain:
        return None
    pixels = cast("Image | None", cv2.imdecode(np.frombuffer(data, np.uint8), _OPENCV_PNG_FLAGS[file.mode]))
    return composite_over_white(pixels, cv2.COLOR_BGRA2RGB) if pixels is not None and file.mode == "RGBA" else pixels


def _decode_samples(file: ImageFile, data: bytes, name: str) -> RawImage:
    if file.format == "PNG" and data[24] == 16:
        # A writer that states the significant bits has scaled them up to the full range.
        declared_bits = 16 if data.find(b"sBIT", 0, file.tile[0].offset) >= 0 else None
        file.load()  # detects corruption that OpenCV ignores
        return _decode_high_bit_depth(file, data, name, declared_bits)
    if file.format == "PPM":
        decoder_arguments: Any = file.tile[0].args
        max_value = int(decoder_arguments[-1]) if isinstance(decoder_arguments, tuple) else 0
        if max_value > 255 or file.mode in ("I", "F"):
            return _decode_high_bit_depth(file, data, name, max_value.bit_length() if 255 < max_value < 65535 else None)
    return RawImage(convert_pillow_image(file))


def _decode_high_bit_depth(file: ImageFile, data: bytes, name: str, declared_bits: int | None) -> RawImage:
    if file.mode in ("RGB", "RGBA") or file.format == "PPM":  # Pillow truncates these to 8 bits, or rescales them
        values = cv2.imdecodemulti(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED, None, (0, 1))[1][0]
    else:
        values = np.array(file)
    samples = convert_to_uint16(values, name)
    if samples.ndim == 2:
        transparent_value = file.info.get("transparency")
        opacity = None if transparent_value is None else (samples != transparent_value).astype(np.float32)
        return RawImage(samples, declared_bits, opacity)
    opacity = (samples[..., 3] / 65535).astype(np.float32) if samples.shape[2] == 4 else None
    return RawImage(np.ascontiguousarray(samples[..., 2::-1]), declared_bits, opacity)


def _add_exif_metadata(raw: RawImage, file: ImageFile) -> RawImage:
    """Malformed EXIF data is skipped, as a viewer skips it."""
    with suppress(*DECODE_ERRORS):
        exif = file.getexif()
        if exif.get(Tag.Orientation) in range(2, 9):
            raw = replace(raw, orientation=int(exif[Tag.Orientation]))
        get_tag = exif.get_ifd(IFD.Exif).get
        original = get_tag(Tag.DateTimeOriginal), get_tag(Tag.SubsecTimeOriginal), get_tag(Tag.OffsetTimeOriginal)
        modified = exif.get(Tag.DateTime), get_tag(Tag.SubsecTime), get_tag(Tag.OffsetTime)
        if original[0] or modified[0]:
            raw = replace(raw, original_time=parse_exif_time(*original), modified_time=parse_exif_time(*modified))
    return raw


def _is_bit_field_bmp(header: bytes) -> bool:
    return header.startswith(b"BM") and header[14] == 40 and header[28:31] == b"\x20\0\x03"


def _decode_bit_field_bmp(data: bytes, name: str) -> Image:
    """Decode a 32-bit BMP whose channels are given by bit masks. Pillow rejects most, and OpenCV misreads them."""
    offset, width, height, *masks = struct.unpack_from("<I4xIi28x3I", data, 10)
    check_pixels(width, abs(height), name)
    words = np.frombuffer(data, "<u4", width * abs(height), offset).reshape(-1, width)[:: -1 if height > 0 else 1]
    return np.dstack([np.rint((words & mask) * (255 / max(mask, 1))) for mask in masks]).astype(np.uint8)


def encode_png(image: Samples) -> bytes:
    return _encode_image(".png", image, [])


def encode_jpeg(image: Image, quality: int) -> bytes:
    return _encode_image(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])


def _encode_image(suffix: str, image: Samples, parameters: list[int]) -> bytes:
    pixels = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, pixels, parameters)[1].tobytes()
