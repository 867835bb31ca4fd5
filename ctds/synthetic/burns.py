"""The shapes of generated carbon traces, with the moment at which each pixel chars."""

import math
from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from ctds.arrays import Floats
from ctds.synthetic.rig import clouds

_STEP = 3.0  # pixels that a streamer advances at a time
_CLEARANCE = 4  # pixels; like charges keep branches about this far apart


@dataclass(frozen=True, slots=True)
class Burn:
    """A whole life of a trace. Both maps are (H, W)."""

    onset: Floats
    """When each pixel chars: 0 at inception, 1 at the last frame, and more for one that never does."""
    depth: Floats
    """How black it ends, from 0 to 1."""


@dataclass(frozen=True, slots=True)
class _Node:
    x: float
    y: float
    parent: int
    time: float


def burn_tree(rng: np.random.Generator, size: tuple[int, int], tip: tuple[float, float], severity: float) -> Burn:
    """A dendritic trace: channels that thicken with the current of all the twigs that they feed."""
    nodes = _walk(rng, size, tip, reach=size[0] * (0.3 + 0.35 * severity))
    load = np.ones(len(nodes), np.float32)
    for index in range(len(nodes) - 1, 0, -1):
        load[nodes[index].parent] += load[index]
    weight = np.log(load) / np.log(load[0] + 1)
    times = np.array([node.time for node in nodes], np.float32)
    times /= times.max(initial=1)

    owner = np.zeros(size[::-1], np.int32)
    for index in range(len(nodes) - 1, -1, -1):
        node, parent = nodes[index], nodes[nodes[index].parent]
        cv2.line(owner, (int(parent.x), int(parent.y)), (int(node.x), int(node.y)), index + 1)
    distance, nearest = cv2.distanceTransformWithLabels(
        (owner == 0).astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    near = distance < 4
    owners = owner[owner > 0][nearest[near] - 1] - 1
    thickest = min(2.7, 1.05 + size[0] / 600)
    radius = (0.6 + (thickest - 0.6) * weight[owners] ** 1.3) * (1 + 0.13 * clouds(rng, size, 4)[near])
    outward = distance[near] / radius
    onset, depth = np.full(owner.shape, 2, np.float32), np.zeros(owner.shape, np.float32)
    onset[near] = np.where(outward <= 1, times[owners] + (1 - times[owners]) * 0.5 * outward**3, 2)
    depth[near] = 0.5 + 0.55 * weight[owners] - 0.12 * outward + 0.06 * clouds(rng, size, 7, 2)[near]
    return Burn(onset, np.clip(depth * rng.uniform(0.85, 1.05), 0.3, 0.97))


def _walk(rng: np.random.Generator, size: tuple[int, int], tip: tuple[float, float], reach: float) -> list[_Node]:
    """A branching walk along the field, away from the needle and towards the plate. Parents come before children."""
    nodes = [_Node(*tip, parent=0, time=0)]
    charged: dict[tuple[int, int], int] = {}
    forking = rng.uniform(0.17, 0.26) * min(1.6, (640 / size[0]) ** 0.4)
    spread = np.linspace(-1, 1, rng.integers(2, 5)) * rng.uniform(0.3, 0.9)
    # Each streamer is (its last node, heading, steps left, steps since it forked).
    streamers = deque((0, float(heading), reach / _STEP * rng.uniform(0.6, 1.15), 0) for heading in spread)
    while streamers:
        at, heading, left, age = streamers.popleft()
        node = nodes[at]
        field = 0.7 * math.atan2(node.y - tip[1], node.x - tip[0]) if at else heading
        heading += rng.normal(0, 0.24) + 0.12 * math.sin(field - heading)
        jagged = heading + rng.normal(0, 0.3)
        x, y = node.x + _STEP * math.cos(jagged), node.y + _STEP * math.sin(jagged)
        ahead = (
            int(x + _CLEARANCE * math.cos(heading)) // _CLEARANCE,
            int(y + _CLEARANCE * math.sin(heading)) // _CLEARANCE,
        )
        if left < 1 or not (2 < x < 0.9 * size[0] and 2 < y < size[1] - 2) or (age > 3 and ahead in charged):
            continue
        charged[int(x) // _CLEARANCE, int(y) // _CLEARANCE] = at
        nodes.append(_Node(x, y, at, node.time + 1))
        if age > 1 and rng.random() < forking:
            turn = rng.uniform(0.5, 1.1) * (1 if rng.random() < 0.5 else -1)
            streamers.append((len(nodes) - 1, heading + turn, 3 + 0.9 * left * rng.random() ** 2.5, 0))
            heading, age = heading - 0.25 * turn, 0
        streamers.append((len(nodes) - 1, heading, left - 1, age + 1))
    return nodes


def burn_cluster(rng: np.random.Generator, size: tuple[int, int], tip: tuple[float, float], severity: float) -> Burn:
    """A clustered trace: charred patches that light one another along the field, and spread until they merge."""
    width, height = size
    x, y = np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]
    rough = 0.05 * height * (0.4 + severity)
    x, y = (axis + 0.3 * rough * clouds(rng, size, 1.8 * rough, 5) for axis in (x, y))
    start = (round(tip[1]), min(round(tip[0] + 0.3 * rough), width - 1))
    centres = [(float(x[start]), float(y[start]))]
    onset = np.full((height, width), 2, np.float32)
    patches = int(rng.integers(4, 9))
    for patch in range(patches):
        begins = 0.75 * patch / patches
        radius = height * (0.04 + 0.08 * severity) * rng.uniform(0.6, 1.1) * (1 - 0.8 * begins)
        outward = (np.square((x - centres[-1][0]) / rng.uniform(1, 1.4)) + np.square(y - centres[-1][1])) / radius**2
        np.minimum(onset, begins + (1 - begins) * outward, out=onset)
        heading, parent = rng.normal(0, 0.9), centres[-int(rng.integers(1, min(len(centres), 2) + 1))]
        stride = radius * rng.uniform(1, 1.9)
        centres.append((parent[0] + stride * math.cos(heading), parent[1] + stride * math.sin(heading)))
    grain = clouds(rng, size, 5, 2)
    onset *= 1 + 0.06 * grain
    depth = rng.uniform(0.9, 1) - 0.28 * onset**2 + 0.04 * grain + 0.045 * clouds(rng, size, rough / 2, 3)
    return Burn(onset, np.clip(depth, 0.5, 0.99))
