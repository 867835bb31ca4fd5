"""What the shortlist costs in Dice: `simulate` with it, and with the whole pool scored in every round.

python benchmarks/shortlist.py [--seeds 8] [--steps 600] [--jobs 1]

The pool is 100 generated films of 40 frames, 320x256. `--jobs` runs that many seeds at once, which suits a GPU.
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import mean, stdev
from unittest.mock import patch

import ctds
from ctds.active_learning import batch_selection
from ctds.pipeline import simulation
from ctds.pipeline.curves import Run
from harness import print_table, spread
from pools import generate

FILMS, FRAMES = 100, 40


def set_shortlist(size: int) -> None:
    batch_selection.SHORTLIST = size


def runs(project: ctds.Project, shortlist: int, options: argparse.Namespace) -> list[Run]:
    shutil.rmtree(project.cache, ignore_errors=True)
    with (
        ProcessPoolExecutor(options.jobs, get_context("spawn"), set_shortlist, (shortlist,)) as pool,
        patch.object(simulation, "in_turn", lambda work, items, _title: pool.map(work, items)),
    ):
        return ctds.simulate(project, ["default"], seeds=options.seeds, steps=options.steps).runs


def main(root: Path, options: argparse.Namespace) -> None:
    generate(root, seed=2, specimens=FILMS, frames=FRAMES, size=(320, 256), empty=0.6)
    with ctds.init(root / "project") as project:
        ctds.ingest(project, root / "images", labels=root / "masks", group_by="dir")
        short, whole = (runs(project, size, options) for size in (batch_selection.SHORTLIST, FILMS * FRAMES))

    def row(index: int) -> tuple[object, ...]:
        ours, theirs = ([run.curve[index].dice for run in each] for each in (short, whole))
        gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
        gap = f"{mean(gaps):+.3f} ± {stdev(gaps) / len(gaps) ** 0.5:.3f}"
        return short[0].curve[index].labels, spread(ours, 3), spread(theirs, 3), gap

    header = ("Labels", "Dice with the shortlist", "With the whole pool", "Difference, and its standard error")
    print_table(header, map(row, range(len(short[0].curve))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--steps", type=int, default=simulation.STEPS)
    parser.add_argument("--jobs", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args())
