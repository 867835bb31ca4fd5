"""Images in ingest order, divided into runs of frames that do not differ, so that a long static sequence is cheap."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ctds.arrays import Floats, Image
from ctds.errors import InputError
from ctds.execution.progress import track
from ctds.grouping.comparison import (
    MIN_DARK_FEATURE_CORRELATION,
    Comparison,
    compare_in_detail,
    compare_thumbnails,
    correlate_dark_features,
    has_same_background,
)
from ctds.grouping.config import GroupingConfig
from ctds.grouping.fingerprints import decode_thumbnail, describe_thumbnail
from ctds.grouping.name_hints import NamedHint
from ctds.grouping.static_frames import StaticFrameDetector
from ctds.grouping.thumbnails import MIN_COSINE_SIMILARITY, VECTOR_LENGTH
from ctds.imaging.ahe import to_grey


@dataclass(frozen=True, slots=True)
class Member:
    """One occurrence of an image that is to be grouped."""

    id: str
    name: str
    """For a new group that no hint names."""
    has_trace: bool
    explicit_group: str | None = None
    group: str | None = None
    """None unless it is stored."""
    evidence: str | None = None
    """As stored."""
    directory: str = ""
    hints: tuple[NamedHint, ...] = ()


class Runs:
    """A run is identified by its index, and its first frame, the key, represents it."""

    def __init__(
        self,
        members: Sequence[Member],
        load_fingerprint: Callable[[str], bytes],
        load_pixels: Callable[[str], Image],
        config: GroupingConfig,
    ) -> None:
        self.members, self._config = members, config
        starts: list[int] = []
        # Rows that are never written take no memory.
        spectra, layouts = np.empty((2, len(members), VECTOR_LENGTH), np.float32)
        darkness = np.empty(len(members))
        for run, (start, thumbnail) in enumerate(_find_keys(members, load_fingerprint)):
            starts.append(start)
            spectra[run], layouts[run], darkness[run] = describe_thumbnail(thumbnail)
        self.spectra, self.layouts = spectra[: len(starts)], layouts[: len(starts)]
        self.darkness = darkness[: len(starts)]
        self.spans = [range(*ends) for ends in pairwise([*starts, len(members)])]
        self.keys = keys = [members[start] for start in starts]
        self.compare: Callable[[int, int], Comparison] = lru_cache(1 << 16)(
            lambda a, b: compare_thumbnails(self._load_thumbnail(a), self._load_thumbnail(b))
        )
        self.agree_in_detail: Callable[[int, int], bool] = lru_cache(1 << 12)(self._agree_in_detail)
        self._load_thumbnail = lru_cache(256)(lambda run: decode_thumbnail(load_fingerprint(keys[run].id)))
        self._load_grey = lru_cache(4)(lambda run: to_grey(load_pixels(keys[run].id)))

    def __len__(self) -> int:
        return len(self.spans)

    def may_be_similar(self, a: int, b: int) -> bool:
        """A quick test that unrelated runs fail, which saves their comparison."""
        if self.spectra[a] @ self.spectra[b] >= MIN_COSINE_SIMILARITY:
            return True
        if self.layouts[a] @ self.layouts[b] < MIN_DARK_FEATURE_CORRELATION:
            return False
        correlation = correlate_dark_features(self._load_thumbnail(a), self._load_thumbnail(b))
        return correlation >= MIN_DARK_FEATURE_CORRELATION

    def are_aligned(self, a: int, b: int) -> bool:
        """Return True if the thumbnails align so well that local features would add nothing."""
        return self.compare(a, b).correlation >= self._config.min_alignment_correlation

    def have_same_background(self, a: int, b: int) -> bool:
        return has_same_background(self._load_thumbnail(a), self._load_thumbnail(b))

    def select_views(self, runs: Iterable[int], max_count: int) -> list[int]:
        """Return one of `runs` for each distinct scene among them: the one with the largest trace."""
        views: list[int] = []
        for run in sorted(runs, key=lambda run: (self.keys[run].has_trace, self.darkness[run]), reverse=True):
            if len(views) == max_count:
                break
            if not views or (self.spectra[views] @ self.spectra[run]).max() < self._config.max_view_cosine:
                views.append(run)
        return views

    def _agree_in_detail(self, a: int, b: int) -> bool:
        """Return True if the full images have the same fine texture, and traces that do not diverge."""
        try:
            comparison = compare_in_detail(self._load_grey(a), self._load_grey(b))
        except InputError:
            return True  # a linked file has gone, and of the two possible errors only this one cannot leak
        return not comparison.is_divergent and (
            comparison.texture_correlation >= self._config.min_detail_correlation
            or comparison.dark_feature_correlation >= self._config.min_detail_dark_feature_correlation
        )


def _find_keys(members: Sequence[Member], load_fingerprint: Callable[[str], bytes]) -> Iterator[tuple[int, Floats]]:
    """Yield the index and thumbnail of each frame that starts a run."""
    previous, detector = None, None
    for index, member in enumerate(track(members, "Grouping", len(members))):
        thumbnail = decode_thumbnail(load_fingerprint(member.id))
        # Most files have a stem of their own, which must not end the run.
        sources = [named.hint for named in member.hints if named.hint.type in ("specimen", "directory", "video")]
        context = member.group, member.explicit_group, member.has_trace, sources
        if detector is None or context != previous or not detector.is_static(thumbnail):
            previous, detector = context, StaticFrameDetector(thumbnail)
            yield index, thumbnail
