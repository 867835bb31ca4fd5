"""The order in time of each specimen's frames."""

from collections.abc import Iterable, Sequence
from statistics import median

from ctds.storage.images import Entry, group_images

FEWEST_UNTIMED = 8
"""A smaller group with no times is more likely a few views or exposures of one moment than a film."""

FICKLE = 1 / 3
"""Of the pairs of a frame in which the guess finds something and a later frame, in the typical film."""


def places(entries: Iterable[Entry]) -> dict[str, float]:
    """Each frame's place in its film, from 0 to 1: by time, else in the order of ingest, which is that of the names."""
    found: dict[str, float] = {}
    for members in group_images(entries).values():
        if film := _by_time(members) or (members if len(members) >= FEWEST_UNTIMED else []):
            found |= {entry.id: index / (len(film) - 1) for index, entry in enumerate(film)}
    return found


def guess_is_fickle(entries: Iterable[Entry]) -> bool:
    """Whether what the label-free guess finds tends to be gone from later frames. A trace stays, so it is no trace."""
    shares = []
    for members in group_images(entries).values():
        sightings = later = gone = 0
        for entry in _by_time(members):
            later += sightings
            gone += 0 if entry.trace else sightings
            sightings += bool(entry.trace)
        if later:
            shares.append(gone / later)
    return bool(shares) and median(shares) > FICKLE


def _by_time(members: Sequence[Entry]) -> Sequence[Entry]:
    """Nothing, unless all have a time."""
    times = [entry.time for entry in members]
    return sorted(members, key=lambda entry: entry.time or 0) if None not in times and len(set(times)) > 1 else []
