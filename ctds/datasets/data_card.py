"""The page that tells whoever receives an export what is in it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ctds.imaging.ignored_regions import OUTLINE_WIDTH_PX
from ctds.label_formats.writing import Format
from ctds.records import SPLITS, Ahe, Split
from ctds.storage.labels import Provenance
from ctds.storage.versions import Version

DATA_CARD = "datacard.md"

_FORMAT_DESCRIPTIONS: dict[Format, str] = {
    "masks": "",
    "coco": "`SPLIT/annotations.json` holds the same pixels as COCO run lengths, one annotation for each class in an "
    "image. Ignored pixels are a crowd annotation of every class.",
    "yolo": "`SPLIT/labels/` and `data.yaml` hold them as YOLO polygons, with classes counted from 0. YOLO cannot mark "
    "ignored pixels, and reads them as background.",
    "labelme": "Beside each image is its LabelMe file. Ignored pixels have the label `__ignore__`.",
}
_PROVENANCE_DESCRIPTIONS: dict[Provenance, str] = {
    "blind": "Annotated without a pre-label",
    "corrected": "Annotated from a pre-label or a prediction",
    "imported": "Imported from label files",
    "assumed_empty": "Assumed empty: the image had no annotation",
    "model": "Predicted by a model, and not reviewed",
}


@dataclass(frozen=True, slots=True)
class ExportDescription:
    """What a data card says beyond the version. Counts are of images without augmented copies."""

    format: Format
    file_counts: Mapping[Split, int]
    """Image files, with the augmented copies."""
    ahe: Ahe | None
    iou: float | None
    filled_count: int
    leaked_count: int
    simulated_count: int
    digests: Mapping[str, str]


def render_data_card(version: Version, export: ExportDescription) -> bytes:
    sections = [
        f"# Data card: dataset version {version.number}",
        f"Frozen on {version.created:%Y-%m-%d}, and exported by ctds in the format `{export.format}`.",
        "## Splits",
        *_describe_splits(version, export),
        "## Labels",
        *_describe_provenance(version, export),
        "## Classes",
        "Images that show each class, without augmented copies.",
        _render_class_table(version),
        "## Files",
        _describe_images(version, export),
        _describe_label_files(version, export),
        "## Hashes",
        "`manifest.csv` has a row for each image file, with its SHA-256 and those of its original and its label.",
        _render_table(("File", "SHA-256"), export.digests.items()),
    ]
    return ("\n\n".join(filter(None, sections)) + "\n").encode()


def _describe_splits(version: Version, export: ExportDescription) -> list[str]:
    parts = [version.of(split) for split in SPLITS]
    rows = [
        ("Images", *map(len, parts)),
        ("Files, with augmented copies", *export.file_counts.values()),
        ("Groups", *(len({item.group for item in items}) for items in parts)),
        ("Images with no trace", *(sum(not any(item.areas) for item in items) for items in parts)),
    ]
    separation = "No group (a specimen, a video or a chain of similar frames) lies in two splits."
    if export.leaked_count:
        separation = (
            f"**Scores on this version must not be published**: {export.leaked_count:,} of its held-out images have "
            "since been moved to another split."
        )
    is_augmented = sum(export.file_counts.values()) > len(version.items)
    augmentation = "Only training images are augmented, after the split." if is_augmented else "No image is augmented."
    return [f"{separation} {augmentation}", _render_table(("", *SPLITS), rows)]


def _describe_provenance(version: Version, export: ExportDescription) -> list[str]:
    counts = Counter((item.provenance, item.split) for item in version.items)
    rows = [
        (description, f"`{provenance}`", *(counts[provenance, split] for split in SPLITS))
        for provenance, description in _PROVENANCE_DESCRIPTIONS.items()
        if any(counts[provenance, split] for split in SPLITS)
    ]
    return [
        _render_table(("Labels", "`provenance` in the manifest", *SPLITS), rows),
        f"The annotator of {export.simulated_count:,} labels was simulated." if export.simulated_count else "",
    ]


def _render_class_table(version: Version) -> str:
    rows = []
    for index, name in enumerate(version.classes):
        areas = [[sum(item.areas[index : index + 1]) for item in version.of(split)] for split in SPLITS]
        cells = (f"{sum(map(bool, split_areas)):,} ({sum(split_areas):,} px)" for split_areas in areas)
        rows.append((index + 1, re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", name), *cells))
    return _render_table(("Index", "Class", *SPLITS), rows)


def _describe_images(version: Version, export: ExportDescription) -> str:
    sentences = ["`SPLIT/images/` holds upright 8-bit PNGs."]
    for bits, count in sorted(Counter(item.bits for item in version.items if item.bits > 8).items()):
        sentences.append(f"{count:,} images were scaled linearly from {bits} bits.")
    enhanced_count = sum(item.enhanced for item in version.items)
    if enhanced_count:
        sentences.append(f"{enhanced_count:,} images had been through AHE before they were ingested, and keep it.")
    if enhanced_count < len(version.items):
        scope = " of the others" if enhanced_count else ""
        sentences.append(
            f"Contrast-limited AHE was applied to the luminance{scope}: "
            f"clip {export.ahe.clip:g}, {export.ahe.tiles}×{export.ahe.tiles} tiles."
            if export.ahe
            else f"No AHE was applied{' to the others' if enhanced_count else ''}."
        )
    if export.filled_count:
        sentences.append(
            f"In {export.filled_count:,} images, the ignored pixels over {OUTLINE_WIDTH_PX} px from any class were "
            "filled with the median background colour."
        )
    return " ".join(sentences)


def _describe_label_files(version: Version, export: ExportDescription) -> str:
    excluded_count = sum(item.exclusion is not None for item in version.items)
    sentences = [
        "`SPLIT/masks/` holds palette PNGs of class indices: 0 is background, and 255 is ignored.",
        "So is what the project excludes; the class areas above are counted before that." if excluded_count else "",
        _FORMAT_DESCRIPTIONS[export.format],
    ]
    if export.iou is not None:
        sentences.append(f"Filled with their outlines, the polygons match the masks at an IoU of {export.iou:.4f}.")
    return " ".join(filter(None, sentences))


def _render_table(header: tuple[str, ...], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))
