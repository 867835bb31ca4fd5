"""Ingesting a generated 1.3 MP video, beside decoding it and nothing else.

Usage: python benchmarks/video.py [FRAMES]
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import av

import ctds
from ctds.io.frames import read_frames
from harness import print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from films import film, stills, write_video

SIZE, STATES, RATE = (1280, 1024), 10, 211


def decode_frames(path: Path) -> int:
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


def select_frames(path: Path) -> int:
    return sum(1 for _ in read_frames(path))


def ingest_video(path: Path) -> int:
    with tempfile.TemporaryDirectory() as directory, ctds.init(directory) as project:
        ctds.ingest(project, [path])
        return len(project.images.all())


def measure_rows(frame_count: int) -> Iterator[list[object]]:
    states = next(stills(0, STATES, SIZE))
    with tempfile.TemporaryDirectory() as directory:
        for name in "video.avi", "video.mp4":
            ingest_video(write_video(Path(directory, name), states[:1], SIZE))  # loads the modules
            path = write_video(Path(directory, name), film(0, states, frame_count // STATES), SIZE, RATE)
            baseline = None
            for work in decode_frames, select_frames, ingest_video:
                wall, cpu = time.perf_counter(), time.process_time()
                count = work(path)
                wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
                baseline = baseline or (wall, cpu)
                yield [
                    name,
                    work.__name__,
                    count,
                    *(f"{x:.2f}" for x in (wall, cpu, wall / baseline[0], cpu / baseline[1])),
                ]


if __name__ == "__main__":
    header = ["Video", "Work", "Frames", "Wall, s", "CPU, s", "Wall over decoding", "CPU over decoding"]
    print_table(header, measure_rows(int(sys.argv[1]) if sys.argv[1:] else 1200))
