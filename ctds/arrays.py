"""The array types that modules exchange."""

import numpy as np
from numpy.typing import NDArray

type Image = NDArray[np.uint8]
"""Upright 8-bit pixels: (H, W) when grey, (H, W, 3) in RGB order when colour."""

type Mask = NDArray[np.uint8]
"""(H, W) class indices at the image's full size: 0 is background, 1 the first class, and `IGNORE` is left out."""

type Binary = NDArray[np.bool_]
type Floats = NDArray[np.float32]

IGNORE = 255


def foreground(mask: Mask) -> Binary:
    """Where the mask holds any class."""
    found: Binary = (mask != 0) & (mask != IGNORE)
    return found
