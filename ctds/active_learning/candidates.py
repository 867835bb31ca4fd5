"""What a strategy may know, and what it answers. It never sees the label of a candidate."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ctds.inference.evidence import Evidence


@dataclass(frozen=True, slots=True)
class Candidate:
    id: str
    group: str
    fingerprint: bytes
    trace: float
    """The share of the frame that a trace covers: from the label if it is `labelled`, else a label-free estimate."""
    kind: int = 0
    """Its main class, from its label, the sheet or its path. 0 when that is unknown."""
    progress: float | None = None
    """Its place in its specimen's film, from 0 at the first frame to 1 at the last. None outside a film."""
    labelled: bool = False


class Model(Protocol):
    """The current model. Each question costs a prediction for each image."""

    def evidence(self, images: Sequence[Candidate]) -> Sequence[Evidence]: ...

    def disagreement(self, images: Sequence[Candidate]) -> Sequence[int]:
        """Pixels on which it changes its mind when the image is flipped."""


@dataclass(frozen=True, slots=True)
class Pool:
    candidates: Sequence[Candidate]
    taken: Sequence[Candidate] = ()
    """Training images that are labelled or out."""
    model: Model | None = None


@dataclass(frozen=True, slots=True)
class Pick:
    candidate: Candidate
    reason: str


type Strategy = Callable[[Pool, np.random.Generator], Iterator[Pick]]
"""Yields every candidate, the most useful first."""
