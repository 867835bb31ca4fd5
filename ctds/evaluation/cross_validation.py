"""Scoring a recipe by grouped cross-validation, for when a test set would hold too few specimens."""

import logging
import random
from collections.abc import Sequence

from ctds.evaluation.fold_planning import check_fold_count, select_scorable_images
from ctds.evaluation.scoring import Breakdowns, break_down, check_columns
from ctds.inference.scoring import count_errors
from ctds.metrics.counts import Counts
from ctds.metrics.scores import Scores, dice_interval, pooled_dice, score
from ctds.models.registry import architecture
from ctds.records import Example, Record
from ctds.splitting.assignment import to_unit
from ctds.splitting.folds import assign_folds
from ctds.splitting.stratification import SHARES_BESIDE_PINNED_TEST, assign_roles
from ctds.splitting.versioning import to_items
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.training.fit import Budget
from ctds.training.promotion import FEWEST_TRACES
from ctds.training.segmentation import train_segmenter

log = logging.getLogger(__name__)

MINUTES = 1.0


class Fold(Record):
    groups: list[str]
    dice: float | None
    steps: int
    diverged: bool


class Contender(Record):
    arch: str
    parameters: int
    scores: Scores
    """Pooled over the folds: each image is scored once, by the model that never saw its group."""
    gain_interval: tuple[float, float] | None
    """The 95% interval of its Dice less that of the first architecture, on the same images."""
    folds: list[Fold]
    by: Breakdowns


class CrossValidation(Record):
    recipe: str
    minutes: float | None
    steps: int | None
    seed: int
    scored: int
    unscored: int
    """Labels that a model chose, began or made, and those of unresolved groups. They are only trained on."""
    results: list[Contender]


def cross_validate(
    project: Project,
    folds: int,
    *,
    archs: Sequence[str] = ("hsp-unet",),
    recipe: str = "default",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    by: Sequence[str] = (),
) -> CrossValidation:
    """Train each architecture from scratch once for each fold, on all of today's labels. No model is kept.

    `minutes` and `steps` bound each training run, which by default takes one minute.
    """
    entries, classes = project.images.labelled(), project.config.classes
    for arch in archs:
        architecture(arch)
    check_columns(entries, by)
    all_images = project.images.all()
    check_fold_count(folds, all_images)
    scorable = select_scorable_images(all_images)
    rng = random.Random(seed)
    fold_of = assign_folds([to_unit(entry) for entry in scorable], folds, rng)
    held_out = [[entry for entry in scorable if fold_of[entry.group] == fold] for fold in range(folds)]
    rests = [
        _split_train_val([entry for entry in entries if fold_of.get(entry.group) != fold], rng) for fold in range(folds)
    ]
    scored = [entry for part in held_out for entry in part]
    groups = [entry.group for entry in scored]
    minutes = MINUTES if minutes is None and steps is None else minutes
    budget = Budget(None if minutes is None else 60 * minutes, steps)

    def examples(part: Sequence[Entry]) -> list[Example]:
        return project.examples(to_items(project, part))

    results: list[Contender] = []
    counts: dict[str, list[Counts]] = {arch: [] for arch in archs}
    for arch, pooled in counts.items():
        runs = []
        for number, (test, (train, val)) in enumerate(zip(held_out, rests, strict=True), 1):
            log.info("%s, fold %d of %d: training on %d images.", arch, number, folds, len(train))
            trained = train_segmenter(
                examples(train),
                examples(val),
                classes,
                ahe=project.config.ahe,
                budget=budget,
                seed=seed,
                arch=arch,
                recipe=recipe,
            )
            if trained.fitted.interrupted:
                raise KeyboardInterrupt
            if trained.fitted.diverged:
                log.warning("This run diverged. It is scored all the same.")
            own = count_errors(trained.segmenter, examples(test))
            pooled += own
            names, fitted = sorted({entry.group for entry in test}), trained.fitted
            runs.append(Fold(groups=names, dice=pooled_dice(own), steps=fitted.steps, diverged=fitted.diverged))
        results.append(
            Contender(
                arch=arch,
                parameters=sum(parameter.numel() for parameter in trained.segmenter.network.parameters()),
                scores=score(pooled, groups, classes),
                gain_interval=dice_interval(pooled, groups, minus=counts[archs[0]]) if results else None,
                folds=runs,
                by=break_down(pooled, scored, classes, by),
            )
        )
    unscored = len(entries) - len(scored)
    return CrossValidation(
        recipe=recipe, minutes=minutes, steps=steps, seed=seed, scored=len(scored), unscored=unscored, results=results
    )


def _split_train_val(entries: Sequence[Entry], rng: random.Random) -> tuple[list[Entry], list[Entry]]:
    """Training and validation images. The threshold is tuned on these groups, never on the fold that is scored."""
    roles = assign_roles([to_unit(entry) for entry in entries], {}, rng, SHARES_BESIDE_PINNED_TEST)
    train = [entry for entry in entries if roles[entry.group] == "train"]
    val = [
        entry for entry in entries if roles[entry.group] == "val" and entry.label and entry.label.provenance != "model"
    ]
    if not train or sum(entry.trace_share > 0 for entry in val) < FEWEST_TRACES:
        return list(entries), []
    return train, val
