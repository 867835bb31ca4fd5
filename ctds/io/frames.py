"""The frames to keep from a video or a multi-page TIFF."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ctds.arrays import Image
from ctds.errors import InputError, reading
from ctds.execution.progress import track
from ctds.imaging.keyframes import select_keyframes
from ctds.io.depth import Samples
from ctds.io.frame_sources import LazyFrame, open_frame_source
from ctds.io.images import IMAGE_SUFFIXES, TIFF_SUFFIXES, encode_png, refusing_damage
from ctds.io.video import VIDEO_SUFFIXES

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
MAX_UNSAMPLED_PAGES = 100
"""A TIFF of up to this many pages is somebody's selection, and is kept whole. A longer one is treated as a video."""


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    """Its position in the file, from 0."""
    image: Image
    time: float | None
    """Seconds since the file's first frame. A TIFF page with no such time has its EXIF time, or None."""
    bits: int
    samples: Samples
    is_depth_inferred: bool = False

    def encode(self) -> bytes:
        """Return a PNG at the depth of the source."""
        return encode_png(self.samples)


def is_sequence(path: Path) -> bool:
    """Return True for a video or a TIFF of several pages. For an unreadable file, reading it reports the error."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return path.suffix.lower() in VIDEO_SUFFIXES
    from ctds.io.tiff import TiffReader

    with suppress(InputError), refusing_damage(str(path)), path.open("rb") as file:
        stack = TiffReader(file, str(path))
        # A missing second page counts, so that the file is not taken for its first page alone.
        return stack.frame_count > 1 or stack.is_truncated
    return False


def read_frames(
    path: Path,
    *,
    every: int | None = None,
    fps: float | None = None,
    bit_depth: int | None = None,
    required_indices: frozenset[int] = frozenset(),
) -> Iterator[Frame]:
    """Yield the keyframes, or else each `every`th frame, and those in `required_indices`, in order.

    `fps` is the true rate of capture, and `bit_depth` the significant bits of 16-bit samples. A corrupt or truncated
    file yields its intact frames and then raises `InputError`.
    """
    if (every is not None and every < 1) or (fps is not None and not 0 < fps < math.inf):
        raise InputError(f"--every and --fps must be above zero, got every={every}, fps={fps}.")
    with reading(path), open_frame_source(path, fps, bit_depth) as source:
        frames = track(source.read_frames(), f"Reading {path.name}", source.estimated_frame_count or None)
        if every is None and source.is_stack and source.estimated_frame_count <= MAX_UNSAMPLED_PAGES:
            every = 1
        selected: Iterable[LazyFrame]
        if every is not None:
            selected = (frame for frame in frames if frame.index % every == 0 or frame.index in required_indices)
        else:
            step = _choose_search_step(source.estimated_frame_count, fps or source.frame_rate)
            selected = select_keyframes(frames, lambda frame: frame.read_preview(), step)
            if required_indices:
                # Keyframes are decided with a delay. A second pass keeps the order without buffering frames.
                indices = required_indices | {frame.index for frame in selected}
                selected = (frame for frame in source.read_frames() if frame.index in indices)
        for frame in selected:
            if decoded := frame.decode():
                time = decoded.time if frame.seconds is None else frame.seconds
                yield Frame(frame.index, decoded.image, time, decoded.bits, decoded.samples, decoded.is_depth_inferred)
        if source.errors:
            raise source.errors[0]


def estimate_frame_bytes(path: Path, every: int) -> float:
    """Return the approximate total size of the PNG files of each `every`th frame of the video at `path`."""
    with reading(path), open_frame_source(path, None, 16) as source:  # a stated depth of 16 needs no scan
        first_frames = filter(None, (frame.decode() for frame in itertools.islice(source.read_frames(), 1)))
        return sum(len(encode_png(frame.samples)) for frame in first_frames) * source.estimated_frame_count / every


def _choose_search_step(frame_count: int, frame_rate: float) -> int:
    """Return the step that examines five frames a second of a long video, or a hundred frames of a short one."""
    step = max(round(frame_rate / 5), 4)
    return max(min(step, frame_count // 100), 1) if frame_count else step
