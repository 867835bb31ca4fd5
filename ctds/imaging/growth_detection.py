"""Detection of the frames in which a trace has grown, among aligned frames of one scene.

A trace stays where it is. Flicker changes a pixel together with its surroundings, a flash is brief, and a bubble moves
on. So a frame counts when regions that never differed from their surroundings do so in the following frames too.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from ctds.arrays import Binary, Floats, Image
from ctds.imaging.ahe import to_grey

NEUTRAL = 128
"""The contrast value of a pixel that is as bright as its surroundings."""


@dataclass(frozen=True, slots=True)
class GrowthConfig:
    window_size: int = 7
    """The examined frames that a change must outlast."""
    max_side: int = 640
    """A longer side is averaged down, which leaves a hairline half of its contrast at 1.3 MP."""
    min_contrast: int = 16
    """In units of 1 / `NEUTRAL` of the local brightness."""
    min_brightness: int = 40
    """Contrast is relative to at least this grey level, so that the noise of a dark corner does not count."""
    min_growth_px: int = 10
    """At the reduced size, like `bubble_span_px`."""
    bubble_span_px: int = 65
    """Twice the width of a large bubble."""
    growth_fraction: float = 0.1
    """Of the area so far, between two keyframes."""
    max_growth_fraction: float = 0.003
    """Of the frame. This much growth always gives a keyframe."""


@dataclass(frozen=True, slots=True)
class Observation[T]:
    frame: T
    illumination: Image
    """A coarse map of the local brightness."""
    contrast: Image
    """`NEUTRAL` less each pixel's absolute relative difference from the local brightness."""


def compute_contrast(image: Image, config: GrowthConfig) -> tuple[Image, Image]:
    """Return the coarse illumination of `image`, and each pixel over it, scaled so that `NEUTRAL` is 1."""
    grey = _downscale(to_grey(image), -(-max(image.shape) // config.max_side))
    illumination = cast(Image, cv2.medianBlur(_downscale(grey, 8), 9))
    local = cv2.resize(illumination, grey.shape[::-1], interpolation=cv2.INTER_LINEAR)
    divisor = np.maximum(local, np.full_like(local, config.min_brightness))  # faster than with a scalar
    return illumination, cast(Image, cv2.divide(cv2.add(grey, cv2.subtract(divisor, local)), divisor, scale=NEUTRAL))


def fold_contrast(ratio: Image) -> Image:
    """Return `ratio` with values above `NEUTRAL` mirrored below it, so that light marks count like dark ones."""
    return cast(Image, cv2.min(ratio, ~ratio))


class GrowthDetector[T]:
    """Selects one frame for each step of growth. A neighbour replaces a frame that a flash or bubbles obscure."""

    def __init__(self, config: GrowthConfig) -> None:
        self._config = config
        self._window: deque[Observation[T]] = deque(maxlen=config.window_size)
        self._known: Image | None = None  # the lowest lasting contrast value at or beside each pixel
        self._area = 0

    def add_observation(self, observation: Observation[T]) -> Iterator[T]:
        """Yield the frame of an earlier observation, if it shows the initial state or a step of growth."""
        config = self._config
        self._window.append(observation)
        if len(self._window) < config.window_size:
            return
        window = list(self._window)
        if self._known is None:
            self._known = np.full_like(observation.contrast, NEUTRAL)
        else:
            step = min(config.growth_fraction * self._area, config.max_growth_fraction * self._known.size)
            growth = _measure_growth(window, self._known, max(step, config.min_growth_px), config)
            if growth == 0:
                return
            self._area += growth
        index = _find_unobscured(window, config)[0]
        lasting = np.maximum(window[index].contrast, _get_median(window[-3:]))
        lowest = np.min([item.contrast for item in window], axis=0)  # forgets a bubble that has since left
        self._known = np.minimum(np.maximum(self._known, _dilate_marks(lowest)), _dilate_marks(lasting))
        yield window[index].frame
        for _ in range(index + 1):
            self._window.popleft()

    def finish(self) -> Iterator[T]:
        """Yield the last unobscured frame, if it shows growth that no earlier frame did."""
        window, config = list(self._window), self._config
        if self._known is None:
            return
        for start in range(len(window) - 4):
            if _measure_growth(window[start:], self._known, config.min_growth_px, config):
                yield window[max(_find_unobscured(window, config)[-1], start)].frame
                return


def _downscale(grey: Image, factor: int) -> Image:
    height, width = (max(side // factor, 1) for side in grey.shape)
    whole_blocks = grey[: height * factor, : width * factor]  # OpenCV averages these much faster
    return cast(Image, cv2.resize(whole_blocks, (width, height), interpolation=cv2.INTER_AREA))


def _get_median[T](three: Sequence[Observation[T]]) -> Image:
    a, b, c = (item.contrast for item in three)
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _measure_growth[T](window: Sequence[Observation[T]], known: Image, min_area: float, config: GrowthConfig) -> int:
    """Return the area of the first observation's new marks that stay in position, or 0 if it is below `min_area`."""
    first, threshold = window[0].contrast, config.min_contrast
    is_new = cv2.subtract(known, first) > threshold
    if np.count_nonzero(is_new) < min_area:
        return 0
    late = _dilate_marks(_get_median(window[-3:]))
    stays = is_new & (cv2.subtract(known, late) > threshold // 2)
    if np.count_nonzero(stays) < min_area:
        return 0
    # A slow bubble still covers much of its old position. Unlike a trace, it uncovers background behind it.
    uncovered = (first < NEUTRAL - 2 * threshold) & (late > NEUTRAL - threshold)
    stays &= _count_nearby(stays, config) > 10 * _count_nearby(uncovered, config)
    count, regions = cv2.connectedComponents(is_new.view(np.uint8))
    areas, staying_areas = (np.bincount(regions[mask].astype(np.intp), minlength=count) for mask in (is_new, stays))
    staying_areas[np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])] = 0  # still entering
    area = int(staying_areas[(staying_areas >= 0.85 * areas) & (areas > 2)].sum())
    return area if area >= min_area else 0


def _dilate_marks(contrast: Image) -> Image:
    """Widen the marks by a pixel, which covers the error of the alignment."""
    return cast(Image, cv2.erode(contrast, np.ones((3, 3), np.uint8)))


def _count_nearby(mask: Binary, config: GrowthConfig) -> Floats:
    size = (config.bubble_span_px, config.bubble_span_px)
    return cast(Floats, cv2.boxFilter(mask.view(np.uint8), cv2.CV_32F, size, normalize=False))


def _find_unobscured[T](window: Sequence[Observation[T]], config: GrowthConfig) -> list[int]:
    """Return the indices of the observations with the fewest transients: glare, bubbles, a failing lamp."""
    early, late = _get_median(window[:3]), _get_median(window[-3:])
    highest, lowest = np.maximum(early, late), np.minimum(early, late)
    median = np.sort([item.illumination for item in window], axis=0)[(len(window) - 1) // 2].astype(np.float32)
    transient_areas = [
        np.count_nonzero(cv2.subtract(lowest, item.contrast) > config.min_contrast)
        + np.count_nonzero(cv2.subtract(item.contrast, highest) > config.min_contrast)
        + np.count_nonzero(np.abs(item.illumination - median) > 0.2 * median + 4) * early.size / median.size
        for item in window
    ]
    max_area = 2 * min(transient_areas) + config.min_growth_px
    return [index for index, area in enumerate(transient_areas) if area <= max_area]
