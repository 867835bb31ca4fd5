"""Tables 1 to 3 of the HSP-UNet paper, on the newest version of any labelled project.

python benchmarks/paper_tables.py PROJECT                  the paper's recipe, 300 epochs: for a GPU
python benchmarks/paper_tables.py PROJECT --recipe default --steps 100 --cpu-seconds 20

As in the paper, each class is a binary problem of its own, on the images that show it. Results are kept in the
project's cache, so that a configuration is trained once, and an interrupted run goes on where it stopped.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import mean
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import ctds
from ctds.arrays import IGNORE
from ctds.inference.scoring import score_segmenter
from ctds.io import atomic
from ctds.io.images import encode_png
from ctds.io.loading import load_image, load_label
from ctds.io.masks import encode_mask
from ctds.metrics.scores import Scores
from ctds.models.registry import build
from ctds.records import SPLITS, Ahe, Example, Picture, Record, Split
from ctds.training.fit import Budget
from ctds.training.promotion import FEWEST_TRACES
from ctds.training.segmentation import RECIPES, train_segmenter
from harness import print_table

TABLES = {
    "Table 1: networks": ("unet", "unet++", "unext", "malunet", "ege-unet", "hsp-unet-paper"),
    "Table 2: attention on the skips": ("hp-unet", "hp-unet-se", "hp-unet-cbam", "hp-unet-eca", "hsp-unet-paper"),
    "Table 3: ablation": ("unet", "plain-unet", "h-unet", "hs-unet", "hp-unet", "hsp-unet-paper"),
}
METRICS = ("MIoU", "PA", "CPA", "Dice")


class Result(Record):
    steps: int
    scores: Scores


class Problem:
    """One class against the rest. Any AHE is applied to its files, so that no recipe has a say in it."""

    def __init__(self, project: ctds.Project, name: str, ahe: bool, scratch: Path) -> None:
        self.project, self.version, self.name, self.ahe = project, project.versions.get(), name, ahe
        self.index = self.version.classes.index(name) + 1
        self.key = f"v{self.version.number}-class{self.index}-{'ahe' if ahe else 'raw'}"
        self.examples = {split: list(self._write(split, scratch / self.key)) for split in SPLITS}

    def _write(self, split: Split, folder: Path) -> Iterator[Example]:
        items = [item for item in self.version.of(split) if any(item.areas[self.index - 1 : self.index])]
        for item, example in zip(items, self.project.examples(items), strict=True):
            image, mask, label = folder / f"{item.image}.png", folder / f"{item.image}-mask.png", load_label(example)
            atomic.write_bytes(image, encode_png(load_image(example.picture, self.version.ahe if self.ahe else None)))
            atomic.write_bytes(mask, encode_mask(np.where(label == IGNORE, label, label == self.index)))
            yield replace(example, picture=Picture(image), mask=mask)

    def result(self, arch: str, recipe: str, budget: Budget, seed: int) -> Result:
        name = f"{self.key}-{arch}-{recipe}-{budget.steps}-{budget.seconds}-{seed}.json"
        path = self.project.cache / "paper-tables" / name
        if not path.exists():
            train, val, test = self.examples.values()
            val = val if len(val) >= FEWEST_TRACES else []
            # The budget counts processor time, so that other work on the machine does not skew it.
            with mock.patch("time.monotonic", time.process_time) if budget.seconds else nullcontext():
                trained = train_segmenter(
                    train, val, [self.name], ahe=Ahe(clip=0), budget=budget, seed=seed, arch=arch, recipe=recipe
                )
            if trained.fitted.interrupted:
                raise KeyboardInterrupt
            result = Result(steps=trained.fitted.steps, scores=score_segmenter(trained.segmenter, test))
            atomic.write_bytes(path, result.model_dump_json().encode())
        return Result.model_validate_json(path.read_bytes())


def size(arch: str) -> tuple[str, str]:
    """Millions of parameters, and billions of multiply-adds at 256x256."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = build(arch, 1).eval()
        network(torch.zeros(1, 3, 256, 256))
    return f"{sum(p.numel() for p in network.parameters()) / 1e6:.3f}", f"{counter.get_total_flops() / 2e9:.3f}"


def percent(results: list[Result], metric: str) -> str:
    values = [getattr(result.scores, metric.lower()) for result in results]
    if None in values:
        return "-"
    spread = f" ±{50 * np.ptp(values):.1f}" if metric == "Dice" and len(values) > 1 else ""
    return f"{100 * mean(values):.2f}{spread}"


def print_tables(problems: list[Problem], recipe: str, budget: Budget, seeds: int) -> None:
    def row(arch: str) -> list[object]:
        runs = [[problem.result(arch, recipe, budget, seed) for seed in range(seeds)] for problem in problems]
        steps = min(result.steps for results in runs for result in results)
        return [
            f"`{arch}`",
            *size(arch),
            steps,
            *(percent(results, metric) for results, metric in product(runs, METRICS)),
        ]

    columns = [f"{metric}{'' if problem.ahe else ', no AHE'}" for problem, metric in product(problems, METRICS)]
    for title, archs in TABLES.items():
        print(f"\n{title} ({problems[0].name}, {len(problems[0].examples['test'])} test images)\n")
        print_table(("`--arch`", "M parameters", "G multiply-adds", "Steps", *columns), map(row, archs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--recipe", choices=RECIPES, default="paper")
    parser.add_argument("--steps", type=int, help="for each run")
    parser.add_argument("--cpu-seconds", type=float, help="for each run; whichever limit comes first ends it")
    parser.add_argument("--seeds", type=int, default=1, help="Dice then comes with half its range")
    arguments = parser.parse_args()
    with ctds.Project(arguments.project) as project, tempfile.TemporaryDirectory() as scratch:
        for name in project.versions.get().classes:
            problems = [Problem(project, name, ahe, Path(scratch)) for ahe in (True, False)]
            if problems[0].examples["train"] and problems[0].examples["test"]:
                print_tables(
                    problems, arguments.recipe, Budget(arguments.cpu_seconds, arguments.steps), arguments.seeds
                )
            else:
                print(f"\nNo tables for {name}: no training image or no test image shows it.")
