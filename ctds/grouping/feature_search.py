"""Retrieval of the images that share local features with a query."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.grouping.config import GroupingConfig, RegistrationConfig
from ctds.grouping.features import Features, extract_features
from ctds.io import atomic
from ctds.storage.cache import cache_path

_NEIGHBOUR_COUNT = 8
_MIN_BACKGROUND_DISTANCE = 0.12  # squared; a descriptor of an unrelated image is seldom nearer
_KD_TREE = 1  # FLANN's number for that algorithm


class FeatureLoader:
    """Extracts the features of images by id, through a cache on disk if `cache_directory` is given."""

    def __init__(
        self, load_pixels: Callable[[str], Image], cache_directory: Path | None, config: RegistrationConfig
    ) -> None:
        self._load_pixels = load_pixels
        self._cache_directory = cache_directory
        self._config = config

    def load_features(self, image_ids: Iterable[str]) -> list[Features]:
        """An image whose linked file has gone gets no keypoints. `load_pixels` is called on this thread only."""
        return list(imap(self._extract, ((image_id, self._read(image_id)) for image_id in image_ids)))

    def _get_path(self, image_id: str) -> Path | None:
        if self._cache_directory is None:
            return None
        key = image_id, astuple(self._config), cv2.__version__
        return cache_path(self._cache_directory / "features", *key).with_suffix(".npz")

    def _read(self, image_id: str) -> Features | Image:
        if path := self._get_path(image_id):
            with (
                suppress(OSError, EOFError, ValueError, zipfile.BadZipFile),
                np.load(BytesIO(path.read_bytes())) as file,
            ):
                return Features(file["grey"], tuple(file["size"].tolist()), file["points"], file["descriptors"])
        try:
            return self._load_pixels(image_id)
        except InputError:
            return extract_features(np.zeros((1, 1), np.uint8), self._config)

    def _extract(self, item: tuple[str, Features | Image]) -> Features:
        image_id, source = item
        if isinstance(source, Features):
            return source
        features = extract_features(source, self._config)
        if path := self._get_path(image_id):
            buffer = BytesIO()
            np.savez(
                buffer,
                grey=features.grey,
                size=features.original_size,
                points=features.points,
                descriptors=features.descriptors,
            )
            atomic.write_bytes(path, buffer.getvalue())
        return features


def find_candidates(
    queries: Iterable[tuple[Features, int]], targets: Sequence[tuple[Features, int]], config: GroupingConfig
) -> Iterator[list[int]]:
    """Yield for each query the indices of the targets that share most features with it, the best first.

    Each image comes with a set id, and a target with the query's own is never a candidate.
    """
    descriptor_counts = [len(features.points) for features, _ in targets]
    if sum(descriptor_counts) <= _NEIGHBOUR_COUNT:
        yield from ([] for _ in queries)
        return
    target_indices = np.repeat(np.arange(len(targets)), descriptor_counts)
    set_ids = np.array([set_id for _, set_id in targets])
    descriptors = np.concatenate([features.get_unit_descriptors() for features, _ in targets])
    cv2.setRNGSeed(0)  # FLANN's trees are random
    index = cv2.flann.Index(descriptors, {"algorithm": _KD_TREE, "trees": 2})

    def search(query: tuple[Features, int]) -> list[int]:
        features, set_id = query
        scores = np.zeros(len(targets))
        for is_mirrored in (False, True) if len(features.points) else ():
            vectors = features.get_unit_descriptors(mirrored=is_mirrored)
            neighbours, distances = index.knnSearch(vectors, _NEIGHBOUR_COUNT, params={"checks": 24})
            # Local naive Bayes nearest neighbour: a match counts by its margin over the background's distance.
            background = np.maximum(0.6 * distances[:, -1:], _MIN_BACKGROUND_DISTANCE)
            margins = np.maximum(background - distances, 0)
            votes = np.zeros(len(targets))
            np.add.at(votes, target_indices[neighbours.astype(np.intp)], margins)
            np.maximum(scores, votes, out=scores)
        scores[set_ids == set_id] = 0
        best = np.argsort(-scores, kind="stable")[: config.candidate_count]
        return [int(target) for target in best if scores[target] >= config.min_candidate_score]

    yield from imap(search, queries)
