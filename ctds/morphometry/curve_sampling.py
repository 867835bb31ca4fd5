"""Choosing the images of a curve that are measured, kept and fitted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ctds.morphometry.alignment import IDENTITY, get_jitter_limit, transform_points
from ctds.morphometry.causes import OmissionCause
from ctds.morphometry.config import GROWTH_CONFIG, GrowthConfig
from ctds.morphometry.growth_rates import find_inception, sample_evenly
from ctds.morphometry.series import Series, has_several_times
from ctds.morphometry.shapes import Basis, MaskShapes, get_basis
from ctds.morphometry.views import Pose, get_image_size
from ctds.storage.images import Entry


@dataclass(frozen=True, slots=True)
class CurveFit:
    """Indices refer to `CurveSampler.images`."""

    inception_index: int | None
    last_empty_index: int | None
    fitted_indices: list[int]
    """The points from which rates are computed."""


@dataclass(slots=True)
class CurveSampler:
    """The measurements so far of one series on one basis."""

    series: Series
    basis: Basis
    images: list[Entry]
    poses: Mapping[str, Pose]
    sample_indices: list[int]
    """At even steps through `images`."""
    config: GrowthConfig
    shapes: dict[int, MaskShapes] = field(default_factory=dict)

    def select_next_indices(self) -> list[int]:
        """Return the even sample, and afterwards the midpoint of the unmeasured images just before inception."""
        if not self.shapes:
            return self.sample_indices
        fit = self.fit_curve()
        start = 0 if fit.last_empty_index is None else fit.last_empty_index
        unmeasured = [index for index in range(start, fit.inception_index or 0) if index not in self.shapes]
        return [unmeasured[len(unmeasured) // 2]] if unmeasured else []

    def fit_curve(self) -> CurveFit:
        omitted = self.find_omissions()
        indices = [index for index in sorted(self.shapes) if index not in omitted]
        position = find_inception([self.has_trace(index) for index in indices])
        if position is None:
            return CurveFit(None, None, [])
        # The other points of the bisection would give the time around inception undue weight.
        sampled = set(self.sample_indices)
        fitted_indices = [indices[position], *(index for index in indices[position + 1 :] if index in sampled)]
        return CurveFit(indices[position], indices[position - 1] if position else None, fitted_indices)

    def has_trace(self, index: int) -> bool:
        is_predicted = self.basis in ("prediction", "imported_prediction")
        return self.shapes[index].whole.area_px > self.config.max_speck_area_px * is_predicted

    def find_omissions(self) -> dict[int, OmissionCause]:
        """Map the index of each measured image whose area is unknown to the cause."""
        omitted: dict[int, OmissionCause] = {}
        indices = sorted(self.shapes)
        previous = None
        for index, following in zip(indices, [*indices[1:], indices[-1]], strict=True):
            others = [previous, following, indices[-1]] if self.shapes[index].touches_border else [previous]
            if self._has_unknown_area(index):
                omitted[index] = "ignored_pixels"
            elif any(other is not None and self._is_trace_outside(other, index) for other in others):
                omitted[index] = "cropped"
            else:
                previous = index
        return omitted

    def _has_unknown_area(self, index: int) -> bool:
        """A region that the first and last labels ignore alike is fixed, as an exclusion is, and hides no growth."""
        shapes, first, last = self.shapes[index], self.shapes[0], self.shapes[len(self.images) - 1]
        is_fixed = shapes.ignored_digest == first.ignored_digest == last.ignored_digest and last.whole.area_px > 0
        return not is_fixed and shapes.ignored_px > self.config.max_ignored_fraction * shapes.whole.area_px

    def _is_trace_outside(self, trace_index: int, frame_index: int) -> bool:
        """Return True if part of the trace at `trace_index` lies outside the image at `frame_index`."""
        frame = self.images[frame_index]
        matrix = self.poses[self.images[trace_index].id].get_matrix_to(self.poses[frame.id])
        if matrix is IDENTITY or not self.has_trace(trace_index):
            return False
        points = transform_points(matrix, np.array(self.shapes[trace_index].sample_points, np.float64))
        size = get_image_size(frame)
        margin = get_jitter_limit(size)
        is_outside = ((points < -margin) | (points > np.add(size, margin))).any(axis=1)
        return bool(is_outside.mean() > self.config.max_outside_fraction)


def find_contradicted_images(series: Series) -> list[Entry]:
    """Return the assumed-empty images that follow a labelled trace. A trace stays, so they are merely unlabelled."""
    has_trace = (get_basis(image) == "label" and image.trace_share > 0 for image in series.images)
    first_index = next((index for index, value in enumerate(has_trace) if value), len(series.images))
    return [image for image in series.images[first_index:] if get_basis(image) == "assumed_empty"]


def create_samplers(
    series: Series, poses: Mapping[str, Pose], max_point_count: int | None, config: GrowthConfig = GROWTH_CONFIG
) -> Iterator[CurveSampler]:
    """Yield a sampler for each basis on which `series` has two times. Annotators and models draw different widths."""
    contradicted_ids = {image.id for image in find_contradicted_images(series)}
    bases = [get_basis(image) for image in series.images]

    def select_images(*selected_bases: Basis) -> list[Entry]:
        pairs = zip(series.images, bases, strict=True)
        return [image for image, basis in pairs if basis in selected_bases and image.id not in contradicted_ids]

    candidates: dict[Basis, Sequence[Entry]] = {
        "label" if "label" in bases else "assumed_empty": select_images("label", "assumed_empty"),
        "imported_prediction": select_images("imported_prediction"),
        "prediction": series.images if "prediction" in bases else [],
    }
    sample_count = min(max_point_count or config.max_fitted_count, config.max_fitted_count)
    for basis, images in candidates.items():
        if has_several_times(images):
            sample_indices = sample_evenly(range(len(images)), sample_count)
            yield CurveSampler(series, basis, list(images), poses, sample_indices, config)
