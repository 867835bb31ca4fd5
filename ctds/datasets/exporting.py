"""A dataset version as files that other tools read."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from ctds.datasets.data_card import DATA_CARD, ExportDescription, render_data_card
from ctds.datasets.export_directory import open_export_directory
from ctds.datasets.export_layout import Stems, assign_stems, list_file_names
from ctds.errors import InputError, ProjectError
from ctds.execution.parallel import imap
from ctds.imaging.ignored_regions import fill_ignored_regions
from ctds.io.images import encode_png
from ctds.io.loading import load_image, load_label
from ctds.io.masks import encode_mask, encode_prediction
from ctds.io.outputs import OutputWriter
from ctds.io.tables import encode_table
from ctds.label_formats import coco, voc, yolo
from ctds.label_formats.manifest import MANIFEST, ManifestRow
from ctds.label_formats.writing import FORMATS, EncodedLabel, Format, encode_label, get_polygon_file_name
from ctds.records import SPLITS, Ahe, Example, Record, Split
from ctds.storage.project import PathLike, Project
from ctds.storage.store import digest, file_digest
from ctds.storage.versions import Item, Version

log = logging.getLogger(__name__)

_MIN_PNG_BYTES_PER_PIXEL = 0.5  # for a photograph


class ExportResult(Record):
    folder: str
    format: Format
    version: int
    counts: dict[Split, int]
    """Image files, with the augmented copies."""
    augmented: int
    iou: float | None
    """Of the polygons read back against the masks, pooled. None for other formats, or with no trace."""
    worst_iou: float | None
    enhanced: bool
    """The export applied AHE."""
    filled: int
    """Images, without augmented copies, whose ignored regions were filled because the format cannot mark them."""


@dataclass(frozen=True, slots=True)
class _ExportConfig:
    directory: Path
    format: Format
    classes: Sequence[str]
    ahe: Ahe | None
    fills_ignored: bool


@dataclass(frozen=True, slots=True)
class _EncodedVariant:
    image_data: bytes
    mask_data: bytes
    label: EncodedLabel
    is_filled: bool


@dataclass(frozen=True, slots=True)
class _ExportedImage:
    row: ManifestRow
    item: Item
    label: EncodedLabel
    is_filled: bool


def export(
    project: Project,
    folder: PathLike,
    *,
    format: Format = "masks",
    augment: bool = True,
    raw: bool = True,
    version: int | None = None,
    keep_ignored: bool = False,
    overwrite: bool = False,
) -> ExportResult:
    """Write a version, by default the newest, to the directory `folder`, in place of an earlier export of `project`.

    The images have the pixels that `evaluate` gives a model; `raw=False` applies the version's AHE. YOLO cannot mark
    ignored regions, so there they are filled with the background colour, unless `keep_ignored`.
    The same version and options give the same bytes.
    """
    if format not in FORMATS:
        raise InputError(f"unknown format {format!r}. Choose from {', '.join(FORMATS)}.")
    dataset = project.versions.get(version)
    if not raw and not dataset.ahe.clip:
        raise InputError(f"--ahe cannot be applied: version {dataset.number} was frozen with ahe.clip = 0.")
    if version is None and project.versions.stale():
        log.warning("The project has changed since version %d. Run `ctds split` to export the changes.", dataset.number)
    augmentations: Sequence[str] = ()
    if augment:
        from ctds.imaging.augment import AUGMENTATIONS as augmentations

    items, stems = dataset.items, assign_stems(dataset.items, augmentations)
    fills_ignored = format == "yolo" and not keep_ignored
    config = _ExportConfig(Path(folder), format, dataset.classes, None if raw else dataset.ahe, fills_ignored)
    pixel_count = sum(item.width * item.height * len(names) for item, names in zip(items, stems, strict=True))
    with open_export_directory(
        project,
        config.directory,
        list_file_names(items, stems, format),
        min_bytes=round(pixel_count * _MIN_PNG_BYTES_PER_PIXEL),
        overwrite=overwrite,
    ) as writer:
        jobs = list(zip(items, project.examples(items), stems, strict=True))
        images = [image for batch in imap(partial(_write_item, writer, config), jobs, "Exporting") for image in batch]
        result = _summarise_export(str(folder), config, dataset, images)
        manifest = encode_table(Path(MANIFEST), [image.row.model_dump() for image in images])
        data_card = render_data_card(dataset, _describe_export(project, dataset, config, result, manifest))
        for name, data in (*_encode_indexes(dataset, images, format), (DATA_CARD, data_card), (MANIFEST, manifest)):
            writer.write_bytes(config.directory / name, data)
    return result


def _write_item(writer: OutputWriter, config: _ExportConfig, job: tuple[Item, Example, Stems]) -> list[_ExportedImage]:
    item, example, stems = job
    images = []
    for augmentation, variant in zip(stems, _encode_variants(config, item, example, stems), strict=True):
        stem = stems[augmentation]
        image_name = f"{item.split}/images/{stem}.png"
        entry = writer.write_bytes(config.directory / image_name, variant.image_data)
        writer.write_bytes(config.directory / f"{item.split}/masks/{stem}.png", variant.mask_data)
        if polygon_file_name := get_polygon_file_name(config.format, item.split, stem):
            writer.write_bytes(config.directory / polygon_file_name, variant.label.data)
        row = ManifestRow(
            file=image_name,
            source=item.source,
            group=item.group,
            split=item.split,
            augmentation=augmentation,
            original=item.original or item.image,
            enhanced=item.enhanced or config.ahe is not None,
            sha256=entry.digest,
            label=item.label,
            provenance=item.provenance,
            independent=item.independent,
        )
        images.append(_ExportedImage(row, item, replace(variant.label, data=b""), variant.is_filled))
    return images


def _encode_variants(config: _ExportConfig, item: Item, example: Example, stems: Stems) -> Iterator[_EncodedVariant]:
    """Yield the original, then each augmented copy in the order of `stems`."""
    decoded = load_image(example.picture, config.ahe)
    is_prediction = item.provenance == "model"
    if config.format == "masks" and len(stems) == 1 and not item.exclusion and not is_prediction:
        yield _EncodedVariant(encode_png(decoded), _read_stored_mask(item, example), EncodedLabel(), is_filled=False)
        return
    original_mask = load_label(example)
    original = fill_ignored_regions(decoded, original_mask) if config.fills_ignored else decoded
    rng = np.random.default_rng(int(item.image, 16))
    for augmentation, stem in stems.items():
        image, mask = original, original_mask
        if augmentation:
            from ctds.imaging.augment import augment

            image, mask = augment(augmentation, image, mask, rng)
        yield _EncodedVariant(
            encode_png(image),
            encode_prediction(mask) if is_prediction else encode_mask(mask),
            encode_label(config.format, mask, config.classes, f"{stem}.png"),
            is_filled=config.fills_ignored and not augmentation and not np.array_equal(original, decoded),
        )


def _read_stored_mask(item: Item, example: Example) -> bytes:
    """Return what `encode_mask` would give for the label, without decoding it."""
    with suppress(OSError):
        if digest(data := example.mask.read_bytes()) == item.label:
            return data
    raise ProjectError(f"The mask {example.mask} is missing or damaged. Run `ctds check`.")


def _summarise_export(
    directory: str, config: _ExportConfig, dataset: Version, images: Sequence[_ExportedImage]
) -> ExportResult:
    labels = [image.label for image in images if image.label.union]
    counts = Counter(image.row.split for image in images)
    return ExportResult(
        folder=directory,
        format=config.format,
        version=dataset.number,
        counts={split: counts[split] for split in SPLITS},
        augmented=len(images) - len(dataset.items),
        iou=sum(label.intersection for label in labels) / sum(label.union for label in labels) if labels else None,
        worst_iou=min((label.intersection / label.union for label in labels), default=None),
        enhanced=config.ahe is not None,
        filled=sum(image.is_filled for image in images),
    )


def _describe_export(
    project: Project, dataset: Version, config: _ExportConfig, result: ExportResult, manifest: bytes
) -> ExportDescription:
    # An image leaves its split only when it turns out to be related to one in a more exposed split.
    splits = {image.id: image.role for image in project.images.everything()}
    leaked_count = sum(item.split != "train" and splits[item.image] not in (item.split, None) for item in dataset.items)
    if leaked_count:
        log.warning(
            "%d held-out images of version %d have since left their split, so do not publish scores on it. "
            "Run `ctds split`, then export again.",
            leaked_count,
            dataset.number,
        )
    simulated = {(label.image, label.mask) for label in project.labels.history() if label.origin == "simulated"}
    return ExportDescription(
        format=config.format,
        file_counts=result.counts,
        ahe=config.ahe,
        iou=result.iou,
        filled_count=result.filled,
        leaked_count=leaked_count,
        simulated_count=sum((item.image, item.label) in simulated for item in dataset.items),
        digests={
            MANIFEST: digest(manifest),
            f"Version {dataset.number} in the project": file_digest(project.versions.path(dataset.number)),
        },
    )


def _encode_indexes(dataset: Version, images: Sequence[_ExportedImage], format: Format) -> Iterator[tuple[str, bytes]]:
    """Yield the name and contents of each file that describes many images."""
    yield voc.CLASS_NAMES, voc.format_class_list(dataset.classes)
    if format == "yolo":
        splits = [split for split in SPLITS if split != "test" or dataset.of(split)]
        yield yolo.DATA, yolo.format_data(dataset.classes, splits)
    for split in SPLITS if format == "coco" else ():
        annotated_images = [
            (PurePosixPath(image.row.file).name, image.item.width, image.item.height, image.label.annotations)
            for image in images
            if image.row.split == split
        ]
        description = f"The {split} split of dataset version {dataset.number}, exported by ctds"
        yield f"{split}/{coco.FILE}", coco.format_document(annotated_images, dataset.classes, description)
