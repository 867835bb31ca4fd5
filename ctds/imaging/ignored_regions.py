"""Hiding ignored regions from a trainer whose label format cannot mark them."""

import cv2
import numpy as np

from ctds.arrays import IGNORE, Image, Mask, foreground

OUTLINE_WIDTH_PX = 5
"""Ignored pixels this near to a class are its uncertain outline. Filling them would draw the label into the image."""


def fill_ignored_regions(image: Image, mask: Mask) -> Image:
    """Return `image`, (H, W) or (H, W, 3), with the pixels that `mask` ignores set to the median background colour."""
    if mask.max() != IGNORE:
        return image
    kernel = np.ones((2 * OUTLINE_WIDTH_PX + 1,) * 2, np.uint8)
    is_outline = cv2.dilate(foreground(mask).astype(np.uint8), kernel) != 0
    background = image[mask == 0]
    filled = image.copy()
    filled[(mask == IGNORE) & ~is_outline] = np.median(background, axis=0) if len(background) else 128
    return filled
