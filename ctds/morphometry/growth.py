"""Growth curves of the specimens that were filmed, or photographed at known times."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ctds.errors import InputError, ProjectError
from ctds.morphometry.calibration import Calibration, to_homography
from ctds.morphometry.calibration_lookup import ResolvedCalibration, resolve_calibrations
from ctds.morphometry.causes import CalibrationCause, OmissionCause
from ctds.morphometry.curve_sampling import CurveFit, CurveSampler, create_samplers, find_contradicted_images
from ctds.morphometry.error_bar import compute_error_bar
from ctds.morphometry.growth_rates import fit_rate, sample_evenly
from ctds.morphometry.growth_records import Curve, CurvePoint, GrowthResult, Omission
from ctds.morphometry.pose_lookup import load_poses
from ctds.morphometry.result_tables import TableOutput, TableRow, append_attributes
from ctds.morphometry.series import Series, Timeline, find_timelines, get_time, has_several_times, split_timeline
from ctds.morphometry.shapes import MeasurementJob, get_basis, measure_shapes
from ctds.morphometry.views import Pose, get_image_size
from ctds.splitting.held_out import find_unresolved_groups
from ctds.storage.calibrations import load_calibrations
from ctds.storage.images import Entry
from ctds.storage.project import PathLike, Project
from ctds.storage.source_files import get_video_source, load_source_files


@dataclass(frozen=True, slots=True)
class _SeriesScale:
    """The unit in which all images of one series are measured."""

    is_metric: bool
    cause: CalibrationCause | None
    calibrations: Mapping[str, Calibration]
    """By image id. `to_mm` maps to millimetres if `is_metric`, and else to pixels of the series' first image."""
    rescaled_ids: frozenset[str]


@dataclass(frozen=True, slots=True)
class _CurveJob:
    series_index: int
    scale: _SeriesScale
    sampler: CurveSampler


def growth(
    project: Project,
    out: PathLike | None = None,
    *,
    points: int | None = None,
    most: int | None = None,
    overwrite: bool = False,
) -> GrowthResult:
    """Measure area and length against time for each series: one specimen, in one view, on one clock.

    A series gets a curve of its labels if two or more times are labelled, and one of predictions for all its images if
    any has no label. `points` measures only about that many images of a curve, and still finds inception to the frame.
    `most` measures only that many videos or groups of stills, at even steps. `out`, a CSV or XLSX file, gets a row for
    each point; `overwrite` allows replacing a file that this command did not write, or that has changed since.
    """
    if (points is not None and points < 2) or (most is not None and most < 1):
        raise InputError(f"points must be at least 2 and most at least 1, got points={points}, most={most}.")
    project.images.require()
    output = None if out is None else TableOutput(project, "growth", out, overwrite=overwrite)
    result = compute_growth(project, points, most, output)
    if result is None:
        raise ProjectError(
            "no group has images at two different times.\nIngest a video, or ingest the images again with "
            "--time-pattern or with a --sheet that has a time column."
        )
    return result


def compute_growth(
    project: Project, max_point_count: int | None, max_timeline_count: int | None, output: TableOutput | None = None
) -> GrowthResult | None:
    """Return the result of `growth`, or None if no group has two times on one clock."""
    images = project.images.all()
    if all(image.time is None for image in images):
        return None
    source_files = load_source_files(project.catalogue, images)
    all_timelines = find_timelines(images, source_files)
    timelines = list(filter(has_several_times, all_timelines))
    if not timelines:
        return None
    # A video shows one specimen, whereas the stills of an unresolved group may show many.
    unresolved_groups = find_unresolved_groups(images)
    resolved: list[Timeline] = []
    omitted = []
    for timeline in timelines:
        if timeline[0].group in unresolved_groups and not get_video_source(timeline[0]):
            omitted += [_create_omission(image, "unresolved") for image in timeline]
        else:
            resolved.append(timeline)
    selected = sample_evenly(resolved, max_timeline_count or len(resolved))
    groups = {timeline[0].group for timeline in selected}
    # Whole groups, as in `measure`, so that both commands find the same calibrations.
    members = [image for image in images if image.group in groups]
    poses = load_poses(project, members, source_files)
    calibrations = resolve_calibrations(load_calibrations(project.catalogue), members, poses, source_files)
    clock_counts = Counter(timeline[0].group for timeline in all_timelines)
    all_series = [
        series
        for timeline in selected
        for series in split_timeline(
            timeline, poses, source_files, has_other_clocks=clock_counts[timeline[0].group] > 1
        )
    ]
    jobs = []
    for index, series in enumerate(all_series):
        scale = _choose_scale(series, poses, calibrations)
        jobs += [_CurveJob(index, scale, sampler) for sampler in create_samplers(series, poses, max_point_count)]
    fits = _fit_curves(project, jobs, max_point_count)
    curves = [(job, curve) for job, fit in zip(jobs, fits, strict=True) if (curve := _build_curve(job, fit))]
    if output:
        output.write_rows([row for job, curve in curves for row in _build_rows(job.sampler, curve)])
    return GrowthResult(
        curves=[curve for _, curve in curves],
        untimed=len(images) - sum(map(len, timelines)),
        omitted=[*omitted, *dict.fromkeys(_find_omissions(all_series, jobs))],
        left_out=len(resolved) - len(selected),
        model=project.models.current(),
        error=compute_error_bar(project, {}) if any(curve.basis == "prediction" for _, curve in curves) else None,
        out=str(output.path) if output else None,
    )


def _choose_scale(
    series: Series, poses: Mapping[str, Pose], calibrations: Mapping[str, ResolvedCalibration]
) -> _SeriesScale:
    """Use millimetres if every image has a scale, and else pixels of the first image."""
    reference_pose = poses[series.images[0].id]
    matrices = {image.id: poses[image.id].get_matrix_to(reference_pose) for image in series.images}
    rescaled_ids = frozenset(id_ for id_, matrix in matrices.items() if np.abs(matrix[:2, :2] - np.eye(2)).max() > 1e-9)
    scales = [calibrations[image_id].scale for image_id in matrices]
    if all(scale.value for scale in scales):
        metric = {image_id: calibrations[image_id].get_calibration() for image_id in matrices}
        return _SeriesScale(True, None, metric, rescaled_ids)
    relative = dict.fromkeys(matrices, Calibration())
    relative |= {image_id: Calibration(to_mm=to_homography(matrices[image_id])) for image_id in rescaled_ids}
    return _SeriesScale(False, next((scale.cause for scale in scales if scale.cause), None), relative, rescaled_ids)


def _fit_curves(project: Project, jobs: Sequence[_CurveJob], max_point_count: int | None) -> list[CurveFit]:
    """Fit each curve on its sample, then measure its other points, which therefore never change the fit."""

    def measure_points(points: Sequence[tuple[_CurveJob, int]]) -> None:
        images = [job.sampler.images[index] for job, index in points]
        measurement_jobs = [
            MeasurementJob(image, job.sampler.basis, job.scale.calibrations[image.id])
            for (job, _), image in zip(points, images, strict=True)
        ]
        for (job, index), shapes in zip(points, measure_shapes(project, measurement_jobs), strict=True):
            job.sampler.shapes[index] = shapes

    while pending := [(job, index) for job in jobs for index in job.sampler.select_next_indices()]:
        measure_points(pending)
    fits = [job.sampler.fit_curve() for job in jobs]
    measure_points(
        [
            (job, index)
            for job in jobs
            for index in sample_evenly(range(len(job.sampler.images)), max_point_count or len(job.sampler.images))
            if index not in job.sampler.shapes
        ]
    )
    return fits


def _build_curve(job: _CurveJob, fit: CurveFit) -> Curve | None:
    """Return None if the omitted images are all that might show a trace, since "no inception" would then be false."""
    sampler, series, omitted = job.sampler, job.sampler.series, job.sampler.find_omissions()
    if omitted and fit.inception_index is None:
        return None
    points = {index: _build_point(job, index) for index in sorted(sampler.shapes)}
    fitted = [points[index] for index in fit.fitted_indices]
    times = [point.time for point in fitted]
    last_empty = None if fit.last_empty_index is None else points[fit.last_empty_index]
    kept_indices = [index for index in points if index not in omitted]
    return Curve(
        series_index=job.series_index,
        name=series.name,
        group=series.images[0].group,
        video=get_video_source(series.images[0]),
        basis=sampler.basis,
        unit="mm" if job.scale.is_metric else "px",
        reference_size=get_image_size(series.images[0]),
        rescaled_count=sum(sampler.images[index].id in job.scale.rescaled_ids for index in kept_indices),
        scale_withheld=job.scale.cause,
        separations=series.separations,
        start=series.start_time,
        inception=times[0] if times else None,
        last_empty=last_empty.time if last_empty else None,
        is_last_empty_assumed=last_empty is not None and last_empty.basis == "assumed_empty",
        area_rate=fit_rate(times, [point.area for point in fitted]),
        length_rate=fit_rate(times, [point.length for point in fitted]),
        points=[points[index] for index in kept_indices],
    )


def _build_point(job: _CurveJob, index: int) -> CurvePoint:
    image, shape = job.sampler.images[index], job.sampler.shapes[index].whole
    return CurvePoint(
        source=image.source,
        time=get_time(image) - job.sampler.series.start_time,
        area=shape.area_px if shape.area_mm2 is None else shape.area_mm2,
        length=shape.length_px if shape.length_mm is None else shape.length_mm,
        basis="prediction" if job.sampler.basis == "prediction" else get_basis(image),
    )


def _create_omission(image: Entry, cause: OmissionCause) -> Omission:
    return Omission(source=image.source, group=image.group, cause=cause)


def _find_omissions(all_series: Sequence[Series], jobs: Sequence[_CurveJob]) -> Iterator[Omission]:
    for series in all_series:
        if has_several_times(series.images):
            yield from (_create_omission(image, "assumed_empty") for image in find_contradicted_images(series))
        else:
            yield from (_create_omission(image, "single_time") for image in series.images)
    for job in jobs:
        for index, cause in job.sampler.find_omissions().items():
            yield _create_omission(job.sampler.images[index], cause)


def _build_rows(sampler: CurveSampler, curve: Curve) -> list[TableRow]:
    unit = curve.unit
    area = "area_px" if unit == "px" else "area_mm2"
    attributes = {image.source: image.attributes for image in sampler.images}
    return [
        append_attributes(
            {"source": point.source, "group": curve.group, "basis": point.basis, "time_s": point.time}
            | {area: point.area, f"length_{unit}": point.length, "inception_s": curve.inception}
            | {f"{area}_per_s": curve.area_rate, f"length_{unit}_per_s": curve.length_rate}
            | {"series_name": curve.name, "reference_size": "{}x{}".format(*curve.reference_size)}
            | {"separations": " ".join(curve.separations) or None, "scale_withheld": curve.scale_withheld},
            attributes[point.source],
        )
        for point in curve.points
    ]
