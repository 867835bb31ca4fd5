"""How far a label departs from the view of a model that never saw it, and in what way."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from ctds.arrays import IGNORE, Binary, Floats, Mask, foreground

SLACK = 2
"""Pixels by which two outlines of one trace may differ."""
_REACH = 40  # pixels; the largest shift that is looked for
_FITS = 0.3  # the Dice below which a shifted mask fits by chance
_FLOOR = 1e-4  # probabilities below this say the same


@dataclass(frozen=True, slots=True)
class Suspicion:
    score: float
    """From 0 for a label that the model confirms, to 1."""
    reason: str


def suspect(label: Mask, probability: Floats, classes: Mask, names: tuple[str, ...], small: float) -> Suspicion:
    """The likeliest fault. `classes` holds the model's class at each pixel, and `small` the area of a small trace."""
    trace = foreground(label)
    probability = np.where(label == IGNORE, np.float32(0), probability)
    area = int(np.count_nonzero(trace))
    missed, sure = _unlabelled(trace, probability)
    share = missed / (missed + area + small / 4)
    if not area:
        if not missed:
            return Suspicion(0, "the model agrees that it is empty")
        return Suspicion(share * sure, f"labelled empty, but the model sees a trace of about {missed:,.0f} pixels")
    odds = np.log(np.clip(probability, _FLOOR, 0.9))
    support = _support(trace, odds)
    # A model that sees nothing anywhere may only have met a faint trace. One that sees it elsewhere is a witness.
    unsupported = (1 - support) * (0.6 + 0.4 * min(2 * share, 1) * sure)
    elsewhere = "one elsewhere: the mask of another image?" if share > 0.25 else "none"
    faults = [
        Suspicion(unsupported, f"where the label has a trace, the model sees little, and it sees {elsewhere}"),
        Suspicion(0.8 * share * sure, f"the model sees about {missed:,.0f} pixels of trace that the label lacks"),
        _shifted(trace, probability),
        _misnamed(label, classes, trace & (probability > 0.5), names),
    ]
    worst = max(faults, key=lambda fault: fault.score)
    # A shifted mask is an unsupported one too, and the shift says more.
    reason = faults[2].reason if faults[2].score > 0.4 else worst.reason
    return Suspicion(worst.score, reason if worst.score > 0.15 else "the model agrees with it")


def _unlabelled(trace: Binary, probability: Floats) -> tuple[float, float]:
    """The pixels that the model sees away from the label, and from 0 to 1 how sure it is of them."""
    near = cv2.dilate(trace.view(np.uint8), np.ones((2 * SLACK + 1,) * 2, np.uint8)).view(np.bool_)
    seen = probability[(probability > 0.3) & ~near]
    return (float(seen.sum()), float(np.quantile(seen, 0.7))) if seen.size else (0.0, 0.0)


def _support(trace: Binary, odds: Floats) -> float:
    """1 if the label covers the model's likeliest pixels, and 0 if it does no better than chance. No threshold."""
    inside, chance = odds[trace], float(odds.mean())
    likelier = odds[odds > chance]
    best = np.sort(likelier)[-len(inside) :]
    room = float((best - chance).sum()) / len(inside)
    return float(np.clip((inside.mean() - chance + 0.2) / (room + 0.4), 0, 1))


def _shifted(trace: Binary, probability: Floats) -> Suspicion:
    left, top, width, height = cv2.boundingRect(trace.view(np.uint8))
    shape = trace[top : top + height, left : left + width].astype(np.float32)
    around = np.pad(probability, _REACH)[top : top + height + 2 * _REACH, left : left + width + 2 * _REACH]
    common = cast(Floats, cv2.matchTemplate(around, shape, cv2.TM_CCORR))
    dice = 2 * common / (shape.sum() + around.sum())
    down, across = (int(index) - _REACH for index in np.unravel_index(dice.argmax(), dice.shape))
    best, here = (
        float(dice.max()),
        float(dice[_REACH - SLACK : _REACH + SLACK + 1, _REACH - SLACK : _REACH + SLACK + 1].max()),
    )
    if best < _FITS or _REACH in (abs(down), abs(across)):
        return Suspicion(0, "")
    score = (best - here) / (1.05 - here)
    moves = [
        f"{abs(step)} pixels {names[step > 0]}"
        for step, names in ((across, ("left", "right")), (down, ("up", "down")))
        if abs(step) > 1
    ]
    return Suspicion(score**0.5 * min(4 * score, 1), f"the mask seems shifted: it fits better {' and '.join(moves)}")


def _misnamed(label: Mask, classes: Mask, agreed: Binary, names: tuple[str, ...]) -> Suspicion:
    wrong = agreed & (label != classes)
    if not wrong.any():
        return Suspicion(0, "")
    given, seen = (names[np.bincount(mask[wrong]).argmax() - 1] for mask in (label, classes))
    share = float(np.count_nonzero(wrong) / np.count_nonzero(foreground(label)))
    return Suspicion(0.7 * share**2, f"labelled {given}, but the model takes it for {seen}")
