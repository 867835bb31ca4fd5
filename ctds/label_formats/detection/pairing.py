"""Telling masks from the images that they lie among."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctds.errors import InputError
from ctds.io.images import IMAGE_SUFFIXES, TIFF_SUFFIXES
from ctds.io.naming import fold
from ctds.io.video import VIDEO_SUFFIXES
from ctds.io.walk import Found
from ctds.label_formats.detection.auxiliary import get_labelme_export_stem, is_auxiliary, list_labelme_export_files
from ctds.label_formats.detection.roles import (
    get_directory_role,
    get_image_stem,
    strip_image_affix,
    strip_mask_affix,
    strip_role,
)
from ctds.label_formats.detection.uploads import sanitise_stem
from ctds.label_formats.mask_file import read_mask_file

_JPEG_SUFFIXES = (".jpg", ".jpeg")
_SAMPLE_SIZE = 3


def mask_files(found: Sequence[Found], *, include_orphans: bool = False) -> set[Path]:
    """Return the files that are masks of others in `found`, by both their names and their pixels.

    With `include_orphans`, so are those named as masks whose images are absent.
    """
    masks = _find_labelme_exports(found)
    sequence_names = {
        fold(name)
        for file in found
        if file.path.suffix.lower() in VIDEO_SUFFIXES or file.path.suffix.lower() in TIFF_SUFFIXES
        for name in (file.path.stem, file.path.name)
    }
    marked: dict[tuple[Path, str, bool], list[Path]] = defaultdict(list)
    unmarked: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in found:
        directory, suffix, stem = file.path.parent, file.path.suffix.lower(), get_image_stem(file.path.name)
        if suffix not in IMAGE_SUFFIXES or (masks and file.path in masks):
            continue
        has_affix = strip_mask_affix(stem) != stem
        if has_affix or get_file_role(file) == "masks" or (stem.isdecimal() and fold(directory.name) in sequence_names):
            marked[directory, suffix, has_affix].append(file.path)
        else:
            unmarked[directory, suffix].append(file.path)

    for key, paths in list(marked.items()):
        if not (is_auxiliary(paths[0]) or _look_like_masks(paths)):
            unmarked[key[:2]] += marked.pop(key)

    stems = {get_image_stem(path.name) for paths in unmarked.values() for path in paths}
    stems |= set(map(strip_image_affix, stems)) | sequence_names
    for (directory, _, _), paths in marked.items():
        is_paired = any({fold(path.stem), strip_mask_affix(get_image_stem(path.name))} & stems for path in paths)
        if include_orphans or is_paired or fold(directory.name) in sequence_names:
            masks.update(paths)

    by_directory: dict[Path, list[list[Path]]] = defaultdict(list)
    for (directory, _), paths in unmarked.items():
        by_directory[directory].append(paths)
    for by_suffix in by_directory.values():
        for paths in by_suffix:
            others = [path for other_paths in by_suffix if other_paths is not paths for path in other_paths]
            masks.update(_find_masks_beside(paths, others))
    return masks


def get_file_role(file: Found) -> str | None:
    """Return the role of its directories, from the one that was named downwards. `masks/photo_2` holds masks."""
    role = None
    for name in file.path.absolute().parent.parts[-len(file.relative.parts) :]:
        if role != "masks" or not strip_role(name):
            role = get_directory_role(name) or role
    return role


def _find_labelme_exports(found: Sequence[Found]) -> set[Path]:
    stems = {file.path: stem for file in found if (stem := get_labelme_export_stem(file.path))}
    if not stems:
        return set()
    image_stems = {sanitise_stem(get_image_stem(file.path.name)) for file in found if file.path not in stems}
    return {file.path for file in found} & {
        path
        for mask, stem in stems.items()
        for path in list_labelme_export_files(mask, has_original=sanitise_stem(fold(stem)) in image_stems)
    }


def _find_masks_beside(paths: Sequence[Path], others: Sequence[Path]) -> list[Path]:
    """Return the masks among `paths`, which share one suffix, where `x.png` lies beside `x.jpg` in `others`."""
    if paths[0].suffix.lower() in _JPEG_SUFFIXES:
        return []
    partners = {fold(other.stem): other for other in others}
    paired = [path for path in paths if fold(path.stem) in partners]
    if not _look_like_masks(paired):
        return []
    images = [partners[fold(path.stem)] for path in paired]
    if all(image.suffix.lower() not in _JPEG_SUFFIXES and _look_like_masks([image]) for image in images[:_SAMPLE_SIZE]):
        return []
    return paired + [path for path in paths if fold(path.stem) not in partners and _look_like_masks([path])]


def _look_like_masks(paths: Sequence[Path]) -> bool:
    """Decide by a vote among a few files, spread through `paths`."""
    votes = []
    for path in paths[:: -(-len(paths) // _SAMPLE_SIZE) or 1]:
        with suppress(InputError):
            votes.append(read_mask_file(path)[0].looks_like_mask())
    return bool(votes) and sum(votes) >= len(votes) / 2
