"""Dividing a group's timed images into series: one specimen, in one view, on one clock."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ctds.io.walk import natural_key
from ctds.morphometry.causes import SeparationCause
from ctds.morphometry.config import GROWTH_CONFIG, GrowthConfig
from ctds.morphometry.shapes import get_basis
from ctds.morphometry.views import Pose, get_image_size
from ctds.storage.images import Entry
from ctds.storage.source_files import SourceFile, get_video_source, is_dated

type Timeline = list[Entry]
"""The images of one group on one clock, in order of time."""


@dataclass(frozen=True, slots=True)
class Series:
    images: list[Entry]
    """In order of time."""
    start_time: float
    """The clock's reading at time zero."""
    separations: tuple[SeparationCause, ...]
    is_whole_timeline: bool

    @property
    def name(self) -> str:
        first = self.images[0]
        name = get_video_source(first) or first.group
        return name if self.is_whole_timeline else f"{name} from {first.source.removeprefix(name).lstrip('/')}"


def get_time(image: Entry) -> float:
    return image.time or 0.0


def has_several_times(images: Iterable[Entry]) -> bool:
    return len({image.time for image in images}) > 1


def find_timelines(images: Iterable[Entry], source_files: Mapping[str, SourceFile]) -> list[Timeline]:
    """Return the timelines of the timed `images`. Each video has a clock, as have dated stills and undated ones."""
    timelines: defaultdict[tuple[str, str, bool], Timeline] = defaultdict(list)
    for image in sorted((image for image in images if image.time is not None), key=get_time):
        video_path = source_files[image.id].recording if get_video_source(image) else ""
        timelines[image.group, video_path, is_dated(image)].append(image)
    return [timelines[key] for key in sorted(timelines, key=lambda key: (*map(natural_key, key[:2]), key[2]))]


def split_timeline(
    timeline: Timeline,
    poses: Mapping[str, Pose],
    source_files: Mapping[str, SourceFile],
    *,
    has_other_clocks: bool,
    config: GrowthConfig = GROWTH_CONFIG,
) -> list[Series]:
    """Return a series for each view and campaign in `timeline`. `has_other_clocks` refers to its group."""
    views: defaultdict[int, defaultdict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for image in timeline:
        views[poses[image.id].view_index][source_files[image.id].recording].append(image)
    campaigns_by_view = [_join_recordings(recordings.values(), poses, config) for recordings in views.values()]
    view_sizes = [{get_image_size(image) for images in view for image in images} for view in campaigns_by_view]
    has_shared_size = sum(map(len, view_sizes)) > len(set().union(*view_sizes))
    causes: list[SeparationCause] = ["own_clock"] if has_other_clocks else []
    if len(views) > 1:
        causes.append("other_view" if has_shared_size else "other_size")
    is_video = get_video_source(timeline[0]) is not None and not is_dated(timeline[0])
    return [
        Series(
            images=images,
            start_time=0.0 if is_video else get_time(images[0]),
            separations=(*causes, "other_campaign") if len(campaigns) > 1 else tuple(causes),
            is_whole_timeline=len(images) == len(timeline),
        )
        for campaigns in campaigns_by_view
        for images in campaigns
    ]


def _join_recordings(
    recordings: Iterable[list[Entry]], poses: Mapping[str, Pose], config: GrowthConfig
) -> list[list[Entry]]:
    """Append each directory's images to the latest campaign that they can continue."""
    campaigns: list[list[Entry]] = []
    for images in recordings:
        campaign = next((c for c in reversed(campaigns) if _can_continue(c, images, poses, config)), None)
        if campaign is None:
            campaigns.append(list(images))
        else:
            campaign[:] = sorted(campaign + images, key=get_time)
    return campaigns


def _can_continue(
    earlier: Sequence[Entry], later: Sequence[Entry], poses: Mapping[str, Pose], config: GrowthConfig
) -> bool:
    """Return False if `later` shows another test than `earlier`. Both are in one view and in order of time."""
    if not is_dated(later[0]) and not {image.time for image in earlier}.isdisjoint(image.time for image in later):
        return False
    if min(len(earlier), len(later)) < 2:
        return True
    last, first = earlier[-1], later[0]
    is_aligned = poses[last.id].verified_index == poses[first.id].verified_index
    earlier_conditions, later_conditions = _find_conditions(earlier), _find_conditions(later)
    has_other_conditions = any(later_conditions.get(name, value) != value for name, value in earlier_conditions.items())
    last_area, first_area = (_estimate_area(image, poses[image.id]) for image in (last, first))
    has_restarted = get_time(first) > get_time(last) and first_area < config.max_restart_fraction * last_area
    if has_restarted and get_basis(last) == get_basis(first) == "label":
        return False
    # Each of these also occurs within one test: conditions are stepped, and the label-free estimate is noisy.
    return (not is_aligned) + has_other_conditions + has_restarted < 2


def _find_conditions(images: Sequence[Entry]) -> dict[str, str]:
    """Return the sheet cells that all `images` share."""
    return {
        name: value
        for name, value in images[0].attributes.items()
        if all(image.attributes.get(name) == value for image in images)
    }


def _estimate_area(image: Entry, pose: Pose) -> float:
    """Return the trace's area in the coordinates of the view, from the label or else from the ingest's estimate."""
    return image.trace_share * image.width * image.height * abs(float(np.linalg.det(pose.matrix[:2, :2])))
