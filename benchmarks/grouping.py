"""How well and how fast images are grouped: python benchmarks/grouping.py DATA [--only TABLE ...] [--seed N]"""

import argparse
import csv
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import psutil

from ctds.grouping.clustering import assign_groups
from ctds.grouping.features import extract_features
from ctds.grouping.fingerprints import decode_thumbnail, encode_thumbnail, fingerprint
from ctds.grouping.runs import Member
from ctds.grouping.thumbnails import SIDE, make_thumbnail
from ctds.io.images import decode_image, encode_png
from ctds.synthetic.specimens import KINDS, grow_specimen
from harness import print_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from likeness_pools import (
    LAYOUTS,
    TRANSFORMS,
    Photo,
    arrange_photos,
    count_errors,
    declare_specimens,
    get_groups,
    import_in_batches,
    make_sequences,
    warp,
)

BACKGROUNDS = ("own", "same", "plain")
SAME_CRACKS = {"095": "001", "008": "004", "013": "012", "085": "084"}
"""CrackForest names no specimens. These pairs were proposed by registration, and visibly show one crack."""


def list_public_sets(data):
    """Each public set's files, with the specimen that its names or its sheet give."""
    with (data / "magnetic-tile/sheet.csv").open(encoding="utf-8") as sheet:
        tiles = {data / "magnetic-tile" / row["file"]: row["group"] for row in csv.DictReader(sheet)}
    return {
        "CrackForest": {x: SAME_CRACKS.get(x.stem, x.stem) for x in data.glob("crackforest/*/images/*")},
        "CHASE-DB1": {path: path.stem for path in data.glob("chase-db1/*/images/*")},
        "magnetic-tile": tiles,
        "bsdata": {path: "_".join(path.stem.split("_")[2:4]) for path in data.glob("bsdata/images/*")},
    }


def read_photos(files):
    return [Photo(str(path), decode_image(path.read_bytes(), path.name).image, files[path]) for path in sorted(files)]


def score_pool(name, photos):
    with TemporaryDirectory() as directory:
        grouped = import_in_batches([photos], cache_directory=Path(directory))
        declared_count = len(set(get_groups(declare_specimens(photos), cache_directory=Path(directory)).values()))
    sizes = Counter(photo.group for photo in grouped)
    specimen_count = len({photo.specimen for photo in photos})
    unresolved_count = sum(photo.evidence == "unresolved" for photo in grouped)
    counts = len(photos), specimen_count, len(sizes), max(sizes.values())
    return name, *counts, *count_errors(grouped), unresolved_count, declared_count


def score_pools(public_sets, rng):
    for name, files in public_sets.items():
        yield score_pool(name, read_photos(files))
    for background in BACKGROUNDS:
        yield score_pool(
            f"generated photographs, {background} board", make_sequences(rng, 24, 1, background=background)
        )
        photos = make_sequences(rng, 12, 20, background=background)
        yield score_pool(f"generated sequences, {background} board", photos)
        yield score_pool("the same, shuffled", [photos[index] for index in rng.permutation(len(photos))])


def score_layouts(rng, cache_root):
    """12 specimens of 6 frames, imported at once, and in three batches of top-level entries in random order."""
    pools = [make_sequences(rng, 12, 6, background=background) for background in BACKGROUNDS]
    for name, layout in LAYOUTS.items():
        cells = []
        for background, pool in zip(BACKGROUNDS, pools, strict=True):
            photos = arrange_photos(pool, layout)
            entries = rng.permutation(sorted({photo.path.split("/")[0] for photo in photos})).tolist()
            batches = [[x for x in photos if x.path.split("/")[0] in entries[start::3]] for start in range(3)]
            for parts in ([photos], batches):
                grouped = import_in_batches(parts, cache_directory=cache_root / background)
                cells.append("{} / {}".format(*count_errors(grouped)))
        yield name, *cells


def score_copies(public_sets, rng, cache_root):
    """Each copy is searched among all the originals and the other copies, in random order."""
    photos = make_sequences(rng, 8, 1, (640, 512))
    for name, files in public_sets.items():
        one_each = list({specimen: path for path, specimen in sorted(files.items())}.values())
        # The specimens of bsdata all look alike, so one represents them.
        photos += read_photos({path: str(path) for path in one_each[: 1 if name == "bsdata" else 7]})
    originals = [replace(photo, specimen=photo.name, has_trace=True) for photo in photos]
    for name, transform in TRANSFORMS.items():
        shuffled = (originals[index] for index in rng.permutation(len(originals)))
        pool = originals + [Photo(x.name + name, transform(x.image), x.name + name, True) for x in shuffled]
        results = (get_groups(x, cache_directory=cache_root) for x in (pool, declare_specimens(pool)))
        yield name, len(originals), *(sum(ids[x.name] == ids[x.name + name] for x in originals) for ids in results)


def make_thumbnails(rng, frame_count, pool_name):
    """Sequences of 2,000 frames, or as many unrelated textures. Thumbnails are far quicker to generate than images."""
    noise = rng.standard_normal((1024, 1024), np.float32)
    for number in range(frame_count // 2000):
        frames = grow_specimen(rng, KINDS[number % 2], 100, (320, 256), colour=False)
        stages = [make_thumbnail(image, SIDE) for image, _ in frames]
        for index, (y, x) in enumerate(rng.integers(0, 1024 - SIDE, (2000, 2))):
            thumbnail = stages[index // 20] + 0.001 * noise[y : y + SIDE, x : x + SIDE]
            if pool_name == "shaking camera":
                thumbnail = warp(thumbnail, rng.normal(0, 0.003))
            elif pool_name == "unrelated images":
                thumbnail = 5 + cv2.GaussianBlur(0.1 * rng.standard_normal((SIDE, SIDE), np.float32), (0, 0), 0.8)
            yield Member(f"{number}/{index}", f"{number}/{index}", index >= 400), encode_thumbnail(thumbnail)


def time_scale(rng, frame_count):
    for pool_name in ("static camera", "shaking camera", "unrelated images"):
        members, data = zip(*make_thumbnails(rng, frame_count, pool_name), strict=True)
        fingerprints = dict(zip((member.id for member in members), data, strict=True))

        def load_pixels(image_id, fingerprints=fingerprints):
            return (
                cv2.resize(np.exp(decode_thumbnail(fingerprints[image_id])) - 12, (160, 128)).clip(0, 255).astype("u1")
            )

        start = time.process_time()
        assignments = assign_groups(members, fingerprints.__getitem__, load_pixels).assignments
        seconds, memory = time.process_time() - start, psutil.Process().memory_info().rss
        yield pool_name, len(members), len({x.group for x in assignments}), f"{seconds:.1f}", memory >> 20


def time_steps(rng):
    image = make_sequences(rng, 1, 1, (1280, 1024))[0].image
    png = encode_png(image)
    for name, step in {
        "decoding a 1280x1024 PNG": lambda: decode_image(png, "frame"),
        f"its fingerprint ({len(fingerprint(image).data)} bytes)": lambda: fingerprint(image),
        "its SIFT features": lambda: extract_features(image),
    }.items():
        start = time.process_time()
        for _ in range(30):
            step()
        yield name, f"{(time.process_time() - start) / 30 * 1000:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--frames", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--only", nargs="+", choices=("steps", "scale", "pools", "copies", "layouts"))
    options = parser.parse_args()
    cv2.setNumThreads(1)
    public_sets, rngs = list_public_sets(options.data), np.random.default_rng(options.seed).spawn(5)
    pool_headings = ("Images", "Specimens", "Groups", "Largest", "False joins", "Misses", "Unresolved", "When declared")
    layout_headings = [f"{background} board, {imports}" for background in BACKGROUNDS for imports in ("1 import", "3")]
    cache = TemporaryDirectory()
    cache_root = Path(cache.name)
    tables = {
        "steps": (("Step", "CPU ms"), time_steps(rngs[0])),
        "scale": (("Pool", "Frames", "Groups", "CPU s", "Process MB"), time_scale(rngs[1], options.frames)),
        "pools": (("Pool", *pool_headings), score_pools(public_sets, rngs[2])),
        "copies": (("Copy", "Of", "Joined", "Merged declared groups"), score_copies(public_sets, rngs[3], cache_root)),
        "layouts": (("False joins / misses", *layout_headings), score_layouts(rngs[4], cache_root)),
    }
    with cache:
        for name in options.only or tables:
            print_table(*tables[name])


if __name__ == "__main__":
    main()
