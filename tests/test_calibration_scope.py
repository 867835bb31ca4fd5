"""Which images a calibration applies to. At 0.5 mm per unzoomed pixel, each bar covers 300 mm²."""

import json
import math
import os
import shutil
import sqlite3
import time
from contextlib import closing
from importlib import resources
from pathlib import Path

import pytest

import ctds
from builders import run
from ctds.errors import InputError
from view_scenes import BAR_HEIGHT, BAR_LEFT, BAR_TOP, ingest_scenes, render_scene, write_scene
from view_scenes import empty_project as empty_project

BAR_LENGTH = 60
DOUBLE_SIZE = {"zoom": 2, "size": (640, 512)}
AREA = pytest.approx(300, rel=0.04)


def add_image(project, relative_path, seed=0, root="photos", **camera):
    write_scene(relative_path, *render_scene(seed, BAR_LENGTH, **camera), root=root)
    ingest_scenes(project, root, time_pattern=None)


def measure_areas(project):
    """Map each file's stem to its area in mm², or to the cause for which that is withheld."""
    return {Path(image.source).stem: image.area_mm2 or image.scale_withheld for image in ctds.measure(project).images}


@pytest.mark.parametrize("camera", [DOUBLE_SIZE, {"zoom": 1.4}, {"shift": (35, -20)}, {"size": (220, 180)}])
@pytest.mark.parametrize("root", ["photos", "june"])
def test_scale_and_electrode_follow_an_aligned_view(empty_project, camera, root):
    add_image(empty_project, "S1/first.png")
    ctds.calibrate(empty_project, scale=0.5, electrode=(BAR_LEFT, BAR_TOP))
    add_image(empty_project, "S1/later.png", root=root, **camera)
    first, later = ctds.measure(empty_project).images
    assert (first.area_mm2, later.area_mm2) == (AREA, AREA)
    assert later.reach_mm == pytest.approx(0.5 * math.hypot(BAR_LENGTH - 1, BAR_HEIGHT - 1), rel=0.02)
    assert (first.scale_evidence, later.scale_evidence) == ("stated", "aligned")


def test_later_specimen_gets_the_scale_only_in_the_same_campaign(empty_project):
    add_image(empty_project, "S1/first.png")
    ctds.calibrate(empty_project, scale=0.5)
    add_image(empty_project, "S2/same.png", seed=1)
    add_image(empty_project, "S3/large.png", seed=2, **DOUBLE_SIZE)
    add_image(empty_project, "S4/elsewhere.png", seed=3, root="june", zoom=1.3)
    write_scene("S5/late.png", *render_scene(4, BAR_LENGTH, zoom=1.3))
    os.utime("photos/S5/late.png", (time.time() + 90 * 86400,) * 2)
    ingest_scenes(empty_project, time_pattern=None)
    assert measure_areas(empty_project) == {
        "first": AREA,
        "same": AREA,
        "large": "other_size",
        "elsewhere": "other_campaign",
        "late": "other_campaign",
    }
    assert "The scale does not apply to 2 images" in run("-C", "project", "measure").output


def test_second_calibration_is_for_the_new_images_unless_overwritten(empty_project):
    add_image(empty_project, "S1/march.png", root="march")
    ctds.calibrate(empty_project, scale=9)
    ctds.calibrate(empty_project, scale=0.5)
    add_image(empty_project, "S2/june.png", seed=1, root="june", zoom=2)
    assert "Kept the earlier calibration of 1 image" in run("-C", "project", "calibrate", "--scale", 0.25).output
    assert measure_areas(empty_project) == {"march": AREA, "june": AREA}
    (summary,) = ctds.calibrate(empty_project, scale=1, overwrite=True).calibrations
    assert (summary.image_count, measure_areas(empty_project)["march"]) == (2, pytest.approx(1200))


def test_several_sizes_need_a_selector(empty_project):
    add_image(empty_project, "S1/small.png")
    add_image(empty_project, "S1/large.png", **DOUBLE_SIZE)
    assert "--size WxH" in run("-C", "project", "calibrate", "--scale", 0.5, status=1).output
    for options in (
        "--scale 0.5 --size 320x256",
        "--scale 0.25 --image large.png",
        "--points 0,0 600,0 --distance 150",
    ):
        run("-C", "project", "calibrate", "--clear")
        run("-C", "project", "calibrate", *options.split())
        assert measure_areas(empty_project) == {"small": AREA, "large": AREA}


def test_zoom_among_calibrated_images_withholds_the_scale_until_one_is_named(empty_project):
    add_image(empty_project, "S1/wide.png")
    add_image(empty_project, "S1/zoomed.png", zoom=1.5)
    ctds.calibrate(empty_project, scale=0.5)
    assert measure_areas(empty_project) == {"wide": "camera_moved", "zoomed": "camera_moved"}
    ctds.calibrate(empty_project, scale=0.5, images=["wide.png"])
    assert measure_areas(empty_project) == {"wide": AREA, "zoomed": AREA}


def test_shift_among_calibrated_images_keeps_the_scale_and_withholds_the_electrode(empty_project):
    add_image(empty_project, "S1/first.png")
    add_image(empty_project, "S1/shifted.png", shift=(30, 0))
    ctds.calibrate(empty_project, scale=0.5, electrode=(BAR_LEFT, BAR_TOP))
    results = [
        (image.area_mm2, image.reach_px, image.electrode_withheld) for image in ctds.measure(empty_project).images
    ]
    assert results == [(AREA, None, "camera_moved")] * 2


def test_calibration_stays_with_its_images_when_groups_merge(empty_project):
    add_image(empty_project, "S1/wide.png")
    add_image(empty_project, "S2/zoomed.png", seed=1, zoom=2)
    ctds.calibrate(empty_project, scale=0.5, group="S1")
    ctds.calibrate(empty_project, scale=0.25, group="S2")
    run("-C", "project", "regroup", "--group", "S2", "--to", "S1")
    assert measure_areas(empty_project) == {"wide": AREA, "zoomed": AREA}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": ((0, 0), (9000, 0)), "distance": 100}, "9000,0 lies outside"),
        ({"corners": [(0, 0), (300, 0), (300, 257), (0, 200)]}, "300,257 lies outside"),
        ({"electrode": (-1, 5)}, "-1,5 lies outside"),
        ({"scale": 1, "size": (100, 100)}, "They have size 320x256"),
        ({"scale": 1, "board": (100, 100)}, "--board goes with --corners"),
        ({"size": (320, 256)}, "go with a scale"),
    ],
)
def test_invalid_calibration_changes_nothing(empty_project, options, message):
    add_image(empty_project, "S1/first.png")
    ctds.calibrate(empty_project, scale=0.5)
    with pytest.raises(InputError, match=message):
        ctds.calibrate(empty_project, **options)
    assert measure_areas(empty_project) == {"first": AREA}


def downgrade_catalogue(project, settings):
    """Return a copy of `project` whose catalogue has format 1, with `settings` as (name, group, value) rows."""
    copy = shutil.copytree(project.root, Path("format-1"))
    path = copy / project.catalogue.path.relative_to(project.root)
    path.unlink()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(resources.files("ctds.storage").joinpath("migrations/1_schema.sql").read_text("utf-8"))
        connection.execute("PRAGMA user_version = 1")
        connection.execute("ATTACH ? AS current", (str(project.catalogue.path),))
        for table in ("images", "labels", "sources"):
            columns = ", ".join(row[1] for row in connection.execute(f"PRAGMA main.table_info({table})"))
            connection.execute(f"INSERT INTO {table} SELECT {columns} FROM current.{table}")
        connection.executemany("INSERT INTO settings VALUES (?, ?, ?)", [(*key, json.dumps(v)) for *key, v in settings])
    return ctds.Project(copy)


@pytest.mark.parametrize(
    ("scales", "expected"),
    [({"": 0.5}, "unknown_size"), ({"": 0.5, "S2": 0.25}, AREA), ({"S1": 0.5, "S2": 0.25}, AREA)],
)
def test_format_1_scale_applies_only_to_images_of_one_size(empty_project, scales, expected):
    add_image(empty_project, "S1/small.png")
    add_image(empty_project, "S2/large.png", seed=1, **DOUBLE_SIZE)
    settings = [("to_mm", group, [[scale, 0, 0], [0, scale, 0], [0, 0, 1]]) for group, scale in scales.items()]
    with downgrade_catalogue(empty_project, settings) as project:
        assert measure_areas(project) == {"small": expected, "large": expected}
        assert [summary.mm_per_pixel for summary in ctds.calibrate(project).calibrations] == list(scales.values())
        ctds.calibrate(project, scale=0.5, size=(320, 256))
        assert measure_areas(project)["small"] == AREA
