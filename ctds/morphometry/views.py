"""Which images of one group share a camera view, and how their pixels correspond."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ctds.io.walk import natural_key
from ctds.morphometry.alignment import IDENTITY, Matrix
from ctds.morphometry.config import VIEW_CONFIG, ViewConfig
from ctds.storage.calibrations import ImageSize
from ctds.storage.images import Entry

type Aligner = Callable[[Entry, Entry], Matrix | None]
"""Returns the map from pixels of the first image to pixels of the second, or None if they do not align."""


@dataclass(frozen=True, slots=True)
class Pose:
    """An image's position in its view. Indices are unique within a group."""

    view_index: int
    """Shared by images that align, and by featureless images of one size, where nothing shows a change of view."""
    verified_index: int
    """Shared by images of one view that align, or that have one size and one recording."""
    matrix: Matrix
    """From the image's pixels to coordinates common to its view."""

    def get_matrix_to(self, other: Pose) -> Matrix:
        """Return the map from this image's pixels to those of `other`, which has the same view."""
        return IDENTITY if self.matrix is other.matrix else np.linalg.solve(other.matrix, self.matrix)


@dataclass(slots=True, eq=False)
class _Segment:
    """Consecutive images of one recording with one pose."""

    images: Sequence[Entry]
    recording: str
    is_aligned: bool
    """Its images align with each other, or with those of another segment."""
    view_index: int = 0
    verified_index: int = 0
    matrix: Matrix = field(default_factory=lambda: IDENTITY)

    @property
    def size(self) -> ImageSize:
        return get_image_size(self.images[0])


@dataclass(slots=True, eq=False)
class _Track:
    """Segments that align, in order."""

    segments: list[_Segment]
    anchor: _Segment
    """The first segment with the latest pose. Comparing with it reveals a drift too slow to show between neighbours."""


def get_image_size(image: Entry) -> ImageSize:
    return image.width, image.height


def find_poses(
    images: Sequence[Entry], recordings: Mapping[str, str], align: Aligner, config: ViewConfig = VIEW_CONFIG
) -> dict[str, Pose]:
    """Map each image id of one group to its pose. `recordings` maps image ids to their video or directory.

    A recording with one size and a fixed camera costs two alignments.
    """
    runs: defaultdict[tuple[str, ImageSize], list[Entry]] = defaultdict(list)
    for image in sorted(images, key=lambda image: (image.time is None, image.time, natural_key(image.source))):
        runs[recordings[image.id], get_image_size(image)].append(image)
    segments = [segment for (recording, _), run in runs.items() for segment in _split_run(run, recording, align)]
    _join_unaligned(segments, _link_segments(segments, align, config), config)
    return {
        image.id: Pose(segment.view_index, segment.verified_index, segment.matrix)
        for segment in segments
        for image in segment.images
    }


def _split_run(run: Sequence[Entry], recording: str, align: Aligner) -> list[_Segment]:
    """Return the run whole if a sample shows a fixed camera or no texture, and otherwise image by image."""
    last = len(run) - 1
    indices = sorted({0, min(last // 2 | 1, last), last})  # an odd index reveals two cameras that alternate
    if last and all(_is_identity(align(run[start], run[end])) for start, end in pairwise(indices)):
        return [_Segment(run, recording, is_aligned=True)]
    neighbours = sorted({(start, start + step) for start in (0, last // 2, last - 2) for step in (1, 2)})
    if all(align(run[start], run[end]) is None for start, end in neighbours if start >= 0 and end <= last):
        return [_Segment(run, recording, is_aligned=False)]
    return [_Segment([image], recording, is_aligned=False) for image in run]


def _link_segments(segments: Sequence[_Segment], align: Aligner, config: ViewConfig) -> list[_Track]:
    """Set each segment's indices and matrix by aligning it with the most recently extended tracks."""
    tracks: list[_Track] = []
    for index, segment in enumerate(segments):
        for track in tracks[: -config.max_candidate_count - 1 : -1]:
            if _extend_track(track, segment, align):
                tracks.remove(track)
                break
        else:
            segment.view_index = segment.verified_index = index
            track = _Track([segment], segment)
        tracks.append(track)
    return tracks


def _extend_track(track: _Track, segment: _Segment, align: Aligner) -> bool:
    latest = track.segments[-1]
    for other in dict.fromkeys([track.anchor, latest] if track.anchor.size == segment.size else [latest]):
        matrix = align(other.images[-1], segment.images[0])
        if matrix is None:
            continue
        segment.view_index = segment.verified_index = other.view_index
        segment.matrix = other.matrix if _is_identity(matrix) else other.matrix @ np.linalg.inv(matrix)
        segment.is_aligned = other.is_aligned = True
        if other is not track.anchor or not _is_identity(matrix):
            track.anchor = segment
        track.segments.append(segment)
        return True
    return False


def _join_unaligned(segments: Sequence[_Segment], tracks: Sequence[_Track], config: ViewConfig) -> None:
    """Give a track the pose of the preceding images of its size, where its failure to align is no evidence.

    That holds for featureless images, and for an outlier, such as a flash, between two segments of one view.
    """
    image_counts: Counter[ImageSize] = Counter()
    aligned_counts: Counter[ImageSize] = Counter()
    for segment in segments:
        image_counts[segment.size] += len(segment.images)
        aligned_counts[segment.size] += len(segment.images) * segment.is_aligned
    last_indices = {(segment.view_index, segment.size): index for index, segment in enumerate(segments)}
    tracks_by_start = {track.segments[0]: track for track in tracks}
    previous_by_size: dict[ImageSize, _Segment] = {}
    for index, segment in enumerate(segments):
        previous, previous_by_size[segment.size] = previous_by_size.get(segment.size), segment
        if previous is None or segment not in tracks_by_start:
            continue
        is_featureless = aligned_counts[segment.size] < config.min_aligned_fraction * image_counts[segment.size]
        is_outlier = not segment.is_aligned and last_indices.get((previous.view_index, segment.size), 0) > index
        if is_featureless or (is_outlier and len(segment.images) == 1):
            for member in tracks_by_start[segment].segments:
                member.view_index = previous.view_index
                member.matrix = previous.matrix if member.matrix is IDENTITY else previous.matrix @ member.matrix
                if previous.recording == segment.recording:
                    member.verified_index = previous.verified_index


def _is_identity(matrix: Matrix | None) -> bool:
    return matrix is not None and np.array_equal(matrix, IDENTITY)
