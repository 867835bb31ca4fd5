"""The masks that ctds writes: palette PNGs of class indices."""

import hashlib
import io
import struct
import zlib
from pathlib import Path

import numpy as np
import PIL.Image

from ctds.arrays import IGNORE, Mask
from ctds.errors import ProjectError
from ctds.io.image_tags import PNG_SIGNATURE, encode_png_chunk

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
_CLASS_COLOURS = [
    (213, 94, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (0, 114, 178),
    (230, 159, 0),
]

PALETTE: tuple[tuple[int, int, int], ...] = (
    (0, 0, 0),
    *(_CLASS_COLOURS[index % len(_CLASS_COLOURS)] for index in range(IGNORE - 1)),
    (128, 128, 128),
)
"""RGB by class index: black for background, grey for `IGNORE`."""

MASK_HEADER_SIZE = 1024
"""The leading bytes of a file that `is_own_mask` needs."""

_PALETTE_BYTES = bytes(value for colour in PALETTE for value in colour)

# A prediction has a marker and a digest of its pixels in place of the colours of indices 247 to 254. Editors and
# imaging libraries keep a palette where they drop metadata.
_MARKER = b"ctds:mdl"
_DIGEST_SIZE = 16
_MARKER_OFFSET = 3 * IGNORE - len(_MARKER) - _DIGEST_SIZE
_PALETTE_PREFIX = b"PLTE" + _PALETTE_BYTES[:_MARKER_OFFSET]


def encode_mask(mask: Mask) -> bytes:
    """Return a palette PNG. Equal masks give equal bytes, whichever imaging library is installed."""
    return _encode_palette_png(mask, _PALETTE_BYTES)


def encode_prediction(mask: Mask) -> bytes:
    """Return a palette PNG like `encode_mask`'s, whose palette marks it as a model's."""
    marker = _MARKER + compute_pixel_digest(mask)
    return _encode_palette_png(mask, _PALETTE_BYTES[:_MARKER_OFFSET] + marker + _PALETTE_BYTES[3 * IGNORE :])


def compute_pixel_digest(mask: Mask) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(mask, np.uint8).data).digest()[:_DIGEST_SIZE]


def find_predicted_digest(palette: bytes) -> bytes | None:
    """Return the `compute_pixel_digest` that `encode_prediction` stored in `palette`, which holds RGB triples."""
    is_marked = palette.startswith(_MARKER, _MARKER_OFFSET)
    return palette[_MARKER_OFFSET + len(_MARKER) :][:_DIGEST_SIZE] if is_marked else None


def _encode_palette_png(mask: Mask, palette: bytes) -> bytes:
    height, width = mask.shape
    rows = np.zeros((height, 1 + width), np.uint8)  # each row starts with its filter type: 0, none
    rows[:, 1:] = mask
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    return b"".join(
        [
            PNG_SIGNATURE,
            encode_png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0)),
            encode_png_chunk(b"PLTE", palette),
            encode_png_chunk(b"IDAT", compressor.compress(rows.data) + compressor.flush()),
            encode_png_chunk(b"IEND", b""),
        ]
    )


def is_own_mask(data: bytes) -> bool:
    """Return True if the file that starts with `data` has ctds's palette, which no photograph has."""
    return data.find(_PALETTE_PREFIX, 0, MASK_HEADER_SIZE) >= 0


def holds_own_mask(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return is_own_mask(file.read(MASK_HEADER_SIZE))
    except OSError:
        return False


def read_mask(path: Path) -> Mask:
    """Return the class indices of a mask that `encode_mask` wrote."""
    try:
        with PIL.Image.open(io.BytesIO(path.read_bytes()), formats=["PNG"]) as file:
            return np.array(file)
    except (OSError, SyntaxError, ValueError) as error:
        raise ProjectError(f"The mask {path} is missing or damaged. Run `ctds check`.") from error
