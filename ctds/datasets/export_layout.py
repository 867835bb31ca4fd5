"""The names of an export's files."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from ctds.datasets.data_card import DATA_CARD
from ctds.io.naming import fold
from ctds.label_formats import coco, voc, yolo
from ctds.label_formats.manifest import MANIFEST
from ctds.label_formats.writing import Format, get_polygon_file_name
from ctds.records import SPLITS
from ctds.storage.versions import Item

type Stems = dict[str, str]
"""One item's file stems by augmentation. The key of the original is ""."""

# Windows forbids these in names, and a leading dot would hide the file.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))', re.IGNORECASE)
_MAX_STEM_BYTES = 200  # of the 255 that a file system allows a name


def assign_stems(items: Sequence[Item], augmentations: Sequence[str]) -> list[Stems]:
    """Return each item's stems. Every stem is unique in the export, in any letter case."""

    def make_stems(item: Item, stem: str) -> Stems:
        return {"": stem} | {name: f"{stem}_{name}" for name in augmentations if item.split == "train"}

    names = [_UNSAFE.sub("_", PurePosixPath(item.relative).stem) for item in items]
    names = [name.encode()[:_MAX_STEM_BYTES].decode(errors="ignore") for name in names]
    plain_stems = list(map(make_stems, items, names, strict=True))
    stem_counts = Counter(fold(stem) for stems in plain_stems for stem in stems.values())
    return [
        make_stems(item, f"{name}_{item.image[:12]}")
        if any(stem_counts[fold(stem)] > 1 for stem in stems.values())
        else stems
        for item, name, stems in zip(items, names, plain_stems, strict=True)
    ]


def list_file_names(items: Sequence[Item], stems: Sequence[Stems], format: Format) -> set[str]:
    """Return the path of every file of the export, relative to its directory and with forward slashes."""
    names = {MANIFEST, DATA_CARD, voc.CLASS_NAMES}
    names.update({"coco": [f"{split}/{coco.FILE}" for split in SPLITS], "yolo": [yolo.DATA]}.get(format, ()))
    for item, item_stems in zip(items, stems, strict=True):
        for stem in item_stems.values():
            names.update(f"{item.split}/{part}/{stem}.png" for part in ("images", "masks"))
            names.update(filter(None, [get_polygon_file_name(format, item.split, stem)]))
    return names
