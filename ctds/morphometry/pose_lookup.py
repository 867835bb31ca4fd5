"""The poses of a project's images, with each alignment cached."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib import metadata

import numpy as np

from ctds.arrays import Image
from ctds.execution.parallel import imap
from ctds.imaging.ahe import to_grey
from ctds.io.loading import load_image
from ctds.morphometry.alignment import Matrix, align_images
from ctds.morphometry.calibration import Homography, to_homography
from ctds.morphometry.config import VIEW_CONFIG
from ctds.morphometry.views import Pose, find_poses
from ctds.records import Record
from ctds.storage.cache import cache_path, remembered
from ctds.storage.images import Entry, group_images
from ctds.storage.project import Project
from ctds.storage.source_files import SourceFile


class _Alignment(Record):
    matrix: Homography | None


def load_poses(project: Project, images: Sequence[Entry], source_files: Mapping[str, SourceFile]) -> dict[str, Pose]:
    """Map each image id to its pose among those of `images` that are in its group."""
    image_sources = dict(zip((image.id for image in images), project.pictures(images), strict=True))
    recordings = {image.id: source_files[image.id].recording for image in images}
    cache_directory, software_version = project.cache / "alignments", metadata.version("carbon-ctds")

    def find_group_poses(members: Sequence[Entry]) -> dict[str, Pose]:
        @lru_cache(maxsize=2 * VIEW_CONFIG.max_candidate_count + 1)
        def load_grey(image_id: str) -> Image:
            return to_grey(load_image(image_sources[image_id]))

        @cache
        def load_alignment(first_id: str, second_id: str) -> Matrix | None:
            def compute_alignment() -> _Alignment:
                matrix = align_images(load_grey(first_id), load_grey(second_id))
                return _Alignment(matrix=None if matrix is None else to_homography(matrix))

            keys = [(image_id, image_sources[image_id].bits) for image_id in (first_id, second_id)]
            path = cache_path(cache_directory, software_version, VIEW_CONFIG, keys)
            matrix = remembered(path, _Alignment, compute_alignment).matrix
            return None if matrix is None else np.array(matrix)

        return find_poses(members, recordings, lambda first, second: load_alignment(first.id, second.id))

    groups = list(group_images(images).values())
    poses = imap(find_group_poses, groups, "Comparing views" if groups else None)
    return {image_id: pose for group_poses in poses for image_id, pose in group_poses.items()}
