"""Scoring on validation frames, each time with the rule for masks that suits the network best."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import nn

from ctds.arrays import IGNORE, Floats
from ctds.execution.parallel import imap
from ctds.inference.prepare import SegmenterSpec
from ctds.records import Example
from ctds.training.frames import Frame, load_frames, trace_probability

THRESHOLDS = (0.2, 0.35, 0.5, 0.65, 0.8)
PEAKS = (0.0, 0.9, 0.97, 0.99, 0.997, 0.999)
AREAS = (0, 8, 16, 32, 64)
"""Working pixels."""

PER_IMAGE = 0.25
"""The share of the score that is the mean Dice of each image. Pooled Dice alone would give up on small traces."""

FALSE_ALARMS = 0.5
"""The share of the score that a false alarm on every empty frame would cost."""

MOST_EMPTY = 64
"""Training frames on which false alarms are counted too."""

CLEARLY = 0.01
"""The gain in score for which AHE is worth its time in every prediction."""

USUAL = (2, 2, 2)
EVIDENCE = 0.002
"""The rule to start from, as an index into each list, and the gain in score that each step away from it must bring."""

EVIDENCE_AMONG_EMPTY = 0.02
"""Where frames are empty, a few rare traces decide the score, and a smaller gain is mostly chance."""


@dataclass(frozen=True, slots=True)
class Tuning:
    """A spec with the best rule for some weights, and what they scored."""

    spec: SegmenterSpec
    score: float


class Validation:
    """The first of the validation examples, up to a number of working pixels, as each of `specs` sees them."""

    def __init__(self, examples: Sequence[Example], specs: Sequence[SegmenterSpec], pixels: float) -> None:
        self._pixels = pixels
        self._views: list[list[Frame]] = [[] for _ in specs]
        for frames in imap(partial(load_frames, specs=specs), examples):
            for frame in frames:
                self._views[specs.index(frame.spec)].append(frame)
            if sum(frame.mask.size for frame in self._views[0]) >= pixels:
                break
        self.tunings: list[Tuning] = []
        """One for each call that gave a score."""

    def score(self, network: nn.Module, trained: Sequence[Frame] = ()) -> float | None:
        """The score with the best rule, or None if no frame shows a trace.

        A few validation specimens say little of false alarms, so their rate is taken to be no lower than on the empty
        frames among those `trained` on.

        The first call also chooses among the specs, for good. The first spec stands unless another is clearly better.
        """
        if not any(frame.area for frame in self._views[0]):
            return None
        tunings = [_tune(network, frames, self._empty(trained, frames[0].spec)) for frames in self._views]
        best = max(range(len(tunings)), key=lambda index: tunings[index].score - CLEARLY * bool(index))
        self._views = [self._views[best]]
        self.tunings.append(tunings[best])
        return tunings[best].score

    def _empty(self, frames: Sequence[Frame], spec: SegmenterSpec) -> list[Frame]:
        empty = [frame for frame in frames if frame.spec == spec and not frame.area][:MOST_EMPTY]
        return empty[: bisect(list(accumulate(frame.mask.size for frame in empty)), self._pixels / 3)]


def _tune(network: nn.Module, frames: Sequence[Frame], empty: Sequence[Frame]) -> Tuning:
    tallies = np.array([_tally(trace_probability(network, frame), frame) for frame in frames])
    labelled, (predicted, hits) = np.array([frame.area for frame in frames]), np.moveaxis(tallies, (1, 0), (0, -1))
    alarms = np.maximum(
        _alarm_rates(tallies[labelled == 0, 0]),
        _alarm_rates([_tally(trace_probability(network, frame), frame)[0] for frame in empty]),
    )
    scores = _overlaps(labelled, predicted, hits) * (1 - FALSE_ALARMS * alarms)
    strides = sum(abs(index - usual) for index, usual in zip(np.indices(scores.shape), USUAL, strict=True))
    evidence = EVIDENCE if labelled.all() else EVIDENCE_AMONG_EMPTY
    threshold, peak, area = np.unravel_index(np.argmax(scores - evidence * strides), scores.shape)
    spec = frames[0].spec
    rule = {"threshold": THRESHOLDS[threshold], "min_peak": PEAKS[peak], "min_area": round(AREAS[area] / spec.scale**2)}
    return Tuning(spec.model_copy(update=rule), float(scores[threshold, peak, area]))


def _tally(probability: Floats, frame: Frame) -> Floats:
    """(2, thresholds, peaks, areas): the pixels that each rule calls trace, and how many of them are."""
    tally = np.zeros((2, len(THRESHOLDS), len(PEAKS), len(AREAS)), np.float32)
    for index, threshold in enumerate(THRESHOLDS):
        trace = probability > threshold
        if not trace.any():
            continue
        count, components = cv2.connectedComponents(trace.view(np.uint8))
        at = np.flatnonzero(trace)
        members = components.take(at).astype(np.intp)
        peaks = np.zeros(count, np.float32)
        np.maximum.at(peaks, members, probability.take(at))
        kept = (peaks >= np.reshape(PEAKS, (-1, 1, 1))) & (np.bincount(members) >= np.reshape(AREAS, (-1, 1)))
        tally[0, index] = kept @ np.bincount(members, frame.mask.take(at) != IGNORE)
        tally[1, index] = kept @ np.bincount(members, frame.coverage.take(at) / 255)
    return tally


def _alarm_rates(predicted: Floats | Sequence[Floats]) -> Floats:
    """For each rule, from the pixels that it calls trace in each empty frame."""
    # The extra frames keep one alarm among two empty frames from deciding everything.
    return np.asarray((np.asarray(predicted) > 0).sum(0) / (len(predicted) + 3))


def _overlaps(labelled: NDArray[np.floating], predicted: Floats, hits: Floats) -> Floats:
    """One score for each rule. Frames run along the last axis."""
    shows = labelled > 0
    pooled = 2 * hits.sum(-1) / (predicted + labelled).sum(-1)
    per_image = (2 * hits[..., shows] / (predicted + labelled)[..., shows]).mean(-1)
    scores: Floats = (1 - PER_IMAGE) * pooled + PER_IMAGE * per_image
    return scores
