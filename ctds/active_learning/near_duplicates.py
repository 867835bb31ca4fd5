"""Keeping near-duplicates out of a batch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from ctds.active_learning.candidates import Candidate, Pick
from ctds.grouping.comparison import MIN_DARK_FEATURE_CORRELATION, compare_thumbnails
from ctds.grouping.fingerprints import compute_appearance_vectors, decode_thumbnail, find_near_duplicates

_SAME_GRAIN = 0.93  # the correlation of textures above which nothing but noise tells two frames apart
_NOISE = 0.01  # log brightness: likewise for the spread of the difference, on a board too smooth to have a grain
_COMPARED = 3  # the likest images of a group


def distinct(picks: Iterable[Pick], count: int, taken: Sequence[Candidate] = ()) -> list[Pick]:
    """The first `count` picks that repeat neither each other nor an image that is `taken`.

    A fingerprint is too small to show a faint trace on a busy surface. So a pick that only resembles an image with no
    label yet, with other grain or light, goes to the back and fills what room is left.
    """
    # Like frames of different specimens are different evidence, so only a group's own images are compared.
    seen: defaultdict[str, list[Candidate]] = defaultdict(list)
    for image in taken:
        seen[image.group].append(image)
    chosen: list[Pick] = []
    waiting: list[Pick] = []
    picks = iter(picks)

    def offer(pick: Pick, *, patient: bool) -> None:
        own = seen[pick.candidate.group]
        likest = _likest(pick.candidate, own)
        if any(_repeats(pick.candidate.fingerprint, image.fingerprint) for image in likest):
            return
        unlabelled = [image.fingerprint for image in likest if not image.labelled]
        if patient and find_near_duplicates(pick.candidate.fingerprint, unlabelled).any():
            waiting.append(pick)
        else:
            own.append(pick.candidate)
            chosen.append(pick)

    while len(chosen) < count and len(waiting) < 2 * count and (pick := next(picks, None)):
        offer(pick, patient=True)
    rest = chain(waiting, picks)
    while len(chosen) < count and (pick := next(rest, None)):
        offer(pick, patient=False)
    return chosen


def _likest(image: Candidate, others: Sequence[Candidate]) -> Sequence[Candidate]:
    if len(others) <= _COMPARED:
        return others
    looks = compute_appearance_vectors([each.fingerprint for each in (image, *others)])
    return [others[index] for index in (looks[1:] - looks[0]).std(axis=1).argsort()[:_COMPARED]]


def _repeats(one: bytes, other: bytes) -> bool:
    first, second = decode_thumbnail(one), decode_thumbnail(other)
    if (first - second).std() > _NOISE:
        pair = compare_thumbnails(first, second)
        if pair.texture_correlation < _SAME_GRAIN and pair.dark_feature_correlation < MIN_DARK_FEATURE_CORRELATION:
            return False
    return one == other or bool(find_near_duplicates(one, [other])[0])
