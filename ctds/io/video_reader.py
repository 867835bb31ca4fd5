"""Video files, decoded as a stream by PyAV."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter

from ctds.errors import InputError
from ctds.io.limits import MAX_PIXELS, check_pixels
from ctds.io.video import DEMUXERS, RAW_DEMUXERS
from ctds.io.video_frame import FrameConverter
from ctds.io.video_integrity import IntegrityMonitor

_DEFAULT_FRAME_RATE = 25.0
_RATE_SAMPLE_PACKETS = 100
_MAX_REORDERED_FRAMES = 16  # the limit of H.264 and HEVC


@dataclass(frozen=True, slots=True)
class TimedFrame:
    index: int
    """Its position in display order, from 0. Corrupt frames count, and frames that the camera dropped do not."""
    seconds: float
    """Since the first frame, by the file's timestamps."""
    frame: av.VideoFrame


class VideoReader:
    """The main video stream of an open file. It can be read once."""

    def __init__(self, container: InputContainer, path: Path) -> None:
        decodable = (stream for stream in container.streams.video if stream.cctx is not None)
        streams = [stream for stream in decodable if Disposition.attached_pic not in stream.disposition]
        if not streams:
            raise _make_unreadable_error(path)
        self._container, self._path = container, path
        self._stream = stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
        if stream.cctx.format is None:
            raise _make_unreadable_error(path)
        check_pixels(stream.cctx.width, stream.cctx.height, str(path))
        stream.cctx.thread_type = "AUTO"
        stream.cctx.options["max_pixels"] = str(MAX_PIXELS)  # the size can change within the stream
        if stream.cctx.name == "mjpeg":
            stream.cctx.options["err_detect"] = "explode"  # this decoder does not flag corrupt frames
        self.pixel_format: av.VideoFormat = stream.cctx.format
        self.frame_rate = float(stream.guessed_rate or stream.average_rate or _DEFAULT_FRAME_RATE)
        self.has_timestamps = container.format.name not in RAW_DEMUXERS
        seconds = stream.duration * float(stream.time_base) if stream.duration else (container.duration or 0) / 1e6
        self.estimated_frame_count = max(stream.frames or round(seconds * self.frame_rate), 0)
        """0 if the header gives neither a count nor a duration."""
        pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self.converter = FrameConverter(str(path), pixel_aspect, VideoReformatter(), VideoReformatter())
        self._monitor = IntegrityMonitor(container, stream, self.frame_rate)

    def measure_frame_interval(self) -> float:
        """Return the seconds between two consecutive frames, from the first packets and without dropped frames."""
        timestamps: list[int] = []
        with suppress(av.FFmpegError):
            for packet in itertools.islice(self._container.demux(self._stream), _RATE_SAMPLE_PACKETS):
                timestamp = packet.dts if self._container.format.name == "avi" else packet.pts
                timestamps += [] if timestamp is None else [timestamp]
        intervals = np.diff(np.unique(timestamps)) * float(self._stream.time_base)
        # A program stream stamps only some packets, and its frame rate is exact.
        if intervals.size == 0 or self._container.format.name == "mpeg":
            return 1 / self.frame_rate
        return float(intervals[intervals <= 1.6 * np.quantile(intervals, 0.25, method="lower")].mean())

    def read_frames(self) -> Iterator[TimedFrame]:
        """Yield the intact frames, and then raise `InputError` if any were corrupt or the file is truncated."""
        stream, interval = self._stream, 1 / self.frame_rate
        # AVI stores only decoding times, from which FFmpeg derives no valid display times for these codecs.
        uses_dts = self._container.format.name == "avi" and stream.cctx.name in ("h264", "hevc")
        origin: float | None = None  # the timestamp of time zero
        index, seconds, intact_count = -1, -interval, 0
        is_after_gap = has_gap = False
        for frame in _drop_dependent_frames(self._decode_packets()):
            if frame is None:
                is_after_gap = has_gap = True
                continue
            previous_seconds, seconds = seconds, seconds + interval
            if (ticks := frame.dts if uses_dts else frame.best_effort_timestamp) is not None:
                if origin is None and is_after_gap and stream.start_time is not None:
                    origin = stream.start_time
                # Joined recordings restart their clock.
                if origin is None or (ticks - origin) * float(stream.time_base) <= previous_seconds:
                    origin = ticks - seconds / float(stream.time_base)
                seconds = round((ticks - origin) * float(stream.time_base), 9)
            index += max(round((seconds - previous_seconds) / interval), 1) if is_after_gap else 1
            is_after_gap, intact_count = False, intact_count + 1
            yield TimedFrame(index, seconds, frame)
        if intact_count == 0:
            raise _make_unreadable_error(self._path)
        if has_gap or self._monitor.is_truncated():
            raise InputError(
                f"{self._path} is damaged or truncated: only {intact_count} frames can be decoded, the last at "
                f"{seconds:.2f} s. Copy it again from its source."
            )

    def _read_packets(self) -> Iterator[av.Packet[Any] | None]:
        """Yield the video packets, with None wherever some are lost or corrupt."""
        try:
            for packet in self._container.demux():
                if packet.size == 0 and packet.dts is None:  # PyAV's end marker
                    continue
                is_after_gap = self._monitor.add_packet(packet)
                if packet.stream_index == self._stream.index:
                    if is_after_gap or packet.is_corrupt:
                        yield None
                    if packet.size and not packet.is_corrupt:
                        yield packet
        except av.FFmpegError:
            yield None

    def _decode_packets(self) -> Iterator[av.VideoFrame | None]:
        """Yield the frames in display order, with None wherever some cannot be decoded."""
        has_keyframe = is_resynchronising = False

        def decode_packet(packet: av.Packet[Any] | None) -> Sequence[av.VideoFrame | None]:
            try:
                return self._stream.decode(packet)
            except av.FFmpegError:
                return [None] if has_keyframe else []  # a part of a recording may begin before a keyframe

        for packet in self._read_packets():
            if packet is None:
                yield from [*decode_packet(None), None]
                self._stream.cctx.flush_buffers()
            is_resynchronising = packet is None or (is_resynchronising and not packet.is_keyframe)
            if packet is not None and not is_resynchronising:
                has_keyframe |= packet.is_keyframe
                yield from decode_packet(packet)
        yield from decode_packet(None)


@contextmanager
def open_video(path: Path) -> Iterator[VideoReader]:
    """Open the video at `path`. FFmpeg gets the open file, so no name is taken for a URL, and may open nothing else."""
    options = {"format_whitelist": ",".join(DEMUXERS), "protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS)}
    with path.open("rb") as file:
        try:
            with av.open(file, "r", options=options, io_open=_refuse_open) as container:
                yield VideoReader(container, path)
        except (av.FFmpegError, UnicodeError) as error:
            raise _make_unreadable_error(path) from error


def _refuse_open(url: str, flags: int, options: dict[str, str]) -> NoReturn:
    raise InputError(f"a video refers to {url!r}, which ctds does not open. Give the video files themselves.")


def _drop_dependent_frames(frames: Iterator[av.VideoFrame | None]) -> Iterator[av.VideoFrame | None]:
    """Replace by None each corrupt frame, the B-frames just before it, and what follows up to the next keyframe."""
    b_frames: list[av.VideoFrame] = []
    is_corrupt = False
    for frame in frames:
        is_corrupt = is_corrupt and not (frame and frame.key_frame)
        if frame is None or is_corrupt or frame.is_corrupt or frame.decode_error_flags:
            is_corrupt, b_frames = True, []
            yield None
        elif frame.pict_type == PictureType.B and len(b_frames) < _MAX_REORDERED_FRAMES:
            b_frames.append(frame)
        else:
            yield from [*b_frames, frame]
            b_frames = []
    yield from b_frames


def _make_unreadable_error(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or is not a video that ctds can decode. Save it as MJPEG AVI or H.264 MP4.")
