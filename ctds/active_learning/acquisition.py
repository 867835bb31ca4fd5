"""The default strategy: what each label would teach, less what the labels before it have taught already."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ctds.active_learning.candidates import Candidate, Pick, Pool
from ctds.active_learning.diversity import Novelty
from ctds.inference.evidence import Evidence

_UNSEEN = 2.0  # what a specimen's first label is worth, beyond the falling returns of any further one
_APART = 0.25  # of a film: frames this far from each other teach different things
_LATE = 0.6  # of a film


def most_worth(pool: Pool, rng: np.random.Generator) -> Iterator[Pick]:
    """Each pick lowers the worth of its specimen, its class, its stretch of the film and whatever looks like it."""
    candidates = pool.candidates
    evidence = pool.model.evidence(candidates) if pool.model else None
    lessons = _by_model(candidates, evidence, pool.taken) if evidence else _label_free(candidates)
    worth = np.array([value for value, _ in lessons]) * rng.uniform(0.85, 1, len(lessons))
    kinds = [c.kind or (evidence[i].kind if evidence else 0) for i, c in enumerate(candidates)]
    novelty, cover = Novelty(pool, rng), _Cover(candidates, kinds)
    for image in pool.taken:
        cover.take(image, image.kind)
    left = np.ones(len(candidates), bool)
    while left.any():
        score = worth * np.clip(novelty.distance, 0.25, 1.5) * cover.lack()
        index = int(np.argmax(np.where(left, score, -1)))
        first = "the first of its specimen; " if cover.unseen(index) and cover.repeats else ""
        yield Pick(candidates[index], first + lessons[index][1])
        left[index] = False
        novelty.take(index)
        cover.take(candidates[index], kinds[index])


def _label_free(candidates: Sequence[Candidate]) -> list[tuple[float, str]]:
    """The worth of each candidate alone, and why. The threshold is often wrong, so a film's order counts for more."""
    lessons = []
    for candidate, size in zip(candidates, _relative([c.trace for c in candidates]), strict=True):
        seems = "it seems to show a trace" if candidate.trace else "it seems empty, but may hold a faint trace"
        late = "late in its film, when the trace is largest; " if (candidate.progress or 0) >= _LATE else ""
        lessons.append(((0.3 + min(size, 1)) * _lateness(candidate) ** 2, late + seems))
    return lessons


def _by_model(
    candidates: Sequence[Candidate], evidence: Sequence[Evidence], taken: Sequence[Candidate]
) -> list[tuple[float, str]]:
    """A trace only grows, so the labels of a film say where the model must be wrong."""
    began: dict[str, float] = {}
    empty_until: dict[str, float] = {}
    for image in taken:
        if image.labelled and image.progress is not None:
            if image.trace:
                began[image.group] = min(image.progress, began.get(image.group, 1))
            else:
                empty_until[image.group] = max(image.progress, empty_until.get(image.group, 0))
    stakes = _relative([each.doubt + each.area / 4 for each in evidence])
    guesses = _relative([candidate.trace for candidate in candidates])
    lessons = []
    for candidate, seen, stake, guess in zip(candidates, evidence, stakes, guesses, strict=True):
        at, late = candidate.progress, _lateness(candidate)
        must_show = at is not None and at > began.get(candidate.group, 1)
        if at is not None and at < empty_until.get(candidate.group, 0) and not must_show:
            fooled = "the model sees a trace, though a later frame is labelled empty"
            lessons.append((0.01 + stake / 3, fooled if seen.area else "for variety; it is probably empty"))
        elif must_show and not seen.area:
            lessons.append((1.0, "the model sees no trace, though an earlier frame is labelled with one"))
        elif guess / 3 > stake and not seen.area:
            lessons.append(((0.1 + guess / 3) * late, "the model sees no trace where the threshold finds one"))
        else:
            unsure = f"the model is unsure of about {seen.doubt:,.0f} pixels"
            lessons.append(((0.1 + stake) * late, unsure if seen.doubt >= 1 else "for variety; it seems empty"))
    return lessons


def _lateness(candidate: Candidate) -> float:
    return 0.8 if candidate.progress is None else 0.2 + 0.8 * candidate.progress


def _relative(areas: Sequence[float]) -> NDArray[np.float64]:
    """Lengths in units of the pool's larger ones, capped so that a few vast regions cannot fill a batch."""
    lengths = np.sqrt(areas)
    result: NDArray[np.float64] = lengths / np.quantile(lengths[lengths > 0], 0.8) if lengths.any() else lengths
    return np.minimum(result, 2)


class _Cover:
    """What has been taken of each specimen, film and class."""

    def __init__(self, candidates: Sequence[Candidate], kinds: Sequence[int]) -> None:
        self._groups = np.array([candidate.group for candidate in candidates])
        self._progress = np.array([np.inf if c.progress is None else c.progress for c in candidates])
        self._kinds = np.array(kinds)
        self._held, self._gap = np.zeros(len(candidates)), np.ones(len(candidates))
        self._classes = Counter({kind: 0 for kind in kinds if kind})
        self.repeats = len(set(self._groups)) < len(candidates)

    def unseen(self, index: int) -> bool:
        return not self._held[index]

    def take(self, image: Candidate, kind: int) -> None:
        same = self._groups == image.group
        self._held += same
        if image.progress is not None:
            self._gap[same] = np.minimum(self._gap[same], np.abs(self._progress[same] - image.progress) / _APART)
        if kind in self._classes:
            self._classes[kind] += 1

    def lack(self) -> NDArray[np.float64]:
        lack: NDArray[np.float64] = np.where(self._held, 1 / (1 + self._held), _UNSEEN) * (0.3 + 0.7 * self._gap)
        for kind, count in self._classes.items():
            lack[self._kinds == kind] *= (1 + self._classes.total() / len(self._classes)) / (1 + count)
        return lack
