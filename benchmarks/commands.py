"""Time and peak memory of the loop's commands, on generated 1280x1024 colour frames.

python benchmarks/commands.py [ingest] [loop]
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from skimage import exposure, io, util

from ctds.execution.parallel import imap
from ctds.io import atomic
from ctds.io.images import encode_jpeg, encode_png
from ctds.io.masks import encode_mask
from ctds.synthetic.specimens import KINDS, grow_specimen
from harness import bare_decoding, command, print_table, seconds

SIZE = (1280, 1024)
SCRIPT_SAMPLE = 10
"""The script takes the same time for every frame, so it runs on this many and is scaled up."""


def film(root: Path, specimens: int, frames: int, suffix: str, encode: Callable[[np.ndarray], bytes]) -> None:
    def one(number: int) -> None:
        kind, rng = number % len(KINDS), np.random.default_rng(1000 + number)
        for frame, (image, trace) in enumerate(grow_specimen(rng, KINDS[kind], frames, SIZE)):
            atomic.write_bytes(root / f"photos/{number}/{frame}{suffix}", encode(image))
            atomic.write_bytes(root / f"masks/{number}/{frame}.png", encode_mask(trace * np.uint8(1 + kind)))

    list(imap(one, range(specimens)))


def ingest(root: Path) -> Iterator[tuple[str, ...]]:
    film(root, 12, 25, ".png", encode_png)
    files = sorted(root.glob("photos/*/*.png"))

    def script() -> None:
        for path in files[:SCRIPT_SAMPLE]:
            io.imsave(root / "enhanced.png", util.img_as_ubyte(exposure.equalize_adapthist(io.imread(path))))

    bare, scripted = bare_decoding(files), seconds(script) * len(files) / SCRIPT_SAMPLE
    yield f"Bare decoding of {len(files)} PNG frames, two threads", f"{bare:.2f}", "", ""
    yield "A script: read, `equalize_adapthist`, save", f"{scripted:.0f}", "", ""
    first, again = (command(root / "project", "ingest", root / "photos") for _ in range(2))
    ratios = f"{first.seconds / bare:.1f} times the decoding; {scripted / first.seconds:.0f} times less than the script"
    yield "`ingest`", f"{first.seconds:.2f}", f"{first.peak_mb:.0f}", ratios
    yield "`ingest` again", f"{again.seconds:.2f}", f"{again.peak_mb:.0f}", ""


def loop(root: Path) -> Iterator[tuple[str, ...]]:
    film(root, 20, 100, ".jpg", partial(encode_jpeg, quality=92))
    project = root / "project"
    for title, arguments in {
        "`ingest`, 2,000 JPEG frames with masks": ("ingest", root / "photos", "--labels", root / "masks"),
        "The same again": ("ingest", root / "photos", "--labels", root / "masks"),
        "`split`": ("split",),
        "`retrain --minutes 1`": ("retrain", "--minutes", 1),
        "`check`": ("check",),
        "`status`": ("status",),
    }.items():
        run = command(project, *arguments)
        yield title, f"{run.seconds:.2f}", f"{run.peak_mb:.0f}", ""
    ask = partial(subprocess.run, [sys.executable, "-m", "ctds_cli", "--help"], check=True, capture_output=True)
    yield "`--help`", f"{seconds(ask, repeats=3):.2f}", "", ""


if __name__ == "__main__":
    parts = {"ingest": ingest, "loop": loop}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    names = parser.parse_args().parts
    with tempfile.TemporaryDirectory() as scratch:
        rows = (row for name in names for row in parts[name](Path(scratch, name)))
        print_table(("Command", "Seconds", "Peak memory, MB", "Against"), rows)
