import errno
import io
import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from ctds.errors import InputError
from ctds.io.frames import is_sequence, read_frames
from ctds.io.images import decode_image
from films import film, flashes_at, stills, write_video

TEXTURE = np.random.default_rng(0).integers(0, 10, (64, 96, 1), np.uint8)
FORMATS = {
    "mjpeg.avi": {},
    "raw.avi": {"codec": "rawvideo", "pixel_format": "bgr24"},
    "h264.avi": {"codec": "libx264"},
    "h264.mp4": {"codec": "libx264", "movflags": "faststart"},
    "h264.mkv": {"codec": "libx264"},
    "h264.mts": {"codec": "libx264"},
    "mpeg2.mpg": {"codec": "mpeg2video", "packetsize": "256"},  # each frame starts a packet, and so has a timestamp
    "vp8.webm": {"codec": "libvpx"},
    "wmv2.wmv": {"codec": "wmv2"},
}


def make_frames(frame_count):
    """Return frames whose brightness encodes their index."""
    return [np.repeat(TEXTURE + 20 + 6 * index, 3, axis=2) for index in range(frame_count)]


def get_source_index(frame):
    return round((frame.image.mean() - TEXTURE.mean() - 20) / 6)


def read_until_error(path, message):
    frames = []
    with pytest.raises(InputError, match=message):
        frames.extend(read_frames(path, every=1))
    return frames


@pytest.mark.parametrize("suffix", [".avi", ".mp4"])
def test_keyframes_show_every_state_without_a_flash(tmp_path, suffix):
    path = write_video(tmp_path / f"a{suffix}", film(0, next(stills(0, 4, (320, 256))), 25))
    frames = list(read_frames(path := path.rename(tmp_path / f"试样 %d{suffix.upper()}")))
    assert is_sequence(path)
    assert (frames[0].index, frames[-1].index) == (0, 99)
    assert {frame.index // 25 for frame in frames[1:-1]} == {0, 1, 2, 3}
    assert len(frames) <= 12
    assert not any(flashes_at(frame.index) for frame in frames[1:])
    assert [frame.time for frame in frames] == pytest.approx([frame.index / 25 for frame in frames])


def test_fixed_step_and_stated_rate(tmp_path):
    pixels = [np.full((32, 48, 3), (200, 20 * index, 10), np.uint8) for index in range(10)]
    frames = list(read_frames(write_video(tmp_path / "a.avi", pixels), every=4, fps=200))
    assert [(frame.index, frame.time) for frame in frames] == [(0, 0), (4, 0.02), (8, 0.04)]
    assert np.allclose(decode_image(frames[1].encode(), "a").image, pixels[4], atol=4)


@pytest.mark.parametrize(("every", "expected"), [(None, [0, 3, 17, 29]), (10, [0, 3, 10, 17, 20])])
def test_required_frames_are_added_in_order(tmp_path, every, expected):
    path = write_video(tmp_path / "a.avi", make_frames(1) * 30)
    assert [frame.index for frame in read_frames(path, every=every, required_indices=frozenset({17, 3}))] == expected


@pytest.mark.parametrize("name", FORMATS)
def test_dropped_frames_leave_a_gap_in_time(tmp_path, name):
    ticks = [*range(10), *range(15, 35)]
    path = write_video(tmp_path / name, make_frames(30), ticks=ticks, **FORMATS[name])
    frames = list(read_frames(path, every=1))
    assert [(frame.index, get_source_index(frame)) for frame in frames] == [(index, index) for index in range(30)]
    assert [frame.time for frame in frames] == pytest.approx([tick / 25 for tick in ticks])
    assert [frame.time for frame in read_frames(path, every=1, fps=200)] == [tick / 200 for tick in ticks]


def test_variable_rate_and_late_start(tmp_path):
    ticks = [5000, 5033, 5050, 5400, 5441, 7000]
    path = write_video(tmp_path / "a.mkv", make_frames(6), fps=1000, ticks=ticks)
    assert [frame.time for frame in read_frames(path, every=1)] == pytest.approx([0, 0.033, 0.05, 0.4, 0.441, 2])


def test_stated_rate_ignores_rounded_timestamps(tmp_path):
    path = write_video(tmp_path / "a.mkv", make_frames(30), fps=211)
    assert [frame.time for frame in read_frames(path, every=1, fps=1)] == list(range(30))


def test_elementary_stream_has_times_only_with_a_stated_rate(tmp_path):
    path = write_video(tmp_path / "a.h264", make_frames(3), codec="libx264")
    assert [frame.time for frame in read_frames(path)] == [None] * 3
    assert [frame.time for frame in read_frames(path, fps=2)] == [0, 0.5, 1]


def test_non_square_pixels_are_corrected_before_rotation(tmp_path):
    def configure(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90)

    (frame,) = read_frames(write_video(tmp_path / "a.mp4", make_frames(1), configure=configure))
    assert frame.image.shape[:2] == (128, 64)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_display_matrix_is_applied(tmp_path, degrees, is_mirrored):
    pixels = np.full((32, 48), 50, np.uint8)
    pixels[:16, :16] = 200
    path = write_video(
        tmp_path / "a.mp4", [pixels], configure=lambda stream: stream.set_display_rotation(degrees, is_mirrored)
    )
    (frame,) = read_frames(path)
    assert np.allclose(frame.image, np.rot90(pixels, degrees // 90)[:, :: -1 if is_mirrored else 1], atol=10)


def test_interlaced_frames_have_no_combing(tmp_path):
    pixels = np.full((5, 64, 96), 200, np.uint8)
    for index, field in np.ndindex(5, 2):
        pixels[index, field::2, 16 * index + 8 * field :][:, :8] = 40

    def configure(stream):
        stream.cctx.options.update(flags="+ildct+ilme", **{"x264-params": "tff=1"})

    frames = list(read_frames(write_video(tmp_path / "a.mts", pixels, codec="libx264", configure=configure)))
    assert len(frames) == 5
    assert np.abs(np.diff(frames[2].image.astype(int), axis=0))[4:-4].max() < 30  # 160 between the stored fields


def test_bottom_up_uncompressed_avi(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    path = write_video(tmp_path / "a.avi", [pixels], **FORMATS["raw.avi"])
    path.write_bytes(path.read_bytes().replace(struct.pack("<Iii", 40, 12, -8), struct.pack("<Iii", 40, 12, 8)))
    assert np.array_equal(next(read_frames(path)).image, pixels[::-1])


@pytest.mark.parametrize("suffix", [".mkv", ".mp4", ".avi"])
def test_sound_that_outlasts_the_picture_is_no_error(tmp_path, suffix):
    def add_sound(stream):
        sound = stream.container.add_stream("mp2", rate=48000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 3 * 48000), np.int16), "s16", "mono")
        silence.sample_rate, silence.pts = 48000, 0
        stream.container.mux(sound.encode(silence) + sound.encode())

    path = write_video(tmp_path / f"a{suffix}", make_frames(10), configure=add_sound)
    assert [frame.index for frame in read_frames(path, every=1)] == list(range(10))


@pytest.mark.parametrize("name", FORMATS)
def test_truncated_video_gives_its_intact_frames_and_an_error(tmp_path, name, capfd):
    rng = np.random.default_rng(0)
    path = write_video(tmp_path / name, [rng.permutation(frame) for frame in make_frames(30)], **FORMATS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    capfd.readouterr()
    frames = read_until_error(path, rf"{name} is damaged or truncated")
    assert 5 < len(frames) < 25
    assert [get_source_index(frame) for frame in frames[:-2]] == [round(frame.time * 25) for frame in frames[:-2]]
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["mjpeg.avi", "h264.mp4"])
def test_frames_after_a_corrupt_region_keep_their_index_and_time(tmp_path, name):
    path = write_video(tmp_path / name, make_frames(30), **FORMATS[name])
    with av.open(str(path)) as container:
        start, end = (container.streams.video[0].index_entries[index].pos for index in (10, 13))
    data = path.read_bytes()
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])
    frames = read_until_error(path, "damaged")
    assert {0, 29} <= {frame.index for frame in frames} <= set(range(30)) - {10}
    assert all(frame.index == get_source_index(frame) == round(frame.time * 25) for frame in frames)


def test_read_error_in_the_middle_raises_after_the_intact_frames(tmp_path, monkeypatch):
    data = write_video(tmp_path / "a.avi", make_frames(30), **FORMATS["raw.avi"]).read_bytes()

    class FailingFile(io.BytesIO):
        def read(self, size):
            if 0.5 < self.tell() / len(data) < 0.7:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    monkeypatch.setattr(Path, "open", lambda path, mode: FailingFile(data))
    assert 10 < len(read_until_error(tmp_path / "a.avi", r"a\.avi cannot be read: Input/output error")) < 20


@pytest.mark.parametrize("data", [b"", b"not a video", b"RIFF" + bytes(99), b"\0\0\0\x18ftypisom" + bytes(99)])
def test_unreadable_video_is_refused_by_name_and_quietly(tmp_path, data, capfd):
    (tmp_path / "a.mp4").write_bytes(data)
    assert read_until_error(tmp_path / "a.mp4", r"a\.mp4") == []
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlist_is_not_followed(tmp_path, playlist):
    write_video(tmp_path / "other.ts", make_frames(5), codec="mpeg2video")
    (tmp_path / "a.mp4").write_text(playlist, encoding="utf-8")
    assert read_until_error(tmp_path / "a.mp4", "not a video") == []
