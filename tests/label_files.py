"""Small images and label files on disk, read as an ingest reads them."""

import json

import numpy as np
import PIL.Image

from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.walk import find_files
from ctds.label_formats.reading import LabelOptions, LabelSet

CLASSES = ("dendritic", "clustered")
WIDTH, HEIGHT = 48, 32


def save(path, pixels, palette=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = PIL.Image.fromarray(pixels)
    if palette is not None:
        image.putpalette(palette)
    image.save(path, **options)


def photos(root, *names):
    for seed, name in enumerate(names):
        save(root / name, np.random.default_rng(seed).integers(60, 200, (HEIGHT, WIDTH, 3), np.uint8))


def block(value=1, at=0):
    """An 8x8 square, `at` pixels further right."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[8:16, 8 + at : 16 + at] = value
    return mask


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def read(images, labels, classes=CLASSES, hints=None, **options):
    """The label set, and each image's mask by its path below `images`."""
    found = find_files([images], IMAGE_SUFFIXES)
    label_set = LabelSet(labels, found, LabelOptions(classes, **options), hints or {})
    masks = {}
    for file in found:
        if file.path not in label_set.own_files:
            with PIL.Image.open(file.path) as image:
                imported = label_set.read_label(file, *image.size)
            masks[str(file.relative)] = imported and imported.mask
    return label_set, masks


def reasons(label_set):
    return "\n".join(refusal.reason for refusal in label_set.refusals)


def read_file(root, name, content, **options):
    """Read one label file for the images a.jpg and b.jpg."""
    photos(root / "images", "a.jpg", "b.jpg")
    write(root / "labels" / name, content)
    return read(root / "images", root / "labels", **options)


def tinted(mask, *colours):
    return np.array(colours, np.uint8)[mask]


def read_set(root, masks, classes=CLASSES, suffix="png", palette=None, **options):
    photos(root / "images", *(f"{number}.jpg" for number in range(len(masks))))
    for number, mask in enumerate(masks):
        save(root / f"masks/{number}.{suffix}", mask, palette)
    label_set, found = read(root / "images", root / "masks", classes, **options)
    return label_set, list(found.values())


def get_notes(label_set):
    return "\n".join(label_set.summarise().notes)


def get_mappings(label_set):
    return {row.value: (row.class_name, row.evidence) for row in label_set.summarise().class_mappings}
