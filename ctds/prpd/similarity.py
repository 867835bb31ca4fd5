"""Which patterns of a class are near copies, or consecutive recordings of one run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from ctds.arrays import Floats, Image

_BLOCK_SIZE = 256


@dataclass(frozen=True, slots=True)
class SimilarityConfig:
    thumbnail_side: int = 32
    min_copy_cosine: float = 0.9
    """Between the differences of two patterns from the mean of their class."""
    blur_sigma: float = 1.5
    """In thumbnail pixels. It removes the randomness of single pulses before runs are sought."""
    reference_pair_count: int = 2000
    min_run_z_score: float = 2.5
    """By how many standard errors consecutive patterns must be more alike than random pairs to form runs."""
    run_boundary_quantile: float = 2 / 3
    """A run ends where the next pattern differs more than this fraction of random pairs do."""


DEFAULT_SIMILARITY_CONFIG = SimilarityConfig()


def create_thumbnails(patterns: Image, config: SimilarityConfig) -> Floats:
    """Return (N, sources, side, side) float32 thumbnails of (N, sources, H, W) `patterns`."""
    size = config.thumbnail_side, config.thumbnail_side
    resized = [[cv2.resize(source, size, interpolation=cv2.INTER_AREA) for source in sample] for sample in patterns]
    return np.array(resized, np.float32)


def find_near_copies(thumbnails: Floats, config: SimilarityConfig) -> Iterator[tuple[int, int]]:
    """Yield index pairs within one class. What the class shares, such as a chart's axes, does not count."""
    vectors = thumbnails.reshape(len(thumbnails), -1)
    vectors = vectors - vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
    for start in range(0, len(vectors), _BLOCK_SIZE):
        cosines = vectors[start : start + _BLOCK_SIZE] @ vectors[start:].T
        for first, second in np.argwhere(np.triu(cosines >= config.min_copy_cosine, 1)).tolist():
            yield start + first, start + second


def find_run_links(
    thumbnails: Floats, sequences: Sequence[Sequence[int]], rng: np.random.Generator, config: SimilarityConfig
) -> list[tuple[int, int]]:
    """Return the consecutive index pairs of `sequences` that belong to one run. Each sequence is of one class.

    There are none unless consecutive patterns, over all sequences, are significantly more alike than random pairs.
    """
    pairs: list[tuple[int, int]] = []
    quantiles: list[float] = []
    for indices in sequences:
        if len(indices) < 3:
            continue
        blurred = gaussian_filter(thumbnails[indices], config.blur_sigma, axes=(2, 3)).reshape(len(indices), -1)
        firsts = rng.integers(len(indices), size=config.reference_pair_count)
        seconds = (firsts + rng.integers(1, len(indices), size=len(firsts))) % len(indices)
        reference = np.sort(_compute_distances(blurred[firsts], blurred[seconds]))
        distances = _compute_distances(blurred[:-1], blurred[1:])
        quantiles += (np.searchsorted(reference, distances, side="right") / len(reference)).tolist()
        pairs += pairwise(indices)
    # For independent patterns the quantiles are uniform, with mean 1/2 and variance 1/12.
    if not pairs or (0.5 - np.mean(quantiles)) * np.sqrt(12 * len(pairs)) < config.min_run_z_score:
        return []
    return [pair for pair, quantile in zip(pairs, quantiles, strict=True) if quantile <= config.run_boundary_quantile]


def _compute_distances(first: Floats, second: Floats) -> NDArray[np.floating]:
    return np.asarray(np.linalg.norm(first - second, axis=1))
