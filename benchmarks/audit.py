"""How many spoiled masks the audit finds: python benchmarks/audit.py DATA"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import ctds
from ctds.arrays import Mask
from ctds.io import atomic
from ctds.io.masks import encode_mask, read_mask
from ctds.label_quality.audit import STEPS
from harness import print_table
from pools import generate

SHIFT = 14
SPOILS: list[Callable[[Mask], Mask]] = [
    lambda mask: mask.T,
    lambda mask: np.pad(mask, ((0, 0), (SHIFT, 0)))[:, :-SHIFT],
    np.zeros_like,
]


def spoiled_pool(folder: Path, data: Path, seed: int, steps: int) -> tuple[str, int, str]:
    """Twelve masks that show a trace, of 200, are spoiled: four in each way."""
    generate(folder, seed=100 + seed, specimens=25, frames=8, size=(256, 256), empty=0.3)
    traced = [path for path in sorted(folder.glob("masks/*/*.png")) if read_mask(path).any()]
    spoiled = [traced[index] for index in np.random.default_rng(seed).permutation(len(traced))[:12]]
    for index, path in enumerate(spoiled):
        atomic.write_bytes(path, encode_mask(np.ascontiguousarray(SPOILS[index % 3](read_mask(path)))))
    with ctds.init(folder / "project") as project:
        ctds.ingest(project, folder / "images", labels=folder / "masks", group_by="dir")
        order = [Path(each.source).parts[-2:] for each in ctds.audit(project, steps=steps, seed=seed).suspects]
    ranks = sorted(order.index(path.parts[-2:]) + 1 for path in spoiled)
    return "Generated, 12 of 200 spoiled", seed, f"{sum(rank <= 20 for rank in ranks)} in the first 20; ranks {ranks}"


def crackforest(folder: Path, data: Path, seed: int, steps: int) -> tuple[str, int, str]:
    with ctds.init(folder, classes=["crack"]) as project:
        for part in ("train", "test", "wrong-label"):
            ctds.ingest(project, data / "crackforest" / part / "images", labels=data / "crackforest" / part / "masks")
        suspects = ctds.audit(project, steps=steps, seed=seed).suspects
    rank = next(rank for rank, each in enumerate(suspects, 1) if "wrong-label" in each.source)
    return "CrackForest with `wrong-label/042`", seed, f"rank {rank} of {len(suspects)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        rows = (
            case(Path(work, f"{case.__name__}-{seed}"), options.data, seed, options.steps)
            for seed in range(options.seeds)
            for case in (spoiled_pool, crackforest)
        )
        print_table(("Labels", "Seed", "Found"), rows)


if __name__ == "__main__":
    main()
