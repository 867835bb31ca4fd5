"""The centre lines of a trace, as straight segments, with its tips and branch points."""

import heapq
from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ctds.arrays import Binary, Floats

SLACK = 3.0
"""A branch is longer than it is wide by more than this many pixels. Anything stubbier is a bump in an edge."""

Indices = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Skeleton:
    """Pruned centre lines. Branches that meet share a vertex."""

    vertices: NDArray[np.float64]
    """(V, 2), as (x, y)."""
    segments: Indices
    """(S, 2) pairs of vertices."""
    tips: int
    branch_points: int


def trace_skeleton(pixels: Binary, depth: Floats) -> Skeleton:
    """Turn a thinned trace into centre lines without spurs. `depth` is each pixel's distance to the trace's edge."""
    flat = np.flatnonzero(pixels)
    points = np.column_stack(np.divmod(flat, pixels.shape[1])[::-1]).astype(np.int32)
    graph = _Graph(points, depth.ravel()[flat], _paths(_steps(flat, pixels), len(flat)))
    graph.prune()
    lines = [graph.straightened(graph.trimmed(path)) for path in graph.paths.values()]
    corners = np.concatenate([np.empty((0, 2)), *lines])
    keys, vertex = np.unique(corners @ [1, pixels.shape[1]], return_inverse=True)
    line = np.repeat(np.arange(len(lines)), [len(one) for one in lines])
    segments = np.column_stack([vertex[:-1], vertex[1:]])[line[:-1] == line[1:]]
    vertices = np.column_stack(np.divmod(keys, pixels.shape[1])[::-1])
    tips = sum(len(paths) == 1 for paths in graph.meeting.values())
    return Skeleton(vertices, segments, tips, graph.branch_points())


def _steps(flat: Indices, pixels: Binary) -> Indices:
    """(N, 2): each pair of skeleton pixels that touch, both ways round. A diagonal that cuts a corner is no step."""
    width, on = pixels.shape[1], pixels.ravel()
    links = [(step, on[flat + step]) for step in (1, width)]
    links += [(width + side, on[flat + width + side] & ~on[flat + width] & ~on[flat + side]) for side in (-1, 1)]
    pairs = [(np.flatnonzero(linked), np.searchsorted(flat, flat[linked] + step)) for step, linked in links]
    return np.concatenate([np.column_stack(way) for pair in pairs for way in (pair, pair[::-1])])


def _paths(steps: Indices, pixels: int) -> list[list[int]]:
    """The runs of pixels between ends and junctions, then the rings that have neither."""
    within = np.bincount(steps[:, 0], minlength=pixels) == 2
    # Within a run, the next pixel is the sum of the two neighbours less the one that the walk came from.
    sums = np.bincount(steps[:, 0], steps[:, 1], pixels).astype(int).tolist()
    ahead, walked, paths = within.tolist(), set(), []

    def walk(before: int, here: int) -> None:
        path = [before, here]
        while ahead[here]:
            ahead[here] = False
            before, here = here, sums[here] - before
            path.append(here)
        walked.add((here, before))
        paths.append(path)

    for start, first in steps[~within[steps[:, 0]]].tolist():
        if (start, first) not in walked:
            walk(start, first)
    for start, first in steps[np.array(ahead, bool)[steps[:, 0]]].tolist():
        if ahead[start]:
            ahead[start] = False
            walk(start, first)
    return paths


class _Graph:
    """Paths of skeleton pixels, and which of them end at each pixel."""

    def __init__(self, points: NDArray[np.int32], radii: Floats, paths: list[list[int]]) -> None:
        self.points, self.radii = points, radii
        self.paths: dict[int, Indices] = {}
        self.meeting: dict[int, list[int]] = defaultdict(list)
        self._spurs: list[tuple[float, int]] = []
        self._made = 0
        for path in paths:
            self._add(np.array(path))

    def prune(self) -> None:
        """Remove spurs, the stubbiest first, so that the longer prong of a forked end carries the branch on."""
        for key in self.paths:
            self._judge(key)
        while self._spurs:
            _, key = heapq.heappop(self._spurs)
            if key in self.paths:
                path = self._take(key)
                self._join(int(path[0]))
                self._join(int(path[-1]))

    def trimmed(self, path: Indices) -> Indices:
        """The path with each free end drawn back from a corner or bump to the centre of the branch's last disc."""
        for _ in range(2):
            if len(self.meeting[path[0]]) == 1:
                along, excess = self._excess(path)
                stub = max(1, int(np.argmax(excess > SLACK)))
                path = path[np.argmax(self.radii[path[:stub]] - 0.5 * along[:stub]) :]
            path = path[::-1]
        return path

    def straightened(self, path: Indices) -> MatLike:
        """The corners of a polyline that follows the path but not its pixel staircase, which is up to 8% longer."""
        if path[0] == path[-1] and len(path) > 2:
            half = len(path) // 2
            return np.vstack([self.straightened(path[: half + 1]), self.straightened(path[half:])[1:]])
        tolerance = max(1.0, 0.4 * float(self.radii[path[len(path) // 2]]))
        return cv2.approxPolyDP(self.points[path], tolerance, closed=False)[:, 0]

    def branch_points(self) -> int:
        """Junctions whose inscribed discs overlap are one branch point, as where two branches cross."""
        inner = [
            (path[0], path[-1])
            for path in self.paths.values()
            if len(path) <= self.radii[path[0]] + self.radii[path[-1]] + 1
            and min(len(self.meeting[path[0]]), len(self.meeting[path[-1]])) > 2
        ]
        pairs = np.array(inner, np.intp).reshape(-1, 2)
        _, cluster = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(self.points) + 1,) * 2), False)
        leaving = np.bincount(
            cluster[list(self.meeting)], [len(paths) for paths in self.meeting.values()], len(cluster)
        )
        return int(np.count_nonzero(leaving - 2 * np.bincount(cluster[pairs[:, 0]], minlength=len(cluster)) > 2))

    def _excess(self, path: Indices) -> tuple[Floats, Floats]:
        """At each pixel, the distance from the path's start, and how much longer than wide the path is up to there."""
        points = self.points[path]
        along = np.hypot(*(points - points[0]).T)
        return along, along + self.radii[path[0]] - 2 * self.radii[path]

    def _judge(self, key: int) -> None:
        path = self.paths[key]
        outward = [way for way in (path, path[::-1]) if len(self.meeting[way[0]]) == 1]
        if outward and (excess := max(self._excess(way)[1].max() for way in outward)) <= SLACK:
            heapq.heappush(self._spurs, (float(excess), key))

    def _join(self, pixel: int) -> None:
        """Make one path of the two that are left at a former junction."""
        keys = self.meeting[pixel]
        if len(keys) == 2 and keys[0] != keys[1]:
            one, other = (path if path[0] == pixel else path[::-1] for path in map(self._take, list(keys)))
            self._judge(self._add(np.concatenate([one[::-1], other[1:]])))

    def _add(self, path: Indices) -> int:
        self._made += 1
        self.paths[self._made] = path
        for end in (path[0], path[-1]):
            self.meeting[int(end)].append(self._made)
        return self._made

    def _take(self, key: int) -> Indices:
        path = self.paths.pop(key)
        for end in (path[0], path[-1]):
            self.meeting[int(end)].remove(key)
        return path
