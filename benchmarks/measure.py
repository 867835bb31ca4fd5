"""Measuring without a model: the label-free guess, the time to measure a mask, and a comparison with skan.

    python benchmarks/measure.py DATA

The last table needs `pip install skan`.
"""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from ctds.imaging.guess import guess_trace
from ctds.morphometry.descriptors import measure_trace
from ctds.morphometry.thinning import thin
from ctds.synthetic.specimens import KINDS, grow_specimen
from harness import print_table

FRAME = (1280, 1024)


def read(path, mode):
    return np.array(PIL.Image.open(path).convert(mode))


def labelled(folder):
    images, masks = (sorted((folder / name).iterdir()) for name in ("images", "masks"))
    return [(read(image, "RGB"), read(mask, "L") > 0) for image, mask in zip(images, masks, strict=True)]


def generated(kind):
    rng = np.random.default_rng(100)
    return [frame for _ in range(12) for frame in grow_specimen(rng, kind, 4, FRAME, empty_share=0.25)]


def timed(work, inputs):
    """The results, and the CPU milliseconds of each."""
    results, milliseconds = [], []
    for one in inputs:
        started = time.process_time()
        results.append(work(one))
        milliseconds.append(1000 * (time.process_time() - started))
    return results, milliseconds


def score(name, frames):
    images, masks = zip(*frames, strict=True)
    guesses, guessing = timed(guess_trace, images)
    _, measuring = timed(measure_trace, [mask for mask in masks if mask.any()])
    pairs = list(zip(guesses, masks, strict=True))
    dice = (
        2 * sum((guess & mask).sum() for guess, mask in pairs) / sum(guess.sum() + mask.sum() for guess, mask in pairs)
    )
    alarms = [guess.any() for guess, mask in pairs if not mask.any()]
    return (
        *(name, len(images), f"{dice:.3f}", f"{sum(alarms)} of {len(alarms)}" if alarms else "-"),
        *(f"{np.median(guessing):.0f}", f"{np.median(measuring):.0f} ({max(measuring):.0f})"),
    )


def against_skan(masks):
    """From skan's figures to ours, one difference at a time."""
    from skan import Skeleton, summarize
    from skimage.morphology import skeletonize

    def totals(pixels):
        skeleton = Skeleton(pixels)
        length = summarize(skeleton, separator="_").branch_distance.sum()
        return length, np.sum(skeleton.degrees == 1), np.sum(skeleton.degrees > 2)

    def ours(mask):
        shape = measure_trace(mask)
        return shape.length_px, shape.tips, shape.branch_points

    def straightened(mask):
        skeleton = Skeleton(thin(mask))
        paths = (skeleton.path_coordinates(index).astype(np.int32) for index in range(skeleton.n_paths))
        length = sum(cv2.arcLength(cv2.approxPolyDP(path, 1, closed=False), closed=False) for path in paths)
        return length, *totals(thin(mask))[1:]

    ways = {
        "skan on `skimage.morphology.skeletonize`": lambda mask: totals(skeletonize(mask)),
        "skan on ctds's thinning": lambda mask: totals(thin(mask)),
        "The same paths, straightened": straightened,
        "ctds: also pruned, with junctions merged": ours,
    }
    for name, way in ways.items():
        length, tips, junctions = np.mean([way(mask) for mask in masks], axis=0)
        yield name, f"{length:,.0f}", f"{tips:.1f}", f"{junctions:.1f}"


def main(data):
    cv2.setNumThreads(1)
    sets = {
        "CrackForest test, 480x320": lambda: labelled(data / "crackforest/test"),
        "CHASE-DB1 test, 999x960": lambda: labelled(data / "chase-db1/test"),
        **{f"Generated {kind}, 1280x1024": lambda kind=kind: generated(kind) for kind in KINDS},
    }
    print_table(
        ("Set", "Images", "Dice of the guess", "False alarms", "Guess, ms", "Measure, ms (slowest)"),
        (score(name, load()) for name, load in sets.items()),
    )
    if find_spec("skan"):
        masks = [np.pad(read(path, "L") > 0, 1) for path in sorted(data.glob("chase-db1/*/masks/*.png"))]
        print()
        print_table((f"Mean of {len(masks)} CHASE-DB1 masks", "Length, px", "Tips", "Junctions"), against_skan(masks))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
