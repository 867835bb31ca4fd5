"""Recognising ctds's own outputs among input files."""

# For many small files, pathlib takes longer than the system calls.
# ruff: noqa: PTH113, PTH118, PTH123

import os
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
import PIL.Image

from ctds.io.image_tags import find_tag
from ctds.io.masks import MASK_HEADER_SIZE, compute_pixel_digest, find_predicted_digest, holds_own_mask, is_own_mask
from ctds.io.output_records import PREDICTION_KIND, RecordEntry, RecordIndex, compute_file_digest
from ctds.io.real_paths import PathResolver

OVERLAY_DIRECTORY, GRAD_CAM_DIRECTORY = "overlays", "grad-cam"

_PALETTE_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")
_MAX_MASK_COLOURS = 32
_DECODE_ERRORS = (OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError)


def find_own_outputs(paths: Iterable[Path], roots: Iterable[Path] = ()) -> set[Path]:
    """Return those of `paths` that ctds wrote and that are no input data: exports, masks, overlays, plots, previews.

    `roots` are the paths that the user named. The images of an export at or above one of them count as input data.
    Reads the first `MASK_HEADER_SIZE` bytes of each PNG and JPEG that no record lists.
    """
    resolver, index = PathResolver(), RecordIndex()
    real_roots = [Path(os.path.realpath(root)) for root in roots]
    named_directories = {str(directory) for root in real_roots for directory in (root, *root.parents)}

    def is_own_output(real_path: str) -> bool:
        for directory, entry in index.find_entries(real_path):
            is_input = entry.content == "source" or (entry.content == "dataset" and directory in named_directories)
            if not is_input and _is_still_output(real_path, entry):
                return True
        if not real_path.lower().endswith((".png", ".jpg", ".jpeg")):
            return False
        with open(real_path, "rb", buffering=0) as file:
            header = file.read(MASK_HEADER_SIZE)
        is_marked = is_own_mask(header) or find_tag(header) is not None
        return is_marked or _is_format_1_rendering(real_path, named_directories)

    own_outputs = set()
    for path in paths:
        with suppress(OSError):  # its reader reports an unreadable file
            if is_own_output(resolver.resolve_file(path)):
                own_outputs.add(path)
    return own_outputs


def get_prediction_origin(label_file: Path) -> Literal["model", "edited_model"] | None:
    """Return whether `predict` wrote `label_file`, and if so whether it was edited afterwards.

    The evidence is the mask's palette, its tag, and the record of its directory. A mask from ctds 0.1 has none of
    these, and is recognised by its overlay.
    """
    if label_file.suffix.lower() not in _PALETTE_SUFFIXES:
        return None
    try:
        with PIL.Image.open(label_file, formats=["PNG", "TIFF", "BMP"]) as file:
            has_tag = find_tag(str(file.info.get("Comment")).encode()) == PREDICTION_KIND
            if file.mode == "P" and (predicted_digest := find_predicted_digest(_get_palette(file))):
                return "model" if compute_pixel_digest(np.asarray(file)) == predicted_digest else "edited_model"
    except _DECODE_ERRORS:
        return None
    if has_tag:
        return "edited_model"
    real_path = os.path.realpath(label_file)
    entries = [entry for _, entry in RecordIndex().find_entries(real_path)]
    if any(entry.kind == PREDICTION_KIND for entry in entries):
        # An unchanged file without the marked palette is another command's, written over the prediction.
        return None if compute_file_digest(real_path) in (entry.digest for entry in entries) else "edited_model"
    return "model" if not entries and holds_own_mask(label_file) and _has_overlay(real_path) else None


def _get_palette(file: PIL.Image.Image) -> bytes:
    """Return RGB triples. A PNG's are read from its header, since `getpalette` decodes the pixels."""
    return bytes(file.palette.palette if file.format == "PNG" and file.palette else file.getpalette() or ())


def _is_still_output(real_path: str, entry: RecordEntry) -> bool:
    """Return False if a photograph has been saved in place of the output `entry`. An edited mask is still a mask."""
    if entry.size in (None, Path(real_path).stat().st_size):
        return True
    with suppress(*_DECODE_ERRORS), PIL.Image.open(real_path, formats=["PNG"]) as file:
        return file.getcolors(_MAX_MASK_COLOURS) is not None
    return False


def _has_overlay(mask_path: str) -> bool:
    root, name = os.path.split(mask_path.removesuffix(".png") + ".jpg")
    while not os.path.isfile(os.path.join(root, OVERLAY_DIRECTORY, name)):
        root, directory_name = os.path.split(root)
        if not directory_name:
            return False
        name = f"{directory_name}{os.sep}{name}"
    return True


def _is_format_1_rendering(real_path: str, named_directories: Container[str]) -> bool:
    """Return True for an overlay or heat map from ctds 0.1, which neither tagged nor recorded them."""
    if not real_path.endswith(".jpg"):
        return False
    root, separator, name = real_path.rpartition(f"{os.sep}{OVERLAY_DIRECTORY}{os.sep}")
    if separator and holds_own_mask(Path(root, name).with_suffix(".png")):
        return True
    root, separator, _ = real_path.rpartition(f"{os.sep}{GRAD_CAM_DIRECTORY}{os.sep}")
    return bool(separator) and f"{root}{os.sep}{GRAD_CAM_DIRECTORY}" not in named_directories
