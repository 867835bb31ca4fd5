"""The calibration that holds for each image, or the cause for which none does."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from ctds.morphometry.alignment import IDENTITY, Matrix, get_jitter_limit, transform_points
from ctds.morphometry.calibration import Calibration, pixel_areas, to_homography
from ctds.morphometry.causes import CalibrationCause
from ctds.morphometry.config import VIEW_CONFIG
from ctds.morphometry.views import Pose, get_image_size
from ctds.storage.calibrations import PARTS, CalibrationPart, StoredCalibration, select_by_image
from ctds.storage.images import Entry, group_images
from ctds.storage.source_files import SourceFile

type CalibrationEvidence = Literal["stated", "aligned", "same_campaign"]
"""`aligned`: transferred within a view. `same_campaign`: added later, with the same size, directory and period."""


@dataclass(frozen=True, slots=True)
class ResolvedPart:
    """A homography or a pixel with its evidence, or else a cause. All are None if nothing was calibrated."""

    value: Any = None
    evidence: CalibrationEvidence | None = None
    cause: CalibrationCause | None = None


@dataclass(frozen=True, slots=True)
class ResolvedCalibration:
    scale: ResolvedPart = ResolvedPart()
    electrode: ResolvedPart = ResolvedPart()

    def get_calibration(self) -> Calibration:
        return _build_calibration(self.scale.value, self.electrode.value)


@cache
def _build_calibration(to_mm: Any, electrode: Any) -> Calibration:
    return Calibration(to_mm=to_mm, electrode=electrode)


def select_calibrated_groups(calibrations: Sequence[StoredCalibration], images: Sequence[Entry]) -> list[Entry]:
    """Return the images whose poses `resolve_calibrations` needs: those of groups with a calibrated image."""
    image_ids = set[str]().union(*(calibration.image_ids for calibration in calibrations if calibration.size))
    groups = {image.group for image in images if image.id in image_ids}
    return [image for image in images if image.group in groups]


def resolve_calibrations(
    calibrations: Sequence[StoredCalibration],
    images: Sequence[Entry],
    poses: Mapping[str, Pose],
    source_files: Mapping[str, SourceFile],
) -> dict[str, ResolvedCalibration]:
    """Map each image id to its calibration. `images` holds whole groups, and `source_files` covers the project."""
    resolvers = [_PartResolver(part, calibrations, poses, source_files) for part in PARTS]
    resolved: dict[str, ResolvedCalibration] = {}
    for members in group_images(images).values():
        scales, electrodes = (resolver.resolve_group(members) for resolver in resolvers)
        resolved |= {image.id: ResolvedCalibration(scales[image.id], electrodes[image.id]) for image in members}
    return resolved


class _PartResolver:
    def __init__(
        self,
        part: CalibrationPart,
        calibrations: Sequence[StoredCalibration],
        poses: Mapping[str, Pose],
        source_files: Mapping[str, SourceFile],
    ) -> None:
        self._part = part
        self._calibrations = [calibration for calibration in calibrations if calibration.part == part]
        self._stated = select_by_image(self._calibrations, part)
        self._poses = poses
        self._source_files = source_files
        self._get_campaign = cache(self._find_campaign)

    def resolve_group(self, members: Sequence[Entry]) -> dict[str, ResolvedPart]:
        calibrated = [image for image in members if image.id in self._stated and self._stated[image.id].size]
        resolved: dict[str, ResolvedPart] = {}
        if calibrated:
            views = defaultdict(list)
            for image in members:
                views[self._poses[image.id].verified_index].append(image)
            for view in views.values():
                resolved |= self._resolve_view(view)
        calibrated_views = {self._poses[image.id].view_index for image in calibrated}
        own_calibrations = {self._stated[image.id] for image in calibrated}
        candidates = [
            calibration
            for calibration in self._calibrations
            if (calibration in own_calibrations if calibrated else calibration.scope == "project")
        ]
        for image in members:
            if image.id not in resolved:
                is_other_view = bool(calibrated) and self._poses[image.id].view_index not in calibrated_views
                resolved[image.id] = self._resolve_unaligned(image, candidates, is_other_view)
        return resolved

    def _resolve_view(self, view: Sequence[Entry]) -> dict[str, ResolvedPart]:
        """Apply the consistent calibrations of the highest precedence to all images of one verified view."""
        stated: defaultdict[StoredCalibration, list[Entry]] = defaultdict(list)
        for image in view:
            if (calibration := self._stated.get(image.id)) and calibration.size:
                stated[calibration].append(image)
        if not stated:
            return {}
        precedence = max(calibration.precedence for calibration in stated)
        usable = {
            calibration: images[0]
            for calibration, images in stated.items()
            if calibration.precedence == precedence and self._is_consistent(calibration, images)
        }
        if not usable:
            return {image.id: ResolvedPart(cause="camera_moved") for image in view}
        newest = max(usable, key=lambda calibration: calibration.number)
        stated_parts = {c: ResolvedPart(self._transfer_value(c, IDENTITY), "stated") for c in usable}

        def resolve_image(image: Entry) -> ResolvedPart:
            if (calibration := self._stated.get(image.id)) in usable:
                return stated_parts[calibration]
            return ResolvedPart(self._transfer_value(newest, self._get_matrix(image, usable[newest])), "aligned")

        return {image.id: resolve_image(image) for image in view}

    def _is_consistent(self, calibration: StoredCalibration, images: Sequence[Entry]) -> bool:
        """Return True if `calibration` can hold for all `images` at once, given how their pixels correspond."""
        size = get_image_size(images[0])
        probes = np.array([(0.25, 0.25), (0.5, 0.5), (0.75, 0.25)]) * size
        for image in images:
            matrix = self._get_matrix(image, images[0])
            if matrix is IDENTITY:
                continue
            transferred = self._transfer_value(calibration, matrix)
            if self._part == "electrode":
                is_close = math.dist(transferred, calibration.value) <= get_jitter_limit(size)
            else:
                areas = pixel_areas(transferred, probes), pixel_areas(calibration.value, probes)
                is_close = np.allclose(*areas, rtol=VIEW_CONFIG.max_area_error, atol=0)
            if not is_close:
                return False
        return True

    def _get_matrix(self, image: Entry, reference: Entry) -> Matrix:
        return self._poses[image.id].get_matrix_to(self._poses[reference.id])

    def _transfer_value(self, calibration: StoredCalibration, to_calibrated: Matrix) -> Any:
        """Return the value, as tuples, for an image whose pixels `to_calibrated` maps to the calibrated image's."""
        value = np.array(calibration.value, np.float64)
        if self._part == "to_mm":
            return to_homography(value @ to_calibrated)
        return tuple(transform_points(np.linalg.inv(to_calibrated), value[None])[0].tolist())

    def _resolve_unaligned(
        self, image: Entry, candidates: Sequence[StoredCalibration], is_other_view: bool
    ) -> ResolvedPart:
        """Resolve an image that aligns with no calibrated one, from `candidates` in ascending precedence."""
        if image.id in self._stated or (candidates and not any(calibration.size for calibration in candidates)):
            return ResolvedPart(cause="unknown_size")
        same_size = [calibration for calibration in candidates if calibration.size == get_image_size(image)]
        if not same_size:
            return ResolvedPart(cause="other_size" if candidates else None)
        if is_other_view:
            return ResolvedPart(cause="other_view")
        source_file = self._source_files[image.id]
        for calibration in reversed(same_size):
            import_roots, start, end = self._get_campaign(calibration)
            time = source_file.capture_time
            if source_file.import_root.startswith(import_roots) and time is not None and start <= time <= end:
                return ResolvedPart(self._transfer_value(calibration, IDENTITY), "same_campaign")
        return ResolvedPart(cause="other_campaign")

    def _find_campaign(self, calibration: StoredCalibration) -> tuple[tuple[str, ...], float, float]:
        """Return the import roots of the calibrated images, and the period around them in POSIX seconds."""
        files = [self._source_files[image_id] for image_id in calibration.image_ids & self._source_files.keys()]
        times = [file.capture_time for file in files if file.capture_time is not None]
        gap = VIEW_CONFIG.max_campaign_gap_seconds
        import_roots = tuple({file.import_root for file in files})
        return import_roots, min(times, default=math.inf) - gap, max(times, default=-math.inf) + gap
