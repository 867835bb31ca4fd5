"""Importing COCO masks against pycocotools, and what polygons lose. The masks are CHASE_DB1's branching vessels.

python benchmarks/labels.py DATA [--count 1000]
"""

import argparse
import contextlib
import io
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from ctds.arrays import Mask
from ctds.execution.parallel import imap
from ctds.io.walk import Found
from ctds.label_formats import coco
from ctds.label_formats.reading import LabelOptions, LabelSet
from ctds.label_formats.writing import encode_label
from ctds.storage.masks import store_mask
from ctds.storage.store import Store
from harness import print_table

CLASSES = ["vessel"]


def with_ctds(file: Path, out: Path, count: int, width: int, height: int) -> None:
    """The label half of an ingest: parse, match, decode, count, hash and store."""
    images = [Found(file.with_name(f"{n}.png"), PurePosixPath(f"{n}.png"), f"{n}.png") for n in range(count)]
    labels, store = LabelSet(file, images, LabelOptions(CLASSES)), Store(out)

    def import_label(image: Found) -> None:
        imported = labels.read_label(image, width, height)
        assert imported
        store_mask(store, imported.mask, 1, durable=False)

    list(imap(import_label, images))


def with_pycocotools(file: Path, out: Path, save: Callable[[Mask, Path], object]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        dataset = COCO(file)
    for key, image in dataset.imgs.items():
        [annotation] = dataset.imgToAnns[key]
        save(dataset.annToMask(annotation), out / image["file_name"])


def import_times(masks: list[Mask], count: int) -> Iterator[tuple[str, str, str]]:
    height, width = masks[0].shape
    shifted = (np.roll(masks[n % len(masks)], n // len(masks), axis=1) for n in range(count))  # so that all differ
    images = [(f"{n}.png", width, height, coco.encode_annotations(mask, 1)) for n, mask in enumerate(shifted)]
    ways: dict[str, Callable[[Path, Path], None]] = {
        "ctds": lambda file, out: with_ctds(file, out, count, width, height),
        "pycocotools, saved by Pillow": lambda file, out: with_pycocotools(
            file, out, lambda mask, path: PIL.Image.fromarray(mask).save(path)
        ),
        "pycocotools, saved by OpenCV": lambda file, out: with_pycocotools(
            file, out, lambda mask, path: path.write_bytes(cv2.imencode(".png", mask)[1].tobytes())
        ),
    }
    for name, work in ways.items():
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, coco.FILE)
            file.write_bytes(coco.format_document(images, CLASSES, ""))
            wall, cpu = time.perf_counter(), time.process_time()
            work(file, Path(folder))
            yield name, f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}"


def polygon_scores(masks: list[Mask]) -> Iterator[tuple[str, str]]:
    """The YOLO export, filled in each of the ways that other programs do it."""

    def opencv(canvas: Mask, corners: np.ndarray) -> Mask:
        return cv2.fillPoly(canvas, [corners.astype(np.int32)], 1)

    def pillow(canvas: Mask, corners: np.ndarray) -> Mask:
        image = PIL.Image.fromarray(canvas).copy()
        PIL.ImageDraw.Draw(image).polygon(corners.ravel().tolist(), fill=1, outline=1)
        return np.array(image)

    def pycocotools(canvas: Mask, corners: np.ndarray) -> Mask:
        return canvas | coco_masks.decode(coco_masks.frPyObjects([corners.ravel().tolist()], *canvas.shape))[..., 0]

    fills = {
        "OpenCV, corners truncated": opencv,
        "OpenCV, corners rounded": lambda canvas, corners: opencv(canvas, corners.round()),
        "Pillow": pillow,
        "pycocotools, which leaves out the outline": pycocotools,
    }
    files = [encode_label("yolo", mask, CLASSES, "x.png").data for mask in masks]
    for name, fill in fills.items():
        overlap = union = 0
        for mask, data in zip(masks, files, strict=True):
            canvas = np.zeros_like(mask)
            for line in data.splitlines():
                canvas = fill(canvas, np.array(line.split()[1:], float).reshape(-1, 2) * mask.shape[::-1])
            overlap, union = overlap + np.count_nonzero(canvas & mask), union + np.count_nonzero(canvas | mask)
        yield name, f"{overlap / union:.4f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    masks = [np.array(PIL.Image.open(path), np.uint8) for path in sorted(options.data.glob("chase-db1/*/masks/*.png"))]
    print_table((f"{options.count:,} COCO masks", "Wall, s", "CPU, s"), import_times(masks, options.count))
    print()
    print_table(("Polygons filled by", "Pooled IoU"), polygon_scores(masks))


if __name__ == "__main__":
    main()
