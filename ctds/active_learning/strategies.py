"""The ways to choose which images to label next."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ctds.active_learning.acquisition import most_worth
from ctds.active_learning.candidates import Candidate, Pick, Pool, Strategy
from ctds.active_learning.diversity import Novelty
from ctds.errors import InputError

_CHUNK = 16  # images predicted at a time, by a strategy that needs only some


def at_random(pool: Pool, rng: np.random.Generator) -> Iterator[Pick]:
    for index in rng.permutation(len(pool.candidates)).tolist():
        yield Pick(pool.candidates[index], "drawn at random")


def foreground_aware(pool: Pool, rng: np.random.Generator) -> Iterator[Pick]:
    """At random, two in three from the images in which the model, or before it the threshold, finds a trace."""
    waiting = deque(pick.candidate for pick in at_random(pool, rng))
    showing: deque[Candidate] = deque()
    unread = list(reversed(waiting))
    picked: set[str] = set()
    while len(picked) < len(pool.candidates):
        aimed = len(picked) % 3 < 2
        while aimed and unread and not showing:
            some, unread = unread[:_CHUNK], unread[_CHUNK:]
            areas = [each.area for each in pool.model.evidence(some)] if pool.model else [c.trace for c in some]
            showing += (candidate for candidate, area in zip(some, areas, strict=True) if area)
        aimed = aimed and bool(showing)
        candidate = (showing if aimed else waiting).popleft()
        if candidate.id not in picked:
            picked.add(candidate.id)
            yield Pick(candidate, "drawn at random" + (" from the images that seem to show a trace" if aimed else ""))


def by_entropy(pool: Pool, rng: np.random.Generator) -> Iterator[Pick]:
    if pool.model is None:
        return most_worth(pool, rng)
    doubts = [each.doubt for each in pool.model.evidence(pool.candidates)]
    return _largest_first(pool, doubts, "the model is unsure of about {:,.0f} pixels")


def by_disagreement(pool: Pool, rng: np.random.Generator) -> Iterator[Pick]:
    if pool.model is None:
        return most_worth(pool, rng)
    changes = pool.model.disagreement(pool.candidates)
    return _largest_first(pool, changes, "the model changes its mind on {:,.0f} pixels when the image is flipped")


def by_coverage(pool: Pool, rng: np.random.Generator) -> Iterator[Pick]:
    """Greedy k-centre (Sener and Savarese, ICLR 2018)."""
    if pool.model is None:
        yield from most_worth(pool, rng)
        return
    novelty, left = Novelty(pool, rng), np.ones(len(pool.candidates), bool)
    while left.any():
        index = int(np.argmax(np.where(left, novelty.distance, -1)))
        yield Pick(pool.candidates[index], "to the model, it looks least like the images taken so far")
        left[index] = False
        novelty.take(index)


def _largest_first(pool: Pool, values: Sequence[float], reason: str) -> Iterator[Pick]:
    for index in np.argsort(np.negative(values), kind="stable"):
        yield Pick(pool.candidates[index], reason.format(values[index]))


STRATEGIES: Mapping[str, Strategy] = {
    "default": most_worth,
    "random": at_random,
    "foreground": foreground_aware,
    "entropy": by_entropy,
    "disagreement": by_disagreement,
    "coverage": by_coverage,
}
"""The last three need a model, and until there is one they choose as `default` does."""


def find_strategy(name: str) -> Strategy:
    if name not in STRATEGIES:
        raise InputError(f"unknown strategy {name!r}. Choose from {', '.join(STRATEGIES)}.")
    return STRATEGIES[name]
