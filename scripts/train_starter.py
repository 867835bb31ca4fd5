"""Train the weights that a first `ctds retrain` starts from, on generated traces alone.

python scripts/train_starter.py [--steps N] [--out FILE]

Run it again whenever the default network or its input changes. It takes about two minutes on two cores.
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import torch

from ctds.arrays import Floats, Image, Mask
from ctds.inference.prepare import SegmenterSpec
from ctds.inference.segmenter import Segmenter
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.models.registry import build
from ctds.models.weights import save_weights
from ctds.records import Ahe, Example, Picture
from ctds.synthetic.specimens import grow_specimen
from ctds.training.fit import Budget
from ctds.training.segmentation import train_segmenter
from ctds.training.starter import STARTER_ARCH, STARTER_FILE

SPECIMENS = 500
WIDTH, HEIGHT = 320, 256


def noise(rng: np.random.Generator, across: float, down: float) -> Floats:
    """Smooth noise of unit spread, whose grains are about so many pixels across and down."""
    grid = rng.standard_normal((int(HEIGHT / down) + 2, int(WIDTH / across) + 2), np.float32)
    return cv2.resize(grid, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def photograph(rng: np.random.Generator) -> tuple[Image, Mask]:
    """A specimen, made hard to read: its trace fades in places, and lies under grain, streaks and specks."""
    zoom = np.exp(rng.uniform(0, 0.8))
    kind = "dendritic" if rng.random() < 0.7 else "clustered"
    film = list(grow_specimen(rng, kind, 3, (int(WIDTH / zoom), int(HEIGHT / zoom)), empty_share=0.3))
    (empty, _), (burnt, trace) = film[0], film[rng.integers(1, 3)]
    empty, burnt, trace = (cv2.resize(layer.astype(np.float32), (WIDTH, HEIGHT)) for layer in (empty, burnt, trace))
    strength = np.clip(rng.uniform(0.25, 0.9) * np.exp(0.3 * noise(rng, 40, 40)), 0.15, 1)
    image = empty + strength[..., None] * (burnt - empty)

    texture = sum(rng.uniform(0, 0.11) * noise(rng, grain, grain) for grain in (1, 2, 4, 16, 80))
    if rng.random() < 0.4:
        texture += rng.uniform(0, 0.15) * noise(rng, *rng.permutation([rng.uniform(1.5, 5), rng.uniform(40, 300)]))
    if rng.random() < 0.5:
        texture += rng.choice([-1, 1]) * np.maximum(noise(rng, 3, 3) - rng.uniform(1.8, 2.8), 0)
    image *= np.exp(texture)[..., None] * rng.uniform(0.5, 1, 3)
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.2, 0.9)).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.4:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    mask = (trace > 0.5).astype(np.uint8)
    return (image.swapaxes(0, 1).copy(), mask.T.copy()) if rng.random() < 0.5 else (image, mask)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--out", type=Path, default=STARTER_FILE)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        examples = []
        for number in range(SPECIMENS):
            image, mask = photograph(np.random.default_rng(number))
            photo, label = Path(scratch, f"{number}.png"), Path(scratch, f"{number}.mask.png")
            photo.write_bytes(encode_png(image))
            label.write_bytes(encode_mask(mask))
            examples.append(Example(Picture(photo), label, str(number)))
        torch.manual_seed(0)
        # Without a parent, training would begin from the last starter.
        blank = Segmenter(SegmenterSpec(classes=("trace",), ahe=Ahe(clip=0)), build(STARTER_ARCH, 1).eval())
        budget = Budget(steps=options.steps)
        trained = train_segmenter(examples, [], ["trace"], ahe=Ahe(clip=0), budget=budget, seed=0, parent=blank)
    save_weights(trained.segmenter.network, options.out)
    print(trained.fitted)


if __name__ == "__main__":
    main()
