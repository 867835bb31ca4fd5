"""Searching each labelled held-out image for a relative in a more exposed split, whatever its group says."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched, pairwise
from typing import cast

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ctds.arrays import Binary, Image, foreground
from ctds.grouping.comparison import MIN_DARK_FEATURE_CORRELATION, Comparison
from ctds.grouping.config import GroupingConfig
from ctds.grouping.feature_search import FeatureLoader, find_candidates
from ctds.grouping.features import Features
from ctds.grouping.linking import get_min_cosine
from ctds.grouping.neighbour_index import NeighbourIndex
from ctds.grouping.registration import Matrix, Registration, get_resize_matrix, register_features
from ctds.grouping.runs import Member, Runs
from ctds.io.loading import load_image
from ctds.io.masks import read_mask
from ctds.records import SPLITS
from ctds.storage.images import Entry
from ctds.storage.project import Project

_MASK_SIDE = 128


@dataclass(frozen=True, slots=True)
class _Match:
    """Two runs of different splits that show one scene."""

    first: int
    second: int
    comparison: Comparison
    registration: Registration | None = None
    """None where the thumbnails aligned."""


class LeakSearch:
    """`images` have a label and a split. Their groups only spread the work: each pair of groups gets a few attempts."""

    def __init__(self, project: Project, images: Sequence[Entry], config: GroupingConfig) -> None:
        self._config = config
        by_id = {image.id: image for image in images}

        def load_pixels(image_id: str) -> Image:
            return load_image(project.pictures([by_id[image_id]])[0])

        def load_mask(run: int) -> Image:
            label = self._images[run].label
            assert label is not None
            mask = foreground(read_mask(project.store.mask(label.mask))).astype(np.float32)
            return (cv2.resize(mask, (_MASK_SIDE, _MASK_SIDE), interpolation=cv2.INTER_AREA) > 0).astype(np.uint8)

        members = [Member(x.id, x.source, x.trace_share > 0, group=x.group) for x in images]
        self._runs = Runs(members, project.images.fingerprint, load_pixels, config)
        self._images = [by_id[key.id] for key in self._runs.keys]
        self._split_indices = np.array([SPLITS.index(image.role or "train") for image in self._images])
        self._loader = FeatureLoader(load_pixels, project.cache, config.registration)
        self._load_mask: Callable[[int], Image] = lru_cache(1024)(load_mask)
        self._runs_by_group: defaultdict[str, list[int]] = defaultdict(list)
        for run, image in enumerate(self._images):
            self._runs_by_group[image.group].append(run)

    def find_relatives(self) -> Iterator[tuple[Entry, Entry]]:
        """Yield a held-out image and its more exposed relative, once for each pair of groups that has any."""
        matches = list(self._match_thumbnails())
        matches += self._match_features()
        shared_runs = self._find_shared_backgrounds(matches)
        reported = set()
        for match in sorted(matches, key=lambda match: match.comparison.changed_darkness):
            exposed, held_out = sorted((match.first, match.second), key=self._split_indices.__getitem__)
            groups = self._images[held_out].group, self._images[exposed].group
            if groups not in reported and self._are_relatives(match, is_shared=held_out in shared_runs):
                reported.add(groups)
                yield self._images[held_out], self._images[exposed]

    def _match_thumbnails(self) -> Iterator[_Match]:
        runs, images = self._runs, self._images
        is_held_out = self._split_indices > 0
        pairs = NeighbourIndex(runs.spectra).find_pairs(is_held_out, self._split_indices, 3, get_min_cosine(len(runs)))
        pairs += NeighbourIndex(runs.layouts).find_pairs(
            is_held_out, self._split_indices, 2, MIN_DARK_FEATURE_CORRELATION
        )
        attempt_counts: Counter[frozenset[str]] = Counter()
        selected = []
        for a, b in dict.fromkeys(pairs):
            groups = frozenset((images[a].group, images[b].group))
            if (images[a].trace_share or images[b].trace_share) and attempt_counts[
                groups
            ] < self._config.max_attempt_count:
                attempt_counts[groups] += 1
                selected.append((a, b))
        # The largest traces of two groups show best whether these only share a background.
        largest = {
            group: max(members, key=lambda run: images[run].trace_share)
            for group, members in self._runs_by_group.items()
        }
        selected += [(largest[images[a].group], largest[images[b].group]) for a, b in selected]
        for a, b in dict.fromkeys((min(pair), max(pair)) for pair in selected):
            if runs.may_be_similar(a, b) and (comparison := runs.compare(a, b)).is_similar:
                yield _Match(a, b, comparison)

    def _match_features(self) -> Iterator[_Match]:
        runs, config = self._runs, self._config
        views = [
            run
            for members in self._runs_by_group.values()
            for run in runs.select_views(members, config.max_searched_view_count)
        ]
        held_out = [run for run in views if self._split_indices[run]]
        examined = set()
        for query_runs in batched(held_out, config.max_new_representative_count, strict=False):
            queries = self._load_features(query_runs)
            for target_runs in batched(views, config.max_stored_representative_count, strict=False):
                targets = self._load_features(target_runs)
                candidates = find_candidates(queries, targets, config)
                for a, (features, _), indices in zip(query_runs, queries, candidates, strict=True):
                    for index in indices:
                        b = target_runs[index]
                        if (b, a) in examined:
                            continue
                        examined.add((a, b))
                        if runs.are_aligned(a, b):
                            yield _Match(a, b, runs.compare(a, b))
                        elif registration := register_features(features, targets[index][0], config.registration):
                            yield _Match(a, b, registration.comparison, registration)

    def _load_features(self, runs: Sequence[int]) -> list[tuple[Features, int]]:
        features = self._loader.load_features(self._images[run].id for run in runs)
        return list(zip(features, self._split_indices[list(runs)].tolist(), strict=True))

    def _find_shared_backgrounds(self, matches: Sequence[_Match]) -> set[int]:
        """Return the runs of the scenes on which different traces appear: a rig or a board that specimens share."""
        scenes = DisjointSet(range(len(self._runs)))
        for match in matches:
            scenes.merge(match.first, match.second)
        for members in self._runs_by_group.values():
            matched = [run for run in members if scenes.subset_size(run) > 1]
            for a, b in pairwise(matched):
                if self._runs.spectra[a] @ self._runs.spectra[b] >= self._config.max_view_cosine:
                    scenes.merge(a, b)
        votes: defaultdict[int, list[bool]] = defaultdict(list)
        for match in matches:
            if self._images[match.first].trace_share and self._images[match.second].trace_share:
                containment, _ = self._compare_labels(match, match.registration)
                is_different = match.comparison.is_divergent or containment < self._config.min_label_containment
                is_copy = (
                    match.comparison.is_unchanged
                    and match.comparison.correlation >= self._config.min_identity_correlation
                )
                votes[scenes[match.first]].append(is_different and not is_copy)
        shared = {scene for scene, x in votes.items() if np.mean(x) >= self._config.min_shared_background_fraction}
        return {run for run in range(len(self._runs)) if scenes[run] in shared}

    def _are_relatives(self, match: _Match, *, is_shared: bool) -> bool:
        a, b, config = match.first, match.second, self._config
        smaller, larger = sorted(self._images[run].trace_share for run in (a, b))
        if not larger or (is_shared and (match.comparison.is_divergent or smaller < config.min_mask_iou**2 * larger)):
            return False
        first, second = self._loader.load_features(self._images[run].id for run in (a, b))
        registration = match.registration or register_features(first, second, config.registration)
        if registration is None and not self._runs.agree_in_detail(a, b):
            return False
        comparison = registration.comparison if registration else match.comparison
        is_pinned = any(self._images[run].pin for run in (a, b))
        if is_pinned and comparison.correlation < config.min_detail_correlation:
            return False  # a pin is a fact, which so weak a match does not overrule
        containment, iou = self._compare_labels(match, registration)
        if is_shared:
            return iou >= config.min_mask_iou and not comparison.is_divergent
        is_copy = comparison.is_unchanged and comparison.correlation >= config.min_copy_correlation
        return is_copy or containment >= config.min_label_containment

    def _compare_labels(self, match: _Match, registration: Registration | None) -> tuple[float, float]:
        """Return the intersection of the two labels over the smaller and over their union, where the images overlap."""
        first, second = self._images[match.first], self._images[match.second]
        matrix = np.eye(3)
        if registration:
            matrix = _get_mask_matrix(second) @ registration.matrix @ np.linalg.inv(_get_mask_matrix(first))
        mask = self._load_mask(match.first)
        # 0 is outside the first image, 1 its background and 2 its label.
        warped = cv2.warpAffine(mask + 1, matrix[:2], mask.shape, flags=cv2.INTER_NEAREST)
        one, other = cast(Binary, warped == 2), (self._load_mask(match.second) > 0) & (warped > 0)
        intersection = int((one & other).sum())
        return intersection / max(min(one.sum(), other.sum()), 1), intersection / max((one | other).sum(), 1)


def _get_mask_matrix(image: Entry) -> Matrix:
    return get_resize_matrix((image.width, image.height), (_MASK_SIDE, _MASK_SIDE))
