"""Random directory layouts, transformed copies and import orders of known specimens.

CTDS_LAYOUTS=100 runs the long form.
"""

import os
import random
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pytest

import ctds
from builders import write
from ctds.annotation.oracle import Oracle
from ctds.io.images import encode_jpeg, encode_png
from ctds.io.masks import encode_mask, read_mask
from ctds.synthetic.specimens import KINDS, grow_specimen

SPECIMEN_COUNT, FRAME_COUNT, WIDTH, HEIGHT = 10, 4, 320, 256

LAYOUTS = [
    "{specimen}/{frame:03d}",
    "2026-03-0{frame}/{specimen}",
    "day{stage}/{specimen}/{frame}",
    "{specimen}/{stage}0kV/{frame}",
    "第{frame}天/IMG_{counter:04d}",
    "camera{parity}/{specimen}_{frame}",
    "all/IMG_{counter:04d}",
]


def rotate(array, degrees):
    matrix = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), degrees, 1)
    return cv2.warpAffine(array, matrix, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST)


def resize(array, scale):
    return cv2.resize(array, None, fx=scale, fy=scale, interpolation=cv2.INTER_NEAREST)


def choose_transform(rng):
    """Return a function that applies one random transform to an image or its mask."""
    degrees, turns, scale = rng.uniform(5, 355), rng.randint(1, 3), rng.uniform(0.6, 1.5)
    left, top, right, bottom = (rng.randint(5, 45) for _ in range(4))
    return rng.choice(
        [
            lambda array: rotate(array, degrees),
            lambda array: np.rot90(array, turns),
            lambda array: resize(array, scale),
            lambda array: array[top:-bottom, left:-right],
            np.fliplr,
        ]
    )


def write_dataset(seed):
    """Write photos/ and truth/, and masks/ for most images. Return each image's specimen, by its source."""
    rng = random.Random(seed)
    layout = LAYOUTS[seed % len(LAYOUTS)]
    counters = iter(rng.sample(range(1000), 1000))
    specimen_by_source = {}

    def write_pair(specimen, stem, image, mask, suffix=".png"):
        image, mask = np.ascontiguousarray(image), encode_mask(np.ascontiguousarray(mask))
        path = write(Path("photos", stem + suffix), encode_png(image) if suffix == ".png" else encode_jpeg(image, 90))
        for directory in ("truth", "masks") if rng.random() < 0.75 or suffix == ".jpg" else ("truth",):
            write(Path(directory, f"{stem}.png"), mask)
        specimen_by_source[path.as_posix()] = specimen

    for index in range(SPECIMEN_COUNT):
        kind, specimen = index % len(KINDS), f"S{index:02d}"
        frames = grow_specimen(np.random.default_rng([seed, index]), KINDS[kind], FRAME_COUNT, (WIDTH, HEIGHT))
        for frame, (image, foreground) in enumerate(frames, 1):
            fields = {"frame": frame, "stage": (frame + 1) // 2, "parity": frame % 2, "counter": next(counters)}
            write_pair(
                specimen, layout.format(specimen=specimen, **fields), image, mask := foreground * np.uint8(kind + 1)
            )
        if rng.random() < 0.4:
            transform = choose_transform(rng)
            write_pair(specimen, f"selected/figure{next(counters)}", transform(image), transform(mask), ".jpg")
    return specimen_by_source


def choose_commands(rng, project):
    """Return the imports of photos/ in a random order, among commands that carry no instruction to drop a label."""
    annotator = Oracle(lambda task: read_mask(Path("truth", *Path(task.source).parts[1:]).with_suffix(".png")))
    directories = sorted(Path("photos").iterdir())
    rng.shuffle(directories)
    batch_count = rng.randint(1, min(3, len(directories)))

    def import_batch(paths):
        ctds.ingest(project, paths)
        ctds.ingest(project, paths, labels="masks")

    def annotate():
        if any(image.label is None for image in project.images.all()):
            ctds.prelabel(project, 3, annotator=annotator)
            ctds.pull(project, annotator)

    def import_old_export():
        ctds.split(project, annotator)
        ctds.export(project, "export", version=1, augment=False)
        ctds.ingest(project, "export", labels="export")

    def import_blank_masks():
        image = rng.choice(project.images.all())
        mask_path = Path("blank", *Path(image.source).parts[1:]).with_suffix(".png")
        write(mask_path, encode_mask(np.zeros((image.height, image.width), np.uint8)))
        ctds.ingest(
            project, [image.source for image in project.images.all()], labels=mask_path.parts[0], missing_empty=True
        )

    def import_predictions():
        sources = [image.source for image in rng.sample(project.images.all(), 1)]
        ctds.predict(project, sources, output := f"predicted{rng.random()}")
        ctds.ingest(project, sources, labels=output)

    others = [
        annotate,
        import_old_export,
        import_blank_masks,
        import_predictions,
        lambda: ctds.split(project, annotator),
    ]
    commands = []
    for index in range(batch_count):
        commands += [lambda paths=directories[index::batch_count]: import_batch(paths), *rng.sample(others, 2)]
    return [*commands, lambda: import_batch("photos"), others[-1]]


@pytest.mark.parametrize("seed", range(int(os.environ.get("CTDS_LAYOUTS", len(LAYOUTS)))))
def test_specimens_stay_in_one_split_and_no_label_is_lost(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    specimen_by_source = write_dataset(seed)
    with ctds.init("project") as project:
        foreground_counts = [0]
        for command in choose_commands(random.Random(seed), project):
            command()
            foreground_counts.append(sum(image.label.foreground > 0 for image in project.images.labelled()))
        assert foreground_counts == sorted(foreground_counts)
        assert foreground_counts[-1] > SPECIMEN_COUNT

        assert project.versions.numbers()
        for number in project.versions.numbers():
            splits = defaultdict(set)
            for item in project.versions.get(number).items:
                splits[specimen_by_source[item.source]].add(item.split)
            assert {specimen: found for specimen, found in splits.items() if len(found) > 1} == {}
        assert project.versions.get().of("test")

        specimens_by_group = defaultdict(set)
        for image in project.images.all():
            specimens_by_group[image.group].add(specimen_by_source[image.source])
        merged = {specimen for specimens in specimens_by_group.values() if len(specimens) > 1 for specimen in specimens}
        assert len(merged) <= 0.1 * SPECIMEN_COUNT
        assert ctds.check(project).problems == []
