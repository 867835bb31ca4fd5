"""Prediction's speed and memory, on generated 1280x1024 colour frames.

python benchmarks/inference.py
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch

import ctds
from ctds.inference.segmenter import Segmenter
from ctds.io import atomic
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.models.folding import channels_last, folded
from ctds.models.onnx import INPUT, to_onnx
from ctds.models.registry import build
from ctds.records import Ahe
from ctds.synthetic.specimens import KINDS, grow_specimen
from harness import bare_decoding, command, decode, print_table, seconds

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

SIZE, HUGE = (1280, 1024), (8192, 6144)
SPECIMENS, FRAMES = 4, 5


def paths_of(arch: str) -> dict[str, Callable[[], object]]:
    """Each way to run one frame through the network, with two classes."""
    network, frame = build(arch, 2).eval(), torch.randn(1, 3, *SIZE[::-1])
    last = frame.contiguous(memory_format=torch.channels_last)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(to_onnx(network), options)
    return {
        "torch": partial(folded(network), frame),
        "torch, channels last": partial(channels_last(network), last),
        "the same in bfloat16": partial(channels_last(network).bfloat16(), last.bfloat16()),
        "ONNX Runtime": partial(session.run, None, {INPUT: frame.numpy()}),
    }


def network_times() -> None:
    times = {
        arch: {name: 1000 * seconds(run, repeats=8) for name, run in paths_of(arch).items()}
        for arch in ("hsp-unet", "ege-unet")
    }
    best = {arch: min(paths.values()) for arch, paths in times.items()}
    print_table(
        (
            f"Network time, ms, {torch.get_num_threads()} threads",
            *times["hsp-unet"],
            "Fastest, as a share of EGE-UNet's",
        ),
        [(arch, *(f"{t:.0f}" for t in times[arch].values()), f"{best[arch] / best['ege-unet']:.2f}") for arch in times],
    )


def trained_project(root: Path) -> dict[str, str]:
    """Two models, by their description: as `retrain` left it, and with the dearest settings that it could choose."""
    for number in range(SPECIMENS):
        kind = number % len(KINDS)
        for frame, (image, trace) in enumerate(grow_specimen(np.random.default_rng(number), KINDS[kind], FRAMES, SIZE)):
            atomic.write_bytes(root / f"photos/{number}/{frame}.png", encode_png(image))
            atomic.write_bytes(root / f"masks/{number}/{frame}.png", encode_mask(trace * np.uint8(1 + kind)))
    with ctds.init(root) as project:
        ctds.ingest(project, root / "photos", labels=root / "masks", group_by="dir")
        ctds.split(project)
        card = ctds.retrain(project, steps=200)
        trained = Segmenter.load(project.models.folder(card.name))
        dearest = trained.spec.model_copy(update={"scale": 1.0, "ahe": Ahe(), "min_area": 20})
        other = project.models.add(card, Segmenter(dearest, trained.network).save)
    settings = f"scale {trained.spec.scale:g}, AHE clip {trained.spec.ahe.clip:g}"
    return {f"as trained ({settings})": card.name, "at full size with AHE": other.name}


def command_times(root: Path, count: int) -> None:
    models, photos = trained_project(root), sorted(root.glob("photos/*/*.png"))
    (root / "frames").mkdir()
    frames = [shutil.copyfile(photos[i % len(photos)], root / f"frames/{i}.png") for i in range(count)]
    atomic.write_bytes(root / "huge.png", encode_png(cv2.resize(decode(photos[-1]), HUGE)))
    bare = bare_decoding(frames)

    def row(description: str, model: str) -> tuple[str, ...]:
        many, huge = (
            command(root, "predict", root / name, "--out", root / "out", "--model", model)
            for name in ("frames", "huge.png")
        )
        times = f"{many.seconds:.1f} s", f"{many.seconds / bare:.1f}"
        return description, *times, f"{huge.seconds:.1f} s", f"{huge.peak_mb:.0f} MB"

    header = "`predict`, model", f"{count} PNG frames", f"Times bare decoding ({bare:.1f} s)", "50 MP", "Peak at 50 MP"
    print_table(header, (row(*model) for model in models.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=300)
    arguments = parser.parse_args()
    network_times()
    print()
    with tempfile.TemporaryDirectory() as scratch:
        command_times(Path(scratch), arguments.frames)
