"""The one function that maps work over images."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from ctds.execution.progress import track

# Each worker holds a decoded image, so the cap bounds memory on a large machine.
WORKERS = min(os.cpu_count() or 1, 8)


class Map(Protocol):
    """`imap`, or what stands in its place."""

    def __call__[T, R](self, work: Callable[[T], R], items: Iterable[T], title: str | None = None) -> Iterator[R]: ...


def imap[T, R](work: Callable[[T], R], items: Iterable[T], title: str | None = None) -> Iterator[R]:
    """Apply `work` to each item, in order, with few results waiting in memory. A `title` shows progress.

    Threads suffice, since decoding, hashing and the networks all release the interpreter's lock.
    """
    pool = ThreadPoolExecutor(WORKERS)
    try:
        yield from in_order(lambda item: pool.submit(work, item), items, 2 * WORKERS, title)
    finally:
        pool.shutdown(cancel_futures=True)


def in_turn[T, R](work: Callable[[T], R], items: Iterable[T], title: str | None = None) -> Iterator[R]:
    """`imap` on the calling thread, for work that uses every core by itself."""
    return _shown(map(work, items), items, title)


def in_order[T, R](submit: Callable[[T], Future[R]], items: Iterable[T], ahead: int, title: str | None) -> Iterator[R]:
    """Submit each item, at most `ahead` of the result that is awaited."""

    def results() -> Iterator[R]:
        waiting: deque[Future[R]] = deque()
        for item in items:
            waiting.append(submit(item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    return _shown(results(), items, title)


def _shown[R, T](results: Iterator[R], items: Iterable[T], title: str | None) -> Iterator[R]:
    return results if title is None else track(results, title, len(items) if isinstance(items, Sized) else None)
