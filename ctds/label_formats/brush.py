"""Label Studio's brush RLE, which is not COCO's.

It is one bit stream over the row-major RGBA values of the image, whose alpha is the mask. A header gives the number
of values, their size and four widths. Each block then has a flag bit, two bits that choose a width, its length less
one in that width, and either one value to repeat (flag 1) or all of its values (flag 0).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Binary
from ctds.errors import InputError

type Integers = NDArray[np.int64]

MAX_RLE_BYTES = 8_000_000
"""A 1.3 MP image of pure noise, with soft edges, takes under 3 million."""

_CHANNELS = 4
_WIDTHS = np.array([3, 4, 8, 16])
_LONGEST_RUN = 1 << 16
_HEADER = np.array([32, 5, 4, 4, 4, 4])
_HEADER_BITS = int(_HEADER.sum())
OPAQUE = 128
"""The least alpha that counts. A lower one would widen every soft-edged stroke by a pixel."""


def encode_brush(binary: Binary) -> list[int]:
    """The bytes that the editor itself writes for an (H, W) mask."""
    flat = binary.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    runs = np.diff(starts, append=flat.size) * _CHANNELS
    pieces = -(-runs // _LONGEST_RUN)
    lengths = np.full(pieces.sum(), _LONGEST_RUN)
    lengths[pieces.cumsum() - 1] = runs - (pieces - 1) * _LONGEST_RUN
    choice = np.searchsorted(1 << _WIDTHS, lengths)
    heads = ((0b100 | choice) << _WIDTHS[choice]) | (lengths - 1)
    blocks = (heads << 8) | (np.repeat(flat[starts], pieces) * 255)

    fields = np.concatenate([[flat.size * _CHANNELS, 8 - 1], _WIDTHS - 1, blocks]).astype(">u4")
    sizes = np.concatenate([_HEADER, 3 + _WIDTHS[choice] + 8])
    bits = np.unpackbits(fields.view(np.uint8)).reshape(-1, 32)
    return list(np.packbits(bits[np.arange(32) >= 32 - sizes[:, None]]).tobytes())


def decode_brush(rle: Sequence[int], width: int, height: int) -> Binary:
    """The (height, width) mask of the pixels that are at least half opaque."""
    stream = _Stream(rle)
    total, value_size, *_ = header = stream.read(_HEADER.cumsum() - _HEADER, _HEADER)
    if stream.size < _HEADER_BITS or value_size != 8 - 1:
        raise InputError("a brush region is damaged: it does not start as Label Studio's RLE does")
    if total != width * height * _CHANNELS:
        raise InputError(f"a brush region has {total // _CHANNELS} pixels, but the image is {width}x{height}")

    values, ends = _runs(stream, header[2:] + 1)
    last = int(np.searchsorted(ends, total))
    if last == len(ends):
        raise InputError("a brush region is damaged: its RLE ends too soon")
    # Alpha is each pixel's last value, so a run decides the pixels that end within it.
    pixels = np.diff(np.minimum(ends[: last + 1], total) // _CHANNELS, prepend=0)
    return np.repeat(values[: last + 1] >= OPAQUE, pixels).reshape(height, width)


class _Stream:
    """Bits, most significant first, that can be read at many places at once."""

    def __init__(self, rle: Sequence[int]) -> None:
        if len(rle) > MAX_RLE_BYTES:
            raise InputError(f"a brush region has an RLE of {len(rle):,} bytes, and the limit is {MAX_RLE_BYTES:,}")
        try:
            self.padded = bytes(rle) + bytes(16)
        except TypeError, ValueError:
            raise InputError("a brush region is damaged: its RLE is not a list of bytes") from None
        self.size = 8 * len(rle)
        self._words = np.ndarray(len(rle) + 8, ">i8", self.padded, strides=(1,))

    def read(self, at: Integers, bits: Integers | int) -> Integers:
        values: Integers = (self._words[at >> 3] >> (64 - (at & 7) - bits)) & ((1 << bits) - 1)
        return values

    def read_one(self, at: int, bits: int) -> int:
        word = int.from_bytes(self.padded[at >> 3 : (at >> 3) + 4])
        return (word >> (32 - (at & 7) - bits)) & ((1 << bits) - 1)


def _runs(stream: _Stream, widths: Integers) -> tuple[Integers, Integers]:
    """Each run's value, and the number of values up to its end. A literal value is a run of one."""
    starts = _block_starts(stream, widths.tolist())
    repeats = stream.read(starts, 1) == 1
    width = widths[stream.read(starts + 1, 2)]
    lengths = stream.read(starts + 3, width) + 1
    stored = np.where(repeats, 1, lengths)
    at = np.repeat(starts + 3 + width - 8 * (stored.cumsum() - stored), stored) + 8 * np.arange(stored.sum())
    return stream.read(at, 8), np.repeat(np.where(repeats, lengths, 1), stored).cumsum()


def _block_starts(stream: _Stream, widths: list[int]) -> Integers:
    """Where each whole block starts. Only this walk is sequential, so it does no more than look up each step."""
    bits = np.unpackbits(np.frombuffer(stream.padded, np.uint8))
    heads = (bits[:-2] * 4 + bits[1:-1] * 2 + bits[2:]).tobytes()
    repeat_steps = [0] * 4 + [3 + width + 8 for width in widths]

    def literal_step(at: int) -> int:
        width = widths[heads[at]]
        return 3 + width + 8 * (stream.read_one(at + 3, width) + 1)

    starts, at, end = [], _HEADER_BITS, stream.size
    while at < end:
        starts.append(at)
        at += repeat_steps[heads[at]] or literal_step(at)
    return np.array(starts if at == end else starts[:-1], np.int64)
