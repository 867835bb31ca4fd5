"""Selection of the frames of a video that show something new: a step of growth, or another part of the scene."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from ctds.arrays import Floats, Image
from ctds.imaging.camera_motion import (
    MotionConfig,
    Offset,
    estimate_offset,
    is_different_scene,
    make_thumbnail,
    remove_offset,
)
from ctds.imaging.growth_detection import (
    NEUTRAL,
    GrowthConfig,
    GrowthDetector,
    Observation,
    compute_contrast,
    fold_contrast,
)


@dataclass(frozen=True, slots=True)
class KeyframeConfig:
    growth: GrowthConfig = field(default_factory=GrowthConfig)
    motion: MotionConfig = field(default_factory=MotionConfig)
    max_offset: float = 0.3
    """A camera that has moved by this fraction of the frame starts a new scene."""
    fast_offset: float = 0.1
    """After a move of this fraction between two examined frames, consecutive frames are examined."""
    max_transient_count: int = 2
    """The consecutive examined frames that may differ from their scene, as in a flash, without ending it."""


DEFAULT_CONFIG = KeyframeConfig()


@dataclass(frozen=True, slots=True)
class _Sample[T]:
    frame: tuple[int, T]
    """With its position in the input."""
    illumination: Image
    contrast: Image
    thumbnail: Floats


def select_keyframes[T](
    frames: Iterable[T],
    read_image: Callable[[T], Image | None],
    step: int = 1,
    config: KeyframeConfig = DEFAULT_CONFIG,
) -> Iterator[T]:
    """Yield, in order, the first frame, the first of each scene, one for each step of growth, and the last frame.

    Each `step`th frame is examined, and every frame while the camera moves fast. `read_image` returns a frame's pixels,
    or None if it is corrupt. Fewer frames than the growth window are all yielded. Memory does not grow with `frames`.
    """
    last_position = -1
    for position, frame in _select_with_repeats(frames, read_image, step, config):
        if position > last_position:
            last_position = position
            yield frame


def _select_with_repeats[T](
    frames: Iterable[T], read_image: Callable[[T], Image | None], step: int, config: KeyframeConfig
) -> Iterator[tuple[int, T]]:
    tracker = _SceneTracker[T](config)
    leading_frames: list[tuple[int, T]] = []
    selected: list[tuple[int, T]] = []
    last_frame, next_position = None, 0
    for last_frame in enumerate(frames):
        position, frame = last_frame
        if position >= next_position and (image := read_image(frame)) is not None:
            illumination, ratio = compute_contrast(image, config.growth)
            thumbnail = make_thumbnail(ratio, NEUTRAL, config.motion)
            selected += tracker.add_sample(_Sample(last_frame, illumination, fold_contrast(ratio), thumbnail))
            next_position = position + (1 if tracker.is_moving_fast else step)
        if position < config.growth.window_size - 1:
            leading_frames.append(last_frame)
        else:
            yield from selected
            leading_frames, selected = [], []
    yield from leading_frames
    yield from tracker.finish()
    if last_frame:
        yield last_frame


class _SceneTracker[T]:
    """Splits samples into scenes, and passes each scene's samples, aligned with its first, to a growth detector."""

    def __init__(self, config: KeyframeConfig) -> None:
        self._config = config
        self._detector = GrowthDetector[tuple[int, T]](config.growth)
        self._first_and_previous: tuple[_Sample[T], _Sample[T]] | None = None
        self._offset: Offset = (0, 0)
        self._unmatched: list[_Sample[T]] = []
        self.is_moving_fast = False

    def add_sample(self, sample: _Sample[T]) -> Iterator[tuple[int, T]]:
        config = self._config
        if self._first_and_previous is None:
            yield from self._start_scene(sample)
            return
        first, previous = self._first_and_previous
        offset = self._locate_sample(first, previous, sample)
        if offset is None:
            self._unmatched.append(sample)
            if len(self._unmatched) > config.max_transient_count:
                yield from self._restart_at_unmatched()
                self.is_moving_fast = bool(self._unmatched)
            return
        transients, self._unmatched = self._unmatched, []
        self.is_moving_fast = max(abs(offset[axis] - self._offset[axis]) for axis in (0, 1)) >= config.fast_offset
        if max(map(abs, offset)) >= config.max_offset:
            yield from self._start_scene(sample)
            return
        self._first_and_previous, self._offset = (first, sample), offset
        for item in *transients, sample:
            if item.contrast.shape == first.contrast.shape:
                contrast = remove_offset(item.contrast, offset, NEUTRAL)
                yield from self._detector.add_observation(Observation(item.frame, item.illumination, contrast))

    def finish(self) -> Iterator[tuple[int, T]]:
        while self._unmatched:
            yield from self._restart_at_unmatched()
        yield from self._detector.finish()

    def _locate_sample(self, first: _Sample[T], previous: _Sample[T], sample: _Sample[T]) -> Offset | None:
        """Return the offset of `sample` from `first`, or None if it shows another scene."""
        motion = self._config.motion
        if sample.contrast.shape != first.contrast.shape:
            return None
        offset = estimate_offset(first.thumbnail, sample.thumbnail, self._offset, motion)
        if offset is None:  # the first frame may be blank, or mostly out of view
            x, y = estimate_offset(previous.thumbnail, sample.thumbnail, (0, 0), motion) or (0, 0)
            offset = self._offset[0] + x, self._offset[1] + y
        if max(map(abs, offset)) >= self._config.max_offset:
            return offset
        gain = NEUTRAL / max(float(first.illumination.mean()), self._config.growth.min_brightness)
        return None if is_different_scene(first.thumbnail, sample.thumbnail, offset, gain, motion) else offset

    def _restart_at_unmatched(self) -> Iterator[tuple[int, T]]:
        (first, *others), self._unmatched = self._unmatched, []
        yield from self._start_scene(first)
        for sample in others:
            yield from self.add_sample(sample)

    def _start_scene(self, sample: _Sample[T]) -> Iterator[tuple[int, T]]:
        yield from self._detector.finish()
        self._detector = GrowthDetector(self._config.growth)
        self._first_and_previous, self._offset = (sample, sample), (0, 0)
        yield sample.frame
        yield from self._detector.add_observation(Observation(sample.frame, sample.illumination, sample.contrast))
