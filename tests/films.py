"""Generated videos of a specimen, with the disturbances that occur in oil."""

import itertools
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from ctds.synthetic.specimens import grow_specimen

NUISANCES = ("flicker", "flashes", "bubbles", "tremor")
ENCODER_OPTIONS = {
    "libx264": {"qp": "10", "x264-params": "bframes=3:b-adapt=0:keyint=10:scenecut=0"},
    "mpeg2video": {"g": "1", "qmin": "2", "qmax": "2"},
    "libvpx": {"deadline": "realtime", "crf": "4", "b": "2M"},
}


def stills(seed, count, size, kind="dendritic"):
    """The states of one specimen, the first of them empty, and their masks."""
    return zip(*grow_specimen(np.random.default_rng(seed), kind, count, size, empty_share=1 / count), strict=True)


def flashes_at(index):
    return index % 23 in (0, 1) or index % 37 == 5


def film(seed, states, hold, nuisances=NUISANCES):
    """Show each state for `hold` frames. Bubbles rise by 1 to 4 pixels a frame."""
    rng = np.random.default_rng(seed)
    height, width = states[0].shape[:2]
    noise = rng.integers(0, 7, (height + 16, width, 3), np.uint8)
    bubbles = [
        (rng.uniform(0, width), rng.uniform(0, 3 * height), rng.integers(3, 6 + height // 50)) for _ in range(15)
    ]
    speeds = rng.uniform(1, 4, len(bubbles))
    for index in range(len(states) * hold):
        frame = states[index // hold].copy()
        if "tremor" in nuisances:
            frame = np.roll(frame, rng.integers(0, 2, 2), (0, 1))
        if "bubbles" in nuisances:
            for number, ((x, y, radius), speed) in enumerate(zip(bubbles, speeds, strict=True)):
                centre = int(x), int((y - speed * index) % (3 * height)) - height
                cv2.circle(frame, centre, int(radius), (50, 40, 30) if number % 2 else (235, 230, 220), -1)
                cv2.circle(frame, centre, int(radius), (40, 35, 30), 2)
        if "flashes" in nuisances and flashes_at(index):
            frame = cv2.add(frame, (60, 60, 90, 0))
            arc = rng.integers(0, (width, height), (5, 2)).astype(np.int32)
            cv2.polylines(frame, [arc], False, (255, 255, 255), 5)
        gain = 1 + 0.15 * np.sin(2.3 * index) if "flicker" in nuisances else 1
        yield cv2.addWeighted(frame, gain, noise[rng.integers(16) :][:height], 1, -3)


def write_video(
    path, frames, size=None, fps=25, *, codec=None, pixel_format=None, ticks=None, configure=None, **options
):
    """Encode grey or RGB `frames`. `ticks` gives each its timestamp in frames, and `configure` receives the stream.

    uint16 frames are written without conversion. `options` go to the container.
    """
    codec = codec or ("mjpeg" if path.suffix == ".avi" else "mpeg4")
    frames = iter(frames)
    first = next(frames)
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=fps)
        stream.cctx.width, stream.cctx.height = size or first.shape[1::-1]
        stream.cctx.pix_fmt = pixel_format or ("yuvj420p" if codec == "mjpeg" else "yuv420p")
        stream.cctx.options.update(ENCODER_OPTIONS.get(codec, {"qmin": "3", "qmax": "3"}))
        if configure:
            configure(stream)
        for tick, pixels in zip(ticks or itertools.count(), itertools.chain([first], frames), strict=False):
            source_format = pixel_format if pixels.dtype == np.uint16 else "rgb24" if pixels.ndim == 3 else "gray"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), source_format)
            frame.color_range = ColorRange.JPEG
            is_limited = stream.cctx.pix_fmt.startswith("yuv4")
            frame = frame.reformat(format=stream.cctx.pix_fmt, dst_color_range="MPEG" if is_limited else "JPEG")
            frame.pts, frame.time_base = tick, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
