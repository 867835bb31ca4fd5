"""Which format a file or directory of labels is in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from ctds.errors import InputError
from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.walk import Found, find_files
from ctds.label_formats import cityscapes, coco, cvat, label_studio, labelme, supervisely, yolo
from ctds.label_formats.classes import ClassOptions
from ctds.label_formats.detection.auxiliary import get_labelme_export_stem, select_class_masks
from ctds.label_formats.detection.class_lists import LIST_SUFFIXES, list_possible_class_lists
from ctds.label_formats.detection.pairing import get_file_role, mask_files
from ctds.label_formats.detection.roles import get_image_stem
from ctds.label_formats.documents import parse_json, parse_xml, read_bytes, read_text
from ctds.label_formats.label import Label, make_invalid_label
from ctds.label_formats.manifest import find_manifest, read_manifest
from ctds.label_formats.mask_set import read_mask_set

_FORMATS = "mask images, VOC, COCO, LabelMe, Label Studio JSON, CVAT XML, Supervisely JSON and YOLO segmentation"
_JSON_READERS = {
    "COCO": coco,
    "LabelMe files": labelme,
    "Label Studio JSON": label_studio,
    "Supervisely JSON": supervisely,
    "Cityscapes polygons": cityscapes,
}
_YAML_SUFFIXES = (".yaml", ".yml")
_SUFFIXES = IMAGE_SUFFIXES | {".json", ".xml", ".txt"}


@dataclass(frozen=True, slots=True)
class LabelSource:
    label_format: str
    root: Path
    labels: Sequence[Label]
    mask_files: set[Path]
    """The found files that are masks, and so are not images."""
    auxiliary_files: Sequence[Path] = ()
    """The masks at the labels' path that were not read as labels."""


def _find_candidates(path: Path, suffixes: frozenset[str]) -> tuple[Path, list[Found]]:
    root = path if path.is_dir() else path.parent
    return root, find_files([root if path.suffix.lower() in _YAML_SUFFIXES else path], suffixes)


def deciding_files(path: Path) -> list[Path]:
    """Return every file that may bear on what `read_label_source` reads at `path`."""
    root, files = _find_candidates(path, _SUFFIXES | LIST_SUFFIXES)
    return [*(file.path for file in files), *list_possible_class_lists(root), *filter(None, [find_manifest(root)])]


def read_label_source(path: Path, found: Sequence[Found], options: ClassOptions, *, invert: bool) -> LabelSource:
    """Read the labels at `path`. Label files with outlines take precedence over masks, which often derive from them."""
    root, files = _find_candidates(path, _SUFFIXES)
    # An ingest skips the augmented copies in an export of ctds, so their labels have no images.
    augmented_stems = {image.stem for image, row in (read_manifest(root) or {}).items() if row.augmentation}
    files = [file for file in files if file.path.stem not in augmented_stems]
    labels_by_format, invalid_labels = _read_documents([file.path for file in files], root)
    outlined = {name: labels for name, labels in labels_by_format.items() if any(label.values for label in labels)}
    if not outlined and (
        source := _read_masks(root, files, found, options, invert=invert, strict=bool(labels_by_format))
    ):
        return source

    labels_by_format = outlined or labels_by_format
    if len(labels_by_format) > 1:
        examples = " and ".join(f"{name} ({labels[0].file.as_posix()})" for name, labels in labels_by_format.items())
        raise InputError(f"{path} holds {examples}. Give --labels the file or directory of one of them.")
    if not labels_by_format:
        if invalid_labels:
            raise InputError(f"{invalid_labels[0].title} cannot be used: {invalid_labels[0].error}.")
        raise InputError(f"No labels were recognised in {path}. ctds reads {_FORMATS}.")
    [(label_format, labels)] = labels_by_format.items()
    if invert:
        raise InputError(f"--invert is for binary masks, and {path} holds {label_format}.")
    labels = [
        label
        for label in labels
        if label.is_per_image or PurePosixPath(label.image_paths[0]).stem not in augmented_stems
    ]
    return LabelSource(label_format, root, labels + invalid_labels, mask_files(found))


def _read_masks(
    root: Path, files: Sequence[Found], found: Sequence[Found], options: ClassOptions, *, invert: bool, strict: bool
) -> LabelSource | None:
    """Return None if `files` hold no masks. With `strict`, only the files that are named as masks count."""
    resolve = cache(Path.resolve)
    inputs = {resolve(file.path.parent) / file.path.name: file for file in found}
    pictures = {
        resolve(file.path.parent) / file.path.name: file for file in files if file.path.suffix.lower() in IMAGE_SUFFIXES
    }
    masks = _select_masks(pictures, inputs, strict=strict)
    if not masks:
        return None
    class_masks = select_class_masks(masks)
    label_format, labels = read_mask_set([pictures[path].path for path in class_masks], root, options, invert=invert)
    own_files = {inputs[path].path for path in masks if path in inputs}
    other_inputs = [file for path, file in inputs.items() if path not in pictures]
    auxiliary_files = [pictures[path].path for path in sorted(set(masks).difference(class_masks))]
    return LabelSource(label_format, root, labels, own_files | mask_files(other_inputs), auxiliary_files)


def _select_masks(pictures: dict[Path, Found], inputs: dict[Path, Found], *, strict: bool) -> list[Path]:
    """In a directory of their own, all `pictures` are masks. Among images, only those that are named and look so."""
    shared_count = len(pictures.keys() & inputs.keys())
    has_other_inputs = shared_count < len(inputs) and not strict
    if has_other_inputs and not shared_count and not _holds_images(pictures):
        return list(pictures)
    # The videos tell which directories hold the masks of frames.
    videos = [file for file in inputs.values() if file.path.suffix.lower() not in IMAGE_SUFFIXES]
    masks = mask_files([*pictures.values(), *videos], include_orphans=True)
    is_mask_directory = all(
        get_file_role(file) == "masks" and not get_labelme_export_stem(path) for path, file in pictures.items()
    )
    if has_other_inputs and (is_mask_directory or not masks):
        return list(pictures)
    return [path for path, file in pictures.items() if file.path in masks]


def _holds_images(pictures: dict[Path, Found]) -> bool:
    """Return True if a directory is named for images, or two `pictures` differ only in their suffix."""
    stems = {(path.parent, get_image_stem(path.name)) for path in pictures}
    return len(stems) < len(pictures) or any(get_file_role(file) == "images" for file in pictures.values())


def _read_documents(files: Sequence[Path], root: Path) -> tuple[dict[str, list[Label]], list[Label]]:
    """Return the labels of each format, and one for each file that cannot be read. Other documents are skipped."""
    labels_by_format: dict[str, list[Label]] = defaultdict(list)
    invalid_labels = []
    for file in files:
        try:
            label_format, labels = _read_document(file)
        except InputError as error:
            invalid_labels.append(make_invalid_label(file, error))
            continue
        if labels:
            labels_by_format[label_format] += labels
    if labels := yolo.read_labels([file for file in files if file.suffix.lower() == ".txt"], root):
        labels_by_format["YOLO polygons"] = labels
    return labels_by_format, invalid_labels


def _read_document(file: Path) -> tuple[str, list[Label]]:
    if file.suffix.lower() == ".xml":
        return "CVAT XML", cvat.read_labels(parse_xml(read_bytes(file)), file)
    if file.suffix.lower() == ".json":
        document = parse_json(read_text(file))
        for label_format, reader in _JSON_READERS.items():
            if reader.is_document(document):
                return label_format, reader.read_labels(document, file)
    return "", []
