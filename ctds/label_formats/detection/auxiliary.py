"""The pictures that tools and published data sets keep beside their class masks."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ctds.io.naming import fold

_CLASS_DIRECTORY = re.compile(r"segmentationclass(png|aug|raw)?|1st_manual|masks_machine")
_AUXILIARY_DIRECTORY = re.compile(
    r"segmentation(object|classvis).*|2nd_manual|masks_(human|instances?)|overlays|visuali[sz]ations?"
)
_AUXILIARY_STEM = re.compile(r"label_viz|.*_(2ndho|gt(fine|coarse)_(color|instance(train)?ids|labeltrainids))")
_LABELME_IMAGE, _LABELME_MASK = "img.png", "label.png"


def is_auxiliary(path: Path) -> bool:
    """Return True for an instance mask, a second annotator's mask, or an overlay for viewing."""
    return bool(_AUXILIARY_STEM.fullmatch(fold(path.stem))) or _is_below(path, _AUXILIARY_DIRECTORY)


def _is_below(path: Path, pattern: re.Pattern[str]) -> bool:
    return any(pattern.fullmatch(name.casefold()) for name in path.parts[-4:-1])


def select_class_masks(masks: Sequence[Path]) -> list[Path]:
    """Return the masks to take as labels. DRIVE's `mask` beside `1st_manual`, for one, is its field of view."""
    if class_masks := [path for path in masks if _is_below(path, _CLASS_DIRECTORY)]:
        return class_masks
    is_export = cache(lambda directory: get_labelme_export_stem(directory / _LABELME_MASK) is not None)
    return [
        path
        for path in masks
        if not is_auxiliary(path) and not (path.name == _LABELME_IMAGE and is_export(path.parent))
    ] or list(masks)


def get_labelme_export_stem(mask: Path) -> str | None:
    """Return NAME if `mask` is the `label.png` in a directory `NAME_json` or `NAME` that LabelMe exported."""
    if mask.name != _LABELME_MASK or not mask.is_file():
        return None
    directory = mask.absolute().parent
    is_export = directory.name.endswith("_json") or (directory / "label_names.txt").is_file()
    return directory.name.removesuffix("_json") if is_export else None


def list_labelme_export_files(mask: Path, *, has_original: bool) -> list[Path]:
    """Return the export's files that are not images. Its `img.png` is a copy if the original is there too."""
    return [mask.with_name(name) for name in (_LABELME_MASK, "label_viz.png", *[_LABELME_IMAGE] * has_original)]
