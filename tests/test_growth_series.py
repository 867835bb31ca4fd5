"""Growth across changes of size, view, clock and label provenance. Each bar gains 10 px of length in 10 s."""

import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import ctds
from builders import run, write
from ctds.arrays import IGNORE
from ctds.morphometry import pose_lookup
from ctds.morphometry.alignment import align_images
from view_scenes import BAR_HEIGHT, ingest_scenes, render_scene, write_scene
from view_scenes import empty_project as empty_project

AREA_RATE = BAR_HEIGHT
DOUBLE_SIZE = {"zoom": 2, "size": (640, 512)}


def write_series(indices, directory="S1", seed=0, root="photos", **camera):
    for index in indices:
        write_scene(f"{directory}/t{10 * index}s.png", *render_scene(seed, 10 * index, **camera), root=root)


def set_origin(project, file_name, origin):
    label = project.images.find(file_name).label
    project.labels.use(project.labels.add(replace(label, origin=origin, reference=origin, number=None)))


@pytest.mark.parametrize(
    "camera",
    [
        DOUBLE_SIZE,
        {"zoom": 1.35, "size": (450, 330)},
        {"zoom": 1.5},
        {"zoom": 1.06},
        {"zoom": 0.75, "shift": (20, -10)},
        {"shift": (40, 25)},
        {"size": (240, 160)},
    ],
    ids=["resized", "resized_and_cropped", "zoomed_in", "slightly_zoomed", "zoomed_out", "moved", "cropped"],
)
@pytest.mark.parametrize("later_directory", ["S1", "day2/S1"])
def test_change_of_view_is_not_growth(empty_project, camera, later_directory):
    write_series(range(4))
    write_series(range(4, 8), later_directory, **camera)
    ingest_scenes(empty_project)
    (curve,) = ctds.growth(empty_project).curves
    assert [point.area for point in curve.points] == pytest.approx([200 * index for index in range(8)], rel=0.05)
    assert (curve.area_rate, curve.length_rate) == pytest.approx((AREA_RATE, 1), rel=0.1)
    assert (curve.reference_size, curve.last_empty, curve.inception) == ((320, 256), 0, 10)


def test_gradual_zoom_is_not_growth(empty_project):
    for index in range(16):
        write_series([index], zoom=1 + 0.012 * index, shift=(-30, 0))
    ingest_scenes(empty_project)
    (curve,) = ctds.growth(empty_project).curves
    assert curve.area_rate == pytest.approx(AREA_RATE, rel=0.05)


def test_growing_disc_on_a_flat_board_is_not_a_zoom():
    images = [cv2.circle(np.full((256, 320), 170, np.uint8), (160, 128), radius, 40, -1) for radius in (40, 60)]
    assert align_images(*images) is None


def test_sizes_that_do_not_align_are_separate_series(empty_project):
    write_series(range(4), texture=0)
    write_series(range(4, 8), texture=0, **DOUBLE_SIZE)
    ingest_scenes(empty_project)
    small, large = ctds.growth(empty_project).curves
    assert (small.area_rate, large.area_rate) == (AREA_RATE, 4 * AREA_RATE)
    assert (large.reference_size, large.separations) == ((640, 512), ("other_size",))
    assert small.name != large.name
    assert "images of different sizes do not align" in run("-C", "project", "growth").output


@pytest.mark.parametrize("texture", [0, 8])
def test_directories_by_day_are_one_series(empty_project, texture):
    for day in range(3):
        write_series(range(2 * day, 2 * day + 2), f"day{day}/S1", texture=texture)
    ingest_scenes(empty_project)
    (curve,) = ctds.growth(empty_project).curves
    assert (len(curve.points), curve.area_rate, curve.separations) == (6, AREA_RATE, ())


@pytest.mark.parametrize(
    ("texture", "june_seed", "june_start", "cause"),
    [(8, 1, 0, "other_view"), (0, 1, 0, "other_campaign"), (0, 1, 900, "other_campaign"), (8, 1, 900, "other_view")],
)
def test_campaigns_that_reuse_a_name_are_separate_series(empty_project, texture, june_seed, june_start, cause):
    write_series(range(4), root="march", texture=texture)
    for index in range(4):
        scene = render_scene(june_seed, 20 * index, texture=texture)
        write_scene(f"S1/t{june_start + 10 * index}s.png", *scene, root="june")
    ingest_scenes(empty_project, "march")
    ingest_scenes(empty_project, "june")
    curves = ctds.growth(empty_project).curves
    assert [(curve.area_rate, curve.inception) for curve in curves] == [(AREA_RATE, 10), (2 * AREA_RATE, 10)]
    assert {curve.separations for curve in curves} == {(cause,)}


def test_two_cameras_in_one_directory_are_separate_series(empty_project):
    for index in range(5):
        write_scene(f"S1/t{10 * index}s_a.png", *render_scene(0, 10 * index))
        write_scene(f"S1/t{10 * index}s_b.png", *render_scene(1, 20 * index))
    ingest_scenes(empty_project)
    assert [curve.area_rate for curve in ctds.growth(empty_project).curves] == [AREA_RATE, 2 * AREA_RATE]


def test_stills_of_unresolved_specimens_give_no_curve(empty_project):
    write_series(range(3))
    ingest_scenes(empty_project)
    empty_project.images.update([image.id for image in empty_project.images.all()], group_evidence="unresolved")
    result = ctds.growth(empty_project)
    assert (result.curves, [omission.cause for omission in result.omitted]) == ([], ["unresolved"] * 3)
    assert "cannot be told apart" in run("-C", "project", "growth").output


def test_one_overexposed_frame_stays_in_its_series(empty_project):
    write_series(range(7))
    image, mask = render_scene(0, 30)
    write_scene("S1/t30s.png", np.where(mask, image, 255).astype(np.uint8), mask)
    ingest_scenes(empty_project)
    (curve,) = ctds.growth(empty_project).curves
    assert (len(curve.points), curve.area_rate) == (7, AREA_RATE)


def test_crop_that_cuts_the_trace_is_omitted(empty_project):
    write_series(range(6, 10))
    write_series(range(10, 14), size=(200, 200), shift=(-70, 0))
    ingest_scenes(empty_project)
    result = ctds.growth(empty_project)
    assert [(len(curve.points), curve.area_rate) for curve in result.curves] == [(4, AREA_RATE)]
    assert [omission.cause for omission in result.omitted] == ["cropped"] * 4


def test_video_starts_at_its_own_zero_and_is_apart_from_stills(empty_project):
    write_series(range(3))
    video = cv2.VideoWriter("photos/S1/test.avi", cv2.VideoWriter.fourcc(*"MJPG"), 1, (320, 256))
    for index in range(6):
        image = render_scene(0, 31 * max(index - 2, 0))[0] + np.uint8(index)
        video.write(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    video.release()
    ingest_scenes(empty_project, every=1)
    run("-C", "project", "remove", "test.avi#000000")
    stills, frames = ctds.growth(empty_project).curves
    assert (stills.video, stills.area_rate, stills.separations) == (None, AREA_RATE, ("own_clock",))
    assert (frames.start, frames.last_empty, frames.inception) == (0, 2, 3)


def test_assumed_empty_labels_are_marked_and_never_fitted(empty_project):
    for index in range(8):
        image, mask = render_scene(0, 10 * index)
        write_scene(f"S1/t{10 * index}s.png", image, mask if index in (2, 6, 7) else None)
    ingest_scenes(empty_project, missing_empty=True)
    result = ctds.growth(empty_project)
    (curve,) = result.curves
    assert [point.basis for point in curve.points] == ["assumed_empty"] * 2 + ["label"] * 3
    assert (curve.inception, curve.is_last_empty_assumed, curve.area_rate) == (20, True, AREA_RATE)
    assert [omission.cause for omission in result.omitted] == ["assumed_empty"] * 3
    assert "Measured 3 labels, 5 assumed-empty masks." in run("-C", "project", "measure").output


def test_imported_predictions_have_their_own_curve(empty_project):
    write_series(range(6))
    ingest_scenes(empty_project)
    for time in (10, 30, 50):
        set_origin(empty_project, f"t{time}s.png", "model")
    times = {curve.basis: [point.time for point in curve.points] for curve in ctds.growth(empty_project).curves}
    assert times == {"label": [0, 20, 40], "imported_prediction": [10, 30, 50]}
    assert [image.basis for image in ctds.measure(empty_project).images[:2]] == ["label", "imported_prediction"]


def test_error_bar_uses_only_labels_that_an_annotator_made(empty_project):
    write_series(range(5))
    write_scene("S1/t50s.png", render_scene(0, 50)[0], None)
    ingest_scenes(empty_project)
    set_origin(empty_project, "t0s.png", "assumed_empty")
    set_origin(empty_project, "t10s.png", "model")
    error = ctds.measure(empty_project).error
    assert (error.images, error.empty_images) == (3, 0)


def test_label_with_a_box_is_omitted_but_a_fixed_ignored_region_is_not(empty_project):
    for index in range(6):
        for group in (1, 2, 3):
            image, mask = render_scene(group, 10 * index)
            if group == 2:
                mask[:40] = IGNORE
            elif group == 3 or index >= 3:
                mask[mask > 0] = IGNORE
            write_scene(f"S{group}/t{10 * index}s.png", image, mask)
    ingest_scenes(empty_project)
    result = ctds.growth(empty_project)
    summaries = [(curve.group, len(curve.points), curve.area_rate) for curve in result.curves]
    assert summaries == [("S1", 3, AREA_RATE), ("S2", 6, AREA_RATE)]
    assert [omission.cause for omission in result.omitted] == ["ignored_pixels"] * 8
    boxed = next(image for image in ctds.measure(empty_project).images if image.source.endswith("S1/t50s.png"))
    assert (boxed.area_px, boxed.ignored_px) == (0, 1000)
    assert "at least 0" in run("-C", "project", "measure").output


def test_fixed_camera_costs_two_alignments_once(empty_project, monkeypatch):
    write_series(range(12))
    ingest_scenes(empty_project)
    calls = []
    monkeypatch.setattr(pose_lookup, "align_images", lambda *images: calls.append(1) or align_images(*images))
    ctds.measure(empty_project)
    assert len(calls) == 0
    assert ctds.growth(empty_project) == ctds.growth(empty_project)
    assert len(calls) == 2


@pytest.mark.parametrize(("command", "file_name"), [("measure", "a.xlsx"), ("growth", "a.csv"), ("report", "a.html")])
def test_only_an_unchanged_own_output_is_replaced(empty_project, command, file_name):
    write_series(range(2))
    ingest_scenes(empty_project)
    path = write(Path(file_name), b"irreplaceable")
    assert "--overwrite" in run("-C", "project", command, "--out", path, status=1).output
    assert path.read_bytes() == b"irreplaceable"
    run("-C", "project", command, "--out", path, "--overwrite")
    run("-C", "project", command, "--out", path)
    assert path.read_bytes() != b"irreplaceable"


def test_read_only_project_is_measured_and_reported(empty_project, monkeypatch):
    def check_access(path, mode, real_access=os.access, **options):
        return real_access(path, mode, **options) and not (mode & os.W_OK and Path(path).is_relative_to(root))

    write_series(range(3))
    ingest_scenes(empty_project)
    ctds.calibrate(empty_project, scale=0.5)
    root = empty_project.root
    paths = sorted(root.rglob("*"))
    monkeypatch.setattr(os, "access", check_access)  # permissions do not bind root
    with ctds.Project(root) as project:
        assert ctds.measure(project).images[1].area_mm2 == pytest.approx(50)
        assert ctds.growth(project).curves[0].area_rate == pytest.approx(AREA_RATE / 4)
        assert Path(ctds.write_report(project).out) == Path.cwd() / "report.html"
    assert "read-only" in run("-C", root, "calibrate", "--scale", 1, status=1).output
    assert sorted(root.rglob("*")) == paths
