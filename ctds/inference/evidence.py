"""What a prediction says about how much an image's label would teach."""

import numpy as np

from ctds.arrays import IGNORE, Floats, Mask, foreground
from ctds.records import Record

DOUBT_FROM = 0.1
"""Pixels below this probability count for nothing, so that a million of them cannot drown a few doubtful branches."""


class Evidence(Record):
    area: int
    """Pixels predicted as trace."""
    kind: int
    """The class of most of them, and 0 when there are none."""
    doubt: float
    """Bits of entropy, summed over the pixels above `DOUBT_FROM`: about how many the model cannot decide."""
    embedding: tuple[float, ...] = ()
    """The image as the network's deep stages see it."""

    @property
    def confidence(self) -> float:
        """From 0 to 1."""
        return (self.area + 1) / (self.area + self.doubt + 1)


def weigh(mask: Mask, probability: Floats | None = None, embedding: Floats | None = None) -> Evidence:
    """Sum up a predicted mask. With no probabilities, as from the threshold, all of it is in doubt."""
    classes = mask[foreground(mask)]
    area, kind = len(classes), int(np.bincount(classes, minlength=1).argmax())
    if probability is None or embedding is None:
        return Evidence(area=area, kind=kind, doubt=area)
    p = np.minimum(probability[(probability > DOUBT_FROM) & (mask != IGNORE)], 1 - 1e-6)
    doubt = -float((p * np.log2(p) + (1 - p) * np.log2(1 - p)).sum())
    return Evidence(area=area, kind=kind, doubt=doubt, embedding=embedding.astype(float).round(3).tolist())
