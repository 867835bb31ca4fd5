"""Time and size of `ctds report` on 10,000 timed images of 1280x1024, a fifth of them labelled.

    python benchmarks/report.py [--images N]

It needs no data. A few films are generated and ingested, and then entered again and again as other specimens, with
hard links for files. Each copy is predicted by itself. The report hashes no image, so it cannot tell.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctds
from ctds.io import atomic
from ctds.io.images import encode_jpeg
from ctds.io.masks import encode_mask
from ctds.storage.store import digest
from ctds.synthetic.specimens import KINDS, grow_specimen
from harness import command, print_table

FILMS, FRAMES, SIZE = 11, 20, (1280, 1024)
LABEL_EVERY = 5
STEPS = 60


def build(root, images):
    for film in range(FILMS):
        kind = film % len(KINDS)
        for index, (image, trace) in enumerate(grow_specimen(np.random.default_rng(film), KINDS[kind], FRAMES, SIZE)):
            name = f"s{film}/at-{index}s"
            atomic.write_bytes(root / f"photos/{name}.jpg", encode_jpeg(image, 90))
            if (index + 1) % LABEL_EVERY == 0:
                atomic.write_bytes(root / f"masks/{name}.png", encode_mask(trace * np.uint8(kind + 1)))
    with ctds.init(root) as project:
        ctds.ingest(project, root / "photos", labels=root / "masks", time_pattern="at-%ss")
        ctds.split(project)
        ctds.retrain(project, steps=STEPS)
        multiply(project, images)
        ctds.split(project)
        ctds.retrain(project, steps=STEPS)


def multiply(project, images):
    originals = project.images.all()
    with project.transaction():
        for number in range(len(originals), images):
            entry = originals[number % len(originals)]
            name, group = digest(str(number).encode()), f"{entry.group}-{number // len(originals)}"
            path = project.store.image(name, entry.suffix)
            path.parent.mkdir(exist_ok=True)
            path.hardlink_to(project.store.image(entry.id, entry.suffix))
            project.images.add(replace(entry, id=name, group=group, declared=group), b"")
            if entry.label:
                project.labels.use(project.labels.add(replace(entry.label, image=name, number=None)))


def runs(root):
    cache = root / ".ctds/cache"
    for name, dropped in ("Nothing", [cache]), ("Predictions", [cache / "shapes", cache / "rounds"]), ("All", []):
        for folder in dropped:
            shutil.rmtree(folder, ignore_errors=True)
        run = command(root, "report")
        yield name, f"{run.seconds:.1f}", f"{run.peak_mb:.0f}", f"{run.output['bytes'] / 1e6:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), parser.parse_args().images)
        print_table(("Cached", "Seconds", "Peak memory, MB", "Page, MB"), runs(Path(folder)))
