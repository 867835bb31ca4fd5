"""The pattern classifier: python benchmarks/prpd.py DATA [TABLE]... [--folder DIR]

`train` and `predict` time whole commands, and want an idle machine. `two-class` scores the public set. The other tables
count CPU seconds, and run on simulated samples unless --folder names yours. `target` and `networks` need
`pip install --no-deps pytorchcv`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

import ctds
from ctds.io import atomic
from ctds.io.images import decode_image, encode_png
from ctds.prpd.grabcut import Preparation
from harness import bare_decoding, command, print_table
from prpd_experiments import HEADER, Experiments

COMMANDS = "train", "predict", "two-class"
EXPERIMENTS = "target", "sensitivity", "resolution", "fusion", "networks"
TEST_NOISE = 0.5, 2.0


def simulated(work: Path) -> tuple[Path, list[Path]]:
    """1,250 samples at noise 1, and 500 others at each test level."""
    folders = [work / f"noise {noise:g}" for noise in (1, *TEST_NOISE)]
    for seed, (folder, noise) in enumerate(zip(folders, (1, *TEST_NOISE), strict=True)):
        if not folder.exists():
            ctds.prpd_simulate(folder, 500 if seed else 1250, noise=noise, seed=seed)
    return folders[0], folders[1:]


def one_size(data: Path, work: Path) -> Path:
    """The two-class set at 256×256, since its classes come in a size each."""
    for file in (data / "prpd/two-class").glob("*/*.png"):
        image = cv2.resize(decode_image(file.read_bytes(), file.name).image, (256, 256), interpolation=cv2.INTER_AREA)
        atomic.write_bytes(work / "two-class" / file.parent.name / file.name, encode_png(image))
    return work / "two-class"


def train(data: Path, work: Path) -> Iterator[tuple]:
    folder, tests = simulated(work)
    run = command(work, "prpd", "train", folder, "--out", work / "simulated.safetensors")
    yield "`prpd train`, 1,250 samples", f"{run.seconds:.0f} s, {run.output['steps']} steps, {run.peak_mb:.0f} MB"
    yield "Its held-out accuracy", f"{run.output['test']['accuracy']:.3f}"
    for test in tests:
        found = ctds.prpd_predict(work / "simulated.safetensors", test).predictions
        right = np.mean([Path(one.source).parent.name == one.class_name for one in found])
        confidence, flagged = np.mean([(one.confidence, one.unfamiliar) for one in found], axis=0)
        yield f"At {test.name}", f"accuracy {right:.3f}, mean confidence {confidence:.3f}, unfamiliar {flagged:.1%}"


def predict(data: Path, work: Path) -> Iterator[tuple]:
    model = work / "speed.safetensors"
    ctds.prpd_train(data / "prpd/two-class", model, steps=2)
    for name in ("two-class", "charts"):
        files = [work / "many" / name / f"{number}.png" for number in range(1000)]
        for file, original in zip(files, islice(cycle(sorted(data.glob(f"prpd/{name}/*/*.png"))), 1000), strict=True):
            atomic.write_bytes(file, original.read_bytes())
        bare = bare_decoding(files)
        run = command(work, "prpd", "predict", model, files[0].parent)
        yield (
            f"`prpd predict`, 1,000 of `{name}`",
            f"{run.seconds:.1f} s; decoding {bare:.1f} s; aim {2 * bare + 3:.1f} s",
        )


def two_class(data: Path, work: Path) -> Iterator[tuple]:
    folder, model = one_size(data, work), work / "two-class.safetensors"
    # The default length for this set, given in steps so that the speed of the computer does not matter.
    results = [ctds.prpd_train(folder, model, steps=150, seed=seed) for seed in range(3)]
    tests = [result.test for result in results]
    yield "`two-class`, groups", str(results[0].groups)
    rights = [int(np.trace(test.confusion)) for test in tests]
    each = ", ".join(f"{right} of {test.samples}" for right, test in zip(rights, tests, strict=True))
    yield "`two-class`, three splits", f"accuracy {sum(rights) / sum(test.samples for test in tests):.3f} ({each})"
    for name in ("charts", "matrices"):
        found = ctds.prpd_predict(model, data / "prpd" / name).predictions
        yield f"`{name}` that its model calls unfamiliar", f"{sum(one.unfamiliar for one in found)} of {len(found)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the public data")
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(COMMANDS + EXPERIMENTS)}; by default all")
    parser.add_argument("--folder", type=Path, help="a folder for each class")
    parser.add_argument("--group-by")
    parser.add_argument("--crop", choices=["auto"])
    parser.add_argument("--steps", type=int, default=100, help="for each row of the paper's experiments")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args()
    tables = options.tables or COMMANDS + EXPERIMENTS
    if unknown := set(tables) - {*COMMANDS, *EXPERIMENTS}:
        parser.error(f"no such table: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        chosen = [rows for name, rows in zip(COMMANDS, (train, predict, two_class), strict=True) if name in tables]
        if chosen:
            print_table(("What", "Measured"), (row for rows in chosen for row in rows(options.data, work)))
        if names := [name for name in tables if name in EXPERIMENTS]:
            folder, tests = (options.folder, []) if options.folder else simulated(work)
            experiments = Experiments(folder, tests, options.group_by, Preparation(crop=options.crop), options.seed)
            for name in names:
                print(f"\n{name}\n")
                print_table(HEADER, getattr(experiments, name)(options.steps))


if __name__ == "__main__":
    main()
