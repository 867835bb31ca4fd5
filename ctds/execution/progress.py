"""Progress of long work. The library prints nothing: whoever wants bars installs a listener."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

type Update = Callable[[float], None]
type Listener = Callable[[str, float | None], AbstractContextManager[Update]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send progress to `listener` within the block. None silences it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stage(title: str, total: float | None = None) -> AbstractContextManager[Update]:
    """Open a stage of work. Call the value with the amount done so far."""
    listener = _listener.get()
    return listener(title, total) if listener else nullcontext(lambda done: None)


def track[T](items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """Yield the items as one stage."""
    with stage(title, total) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done)
