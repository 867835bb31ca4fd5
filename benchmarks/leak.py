"""How much augmenting before splitting, as the HSP-UNet paper does, inflates a score.

python benchmarks/leak.py DATA --set magnetic-tile --steps 1500

Each fold of groups is set aside in turn. The other images are augmented, shuffled and split 8:1:1, and one model is
trained. It is scored on the paper's test set, and on the groups set aside, which is how ctds holds images out. Those
are augmented too, and every group takes both roles, so the leak is the only difference between the two scores.
"""

import argparse
import random
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import ctds
import datasets
from ctds.imaging.augment import AUGMENTATIONS, augment
from ctds.inference.scoring import count_errors
from ctds.io import atomic
from ctds.io.images import encode_png
from ctds.io.loading import load_image, load_label
from ctds.io.masks import encode_mask
from ctds.metrics.counts import Counts
from ctds.metrics.scores import score
from ctds.records import Example, Picture
from ctds.splitting.assignment import to_unit
from ctds.splitting.folds import assign_folds
from ctds.training.fit import Budget
from ctds.training.segmentation import train_segmenter
from harness import print_table

PROTOCOLS = ("Augment, then split the files (the paper)", "Split by group (ctds)")


def augmented(project: ctds.Project, folder: Path, rng: np.random.Generator) -> Iterator[Example]:
    """Each labelled image and its five augmentations."""
    for number, example in enumerate(project.examples(project.versions.get().items)):
        yield example
        image, label = load_image(example.picture), load_label(example)
        for name in AUGMENTATIONS:
            picture, mask = augment(name, image, label, rng)
            copy = replace(
                example, picture=Picture(folder / f"{number}-{name}.png"), mask=folder / f"{number}-{name}.mask"
            )
            atomic.write_bytes(copy.picture.path, encode_png(picture))
            atomic.write_bytes(copy.mask, encode_mask(mask))
            yield copy


def measure(project: ctds.Project, files: list[Example], folds: int, steps: int, seed: int) -> None:
    rng, classes = random.Random(seed), project.config.classes
    fold_of = assign_folds([to_unit(entry) for entry in project.images.labelled()], folds, rng)
    counts: dict[str, list[list[Counts]]] = {protocol: [] for protocol in PROTOCOLS}
    groups: dict[str, list[list[str]]] = {protocol: [] for protocol in PROTOCOLS}
    for fold in range(folds):
        rest = [file for file in files if fold_of[file.group] != fold]
        rng.shuffle(rest)
        tenth = len(rest) // 10
        test, val, train = rest[:tenth], rest[tenth : 2 * tenth], rest[2 * tenth :]
        trained = train_segmenter(train, val, classes, ahe=project.config.ahe, budget=Budget(steps=steps), seed=seed)
        aside = [file for file in files if fold_of[file.group] == fold]
        for protocol, scored in zip(PROTOCOLS, (test, aside), strict=True):
            counts[protocol].append(count_errors(trained.segmenter, scored, skeletons=False))
            groups[protocol].append([file.group for file in scored])

    def row(protocol: str) -> tuple[object, ...]:
        each = [score(*fold, classes) for fold in zip(counts[protocol], groups[protocol], strict=True)]
        pooled = score(
            [c for fold in counts[protocol] for c in fold], [g for fold in groups[protocol] for g in fold], classes
        )
        interval = "{:.3f} to {:.3f}".format(*pooled.interval) if pooled.interval else "-"
        by_fold = ", ".join(f"{scores.dice:.3f}" for scores in each)
        return protocol, pooled.images, f"{pooled.dice:.3f}", interval, by_fold, f"{pooled.miou:.3f}"

    print_table(("Protocol", "Files scored", "Dice", "95% interval", "Dice by fold", "MIoU"), map(row, PROTOCOLS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", choices=datasets.DATASETS, default="magnetic-tile")
    parser.add_argument("--folds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=1500, help="for each training run")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        datasets.build(arguments.set, arguments.data, Path(scratch, "project")) as project,
    ):
        files = list(augmented(project, Path(scratch), np.random.default_rng(arguments.seed)))
        measure(project, files, arguments.folds, arguments.steps, arguments.seed)
