"""The thinning of Guo and Hall (Communications of the ACM 32(3), 1989), visiting only the edge that it peels.

The result equals `skimage.morphology.thin`, which scans the whole image at each step. Its quick sibling, `skeletonize`,
erases a diagonal line of even thickness altogether.
"""

from itertools import cycle

import cv2
import numpy as np

from ctds.arrays import Binary

_AROUND = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))  # (dy, dx), anticlockwise from east
_BITS = np.array([[8, 4, 2], [16, 0, 1], [32, 64, 128]], np.float32)  # a pixel's code has a bit for each of those
_SIDES = 0b01010101


def _removable(side: int) -> Binary:
    """By code, whether a pixel can go in the step that peels from neighbour `side`."""
    on = np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0, bitorder="little").astype(bool)
    on = np.roll(on, -side, axis=0)
    sides, corners = on[::2], on[1::2]
    before, after = sides | corners, corners | np.roll(sides, -1, axis=0)
    pairs = np.minimum(before.sum(axis=0), after.sum(axis=0))
    needless = ((~sides & after).sum(axis=0) == 1) & (pairs >= 2) & (pairs <= 3)
    return np.asarray(needless & ~((on[1] | on[2] | ~on[7]) & on[0]), bool)


_STEPS = (_removable(0), _removable(4))


def thin(shape: Binary) -> Binary:
    """Lines one pixel wide with the parts and holes of `shape`, (H, W), whose outermost rows and columns are empty."""
    left = shape.flatten()
    codes = np.asarray(cv2.filter2D(shape.astype(np.uint8), -1, _BITS), np.uint8).ravel()
    seen = left & (codes & _SIDES != _SIDES)
    edge = np.flatnonzero(seen)
    steps, idle = cycle(_STEPS), 0
    while idle < len(_STEPS):
        goes = next(steps)[codes[edge]]
        gone, front = edge[goes], [edge[~goes]]
        left[gone] = False
        for bit, (dy, dx) in enumerate(_AROUND):
            touched = gone - (dy * shape.shape[1] + dx)
            codes[touched] &= 255 - (1 << bit)
            if bit % 2 == 0:
                front.append(touched[left[touched] > seen[touched]])
                seen[front[-1]] = True
        edge, idle = np.concatenate(front), 0 if gone.size else idle + 1
    return left.reshape(shape.shape)
