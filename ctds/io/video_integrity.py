"""Detection of the missing data that FFmpeg's demuxers skip without an error."""

from av import Packet, VideoStream
from av.container import InputContainer
from av.stream import Stream

_AVI_CHUNK_HEADER_BYTES = 8
_AVI_UNKNOWN_LENGTH = 2**30  # written to the header when the output cannot seek
_TRANSPORT_PACKET_BYTES = (188, 192, 204)
_MAX_MATROSKA_GAP_BYTES = 256  # between two blocks: the headers of a cluster and a block
_AUDIO_TOLERANCE_SECONDS = 0.15  # codec delay and padding


class IntegrityMonitor:
    """Compares the packets that are read with what the container's header and index state."""

    def __init__(self, container: InputContainer, stream: VideoStream, frame_rate: float) -> None:
        self._container, self._stream = container, stream
        self._demuxer = container.format.name.partition(",")[0]
        self._indexed_count = len(stream.index_entries) if self._demuxer in ("avi", "mov") else 0
        entries = stream.index_entries if self._demuxer == "avi" else ()
        self._avi_index = {
            entry.pos + _AVI_CHUNK_HEADER_BYTES: (index, entry.timestamp) for index, entry in enumerate(entries)
        }
        self._packet_count = self._end_position = self._last_dts = 0
        self._end_seconds, self._frame_interval = 0.0, 1 / frame_rate
        self._video_seconds: float | None = None
        self._max_interval = self._frame_interval
        # An alpha channel lies between the packets, as skipped bytes would.
        self._checks_positions = self._demuxer == "matroska" and "alpha_mode" not in map(str.lower, stream.metadata)
        self._has_skipped_bytes = False

    def add_packet(self, packet: Packet[Stream]) -> bool:
        """Record a packet of any stream. Return True if it is a video packet, and others were lost just before it."""
        if packet.pos is not None:
            self._has_skipped_bytes |= 0 < self._end_position < packet.pos - _MAX_MATROSKA_GAP_BYTES
            self._end_position = max(self._end_position, packet.pos) + packet.size  # laced blocks share one position
        seconds = None if packet.pts is None else packet.pts * float(packet.time_base)
        if seconds is not None:
            self._end_seconds = max(self._end_seconds, seconds + (packet.duration or 0) * float(packet.time_base))
        if packet.stream_index != self._stream.index:
            return False
        is_after_gap = False
        if entry := self._avi_index.get(packet.pos or 0):
            # After corrupt bytes, the demuxer resynchronises and numbers the packets as if none were lost.
            is_after_gap, self._packet_count = entry[0] > self._packet_count, entry[0]
            if packet.dts is not None and packet.dts != entry[1]:
                packet.pts, packet.dts = packet.pts and packet.pts + entry[1] - packet.dts, entry[1]
        if seconds is not None:
            interval = 0.0 if self._video_seconds is None else seconds - self._video_seconds
            if self._checks_positions and self._has_skipped_bytes and interval > 1.5 * self._frame_interval:
                is_after_gap = True
            self._max_interval = max(self._max_interval, interval)
            self._video_seconds = seconds if self._video_seconds is None else max(seconds, self._video_seconds)
        self._has_skipped_bytes = False
        self._packet_count += 1
        self._last_dts = packet.dts or 0
        return is_after_gap

    def is_truncated(self) -> bool:
        """Return True if the file, read to its end, holds less than it states."""
        container, stream = self._container, self._stream
        if self._packet_count < self._indexed_count:
            return True
        if self._demuxer == "avi":
            # The header also counts dropped frames. If those are last, the index ends with the last packet too.
            is_index_complete = self._packet_count == self._indexed_count and stream.duration == stream.frames
            return self._last_dts + 1 < stream.frames < _AVI_UNKNOWN_LENGTH and not is_index_complete
        if self._demuxer == "asf" and container.duration is None:
            return True  # the demuxer discards the duration of a file that is smaller than its header states
        if self._demuxer == "mpegts":
            return all((container.size or 0) % size for size in _TRANSPORT_PACKET_BYTES)
        if self._demuxer in ("matroska", "flv", "mxf", "asf") and container.duration_estimation_method == "stream":
            # The duration is that of the longest stream, which may be the sound.
            tolerance = 1.5 * self._max_interval + (_AUDIO_TOLERANCE_SECONDS if container.streams.audio else 0)
            return self._end_seconds + tolerance < (container.duration or 0) / 1e6
        return False
