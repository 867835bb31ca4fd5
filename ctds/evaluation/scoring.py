"""Scoring a model on the newest dataset version, overall and by kind of image."""

import logging
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from statistics import quantiles

from ctds.errors import InputError, ProjectError
from ctds.inference.model_loading import load_project_model
from ctds.io.naming import fold
from ctds.io.walk import natural_key
from ctds.metrics.counts import Counts
from ctds.metrics.scores import Scores, pooled_dice, score
from ctds.records import Record, Split
from ctds.splitting.held_out import explain_withheld_score, select_scorable_items
from ctds.splitting.leaks import describe_frozen_leak, has_seen_held_out_images
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.storage.versions import Version

log = logging.getLogger(__name__)

type Breakdowns = dict[str, dict[str, Scores]]
"""For "group", "brightness", "trace size" and each chosen column of the sheet, the scores of each part."""


class ImageScore(Record):
    source: str
    group: str
    dice: float | None
    labelled: int
    predicted: int
    """Pixels of trace."""


class Evaluation(Record):
    model: str
    version: int
    split: Split
    spoiled: bool
    """The model has seen some of the images or their specimens, so the scores cannot be published."""
    scores: Scores
    by: Breakdowns
    images: list[ImageScore]


def evaluate(
    project: Project, model: str | None = None, *, split: Split = "test", by: Sequence[str] = ()
) -> Evaluation:
    """Score a model, by default the current one. `by` names columns of the sheet to break the scores down by."""
    name, version = project.models.resolve(model), project.versions.get()
    check_columns(project.images.labelled(), by)
    entries = entries_of(project, version, split)
    counts = count_split(project, name, version, split)
    if split != "test":
        log.info(
            "These images serve to %s the model, so do not publish the score.", "tune" if split == "val" else "train"
        )
    return Evaluation(
        model=name,
        version=version.number,
        split=split,
        spoiled=is_spoiled(project, [name], version, entries, split),
        scores=score(counts, [entry.group for entry in entries], project.config.classes),
        by=break_down(counts, entries, project.config.classes, by),
        images=[
            ImageScore(
                source=e.source, group=e.group, dice=pooled_dice([c]), labelled=c.labelled, predicted=c.predicted
            )
            for e, c in zip(entries, counts, strict=True)
        ],
    )


def entries_of(project: Project, version: Version, split: Split) -> list[Entry]:
    """Return the current records of the images that `count_split` scores. Raise if the split gives no score."""
    images, items = project.images.everything(), select_scorable_items(version, split)
    if reason := explain_withheld_score(version, split, images):
        raise ProjectError(f"version {version.number} gives no {split} score.\n{reason}")
    if not items:
        raise ProjectError(
            f"version {version.number} has no {split} image whose label can score a model.\n"
            "Label more images, then run `ctds split`."
        )
    images_by_id = {image.id: image for image in images}
    return [images_by_id[item.image] for item in items]


def is_spoiled(
    project: Project, models: Sequence[str], version: Version, entries: Sequence[Entry], split: Split
) -> bool:
    """Return True if any of `models` was trained on held-out images, or if any of `entries` has left `split`."""
    if split != "train" and (leaked := [name for name in models if has_seen_held_out_images(project, name, version)]):
        log.warning(
            "These scores are spoiled: %s was trained on images that version %d holds out. Run `ctds retrain`.",
            ", ".join(leaked),
            version.number,
        )
        return True
    if split != "train" and (leak := describe_frozen_leak(project, version)):
        log.warning("These scores are spoiled: %s. Run `ctds split`, then `ctds retrain`.", leak)
        return True
    moved = sum(entry.role != split for entry in entries)
    if moved:
        log.warning(
            "These scores are spoiled: %d of the %s images now share a group with images that a model has seen more "
            "of. Run `ctds split`, then score again.",
            moved,
            split,
        )
    return moved > 0


def count_split(project: Project, model: str, version: Version, split: Split) -> list[Counts]:
    from ctds.inference.scoring import count_errors

    segmenter = load_project_model(project, model)
    examples = project.examples(select_scorable_items(version, split))
    return count_errors(segmenter, examples, classes=len(project.config.classes))


def check_columns(entries: Sequence[Entry], columns: Sequence[str]) -> None:
    known = sorted({name for entry in entries for name in entry.attributes})
    for column in columns:
        if fold(column) not in (*known, "group", "brightness", "class"):
            offer = (
                f"Choose from: {', '.join(known)}." if known else "Add a sheet with `ctds ingest IMAGES --sheet FILE`."
            )
            raise InputError(f"no labelled image has a column {column!r}. {offer}")


def break_down(
    counts: Sequence[Counts], entries: Sequence[Entry], classes: Sequence[str], columns: Sequence[str]
) -> Breakdowns:
    """Brightness and trace size are cut into thirds of these images."""
    light = _thirds([entry.brightness for entry in entries], "{:.3f} to {:.3f}")
    size = _thirds([c.labelled for c in counts if c.labelled], "{} to {} px")
    parts = {
        "group": [entry.group for entry in entries],
        "brightness": [light[entry.brightness] for entry in entries],
        "trace size": [size.get(c.labelled, "empty") for c in counts],
    }
    for column in map(fold, columns):
        if any(column in entry.attributes for entry in entries):
            parts[column] = [entry.attributes.get(column) or "(blank)" for entry in entries]

    def scores(names: Sequence[str]) -> dict[str, Scores]:
        members: defaultdict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            members[name].append(index)
        return {
            name: score([counts[i] for i in members[name]], [entries[i].group for i in members[name]], classes)
            for name in sorted(members, key=natural_key)
        }

    return {title: scores(names) for title, names in parts.items()}


def _thirds(values: Sequence[float], form: str) -> dict[float, str]:
    """For each value, the range of the third that holds it."""
    cuts = quantiles(values, n=3) if len(values) > 2 else []
    thirds = [list(third) for _, third in groupby(sorted(values), partial(bisect_left, cuts))]
    return {value: form.format(third[0], third[-1]) for third in thirds for value in third}
