"""Showing each label to a model that did not train on it."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

from ctds.errors import ProjectError
from ctds.execution.parallel import imap
from ctds.inference.segmenter import Segmenter
from ctds.io.loading import load_image, load_label
from ctds.label_quality.issue_scores import Suspicion, suspect
from ctds.models.device import one_thread_each
from ctds.records import Example
from ctds.splitting.versioning import to_items
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.storage.versions import Item
from ctds.training.fit import Budget
from ctds.training.segmentation import train_segmenter

log = logging.getLogger(__name__)

FOLDS = 3


def judge_labels(
    project: Project, train: Sequence[Entry], held_out: Sequence[Entry], small: float, steps: int, seed: int
) -> Iterator[tuple[Item, Suspicion]]:
    """Held-out labels train none of the models, whose verdicts go on to shape the training labels."""
    # Dealt by image and not by group: a model that knows a specimen's other frames is the better judge of this one.
    dealt = to_items(project, sorted(train, key=lambda entry: (not entry.trace_share, entry.group)))
    others, config = to_items(project, held_out), project.config
    for fold in range(FOLDS):
        judged = dealt[fold::FOLDS] + others[fold::FOLDS]
        rest = project.examples(item for index, item in enumerate(dealt) if index % FOLDS != fold)
        log.info("Model %d of %d: training on %d labels, to judge %d others.", fold + 1, FOLDS, len(rest), len(judged))
        trained = train_segmenter(rest, [], config.classes, ahe=config.ahe, budget=Budget(steps=steps), seed=seed)
        if trained.fitted.interrupted:
            raise KeyboardInterrupt
        if trained.fitted.diverged:
            raise ProjectError("training diverged, so its model can judge nothing. Try another --seed.")
        with one_thread_each():
            verdicts = list(imap(partial(_judge, trained.segmenter, small), project.examples(judged), "Judging"))
        yield from zip(judged, verdicts, strict=True)


def _judge(segmenter: Segmenter, small: float, example: Example) -> Suspicion:
    seen = segmenter.predict(load_image(example.picture), enhanced=example.picture.enhanced)
    return suspect(load_label(example), seen.probability, seen.classes, segmenter.spec.classes, small)
