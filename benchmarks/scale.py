"""Every command at several sizes of project, beside a floor.

python benchmarks/scale.py [--images 600 2000 20000] [--only STEP ...] [--library]

The pool is generated films of 200 PNG frames, 160x128: ten states of growth, each filmed twenty times under new noise.
One frame in twenty is labelled. `--library` times each command's function in its place, with all imports done.
"""

import argparse
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

import ctds
from ctds.execution.parallel import imap
from ctds.inference.model_loading import load_project_model
from ctds.io import atomic
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.models.device import one_thread_each
from ctds.models.folding import channels_last
from ctds.synthetic.specimens import KINDS, grow_specimen
from harness import bare_decoding, command, print_table, seconds

SIZE, STATES, REPEATS = (160, 128), 10, 20
TRAINING_STEPS, TIMES = 50, "%s.png"
LOOP = ("ingest", "labels", "split", "retrain")
"""These run whatever `--only` says, since the others need them."""


@dataclass(frozen=True)
class Step:
    arguments: tuple[object, ...]
    call: Callable[[ctds.Project], object]
    floor: str | None = None


def generate(root: Path, images: int) -> None:
    noise = np.random.default_rng(0).integers(0, 5, (SIZE[1] + 4096, SIZE[0], 3), np.uint8)

    def film(number: int) -> None:
        kind, rng = number % len(KINDS), np.random.default_rng([7, number])
        for state, (image, trace) in enumerate(grow_specimen(rng, KINDS[kind], STATES, SIZE)):
            for repeat, row in enumerate(rng.choice(4096, REPEATS, replace=False)):
                name = f"s{number}/{state * REPEATS + repeat}.png"
                atomic.write_bytes(root / "photos" / name, encode_png(cv2.add(image, noise[row : row + SIZE[1]])))
            atomic.write_bytes(root / "masks" / name, encode_mask(trace * np.uint8(1 + kind)))

    list(imap(film, range(images // (STATES * REPEATS))))
    late, _ = next(grow_specimen(np.random.default_rng(8), KINDS[0], 1, SIZE))
    atomic.write_bytes(root / "late.png", encode_png(late))
    atomic.write_bytes(root / "rig.png", encode_png(cv2.circle(np.zeros(SIZE[::-1], np.uint8), (0, 0), 20, 255, -1)))


def steps(root: Path) -> dict[str, Step]:
    photos, masks, out = root / "photos", root / "masks", root / "out"
    ingest = ("ingest", photos, "--group-by", "dir", "--time-pattern", TIMES)
    take = partial(ctds.ingest, paths=photos, group_by="dir", time_pattern=TIMES)
    short = ("--steps", TRAINING_STEPS)
    return {
        "ingest": Step(ingest, take, "decoding"),
        "ingest again": Step(ingest, take, "listing"),
        "labels": Step((*ingest, "--labels", masks), partial(take, labels=masks), "listing"),
        "split": Step(("split",), ctds.split, "query"),
        "retrain": Step(("retrain", *short), lambda p: ctds.retrain(p, steps=TRAINING_STEPS)),
        "prelabel": Step(("prelabel", "--no-push"), lambda p: ctds.prelabel(p, push=False)),
        "status": Step(("status",), ctds.status, "query"),
        "list": Step(("list",), ctds.list_images, "query"),
        "check": Step(("check",), ctds.check, "decoding"),
        "evaluate": Step(("evaluate",), ctds.evaluate),
        "export": Step(("export", out / "export"), lambda p: ctds.export(p, out / "export")),
        "backup": Step(("backup", out / "backup.zip"), lambda p: ctds.backup(p, out / "backup.zip")),
        "report": Step(("report",), ctds.write_report),
        "predict": Step(("predict", photos, "--out", out), lambda p: ctds.predict(p, photos, out), "network"),
        "measure": Step(("measure",), ctds.measure, "network"),
        "growth": Step(("growth",), ctds.growth, "query"),
        "audit": Step(("audit", *short), partial(ctds.audit, steps=TRAINING_STEPS)),
        "simulate": Step(
            ("simulate", "--strategy", "default", "--seeds", 1, "--budget", 8, *short),
            partial(ctds.simulate, strategies=["default"], seeds=1, budget=8, steps=TRAINING_STEPS),
        ),
        "models": Step(("models",), ctds.list_models),
        "classes": Step(("classes",), ctds.edit_classes, "query"),
        "calibrate": Step(("calibrate", "--scale", 0.1), partial(ctds.calibrate, scale=0.1)),
        "history": Step(("history", "s0/19.png"), partial(ctds.history, image="s0/19.png"), "query"),
        "remove": Step(("remove", "--group", "s0"), partial(ctds.remove, groups=["s0"]), "query"),
        "restore": Step(("restore", "--group", "s0"), partial(ctds.restore, groups=["s0"]), "query"),
        "regroup": Step(
            ("regroup", "--group", "s0", "--to", "s1"), partial(ctds.move_images, to="s1", groups=["s0"]), "query"
        ),
        "one more": Step(("ingest", root / "late.png"), partial(ctds.ingest, paths=root / "late.png")),
        "exclude": Step(("exclude", root / "rig.png"), partial(ctds.exclude, mask=root / "rig.png"), "query"),
    }


def bare_network(folder: Path, frames: int) -> float:
    with ctds.Project(folder) as project:
        network = channels_last(load_project_model(project, project.models.resolve()).network)
    frame = torch.rand(1, 3, *SIZE[::-1]).contiguous(memory_format=torch.channels_last)
    with one_thread_each():
        return seconds(lambda: list(imap(torch.inference_mode()(lambda _: network(frame).shape), range(frames))))


def floor(name: str, root: Path) -> float:
    """Decoding and the network are timed on some of the files, and scaled to all."""
    files = sorted(root.glob("photos/*/*.png"))
    if name == "decoding":
        return bare_decoding(files[:2000]) * max(1, len(files) / 2000)
    if name == "network":
        return bare_network(root / "project", 500) * len(files) / 500
    if name == "listing":
        return seconds(lambda: [path.stat() for path in root.glob("photos/*/*.png")])
    with closing(sqlite3.connect(root / "project/.ctds/catalogue.sqlite")) as catalogue:
        return seconds(lambda: catalogue.execute("SELECT * FROM images").fetchall())


def rows(images: int, only: list[str], library: bool) -> Iterator[tuple[object, ...]]:
    with tempfile.TemporaryDirectory() as scratch:
        generate(root := Path(scratch), images)
        for name, step in steps(root).items():
            if only and name not in (*only, *LOOP):
                continue
            if library:
                with ctds.init(root / "project") as project:
                    taken, peak = seconds(partial(step.call, project)), ""
            else:
                run = command(root / "project", *step.arguments)
                taken, peak = run.seconds, f"{run.peak_mb:.0f}"
            shutil.rmtree(root / "out", ignore_errors=True)
            least = f"{floor(step.floor, root):.2f}, {step.floor}" if step.floor else ""
            yield f"{images:,}", name, f"{taken:.2f}", peak, least


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[600, 2000, 20000])
    parser.add_argument("--only", nargs="+", default=[], choices=steps(Path()), metavar="STEP")
    parser.add_argument("--library", action="store_true")
    options = parser.parse_args()
    if options.library:
        list(rows(600, options.only, library=True))  # the imports
    print_table(
        ("Images", "Step", "Seconds", "Peak memory, MB", "Floor, s"),
        (row for images in options.images for row in rows(images, options.only, options.library)),
    )
