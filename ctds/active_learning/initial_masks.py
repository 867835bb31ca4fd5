"""The masks that an annotator starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctds.active_learning.label_propagation import carry_label
from ctds.arrays import IGNORE
from ctds.execution.parallel import imap
from ctds.inference.predictions import Predictions
from ctds.io.loading import apply_exclusion, load_image
from ctds.io.masks import encode_mask, read_mask
from ctds.records import Picture
from ctds.storage.images import Entry, group_images
from ctds.storage.project import Project
from ctds.storage.sequences import places
from ctds.storage.tasks import needs_annotation


@dataclass(frozen=True, slots=True)
class _Job:
    picture: Picture
    predicted: Path
    neighbour: tuple[Picture, Path] | None


def store_prelabels(project: Project, entries: Sequence[Entry], predictions: Predictions) -> dict[str, str]:
    """The hash of each training image's pre-label: its prediction, mended from a labelled frame of its own film."""
    groups = group_images(project.images.all())
    jobs = []
    for entry, picture, predicted in zip(entries, project.pictures(entries), predictions.masks(entries), strict=True):
        other = _neighbour(entry, groups.get(entry.group, ()))
        neighbour = (
            (project.pictures([other])[0], project.store.mask(other.label.mask)) if other and other.label else None
        )
        jobs.append(_Job(picture, predicted, neighbour))
    return {entry.id: project.store.put_mask(data) for entry, data in zip(entries, imap(_start, jobs), strict=True)}


def _neighbour(entry: Entry, group: Sequence[Entry]) -> Entry | None:
    """The next labelled frame, whose label holds all of this frame's trace, and else the last one before."""
    place = places(group)
    if entry.id not in place:
        return None
    labelled = sorted((other for other in group if not needs_annotation(other)), key=lambda other: place[other.id])
    return next((other for other in labelled if place[other.id] > place[entry.id]), labelled[-1] if labelled else None)


def _start(job: _Job) -> bytes:
    if job.neighbour:
        other, label = job.neighbour
        mask = carry_label(load_image(job.picture), read_mask(job.predicted), load_image(other), read_mask(label))
        if mask is not None:
            mask = apply_exclusion(mask, job.picture)
            return encode_mask(mask * (mask != IGNORE))
    return job.predicted.read_bytes()
