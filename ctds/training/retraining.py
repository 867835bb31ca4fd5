"""Training on the newest version, and promoting the model if it has earned it."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import metadata

from ctds.errors import InputError, ProjectError
from ctds.inference.model_loading import load_project_model
from ctds.metrics.scores import Scores, pooled_dice
from ctds.records import SPLITS
from ctds.splitting.held_out import explain_withheld_score, select_scorable_items
from ctds.splitting.leaks import describe_frozen_leak, has_seen_held_out_images
from ctds.storage.models import ModelCard
from ctds.storage.project import Project
from ctds.storage.versions import Item, Version
from ctds.training.promotion import FEWEST_TRACES, judge, missing_gate

log = logging.getLogger(__name__)

MINUTES = 2.0
_LEAST_SHARE = 0.3  # of the budget goes to training, however long the scoring takes


def retrain(
    project: Project,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    arch: str = "hsp-unet",
    recipe: str = "default",
    from_scratch: bool = False,
    started: float | None = None,
) -> ModelCard:
    """Train a model, score it, and make it current by the promotion rule. Returns its card.

    `minutes` bounds the whole call, counted from the `time.monotonic()` in `started` if that is given. With neither
    `minutes` nor `steps` it takes two minutes, or the paper's 300 epochs under its recipe.
    """
    started = time.monotonic() if started is None else started
    if (minutes is not None and not 0 < minutes < math.inf) or (steps is not None and steps < 1):
        raise InputError("minutes and steps must be above zero.")
    if minutes is None and steps is None and recipe != "paper":
        minutes = MINUTES
    version = _trainable_version(project)

    from ctds.inference.scoring import count_errors, score_segmenter
    from ctds.training.fit import Budget
    from ctds.training.segmentation import train_segmenter
    from ctds.training.starter import has_starter

    images = project.images.everything()
    withheld_reasons = {split: explain_withheld_score(version, split, images) for split in SPLITS[1:]}
    val, test = ([] if reason else select_scorable_items(version, split) for split, reason in withheld_reasons.items())
    traces = sum(any(item.areas) for item in val)
    card = project.models.card() if project.models.current() else None
    same_classes = card is not None and card.classes == version.classes
    is_leaked = card is not None and has_seen_held_out_images(project, card.name, version)
    no_gate = missing_gate(card.name if card else None, same_classes, traces, is_leaked=is_leaked)
    current = load_project_model(project, card.name) if card and same_classes and not is_leaked else None
    warm = card is not None and current is not None and not from_scratch and (card.arch, card.recipe) == (arch, recipe)
    to_beat = (
        pooled_dice(count_errors(current, project.examples(val), skeletons=False)) if current and not no_gate else None
    )

    seconds = None
    if minutes is not None:
        reserve = _scoring_seconds(project, version, arch, [*val, *test])
        seconds = max(60 * minutes - (time.monotonic() - started) - reserve, _LEAST_SHARE * 60 * minutes)
    trained = train_segmenter(
        project.examples(version.of("train")),
        project.examples(val) if traces >= FEWEST_TRACES else [],
        version.classes,
        ahe=version.ahe,
        budget=Budget(seconds, steps),
        seed=seed,
        arch=arch,
        recipe=recipe,
        parent=current if warm else None,
    )
    segmenter, fitted = trained.segmenter, trained.fitted

    def scores(items: Sequence[Item]) -> Scores | None:
        return score_segmenter(segmenter, project.examples(items)) if items and not fitted.diverged else None

    val_scores, test_scores = scores(val), scores(test)
    verdict = judge(fitted.diverged, no_gate, val_scores.dice if val_scores else None, to_beat)
    if fitted.interrupted:
        log.warning("Interrupted after %d steps. The best weights so far are kept.", fitted.steps)
    for reason in dict.fromkeys(filter(None, withheld_reasons.values())):
        log.warning(reason)
    new = ModelCard(
        name="",
        created=datetime.now(UTC),
        software=metadata.version("carbon-ctds"),
        version=version.number,
        parent=card.name if card and warm else None,
        starter=not warm and has_starter(arch, recipe),
        arch=arch,
        recipe=recipe,
        seed=seed,
        steps=fitted.steps,
        seconds=time.monotonic() - started,
        training_seconds=fitted.seconds,
        device=fitted.device,
        parameters=sum(weights.numel() for weights in segmenter.network.parameters()),
        classes=version.classes,
        ahe=segmenter.spec.ahe,
        scale=segmenter.spec.scale,
        threshold=segmenter.spec.threshold,
        counts=version.counts(),
        annotation_seconds=project.labels.seconds(),
        promoted=verdict.promoted,
        gated=verdict.gated,
        verdict=verdict.reason,
        val=val_scores,
        test=test_scores,
    )
    return project.models.add(new, segmenter.save)


def _trainable_version(project: Project) -> Version:
    if not project.versions.numbers() and not project.images.labelled():
        raise ProjectError("no labelled images yet.\nRun `ctds prelabel`, correct the batch, and run `ctds split`.")
    version = project.versions.get()
    if not version.of("train"):
        raise ProjectError(
            f"version {version.number} has no training image: all its labels are held out.\n"
            "Label more with `ctds prelabel`, then run `ctds split`."
        )
    if leak := describe_frozen_leak(project, version):
        raise ProjectError(f"the scores of version {version.number} would leak: {leak}.\nRun `ctds split` first.")
    if project.versions.stale():
        now = dict(project.catalogue.rows("SELECT id, role FROM images"))
        if moved := [item.source for item in version.items if now[item.image] != item.split]:
            raise ProjectError(
                f"{moved[0]} has changed split since version {version.number}, whose scores would now leak.\n"
                "Run `ctds split` first."
            )
        log.warning("The labels have changed since version %d. `ctds split` would bring them in.", version.number)
    return version


def _scoring_seconds(project: Project, version: Version, arch: str, items: Sequence[Item]) -> float:
    """How long the held-out images will take to score, from timing an untrained network on a few of them."""
    from ctds.execution.parallel import WORKERS
    from ctds.inference.prepare import SegmenterSpec
    from ctds.inference.scoring import count_errors
    from ctds.inference.segmenter import Segmenter
    from ctds.models.registry import build

    if not items:
        return 0
    sample = items[: max(WORKERS, len(items) // 25)]
    # A threshold that nothing passes keeps an untrained network's noise out of the timing.
    spec = SegmenterSpec(arch=arch, classes=version.classes, threshold=1 - 1e-9)
    probe = Segmenter(spec, build(arch, len(version.classes)).eval())
    count_errors(probe, project.examples(items[:1]))  # the first pass also loads libraries and chooses kernels
    before = time.monotonic()
    count_errors(probe, project.examples(sample))
    return (time.monotonic() - before) * _pixels(items) / _pixels(sample)


def _pixels(items: Sequence[Item]) -> int:
    return sum(item.width * item.height for item in items)
