"""The number of significant bits in 16-bit samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Image
from ctds.errors import InputError

type Samples = NDArray[np.uint8] | NDArray[np.uint16]
"""Grey or RGB pixels at the depth of their file."""


@dataclass(frozen=True, slots=True)
class BitDepth:
    bits: int
    """Samples are scaled so that 2**bits - 1 is white."""
    is_inferred: bool = False


EIGHT_BITS = BitDepth(8)


def collect_used_bits(frames: Iterable[Samples]) -> int:
    """Return the bitwise OR of the samples in `frames`. Stops early once both the top and bottom bit are set."""
    used_bits = 0
    for samples in frames:
        used_bits |= int(np.bitwise_or.reduce(samples, axis=None))
        if used_bits & 0x8001 == 0x8001:
            break
    return used_bits


def choose_bit_depth(used_bits: int, name: str, stated_bits: int | None, declared_bits: int | None) -> BitDepth:
    """Return the depth of the file `name`, given the result of `collect_used_bits` for all of its frames.

    `stated_bits` comes from the caller, and raises `InputError` if the samples exceed it. `declared_bits` comes from
    the file, and is ignored if they do.
    """
    required_bits = used_bits.bit_length()
    if stated_bits is not None:
        if not 8 <= stated_bits <= 16:
            raise InputError(f"--bit-depth must be from 8 to 16, got {stated_bits}.")
        if required_bits <= stated_bits:
            return BitDepth(stated_bits)
        if _count_padding_bits(used_bits) >= 16 - stated_bits:  # left-aligned
            return BitDepth(16)
        raise InputError(
            f"{name} holds {required_bits}-bit values, above --bit-depth {stated_bits}. "
            "State a greater depth, or omit the option."
        )
    if declared_bits is not None and required_bits <= declared_bits:
        return BitDepth(declared_bits)
    return BitDepth(_infer_bits(used_bits), is_inferred=True)


def _infer_bits(used_bits: int) -> int:
    required_bits = used_bits.bit_length()
    # Below 512, the samples are taken for a dark 12-bit frame, which a smaller depth would brighten.
    bits = 10 if required_bits == 10 else next(depth for depth in (12, 14, 16) if depth >= required_bits)
    padding_bits = _count_padding_bits(used_bits)
    if padding_bits < 2 or used_bits.bit_count() < 4:  # a few flat values are no evidence of padding
        return bits
    # Zero low bits mean left-aligned samples, unless they leave exactly the 8 bits of an image that was scaled up.
    return bits if bits - padding_bits == 8 else 12 if (bits, padding_bits) == (10, 4) else 16


def _count_padding_bits(used_bits: int) -> int:
    """Return the number of low bits that are zero in every sample."""
    return (used_bits & -used_bits).bit_length() - 1


def scale_to_8_bits(samples: Samples, bits: int) -> Image:
    """Return `samples` as uint8, with 2**bits - 1 at 255. uint8 samples are returned unchanged."""
    if samples.dtype == np.uint8:
        return cast(Image, samples)
    return cast(Image, cv2.convertScaleAbs(samples, alpha=255 / (2**bits - 1)))
