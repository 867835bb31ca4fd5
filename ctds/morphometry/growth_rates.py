"""When a trace began and how fast it grew, from measurements in order of time."""

from collections.abc import Sequence

import numpy as np


def sample_evenly[T](items: Sequence[T], max_count: int) -> list[T]:
    """Return at most `max_count` of `items` at even steps, with the first and the last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(max_count, len(items))).round().astype(int)]


def find_inception(has_trace: Sequence[bool]) -> int | None:
    """Return the index at which the trace appears, or None if it never does.

    A trace never shrinks, so this is the step from False to True that the fewest values contradict. A single false
    positive before it, or a single false negative after it, does not move it.
    """
    support = np.cumsum(np.where(has_trace, 1, -1)[::-1])
    if not len(support) or support.max() < 0:
        return None
    return len(support) - 1 - int(support.argmax())


def fit_rate(times: Sequence[float], values: Sequence[float]) -> float | None:
    """Return the median slope over all pairs of points (Theil-Sen), or None without two distinct times."""
    time, value = np.array(times, np.float64), np.array(values, np.float64)
    run, rise = time[:, None] - time, value[:, None] - value
    return float(np.median(rise[run > 0] / run[run > 0])) if run.any() else None
