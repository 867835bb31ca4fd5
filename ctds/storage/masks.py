"""Putting a mask into the store."""

import numpy as np

from ctds.arrays import Mask
from ctds.io.masks import encode_mask
from ctds.storage.store import Store


def store_mask(store: Store, mask: Mask, classes: int, *, durable: bool = True) -> tuple[str, tuple[int, ...]]:
    """Its hash, and the pixels of each class."""
    counts = np.bincount(mask[mask != 0], minlength=classes + 1)
    return store.put_mask(encode_mask(mask), durable=durable), tuple(counts[1 : classes + 1].tolist())
