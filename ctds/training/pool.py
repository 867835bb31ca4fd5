"""The frames that training draws from: loaded as it goes, and bounded in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import cv2
import numpy as np
from torch import nn

from ctds.arrays import Floats
from ctds.execution.parallel import imap
from ctds.inference.prepare import SegmenterSpec
from ctds.records import Ahe, Example
from ctds.training.frames import Frame, load_frames, trace_probability

CAPACITY = 600 * 2**20
"""Bytes. When more is labelled, frames take turns."""

FIRST_PIXELS = 12e6
STEP_PIXELS = 3e5
"""Pixels of image files decoded before the first step, and then for each step."""

CELL = 16
"""Pixels along each side of the squares that crops are aimed at."""


@dataclass(slots=True)
class Slot:
    """A frame, with a weight for each of its cells."""

    frame: Frame
    trace: Floats
    alarms: Floats
    """Where the model last saw a trace that is not there."""
    alarm: float = 0.0
    """The sum of `alarms`."""


class Pool:
    """Holds as many of the examples as time and memory allow. What it holds depends on the steps taken alone."""

    def __init__(self, examples: Sequence[Example], specs: Sequence[SegmenterSpec]) -> None:
        self.slots: list[Slot] = []
        self._specs, self._unseen, self._overflowed = specs, len(examples), False
        self._loads: Iterator[list[Frame]] = imap(partial(load_frames, specs=specs), cycle(examples))
        self._load_credit, self._scan_credit, self._scanned = FIRST_PIXELS, 0.0, 0

    def refill(self) -> None:
        """Load one step's share of the examples."""
        self._load_credit += STEP_PIXELS
        while not self.slots or (self._load_credit > 0 and (self._unseen > 0 or self._overflowed)):
            self._unseen -= 1
            for frame in next(self._loads):
                if frame.spec in self._specs:
                    self._load_credit -= frame.mask.size / frame.spec.scale**2 / len(self._specs)
                    trace = _cells(np.divide(frame.coverage, 255, dtype=np.float32))
                    self.slots.append(Slot(frame, trace, np.zeros_like(trace)))
            while sum(slot.frame.size for slot in self.slots) > CAPACITY:
                self._evict()

    def keep(self, ahe: Ahe) -> None:
        """From now on, hold frames with this AHE alone."""
        self._specs = [spec for spec in self._specs if spec.ahe == ahe]
        self.slots = [slot for slot in self.slots if slot.frame.spec.ahe == ahe]

    def _evict(self) -> None:
        """Drop the oldest frame of the commoner kind, so that rare traces and rare empty frames both stay."""
        shows = [slot.frame.area > 0 for slot in self.slots]
        del self.slots[shows.index(2 * sum(shows) > len(shows))]
        self._overflowed = True

    def mine(self, network: nn.Module, pixels: float) -> None:
        """Look for the network's false alarms in the next frames, about this many pixels of them."""
        self._scan_credit += pixels
        while self._scan_credit > 0:
            slot = self.slots[self._scanned % len(self.slots)]
            frame = slot.frame
            self._scanned += 1
            self._scan_credit -= max(frame.mask.size, 2**16)
            probability = trace_probability(network, frame)
            # A doubt about where an outline runs is no false alarm.
            near = cv2.dilate(cv2.max(frame.coverage, frame.mask), np.ones((7, 7), np.uint8)) > 0
            slot.alarms = _cells(np.where(near | ~(probability > 0.1), np.float32(0), probability))
            slot.alarm = float(slot.alarms.sum())


def _cells(values: Floats) -> Floats:
    """The sum over each cell."""
    height, width = values.shape
    padded = cv2.copyMakeBorder(values, 0, -height % CELL, 0, -width % CELL, cv2.BORDER_CONSTANT)
    means = cv2.resize(padded, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
    return np.asarray(means * CELL**2, np.float32)
