"""Marking electrodes and clamps as ignored, for the whole rig or for one specimen."""

import logging
from pathlib import Path

import numpy as np

from ctds.arrays import Binary
from ctds.errors import InputError
from ctds.io.loading import same_shape
from ctds.io.masks import encode_mask, read_mask
from ctds.label_formats.mask_file import get_brightness, read_mask_file
from ctds.records import Record
from ctds.storage.image_lookup import members
from ctds.storage.project import PathLike, Project

log = logging.getLogger(__name__)


class Exclusion(Record):
    group: str | None
    """None for the whole project."""
    share: float
    """Of the frame."""
    images: int
    mask: Path


class Exclusions(Record):
    exclusions: list[Exclusion]


def exclude(project: Project, mask: PathLike | None, group: str | None = None, *, invert: bool = False) -> Exclusions:
    """Ignore the mask's bright pixels in training, scores, selection and measurement. None lifts the exclusion.

    A group's own mask replaces the project's. Labels stay as they are, and so do earlier versions.
    """
    entries = project.images.all() if group is None else members(project.images.everything(), group)
    stored = None
    if mask is not None:
        excluded = _read(Path(mask), invert)
        height, width = excluded.shape
        others = [entry for entry in entries if not same_shape((height, width), (entry.height, entry.width))]
        if others:
            misfit = f"{mask} is {width}x{height}, but {others[0].source} is {others[0].width}x{others[0].height}"
            if len(others) == len(entries):
                raise InputError(f"{misfit}. Paint the mask over one of the images.")
            log.warning("%s. It does not apply to the %d images of another shape.", misfit, len(others))
        if excluded.mean() > 0.5:
            log.warning("%s leaves out most of the frame. If that is the wrong way round, see --invert.", mask)
        stored = project.store.put_mask(encode_mask(excluded.view(np.uint8)))
    with project.transaction():
        if project.catalogue.setting("exclusion", group or "") != stored:
            project.catalogue.set_setting("exclusion", stored, group or "")
            project.catalogue.touch()
    return list_exclusions(project)


def list_exclusions(project: Project) -> Exclusions:
    """Each exclusion, with the number of images that it applies to."""
    stored = project.catalogue.settings("exclusion")
    entries = project.images.all()
    exclusions = []
    for group, name in stored.items():
        path = project.store.mask(name)
        mask = read_mask(path)
        own = [entry for entry in entries if group == (entry.group if entry.group in stored else "")]
        images = sum(same_shape(mask.shape, (entry.height, entry.width)) for entry in own)
        exclusions.append(Exclusion(group=group or None, share=float(mask.mean()), images=images, mask=path))
    return Exclusions(exclusions=exclusions)


def _read(path: Path, invert: bool) -> Binary:
    try:
        census, runs = read_mask_file(path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not census.looks_like_mask():
        raise InputError(f"{path} looks like a photograph. Paint what to ignore in white, and the rest in black.")
    level = get_brightness(census.colours)
    bright = (2 * level.astype(int) > level.max()) != invert
    if bright.all() or not bright.any():
        raise InputError(f"{path} is all of one shade. Paint what to ignore in white, and the rest in black.")
    return np.repeat(bright[np.searchsorted(census.values, runs.values)], runs.lengths).reshape(census.size[::-1])
