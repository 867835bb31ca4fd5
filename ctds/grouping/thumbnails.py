"""Thumbnails of log brightness, and the descriptors that are computed from a single one."""

from functools import cache
from typing import cast

import cv2
import numpy as np
from numpy import fft

from ctds.arrays import Floats, Image

SIDE = 64  # of the thumbnail in a fingerprint
MIN_CONTRAST = 0.03  # log brightness: a smaller change is no dark feature
MIN_COSINE_SIMILARITY = 0.2  # of two spectra, below which the textures are unrelated
NOISE_NORM_FACTOR = 10  # times the median edge: dark features with a smaller norm may be texture
VECTOR_LENGTH = 256  # of a spectrum or a layout
BLACK_OFFSET = 12  # grey levels added before the logarithm, which would otherwise amplify the noise of dark regions

_QUANTISATION_NOISE = 0.002  # log brightness


def make_thumbnail(grey: Image, side: int) -> Floats:
    """Return the image as (side, side) log brightness, blurred just enough for subpixel shifts."""
    double = cv2.resize(grey.astype(np.float32), (2 * side, 2 * side), interpolation=cv2.INTER_AREA)
    small = cv2.resize(cv2.GaussianBlur(double, (5, 5), 1), (side, side), interpolation=cv2.INTER_AREA)
    return cast(Floats, np.log(small + np.float32(BLACK_OFFSET)))


def compute_edges(thumbnail: Floats) -> Floats:
    """Return the high-pass filtered thumbnail."""
    return cast(Floats, thumbnail - cv2.GaussianBlur(thumbnail, (5, 5), 1))


def compute_texture(thumbnail: Floats) -> Floats:
    """Return edges with local contrast normalised, so that a rig's few strong edges do not dominate a correlation."""
    edges = compute_edges(thumbnail)
    return cast(Floats, edges / np.sqrt(cv2.blur(edges * edges, (5, 5)) + _QUANTISATION_NOISE**2))


def compute_black_hat(thumbnail: Floats) -> Floats:
    """Return how much darker than its surroundings each pixel is."""
    radius = len(thumbnail) // 5
    # A black border keeps vignetted corners from counting.
    padded = cv2.copyMakeBorder(thumbnail, radius, radius, radius, radius, cv2.BORDER_CONSTANT, value=0)
    closed = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))
    return cast(Floats, closed[radius:-radius, radius:-radius] - thumbnail)


def compute_dark_features(black_hat: Floats) -> Floats:
    """Return the part of `black_hat` that exceeds the texture."""
    return cast(Floats, np.maximum(black_hat - (MIN_CONTRAST + 2 * estimate_median_magnitude(black_hat)), 0))


def compute_spectrum(thumbnail: Floats) -> Floats:
    """Return the texture's detrended Fourier amplitudes as a unit vector, nearly invariant to shift, flip and gain."""
    amplitude = np.abs(fft.rfft2(compute_texture(thumbnail) * _get_window(len(thumbnail))))
    folded = np.sqrt(amplitude[1:17, 1:17] + amplitude[-1:-17:-1, 1:17])
    return _normalise(folded - cv2.blur(folded, (5, 5)))


def compute_layout(dark_features: Floats) -> Floats:
    """Return the positions of `dark_features` as a unit vector."""
    coarse = np.sqrt(cv2.resize(dark_features, (16, 16), interpolation=cv2.INTER_AREA))
    return _normalise(coarse - coarse.mean())


def estimate_median_magnitude(values: Floats) -> float:
    """Return the median absolute value of a regular sample."""
    sample = np.abs(values.ravel()[:: 1 if values.size < 1000 else 7])
    sample.partition(len(sample) // 2)
    return float(sample[len(sample) // 2])


def _normalise(values: Floats) -> Floats:
    return values.ravel() / np.float32(cv2.norm(values) + 1e-6)


@cache
def _get_window(side: int) -> Floats:
    return cast(Floats, cv2.createHanningWindow((side, side), cv2.CV_32F) ** 0.5)
