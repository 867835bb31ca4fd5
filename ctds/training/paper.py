"""The paper's recipe (section 5.1): whole images at one size, AdamW, and 300 epochs."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, islice

import numpy as np
from torch import Tensor

from ctds.execution.parallel import imap
from ctds.imaging.augment import AUGMENTATIONS
from ctds.inference.prepare import SegmenterSpec
from ctds.records import Example
from ctds.training.fit import Budget, Method
from ctds.training.frames import Frame, load_frames
from ctds.training.samples import augmented, collate, cut

SIDE = 256
"""The paper gives no size. This one follows from its operation counts."""

BATCH = 8
EPOCHS = 300
METHOD = Method(rate=1e-3, matrix_rate=None, decay=1e-2, warmup=0, averaging=0, checks=(0.2, 0.4, 0.6, 0.8), margin=0)


def paper_budget(images: int) -> Budget:
    """The steps of 300 passes over so many images."""
    return Budget(steps=math.ceil(EPOCHS * images / BATCH))


def paper_batches(
    examples: Sequence[Example], spec: SegmenterSpec, rng: np.random.Generator
) -> Iterator[tuple[Tensor, Tensor]]:
    """Endless batches. Each image comes as it is or with one of the five augmentations, as in an export."""
    variants = [(), *((name,) for name in AUGMENTATIONS)]
    frames = _epochs(examples, spec, rng)
    while True:
        squares = [cut(frame, 0, 0, SIDE) for frame in islice(frames, BATCH)]
        yield collate([augmented(square, variants[rng.integers(len(variants))], rng) for square in squares])


def _epochs(examples: Sequence[Example], spec: SegmenterSpec, rng: np.random.Generator) -> Iterator[Frame]:
    frames = []
    for (frame,) in imap(partial(load_frames, specs=[spec]), examples):
        frames.append(frame)
        yield frame
    for _ in count():
        yield from (frames[index] for index in rng.permutation(len(frames)))
