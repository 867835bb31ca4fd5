"""Accuracy for the time, on the test images of public stand-in sets, through the real commands.

python benchmarks/accuracy.py DATA [ROW ...] [--seeds 3] [--time-scale 1]

With three seeds, the first four rows take 6 minutes each, eight-labels 3, and time-to-dice about 40.
Each run is printed to standard error as it ends.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

import ctds
import datasets
from ctds.io.images import decode_image
from ctds.io.masks import read_mask
from ctds.metrics.counts import count
from ctds.metrics.scores import pooled_dice
from harness import Run, command, print_table, spread

ROWS = (*datasets.DATASETS, "eight-labels", "no-labels", "time-to-dice")
STEPS = (10, 20, 30, 45, 70, 100, 150, 250, 400, 600, 1000)
"""Tried in turn for time-to-dice."""

Row = tuple[str, str, str, str, str]


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    seeds: range
    time_scale: float

    def rows(self, name: str) -> Iterator[Row]:
        if name == "no-labels":
            yield self.no_labels()
        elif name == "time-to-dice":
            yield from self.time_to_dice()
        elif name == "eight-labels":
            runs = []
            for seed in self.seeds:
                datasets.few_cracks(self.data, folder := self.scratch / f"eight-{seed}", 8, seed).close()
                runs.append(retrain(folder, "--minutes", self.time_scale, "--seed", seed))
            yield summary(f"crackforest, eight labels, {self.time_scale:g} min", runs)
        else:
            yield summary(
                f"{name}, {2 * self.time_scale:g} min", self.each_seed(name, "--minutes", 2 * self.time_scale)
            )

    def each_seed(self, name: str, *options: object) -> list[Run]:
        if not (folder := self.scratch / name).exists():
            datasets.build(name, self.data, folder).close()
        return [retrain(folder, *options, "--seed", seed, "--from-scratch") for seed in self.seeds]

    def no_labels(self) -> Row:
        test, folder = self.data / "crackforest/test", self.scratch / "unlabelled"
        ctds.init(folder, ["crack"]).close()
        run = command(folder, "predict", test / "images", "--out", self.scratch / "masks")
        counts = []
        for path in (test / "masks").iterdir():
            label = decode_image(path.read_bytes(), path.name).image > 127
            counts.append(count(read_mask(self.scratch / "masks" / path.name), label.view(np.uint8), 1))
        return "crackforest, no labels", f"{pooled_dice(counts):.3f}", "", "", f"{run.seconds:.0f}"

    def time_to_dice(self) -> Iterator[Row]:
        minutes = 10 * self.time_scale
        rival = self.each_seed("crackforest", "--arch", "ege-unet", "--recipe", "paper", "--minutes", minutes)
        yield summary(f"crackforest, EGE-UNet, the paper's recipe, {minutes:g} min", rival)
        for arch in "hsp-unet", "ege-unet":
            for steps in STEPS:
                runs = self.each_seed("crackforest", "--arch", arch, "--steps", steps)
                if reached := mean(map(dice, runs)) >= mean(map(dice, rival)):
                    break
            ours, theirs = (mean(run.output["training_seconds"] for run in some) for some in (runs, rival))
            outcome = (
                f"that Dice in {ours:.1f} s of training, {theirs / ours:.0f} times less" if reached else "falls short"
            )
            yield summary(f"crackforest, {arch}, default recipe: {outcome}", runs)


def retrain(folder: Path, *options: object) -> Run:
    run = command(folder, "retrain", *options)
    print(*summary(" ".join(map(str, (folder.name, *options))), [run]), sep=" | ", file=sys.stderr, flush=True)
    return run


def dice(run: Run) -> float:
    """A diverged run counts as 0."""
    return run.output["test"]["dice"] or 0.0


def summary(title: str, runs: list[Run]) -> Row:
    rates = [rate for run in runs if (rate := run.output["test"].get("false_alarm_rate")) is not None]
    steps, seconds = mean(run.output["steps"] for run in runs), mean(run.seconds for run in runs)
    return title, spread([*map(dice, runs)]), spread(rates, 2) if rates else "", f"{steps:.0f}", f"{seconds:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time-scale", type=float, default=1, help="multiplies every time budget")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data, Path(scratch), range(options.seeds), options.time_scale)
        print_table(
            ("Run", "Test Dice", "Share of empty frames with a false alarm", "Steps", "Whole command, s"),
            (row for name in options.rows or ROWS for row in bench.rows(name)),
        )


if __name__ == "__main__":
    main()
