"""A generated test rig before any discharge: oily pressboard, clamped between a needle and an earth plate."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from ctds.arrays import Binary, Floats

_PAPER = np.array([196, 158, 104], np.float32)
_OIL_ABSORBS = np.array([0.26, 0.38, 0.58], np.float32)
_STEEL = np.array([0.97, 0.98, 1.0], np.float32)
_BRASS = np.array([1.0, 0.86, 0.55], np.float32)


@dataclass(frozen=True, slots=True)
class Rig:
    """What the camera sees of one specimen."""

    surface: Floats
    """(H, W, 3) RGB from 0 to 255, under even light."""
    light: Floats
    """(H, W) gain, near 1."""
    paper: Binary
    """Where no metal hides the board."""
    tip: tuple[float, float]
    """The needle's point, as (x, y). The needle comes from the left."""


def clouds(rng: np.random.Generator, size: tuple[int, int], grain: float, octaves: int = 1) -> Floats:
    """Smooth noise of about unit spread, (H, W), whose largest features are `grain` pixels across."""
    field = np.zeros((2, 2), np.float32)
    for octave in range(octaves):
        cells = [max(2, min(side, round(side * 2**octave / grain))) + 1 for side in size]
        field = cast(Floats, cv2.resize(field, cells, interpolation=cv2.INTER_CUBIC))
        field += 0.6**octave * rng.standard_normal(field.shape, np.float32)
    return cast(Floats, cv2.resize(field, size, interpolation=cv2.INTER_CUBIC))


def build_rig(rng: np.random.Generator, size: tuple[int, int]) -> Rig:
    """A new board, light and needle position on the same rig."""
    width, height = size
    tip = (width * rng.uniform(0.24, 0.32), height * rng.uniform(0.42, 0.58))
    shade, brass = _metalwork(rng, size, tip)
    metal = shade > 0
    cover = cv2.GaussianBlur(metal.astype(np.float32), (3, 3), 0.7)
    drop = max(1, height // 160)
    shadow = np.roll(cv2.blur(cover, (2 * drop + 1, 2 * drop + 1)), drop, axis=0)
    surface = _pressboard(rng, size) * ((1 - 0.25 * shadow) * ~metal)[..., None]
    surface[metal] = shade[metal, None] * np.where(brass[metal, None], _BRASS, _STEEL)
    return Rig(cast(Floats, cv2.GaussianBlur(surface, (3, 3), 0.55)), _light(rng, size), ~metal, tip)


def _pressboard(rng: np.random.Generator, size: tuple[int, int]) -> Floats:
    width, height = size
    pitch = rng.uniform(4.5, 6.5)  # pixels between the dimples that the press's wire mesh leaves
    mesh = np.outer(*(np.sin(2 * np.pi / pitch * np.arange(side, dtype=np.float32)) for side in (height, width)))
    relief = 1 + 0.022 * clouds(rng, size, height / 12, 4) + 0.02 * clouds(rng, size, 3, 2) + _fibres(rng, size)
    relief += np.float32(rng.uniform(0.005, 0.025)) * mesh.astype(np.float32)
    wet = clouds(rng, size, height / 2.2, 5) - rng.uniform(0.4, 1.1)
    tide_line = np.exp(-np.minimum(np.square(wet * 9), 20))
    oil = rng.uniform(0.25, 0.6) * (np.clip(wet * 2.5 + 0.3, 0, 1) + 0.15 * tide_line)
    paper = _PAPER * rng.uniform(0.88, 1.08) * rng.uniform(0.98, 1.02, 3)
    planes = [relief * (float(tone) - float(tone * loss) * oil) for tone, loss in zip(paper, _OIL_ABSORBS, strict=True)]
    return cast(Floats, cv2.merge(planes))


def _fibres(rng: np.random.Generator, size: tuple[int, int]) -> Floats:
    """Pale and dark fibres that mostly follow the machine direction, and a few specks, as relative brightness."""
    canvas = np.full(size[::-1], 128, np.uint8)
    count, grain = max(1, size[0] * size[1] // 700), rng.uniform(0, np.pi)
    for tone, share in ((146, 1), (114, 1), (160, 6), (100, 8)):
        shape = (count // share + 1, 4)
        headings = rng.normal(grain, 0.8, (shape[0], 1)) + rng.normal(0, 0.3, shape).cumsum(axis=1)
        steps = np.stack([np.cos(headings), np.sin(headings)], axis=2) * rng.uniform(1.5, 6, (shape[0], 1, 1))
        strands = rng.uniform(0, size, (shape[0], 2))[:, None] + steps.cumsum(axis=1)
        cv2.polylines(canvas, list(strands.astype(np.int32)), False, tone, 1, cv2.LINE_AA)
    for x, y in rng.integers(0, size, (count // 60 + 1, 2)).tolist():
        cv2.circle(canvas, (x, y), int(rng.integers(0, 2)), int(rng.integers(20, 90)), -1, cv2.LINE_AA)
    return cast(Floats, (canvas.astype(np.float32) - 128) / 220)


def _metalwork(rng: np.random.Generator, size: tuple[int, int], tip: tuple[float, float]) -> tuple[Floats, Binary]:
    """The brightness of each metal part (0 where there is none), and which of it is brass."""
    width, height = size
    x, y = np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]
    shade = np.zeros((height, width), np.float32)

    plate = round(width * rng.uniform(0.925, 0.945))
    shade[:, plate:] = 165 + 7 * rng.standard_normal(width - plate) + 22 * np.sin(y * 5 / height)
    brass = shade > 0

    behind = tip[0] - x
    radius = np.maximum(np.minimum(behind * 0.14, height * 0.016), 0.8)
    radius[x < width * 0.08] = height * 0.055  # the chuck
    across = (y - tip[1] - behind * rng.uniform(-0.06, 0.06)) / radius
    needle = (behind > 0) & (np.abs(across) < 1)
    shade[needle] = 78 + 150 * np.exp(-np.square((across[needle] + 0.3) * 2)) - 12 * across[needle]

    for centre_x, centre_y in ((0.07, 0.1), (0.07, 0.9), (0.85, 0.1), (0.85, 0.9)):
        us = (x - width * (centre_x + rng.normal(0, 0.003))) / (height * 0.045)
        vs = (y - height * (centre_y + rng.normal(0, 0.003))) / (height * 0.045)
        rows, columns = np.nonzero(us**2 + vs**2 < 1)
        u, v, turn = us[0, columns], vs[rows, 0], rng.uniform(0, np.pi)
        dome = 150 - 50 * (u**2 + v**2) ** 2 - 25 * v + 80 * np.exp(-5 * ((u + 0.3) ** 2 + (v + 0.4) ** 2))
        shade[rows, columns] = np.where(np.abs(u * np.cos(turn) + v * np.sin(turn)) < 0.13, 48, dome)
    return shade, brass


def _light(rng: np.random.Generator, size: tuple[int, int]) -> Floats:
    """One lamp, off centre, and its glare on the oil."""
    y, x = np.mgrid[0:1:48j, 0:1:48j]
    lamp, glare = rng.uniform(0.1, 0.9, (2, 2))
    light = 1 / (1 + rng.uniform(0.4, 1.3) * ((x - lamp[0]) ** 2 + (y - lamp[1]) ** 2))
    light += rng.uniform(0, 0.16) * np.exp(-30 * ((x - glare[0]) ** 2 + 2 * (y - glare[1]) ** 2))
    return cast(Floats, cv2.resize((light * rng.uniform(0.72, 1.08)).astype(np.float32), size))
