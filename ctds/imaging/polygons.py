"""A mask as polygons that lose nothing, for formats that have no holes."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Binary

type Polygon = NDArray[np.int32]
"""(N, 2) x and y of the pixels at its corners."""


def trace_polygons(binary: Binary) -> list[Polygon]:
    """One polygon for each 8-connected piece. Filled with their outlines, they give back exactly the mask.

    The outline runs through the edge pixels. It reaches each hole by a cut, there and back, that stays on the piece.
    """
    contours, tree = cv2.findContours(binary.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    rings = [np.asarray(contour[:, 0], np.int32) for contour in contours]
    outer = [number for number in range(len(rings)) if tree[0, number, 3] < 0]
    holes = sorted(set(range(len(rings))).difference(outer), key=lambda number: (rings[number][:, 0].min(), number))

    # A pixel on several rings goes to the one that reaches furthest left, so that the cuts form no loop.
    owner = np.zeros((*binary.shape, 2), np.int32)
    for number in reversed(outer + holes if holes else []):
        x, y = rings[number].T
        owner[y, x, 0], owner[y, x, 1] = number, np.arange(len(x))
    cuts = defaultdict(list)
    for number in holes:
        x, y = rings[number][rings[number][:, 0].argmin()]
        gaps = np.flatnonzero(~binary[y, :x])
        host, place = owner[y, gaps[-1] + 1 if gaps.size else 0].tolist()
        cuts[host].append((place, number))
    return [_corners(_joined(number, rings, cuts)) for number in outer]


def _joined(outer: int, rings: Sequence[Polygon], cuts: dict[int, list[tuple[int, int]]]) -> Polygon:
    """Walk a ring from its leftmost pixel, and at each cut walk that hole. A net can nest too deep for recursion."""
    path = []
    waiting: list[int | Polygon] = [outer]
    while waiting:
        step = waiting.pop()
        if not isinstance(step, int):
            path.append(step)
            continue
        start = int(rings[step][:, 0].argmin())
        ring = np.roll(rings[step], -start, axis=0)
        steps: list[int | Polygon] = []
        done = 0
        for place, hole in sorted(((place - start) % len(ring), hole) for place, hole in cuts.get(step, ())):
            steps += [ring[done : place + 1], hole]
            done = place
        waiting += reversed([*steps, ring[done:], ring[:1]])
    return np.concatenate(path)


def _corners(path: Polygon) -> Polygon:
    """The points at which a closed path turns. A dot or a line repeats one, since readers want three."""
    points = path[(path != np.roll(path, 1, axis=0)).any(axis=1)]
    heading = np.sign(points - np.roll(points, 1, axis=0))
    turns = points[(heading != np.roll(heading, -1, axis=0)).any(axis=1)] if len(points) else path[:1]
    return np.pad(turns, ((0, max(3 - len(turns), 0)), (0, 0)), mode="edge")
