"""The unattended loop. All that it knows is in the project, so it can be ended and started at any moment."""

import logging
import math
import time
from dataclasses import dataclass, field
from typing import Literal

from filelock import FileLock, Timeout

from ctds.active_learning.prelabelling import prelabel
from ctds.annotation.protocol import Annotator
from ctds.annotation.synchronisation import PullResult, pull, to_annotator
from ctds.errors import InputError, ProjectError, StudioError
from ctds.pipeline.background import Retraining
from ctds.pipeline.standing import Standing, plateau, standing
from ctds.splitting.versioning import freeze
from ctds.storage.images import PRESENT
from ctds.storage.project import Project
from ctds.storage.tasks import needs_annotation

log = logging.getLogger(__name__)

COUNT = 10
POLL_SECONDS = (3, 60)  # The pause is longer when the server is slow to answer, within these bounds.

type Ending = Literal["levelled off", "all labelled", "rounds done", "interrupted"]


class Looped(Standing):
    ended: Ending
    trained: list[str]
    """The models of this run."""


def loop(
    project: Project,
    count: int = COUNT,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    rounds: int | None = None,
    keep_going: bool = False,
    annotator: Annotator | None = None,
) -> Looped:
    """Keep the queue supplied, pull, and retrain in the background after every `count` new labels.

    Ends on Ctrl-C, after `rounds` models, when nothing is left to label or, without `keep_going`, when more labels
    have stopped helping. `minutes` and `steps` are each `retrain`'s.
    """
    if not all(0 < value < math.inf for value in (count, minutes, steps, rounds) if value is not None):
        raise InputError("the count, minutes, steps and rounds must be above zero.")
    project.images.require()
    try:
        held = FileLock(project.data / "loop.lock").acquire(blocking=False)
    except Timeout:
        raise ProjectError("`ctds loop` is already running in this project.") from None
    queue, learner = _Queue(project, count, annotator), _Learner(project, count, minutes, steps)
    with held:
        try:
            ended = _run(project, queue, learner, rounds, keep_going)
        except KeyboardInterrupt:
            ended = "interrupted"
        finally:
            learner.abandon()
    return Looped(**standing(project).model_dump(), ended=ended, trained=learner.trained)


def _run(project: Project, queue: _Queue, learner: _Learner, rounds: int | None, keep_going: bool) -> Ending:
    while True:
        if learner.has_new_model():
            if evidence := plateau(project):
                log.info(evidence)
                if not keep_going:
                    return "levelled off"
            if len(learner.trained) == rounds:
                return "rounds done"
        pause = queue.serve()
        learner.start_if_due(last=queue.finished)
        if queue.finished and not learner.running:
            return "all labelled"
        time.sleep(pause)


@dataclass
class _Queue:
    """The annotator's side. It outlasts a server that goes away, once it has reached it."""

    project: Project
    count: int
    annotator: Annotator | None
    finished: bool = False
    _connected: Annotator | None = None
    _has_connected: bool = False
    _exhausted_state: object = None
    """The state in which a choice last came back empty."""
    _logged_state: object = None

    def serve(self) -> float:
        """Pull, and top up. Returns the seconds to pause."""
        min_pause, max_pause = POLL_SECONDS
        self.finished = False
        try:
            annotator = self._connected or to_annotator(self.project, self.annotator)
            before = time.monotonic()
            pulled = pull(self.project, annotator) if self.project.tasks.last_round() else PullResult()
            pause = min(max(min_pause, 5 * (time.monotonic() - before)), max_pause)
            self._top_up(annotator)
            if not self._has_connected and (url := annotator.push([])):
                log.info("Paint at %s\nLeave this running. Ctrl-C ends it, and loses nothing.", url)
        except StudioError as error:
            if not self._has_connected:
                raise
            if self._connected:
                log.warning("%s\nThe loop goes on, and keeps trying.", error)
            self._connected = None
            return min_pause
        if self._has_connected and not self._connected:
            log.info("Label Studio is back.")
        self._connected, self._has_connected = annotator, True
        state = self.project.tasks.counts(), self.project.models.current()
        if pulled.revised or pulled.withdrawn or state != self._logged_state:
            log.info("%s", standing(self.project))
        self._logged_state = state
        return pause

    def _top_up(self, annotator: Annotator) -> None:
        tasks = self.project.tasks.counts()
        images = self.project.catalogue.value(f"SELECT count(*) FROM images WHERE {PRESENT}")
        queued_count = self.project.tasks.count_queued()
        state = self.project.models.current(), images, tasks.get("lost"), tasks.get("skipped")
        due = tasks.get("pending") or (queued_count <= self.count // 2 and state != self._exhausted_state)
        if due and not prelabel(self.project, self.count, annotator=annotator).selected:
            self._exhausted_state = state
        self.finished = state == self._exhausted_state and not self.project.tasks.count_queued()


@dataclass
class _Learner:
    """The model's side."""

    project: Project
    count: int
    minutes: float | None
    steps: int | None
    running: Retraining | None = None
    trained: list[str] = field(default_factory=list)

    def start_if_due(self, *, last: bool) -> None:
        """After `count` new labels, or after any change at all when no more will come."""
        if self.running:
            return
        project = self.project
        labelled = [image for image in project.images.labelled() if not needs_annotation(image)]
        names = project.models.names()
        card = project.models.card(names[-1]) if names else None
        trained = {(item.image, item.label) for item in project.versions.get(card.version).items} if card else set()
        new_count = sum((image.id, image.label.mask) not in trained for image in labelled if image.label)
        if not any(entry.role in (None, "train") for entry in labelled) or not (last or new_count >= self.count):
            return
        version = freeze(project).version
        if card is None or version > card.version:
            log.info("Training on version %d in the background.", version)
            self.running = Retraining(project, minutes=self.minutes, steps=self.steps, seed=version)

    def has_new_model(self) -> bool:
        if not (self.running and self.running.finished()):
            return False
        self.abandon()
        card = self.project.models.card(self.project.models.names()[-1])
        log.info("%s %s (%s).", card.name, "is promoted" if card.promoted else "is not promoted", card.verdict)
        self.trained.append(card.name)
        return True

    def abandon(self) -> None:
        if self.running:
            self.running.close()
        self.running = None
