"""An image's fingerprint, and what fingerprints tell of two images without their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np

from ctds.arrays import Binary, Floats, Image
from ctds.grouping.comparison import MIN_DARKNESS, compare_thumbnails
from ctds.grouping.thumbnails import (
    MIN_CONTRAST,
    MIN_COSINE_SIMILARITY,
    NOISE_NORM_FACTOR,
    SIDE,
    compute_black_hat,
    compute_dark_features,
    compute_edges,
    compute_layout,
    compute_spectrum,
    estimate_median_magnitude,
    make_thumbnail,
)
from ctds.imaging.ahe import to_grey
from ctds.imaging.guess import guess_trace

_ESTIMATE_SIDE = 320
_MIN_GROWTH_FRACTION = 0.005  # of the darkness: a smaller change does not justify another label
_QUANTISATION_STEP = 0.002  # log brightness for one level of the stored thumbnail, a 16-bit PNG


@dataclass(frozen=True)
class Fingerprint:
    data: bytes
    trace: float
    """The estimated foreground fraction, 0 when no trace is detected."""
    brightness: float
    """From 0 to 1."""


class GlobalDescriptor(NamedTuple):
    spectrum: Floats
    layout: Floats
    darkness: float
    """Summed over the thumbnail. It rises as a trace grows."""


def fingerprint(image: Image) -> Fingerprint:
    """Reduce an image to 4 KB that represent it in grouping and selection."""
    grey = to_grey(image)
    while max(grey.shape) >= 1.5 * _ESTIMATE_SIDE and min(grey.shape) >= 4 * SIDE:
        grey = cast(Image, cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    data = encode_thumbnail(make_thumbnail(grey, SIDE))
    return Fingerprint(data, float(guess_trace(grey).mean()), cv2.mean(grey)[0] / 255)


def encode_thumbnail(thumbnail: Floats) -> bytes:
    """Return a fingerprint's data."""
    return cv2.imencode(".png", np.rint(thumbnail / _QUANTISATION_STEP).astype(np.uint16))[1].tobytes()


def decode_thumbnail(data: bytes) -> Floats:
    """Return the thumbnail in a fingerprint's data."""
    levels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return np.multiply(cast(Floats, levels), _QUANTISATION_STEP, dtype=np.float32)


def compute_appearance_vectors(fingerprints: Sequence[bytes]) -> Floats:
    """Return (N, 64) vectors of coarse brightness, which lie far apart for images that look different."""
    vectors = np.empty((len(fingerprints), 64), np.float32)
    for vector, data in zip(vectors, fingerprints, strict=True):
        vector[:] = cv2.resize(decode_thumbnail(data), (8, 8), interpolation=cv2.INTER_AREA).ravel()
    return cast(Floats, vectors - 0.75 * vectors.mean(axis=1, keepdims=True))


def find_near_duplicates(query: bytes, others: Sequence[bytes]) -> Binary:
    """Return which of `others` show the scene of `query` with the trace nearly unchanged."""
    thumbnail, first = decode_thumbnail(query), _describe_fingerprint(query)
    is_duplicate = np.zeros(len(others), bool)
    for index, other in enumerate(others):
        second = _describe_fingerprint(other)
        is_candidate = first.spectrum @ second.spectrum >= MIN_COSINE_SIMILARITY or first.layout @ second.layout >= 0.9
        if is_candidate or other == query:
            comparison = compare_thumbnails(thumbnail, decode_thumbnail(other))
            tolerance = MIN_DARKNESS + _MIN_GROWTH_FRACTION * min(first.darkness, second.darkness)
            is_duplicate[index] = comparison.is_similar and comparison.changed_darkness < tolerance
    return is_duplicate


def describe_thumbnail(thumbnail: Floats) -> GlobalDescriptor:
    """Return the vectors by which similar thumbnails are retrieved."""
    black_hat = compute_black_hat(thumbnail)
    dark_features = compute_dark_features(black_hat)
    if cv2.norm(dark_features) < NOISE_NORM_FACTOR * estimate_median_magnitude(compute_edges(thumbnail)):
        dark_features[:] = 0
    darkness = float(np.maximum(black_hat - 2 * MIN_CONTRAST, 0).sum())
    return GlobalDescriptor(compute_spectrum(thumbnail), compute_layout(dark_features), darkness)


@lru_cache(2048)  # selection asks about the same few hundred images repeatedly
def _describe_fingerprint(data: bytes) -> GlobalDescriptor:
    return describe_thumbnail(decode_thumbnail(data))
