"""A quick test for frames between which nothing has changed."""

from functools import cached_property
from typing import cast

import cv2
import numpy as np

from ctds.arrays import Floats
from ctds.grouping.thumbnails import MIN_CONTRAST

_ILLUMINATION_KERNEL = (15, 15)


class StaticFrameDetector:
    """Compares later frames with one reference thumbnail."""

    def __init__(self, reference: Floats) -> None:
        self._reference = reference
        self._contrast = cv2.norm(_remove_illumination(reference), cv2.NORM_INF)
        # A thumbnail with less contrast than a faint trace would otherwise equal every other such thumbnail.
        self._threshold = min(MIN_CONTRAST, 0.25 * self._contrast)

    def is_static(self, thumbnail: Floats) -> bool:
        """Return True if `thumbnail` differs from the reference only by exposure, noise and camera jitter."""
        difference = _remove_illumination(thumbnail - self._reference)
        peak = cv2.norm(difference, cv2.NORM_INF)
        if peak <= self._threshold or peak > self._contrast:
            return peak <= self._threshold
        derivatives, solver, tolerance = self._jitter_model
        values = difference[1:-1, 1:-1].ravel()
        return bool((np.abs(values - (solver @ values) @ derivatives) <= tolerance).all())

    @cached_property
    def _jitter_model(self) -> tuple[Floats, Floats, Floats]:
        """The derivatives that span a small shift, their least-squares solver, and the tolerated residual."""
        detail = _remove_illumination(self._reference)
        orders = ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        derivatives = np.stack([cv2.Sobel(detail, -1, *order, ksize=1)[1:-1, 1:-1].ravel() for order in orders])
        solver = np.linalg.inv(derivatives @ derivatives.T + 1e-4 * np.eye(len(orders), dtype=np.float32)) @ derivatives
        tolerance = self._threshold + 0.1 * np.abs(derivatives[:4]).max(axis=0)
        return cast(Floats, derivatives), cast(Floats, solver), tolerance


def _remove_illumination(thumbnail: Floats) -> Floats:
    return cast(Floats, thumbnail - cv2.blur(thumbnail, _ILLUMINATION_KERNEL))
