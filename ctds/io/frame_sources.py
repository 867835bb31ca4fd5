"""One interface to the frames of a video and of a TIFF stack. PyAV and tifffile are imported on first use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.io.depth import EIGHT_BITS, BitDepth, choose_bit_depth, collect_used_bits, scale_to_8_bits
from ctds.io.images import refusing_damage
from ctds.io.pixels import Decoded, RawImage, render_image
from ctds.io.video import VIDEO_SUFFIXES

if TYPE_CHECKING:
    from av import VideoFrame

    from ctds.io.video_frame import FrameConverter
    from ctds.io.video_reader import TimedFrame


@dataclass(frozen=True, slots=True)
class LazyFrame:
    """A frame whose pixels are converted on demand. Both functions return None if it proves corrupt."""

    index: int
    seconds: float | None
    read_preview: Callable[[], Image | None]
    """Returns pixels that are good enough to compare frames with."""
    decode: Callable[[], Decoded | None]


class VideoSource:
    is_stack = False

    def __init__(self, path: Path, fps: float | None, stated_bits: int | None) -> None:
        self._path, self._fps, self._stated_bits = path, fps, stated_bits
        self.errors: list[InputError] = []
        """The corruption met so far, which does not stop the reading."""
        from ctds.io.video_reader import open_video

        with open_video(path) as video:
            self.estimated_frame_count, self.frame_rate = video.estimated_frame_count, video.frame_rate
            self._pixel_format, self._has_timestamps = video.pixel_format, video.has_timestamps
            self._frame_interval = video.measure_frame_interval() if fps else 1 / video.frame_rate
        self._depth = self._choose_depth()

    def read_frames(self) -> Iterator[LazyFrame]:
        """Yield every intact frame. Each call decodes the file again."""
        previous: TimedFrame | None = None
        tick_count = 0
        for converter, before, current, after in self._read_neighbours():
            # A dropped frame leaves a gap in the timestamps, which counts at the stated rate too.
            elapsed_ticks = round((current.seconds - (previous.seconds if previous else 0)) / self._frame_interval)
            tick_count += max(elapsed_ticks, 1 if previous else 0)
            seconds = tick_count / self._fps if self._fps else current.seconds if self._has_timestamps else None
            read_preview = partial(self._read_preview, converter, current.frame)
            yield LazyFrame(
                current.index, seconds, read_preview, partial(self._decode, converter, before, current.frame, after)
            )
            previous = current

    def _read_neighbours(self) -> Iterator[tuple[FrameConverter, VideoFrame, TimedFrame, VideoFrame]]:
        """Yield each frame between the two that deinterlacing needs, or between itself if it is progressive."""
        from ctds.io.video_reader import open_video

        pending: tuple[FrameConverter, VideoFrame, TimedFrame] | None = None
        try:
            with open_video(self._path) as video:
                for current in video.read_frames():
                    if pending:
                        yield *pending, current.frame
                    before, pending = pending[2].frame if pending else current.frame, None
                    if current.frame.interlaced_frame:
                        pending = video.converter, before, current
                    else:
                        yield video.converter, current.frame, current, current.frame
        except InputError as error:
            self.errors.append(error)
        if pending:
            yield *pending, pending[2].frame

    def _choose_depth(self) -> BitDepth:
        from ctds.io.video_frame import get_component_bits, get_declared_bits

        declared_bits = get_declared_bits(self._pixel_format)
        if get_component_bits(self._pixel_format) <= 8:
            return EIGHT_BITS
        if self._stated_bits == 16 or (declared_bits and self._stated_bits in (None, declared_bits)):
            return BitDepth(self._stated_bits or declared_bits or 16)
        frames = (converter.read_samples(current.frame) for converter, _, current, _ in self._read_neighbours())
        return choose_bit_depth(collect_used_bits(frames), str(self._path), self._stated_bits, declared_bits)

    def _read_preview(self, converter: FrameConverter, frame: VideoFrame) -> Image:
        return scale_to_8_bits(converter.read_luminance(frame), self._depth.bits)

    def _decode(self, converter: FrameConverter, *frames: VideoFrame) -> Decoded:
        return render_image(converter.read_image(*frames), self._depth)


class StackSource:
    is_stack = True

    def __init__(self, path: Path, file: BinaryIO, fps: float | None, stated_bits: int | None) -> None:
        from ctds.io.tiff import TiffReader

        self._path = path
        self.errors: list[InputError] = []
        """The corruption met so far, which does not stop the reading."""
        with refusing_damage(str(path)):
            self._stack = TiffReader(file, str(path))
            self._times = self._stack.read_times(fps)
        self.estimated_frame_count = frame_count = self._stack.frame_count
        duration = self._times[-1] if self._times else 0
        self.frame_rate = (frame_count - 1) / duration if duration > 0 else 25.0
        self._depth = BitDepth(16) if stated_bits == 16 else self._choose_depth(stated_bits)

    def read_frames(self) -> Iterator[LazyFrame]:
        for index in range(self._stack.frame_count):
            seconds = self._times[index] if self._times else None
            yield LazyFrame(index, seconds, partial(self._read_preview, index), partial(self._decode, index))
        if self._stack.is_truncated:
            self.errors.append(self._make_truncation_error())

    def _make_truncation_error(self) -> InputError:
        page_name = f"Page {self._stack.frame_count + 1} of {self._path}"
        return InputError(f"{page_name} is missing: the file is truncated. Copy it again from its source.")

    def _choose_depth(self, stated_bits: int | None) -> BitDepth:
        used_bits, declared_bits = 0, set[int | None]()
        for index in range(self._stack.frame_count):
            with suppress(InputError), refusing_damage(""):  # reported if the page is selected
                if self._stack.is_high_bit_depth(index):
                    raw = self._stack.read_frame(index)
                    used_bits |= collect_used_bits([raw.samples])
                    declared_bits.add(raw.declared_bits)
        return choose_bit_depth(used_bits, str(self._path), stated_bits, max(filter(None, declared_bits), default=None))

    def _read_page(self, index: int) -> RawImage | None:
        try:
            with refusing_damage(f"Page {index + 1} of {self._path}"):
                return self._stack.read_frame(index)
        except InputError as error:
            self.errors.append(error)
            return None

    def _read_preview(self, index: int) -> Image | None:
        decoded = self._decode(index)
        return decoded.image if decoded else None

    def _decode(self, index: int) -> Decoded | None:
        raw = self._read_page(index)
        return render_image(raw, self._depth) if raw else None


@contextmanager
def open_frame_source(path: Path, fps: float | None, stated_bits: int | None) -> Iterator[VideoSource | StackSource]:
    """Open a video or a stack, and choose one bit depth for all of its frames."""
    if path.suffix.lower() in VIDEO_SUFFIXES:
        yield VideoSource(path, fps, stated_bits)
    else:
        with path.open("rb") as file:
            yield StackSource(path, file, fps, stated_bits)
