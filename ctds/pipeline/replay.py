"""One simulated run of the loop, in a scratch project that holds no label until it asks for one."""

import logging
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from ctds.active_learning.prelabelling import prelabel
from ctds.annotation.oracle import Oracle
from ctds.inference.model_loading import load_project_model
from ctds.inference.scoring import count_errors
from ctds.inference.segmenter import Segmenter
from ctds.io import atomic
from ctds.io.masks import read_mask
from ctds.metrics.scores import pooled_dice
from ctds.pipeline.curves import Point, Run
from ctds.pipeline.round import learn
from ctds.records import DATA_DIRECTORY
from ctds.splitting.versioning import split, to_items
from ctds.storage import catalogue
from ctds.storage.images import Entry
from ctds.storage.models import CARD, ModelCard
from ctds.storage.project import Project
from ctds.storage.store import Store, digest

log = logging.getLogger(__name__)

_RUN = "run"
_ONE_AT_A_TIME = threading.Lock()
"""torch's seed and thread count belong to the process, and a cluster's worker may have several threads."""


@dataclass(frozen=True, slots=True)
class Trial:
    """What all strategies of one seed share."""

    seed: int
    train: Sequence[Entry]
    val: Sequence[Entry]
    test: Sequence[Entry]
    budget: int
    batch: int
    steps: int
    folder: Path


class _Borrowing(Store):
    """Keeps its own masks, and reads another store's images."""

    def __init__(self, root: Path, lender: Store) -> None:
        super().__init__(root)
        self._lender = lender

    def image(self, name: str, suffix: str) -> Path:
        return self._lender.image(name, suffix)


def replay(lender: Path, job: tuple[Trial, str]) -> Run:
    """Run a trial with a strategy, on the project at `lender`. An interrupted run goes on from its last whole round."""
    trial, strategy = job
    result, root = trial.folder / f"{strategy}.json", trial.folder / strategy
    trial.folder.mkdir(parents=True, exist_ok=True)
    with _ONE_AT_A_TIME, FileLock(result.with_suffix(".lock")), Project(lender) as project:
        if not result.is_file():
            with _open(project, trial, root) as scratch:
                saved = scratch.catalogue.setting(_RUN)
                held_out = {"val_images": len(trial.val), "test_images": len(trial.test)}
                run = Run(strategy=strategy, seed=trial.seed, curve=[], **held_out)
                run = Run.model_validate_json(saved) if saved else run
                while point := _round(project, scratch, trial, run):
                    run = run.model_copy(update={"curve": [*run.curve, point]})
                    scratch.catalogue.set_setting(_RUN, run.model_dump_json())
                    atomic.write_bytes(root / catalogue.FILE, scratch.catalogue.path.read_bytes(), durable=True)
                    log.info("Seed %d, %s: Dice %.3f with %d labels.", trial.seed, strategy, point.dice, point.labels)
            atomic.write_bytes(result, run.model_dump_json().encode(), durable=True)
        shutil.rmtree(root, ignore_errors=True)
    return Run.model_validate_json(result.read_bytes())


@contextmanager
def _open(project: Project, trial: Trial, root: Path) -> Iterator[Project]:
    """The scratch project as it was after its last whole round. The test groups never enter it."""
    checkpoint = root / catalogue.FILE
    if resumed := checkpoint.is_file():
        (root / DATA_DIRECTORY / f"{catalogue.FILE}-journal").unlink(missing_ok=True)
        shutil.copyfile(checkpoint, root / DATA_DIRECTORY / catalogue.FILE)
    else:
        shutil.rmtree(root, ignore_errors=True)
    with Project(root) if resumed else Project.create(root, project.config) as scratch:
        scratch.store = _Borrowing(scratch.data, project.store)
        if not resumed:
            _fill(project, scratch, trial)
        yield scratch


def _fill(project: Project, scratch: Project, trial: Trial) -> None:
    prints = project.images.fingerprints(entry.id for entry in (*trial.train, *trial.val))

    def copy_mask(name: str) -> str:
        return scratch.store.put_mask(project.store.mask(name).read_bytes(), durable=False)

    with scratch.transaction():
        for group, mask in project.catalogue.settings("exclusion").items():
            scratch.catalogue.set_setting("exclusion", copy_mask(mask), group)
        for entry in trial.train:
            scratch.images.add(replace(entry, role="train", pin=None, exposure=None), prints[entry.id])
        for entry in trial.val:
            assert entry.label is not None
            scratch.images.add(replace(entry, role="val", pin=None, exposure=None), prints[entry.id])
            copy_mask(entry.label.mask)
            if label := scratch.labels.add(replace(entry.label, task=None, number=None)):
                scratch.labels.use(label)


def _round(project: Project, scratch: Project, trial: Trial, run: Run) -> Point | None:
    """None when the budget is spent, or nothing is left that is worth a label."""
    truth = {entry.id: project.store.mask(entry.label.mask) for entry in trial.train if entry.label}
    oracle = Oracle(lambda task: read_mask(truth[task.image]))
    count = min(trial.batch, trial.budget - len(scratch.tasks.all()))
    with _hushed():
        if not count or not prelabel(scratch, count, strategy=run.strategy, seed=trial.seed, annotator=oracle).selected:
            return None
        card = _learn(scratch, trial, oracle)
    dice = run.curve[-1].dice if run.curve else 0.0
    if card.promoted:
        segmenter = load_project_model(scratch, card.name)
        dice = (
            pooled_dice(count_errors(segmenter, project.examples(to_items(project, trial.test)), skeletons=False)) or 0
        )
    labels = [entry.label for entry in scratch.images.labelled() if entry.role == "train" and entry.label]
    return Point(
        labels=len(labels),
        dice=dice,
        corrected_pixels=sum(label.foreground if label.corrected is None else label.corrected for label in labels),
        painted_pixels=sum(label.foreground for label in labels),
        empty=sum(not label.foreground for label in labels),
    )


def _learn(scratch: Project, trial: Trial, oracle: Oracle) -> ModelCard:
    """Strategies whose first batch is the same train its model once."""
    first = not scratch.models.names()
    shared = trial.folder / digest(" ".join(sorted(task.image for task in scratch.tasks.all())).encode())[:16]
    if first and (shared / CARD).is_file():
        split(scratch, oracle)
        card = ModelCard.model_validate_json((shared / CARD).read_bytes())
        return scratch.models.add(card, Segmenter.load(shared).save)
    card = learn(scratch, oracle, steps=trial.steps, seed=trial.seed * 1000 + len(scratch.models.names()))
    # Training takes Ctrl-C as an early end. A model that diverged is the only other to stop short, and meets no gate.
    if card.steps < trial.steps and (card.promoted or card.gated):
        raise KeyboardInterrupt
    if first:
        load_project_model(scratch, card.name).save(shared)
        atomic.write_bytes(shared / CARD, card.model_dump_json().encode())
    return card


@contextmanager
def _hushed() -> Iterator[None]:
    """The scratch project's notices would send the user to commands that do not apply."""
    logger = logging.getLogger("ctds")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
