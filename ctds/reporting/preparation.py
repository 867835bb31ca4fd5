"""What AHE and the five augmentations do to one of the project's own images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctds.imaging.ahe import enhance
from ctds.imaging.augment import AUGMENTATIONS, augment
from ctds.io.loading import load_image
from ctds.io.masks import read_mask
from ctds.reporting.charts import histogram_chart
from ctds.reporting.tiles import Tile, label_layer, photo
from ctds.storage.images import Entry
from ctds.storage.project import Project

_TITLES = {
    "blur": "Gaussian blur",
    "hflip": "Horizontal flip",
    "vflip": "Vertical flip",
    "scale": "Scale",
    "translate": "Translation",
}


@dataclass(frozen=True, slots=True)
class Preparation:
    source: str
    labelled: bool
    enhancement: list[Tile]
    histogram: bytes | None
    """None when AHE is off, or every image went through it before it was ingested."""
    augmentations: list[Tile]


def show_preparation(project: Project, entries: Sequence[Entry]) -> Preparation:
    entry = _example(entries)
    raw = load_image(project.pictures([entry])[0])
    applies = project.config.ahe.clip > 0 and not entry.enhanced
    image = enhance(raw, project.config.ahe) if applies else raw
    mask = read_mask(project.store.mask(entry.label.mask)) if entry.label else np.zeros(raw.shape[:2], np.uint8)
    rng = np.random.default_rng(0)
    variants = {"Unchanged": (image, mask)} | {_TITLES[name]: augment(name, image, mask, rng) for name in AUGMENTATIONS}
    pair = {"Before AHE": raw, "After AHE": image} if applies else {}
    return Preparation(
        source=entry.source,
        labelled=entry.label is not None,
        enhancement=[Tile(title, photo(pixels)) for title, pixels in pair.items()],
        histogram=histogram_chart(pair) if pair else None,
        augmentations=[
            Tile(title, photo(pixels), label_layer(moved) if entry.label else None)
            for title, (pixels, moved) in variants.items()
        ],
    )


def _example(entries: Sequence[Entry]) -> Entry:
    """Where there is the choice: an untouched, labelled training image with a trace of middling size."""

    def merit(entry: Entry) -> tuple[bool, ...]:
        return not entry.enhanced, entry.trace_share > 0, entry.role in (None, "train"), entry.label is not None

    best = max(map(merit, entries))
    suited = sorted((entry for entry in entries if merit(entry) == best), key=lambda entry: entry.trace_share)
    return suited[len(suited) * 2 // 3]
