"""Labelled images as training holds them: at the working size, in pieces of bounded size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from torch import nn

from ctds.arrays import Binary, Floats, Image, Mask, foreground
from ctds.inference.prepare import SegmenterSpec, exposure, normalise, working_image, working_size
from ctds.io.loading import load_image, load_label
from ctds.io.masks import read_mask
from ctds.models.device import get_module_device
from ctds.models.registry import architecture
from ctds.records import Example
from ctds.training.precision import mixed_precision

SURVEYED = 32
"""Labels with a trace that are measured to choose the working scale."""

TRACE_WIDTH = 5.0
"""Pixels. The working scale brings the thinner traces down to about this width."""

MIN_SIDE = 256
"""The working scale leaves the typical image at least this many pixels across."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A labelled image at the working size, or a piece of one."""

    spec: SegmenterSpec
    image: Image
    means: Floats
    """The exposure of the whole image."""
    mask: Mask
    coverage: Image
    """How much of each pixel is trace, from 0 to 255. It keeps a branch that is thinner than a working pixel."""
    area: float
    """Working pixels of trace."""

    @property
    def size(self) -> int:
        """Bytes held."""
        return self.image.nbytes + self.mask.nbytes + self.coverage.nbytes


def load_frames(example: Example, specs: Sequence[SegmenterSpec]) -> list[Frame]:
    """An example as each of `specs` sees it, which differ in their AHE alone. A very large image comes in pieces."""
    raw, label = load_image(example.picture), load_label(example)
    size = working_size(label.shape[1], label.shape[0], specs[0])
    mask = cast(Mask, cv2.resize(label, size, interpolation=cv2.INTER_NEAREST_EXACT))
    coverage = cast(Image, cv2.resize(foreground(label) * np.uint8(255), size, interpolation=cv2.INTER_AREA))
    side = architecture(specs[0].arch).tile
    boxes = [(rows, columns) for rows in _cuts(size[1], side) for columns in _cuts(size[0], side)]
    labels = [(mask[box].copy(), coverage[box].copy(), cv2.sumElems(coverage[box])[0] / 255) for box in boxes]
    frames = []
    for spec in specs:
        image = working_image(raw, spec, enhanced=example.picture.enhanced)
        means = exposure(image)
        frames += [Frame(spec, image[box].copy(), means, *piece) for box, piece in zip(boxes, labels, strict=True)]
    return frames


def _cuts(length: int, longest: int) -> list[slice]:
    pieces = math.ceil(length / longest)
    return [slice(*ends) for ends in pairwise(length * piece // pieces for piece in range(pieces + 1))]


def trace_probability(network: nn.Module, frame: Frame) -> Floats:
    """What a network in evaluation mode makes of a whole frame, (H, W)."""
    device = get_module_device(network)
    inputs = torch.from_numpy(normalise(frame.image, frame.means))[None].to(device, memory_format=torch.channels_last)
    with torch.no_grad(), mixed_precision(network):
        return cast(Floats, network(inputs)[0, 0].float().sigmoid().cpu().numpy())


@dataclass(frozen=True, slots=True)
class Survey:
    """What a look at some of the labels shows."""

    order: list[Example]
    """Random, but with traces brought forward, so that a short run meets them however rare they are."""
    scale: float
    has_empty: bool


def survey(examples: Sequence[Example], rng: np.random.Generator) -> Survey:
    """Choose the order in which to load examples, and the working scale that suits their labels."""
    waiting = [examples[index] for index in rng.permutation(len(examples)).tolist()]
    showing: list[Example] = []
    others: list[Example] = []
    widths, sides = [], []
    # The store names masks by content, so thousands of empty frames share one file.
    empty: set[Path] = set()
    for example in waiting:
        if len(showing) < SURVEYED and example.mask not in empty:
            trace = foreground(read_mask(example.mask))
            if trace.any():
                showing.append(example)
                widths.append(trace_width(trace))
                sides.append(math.sqrt(trace.size))
                continue
            empty.add(example.mask)
        others.append(example)
    order = [example for pair in zip_longest(showing, others) for example in pair if example]
    if not showing:
        return Survey(order, 1.0, bool(empty))
    reduction = min(np.quantile(widths, 0.25) / TRACE_WIDTH, np.median(sides) / MIN_SIDE)
    return Survey(order, 1 / max(1, round(reduction)), bool(empty))


def trace_width(trace: Binary) -> float:
    """Twice the area over the outline: a branch's width, or a disc's radius."""
    edges = np.count_nonzero(trace[1:] != trace[:-1]) + np.count_nonzero(trace[:, 1:] != trace[:, :-1])
    # Steps along the pixel grid are 4 / pi times as long as the outline, on average over its directions.
    return float(2 * np.count_nonzero(trace) / max(edges * math.pi / 4, 1))
