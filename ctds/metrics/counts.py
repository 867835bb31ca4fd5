"""Pixel counts of one prediction against its label. Every score is derived from these."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.arrays import IGNORE, Binary, Mask

type Confusion = NDArray[np.int64]
"""(1 + K, 1 + K) pixels: the row is the label's class, the column the predicted one, and 0 is background."""


@dataclass(frozen=True, slots=True)
class Counts:
    """One image's confusion matrix, and the same along each of the two skeletons, for clDice."""

    pixels: Confusion
    along_label: Confusion
    along_prediction: Confusion

    @property
    def labelled(self) -> int:
        """Pixels of trace in the label."""
        return int(self.pixels[1:].sum())

    @property
    def predicted(self) -> int:
        """Pixels of trace in the prediction, outside what the label ignores."""
        return int(self.pixels[:, 1:].sum())


def count(predicted: Mask, label: Mask, classes: int, *, skeletons: bool = True) -> Counts:
    """Compare two masks of `classes` classes, leaving out what either ignores.

    Skeletons take most of the time. Without them, clDice is undefined and all else is the same.
    """
    if predicted.shape != label.shape:
        raise ValueError(f"the prediction is {predicted.shape} and the label {label.shape}")
    kept = (label != IGNORE) & (predicted != IGNORE)
    in_label, in_prediction = (label != 0) & kept, (predicted != 0) & kept

    def confusion(where: Binary) -> Confusion:
        # Traces are sparse, so only their pixels are gathered.
        at = np.flatnonzero(where)
        pairs = np.ravel_multi_index((label.take(at), predicted.take(at)), (classes + 1, classes + 1))
        return np.bincount(pairs, minlength=(classes + 1) ** 2).astype(np.int64).reshape(classes + 1, -1)

    pixels = confusion(in_label | in_prediction)
    pixels[0, 0] = np.count_nonzero(kept) - pixels.sum()
    if not skeletons:
        return Counts(pixels, np.zeros_like(pixels), np.zeros_like(pixels))
    return Counts(pixels, confusion(_skeleton(in_label)), confusion(_skeleton(in_prediction)))


def _skeleton(trace: Binary) -> Binary:
    from skimage.morphology import skeletonize

    skeleton = np.zeros_like(trace)
    x, y, width, height = cv2.boundingRect(trace.view(np.uint8))
    if width:
        # Thinning sweeps its whole input once for each layer that it peels.
        box = np.s_[y : y + height, x : x + width]
        skeleton[box] = skeletonize(trace[box])
    return skeleton
