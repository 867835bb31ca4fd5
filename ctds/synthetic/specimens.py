"""Generated films of a carbon trace that grows on oil-impregnated pressboard, with their true masks."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import Literal, cast

import cv2
import numpy as np

from ctds.arrays import Binary, Floats, Image
from ctds.synthetic.burns import burn_cluster, burn_tree
from ctds.synthetic.rig import build_rig

type Kind = Literal["dendritic", "clustered"]
KINDS: tuple[Kind, ...] = ("dendritic", "clustered")

_CHAR = np.array([24, 20, 19], np.float32)
_SCORCH_ABSORBS = np.array([0.42, 0.58, 0.72], np.float32)
_LUMINANCE = np.array([[0.299, 0.587, 0.114]], np.float32)
_GAUSSIAN = np.array([NormalDist().inv_cdf((byte + 0.5) / 256) for byte in range(256)])


def grow_specimen(
    rng: np.random.Generator,
    kind: Kind,
    frames: int,
    size: tuple[int, int],
    colour: bool = True,
    empty_share: float = 0.2,
) -> Iterator[tuple[Image, Binary]]:
    """Film one new specimen: `frames` images of `size` (width, height), each with the mask of its trace.

    The first `empty_share` of the frames show nothing. From then on the trace only grows, and the last frame shows all
    of it, unless `empty_share` is 1.
    """
    rig = build_rig(rng, size)
    burn = (burn_tree if kind == "dendritic" else burn_cluster)(rng, size, rig.tip, severity=rng.random())
    onset = np.where(rig.paper, burn.onset, 2)
    halo = size[1] * (0.007 if kind == "dendritic" else 0.022) + 0.8
    left, top, width, height = cv2.boundingRect((onset <= 1).astype(np.uint8))
    margin = math.ceil(3 * halo)
    box = np.s_[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]

    scene = _expose(rig.surface, rig.light, colour)
    noise = np.round(128 + rng.uniform(1.5, 3.5) * _GAUSSIAN).astype(np.uint8)
    empty = frames if empty_share >= 1 else min(math.ceil(empty_share * frames), frames - 1)
    first, pace = float(onset.min()) + 0.12, rng.uniform(0.7, 1.2)
    for frame in range(frames):
        trace = np.zeros(onset.shape, bool)
        if frame >= empty:
            now = first + (1 - first) * ((frame - empty + 1) / (frames - empty)) ** pace
            trace[box] = onset[box] <= now
            age = np.clip(now - onset[box], 0, 0.25)
            char = trace[box] * burn.depth[box] * (0.8 + 0.8 * age)
            scene[box] = _expose(_scorch(rig.surface[box], rig.paper[box], char, halo), rig.light[box], colour)
        grain = cv2.LUT(np.frombuffer(rng.bytes(scene.size), np.uint8).reshape(scene.shape), noise)
        yield cast(Image, cv2.addWeighted(scene, rng.normal(1, 0.02), grain, 1, -128)), trace


def _scorch(surface: Floats, paper: Binary, char: Floats, halo: float) -> Floats:
    """Blacken the surface by `char`, and brown the paper for about `halo` pixels around it."""
    side = 2 * round(halo) + 1
    heat = np.minimum(1.7 * cv2.blur(cv2.blur(char, (side, side)), (side, side)), 0.8) * paper
    soot = cv2.GaussianBlur(char, (3, 3), 0.5)
    planes = [
        plane * (1 - absorbed * heat) * (1 - soot) + black * soot
        for plane, absorbed, black in zip(cv2.split(surface), _SCORCH_ABSORBS, _CHAR, strict=True)
    ]
    return cast(Floats, cv2.merge(planes))


def _expose(surface: Floats, light: Floats, colour: bool) -> Image:
    if colour:
        return cast(Image, cv2.multiply(surface, cv2.merge([light] * 3), dtype=cv2.CV_8U))
    return cast(Image, cv2.multiply(cv2.transform(surface, _LUMINANCE), light, dtype=cv2.CV_8U))
