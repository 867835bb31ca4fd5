import csv

import numpy as np
import openpyxl
import pytest

import ctds
from builders import make_project, run, run_json, write
from ctds.arrays import IGNORE, foreground
from ctds.inference.predictions import Predictions
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask, read_mask
from ctds.morphometry import shapes
from trained_project import project  # noqa: F401


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Group a has a line of 100 pixels and a square of 30 in one image; group b has the line alone, and nothing."""
    monkeypatch.chdir(tmp_path)
    both, line, nothing = np.zeros((3, 120, 160), np.uint8)
    both[20, 20:121] = line[20, 20:121] = 1
    both[60:90, 60:90], both[100:] = 2, IGNORE
    for number, (name, mask) in enumerate({"a/both": both, "b/=1+1": line, "b/nothing": nothing}.items()):
        write(tmp_path / f"photos/{name}.png", encode_png(np.full_like(mask, 150 + number)))
        write(tmp_path / f"masks/{name}.png", encode_mask(mask))
    write(tmp_path / "sheet.csv", b"specimen,Voltage,Note,Tips,Lot\na,32.5,=1+1,sharp,007\nb,28,<script>,blunt,008\n")
    run("ingest", "photos", "--labels", "masks", "--group-by", "dir", "--sheet", "sheet.csv")
    return tmp_path


def measured():
    return {image["source"].removeprefix("photos/"): image for image in run_json("measure")["images"]}


def test_each_image_has_one_entry_with_its_classes(lab):
    images = measured()
    both, nothing = images["a/both.png"], images["b/nothing.png"]
    keys = ("area_px", "length_px", "tips", "branch_points", "components", "basis")
    assert [both[key] for key in keys] == [101 + 900, 100, 2, 0, 2, "label"]
    assert {name: (one["area_px"], round(one["fractal_dimension"] or 0)) for name, one in both["classes"].items()} == {
        "dendritic": (101, 1),
        "clustered": (900, 0),
    }
    assert [nothing[key] for key in (*keys, "fractal_dimension")] == [0, 0, 0, 0, 0, "label", None]


def test_the_table_has_a_row_for_each_class_with_the_sheet(lab):
    run("measure", "--out", "out/表.csv")
    with (lab / "out/表.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6
    keys = ("class", "area_px", "tips", "voltage", "note", "sheet_tips")
    assert [rows[0][key] for key in keys] == ["dendritic", "101", "2", "32.5", "'=1+1", "sharp"]
    assert "length_mm" not in rows[0]

    run("measure", "--out", "out.xlsx")
    header, first, *_ = openpyxl.load_workbook("out.xlsx").active.rows
    cells = {name.value: (cell.value, cell.data_type) for name, cell in zip(header, first, strict=True)}
    assert [cells[key] for key in ("voltage", "note", "lot")] == [(32.5, "n"), ("=1+1", "s"), ("007", "s")]

    with ctds.Project(ctds.Project.locate()) as opened:
        frame = ctds.measure(opened).to_frame()
    assert list(frame.columns) == list(rows[0])
    assert frame.loc[0, ["area_px", "voltage", "lot"]].tolist() == [101, 32.5, "007"]


def test_sheet_text_reaches_every_table_as_typed(lab):
    write(lab / "lots.csv", b"specimen,Batch\na,1.1\nb,1.10\n")
    run("ingest", "photos", "--group-by", "dir", "--sheet", "lots.csv")
    run("measure", "--out", "out.csv")
    run("measure", "--out", "out.xlsx")
    with (lab / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["batch"] for row in csv.DictReader(file)} == {"1.1", "1.10"}
    headings, *rows = openpyxl.load_workbook("out.xlsx").active.values
    assert {row[headings.index("batch")] for row in rows} == {"1.1", "1.10"}
    with ctds.Project(ctds.Project.locate()) as opened:
        assert set(ctds.measure(opened).to_frame()["batch"]) == {"1.1", "1.10"}


def test_a_group_overrides_the_project_part_by_part(lab):
    run("calibrate", "--scale", "0.5", "--electrode", "20,20")
    views = run_json("calibrate", "--group", "b", "--points", "0,0", "30,40", "--distance", "100")["calibrations"]
    assert [(view["group"], view["electrode"]) for view in views] == [(None, [20, 20]), ("b", [20, 20])]
    assert [view["mm_per_pixel"] for view in views] == pytest.approx([0.5, 2])
    images = measured()
    assert (images["a/both.png"]["length_mm"], images["b/=1+1.png"]["reach_mm"]) == (50, 200)

    run("calibrate", "--group", "b", "--clear")
    assert measured()["b/=1+1.png"]["length_mm"] == 50
    assert "Nothing is calibrated" in run("calibrate", "--clear").output
    assert measured()["b/=1+1.png"]["length_mm"] is None


def test_corners_use_the_board_and_warn_when_it_looks_turned(lab):
    assert "Warning" not in run("calibrate", "--corners", "0,0", "125,0", "125,75", "0,75").output
    assert measured()["a/both.png"]["length_mm"] == pytest.approx(200)
    assert "Check their order" in run("calibrate", "--corners", "0,0", "0,75", "125,75", "125,0").output


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("calibrate --scale 0", 1, "above zero"),
        ("calibrate --corners 0,0 50,50 100,100 0,100", 1, "collinear"),
        ("calibrate --points 0,0 5,5", 1, "--distance"),
        ("calibrate --scale 1 --points 0,0 5,5 --distance 3", 1, "only one"),
        ("calibrate --scale 1 --group z", 1, "'z'"),
        ("calibrate --electrode nan,3", 1, "electrode"),
        ("calibrate --electrode 12", 2, "two numbers"),
        ("measure --out table.pdf", 1, ".csv or .xlsx"),
        ("growth", 1, "--time-pattern"),
    ],
)
def test_bad_requests_name_their_fix_and_change_nothing(lab, line, status, message):
    assert message in run(*line.split(), status=status).output
    assert run_json("calibrate")["calibrations"] == []


def test_excluded_pixels_are_not_measured(lab):
    measured()
    excluded = np.zeros((120, 160), np.uint8)
    excluded[:, :70] = 255
    with ctds.Project(lab) as opened:
        ctds.exclude(opened, write(lab / "clamp.png", encode_png(excluded)))
    assert measured()["b/=1+1.png"]["length_px"] == 50


def test_shapes_are_cached_and_a_damaged_cache_is_remade(lab, monkeypatch):
    first = measured()
    next((lab / ".ctds/cache/shapes").rglob("*.json")).write_bytes(b"{")
    assert measured() == first
    monkeypatch.delattr(shapes, "measure_mask")
    assert measured() == first


def test_with_no_labels_the_guess_is_measured_and_said_to_be_one(tmp_path, caplog):
    with make_project(tmp_path, labelled=False, specimens=2, frames=2, size=(320, 256)) as unlabelled:
        result = ctds.measure(unlabelled)
    assert [(image.basis, image.area_px > 0) for image in result.images] == [
        ("prediction", False),
        ("prediction", True),
    ] * 2
    assert (result.model, result.error) == (None, None)
    assert "label-free guess" in caplog.text


def test_the_error_bar_comes_from_held_out_labels(project, tmp_path):  # noqa: F811
    assert ctds.measure(project).error is None
    ctds.ingest(project, write(tmp_path / "new.png", encode_png(np.full((80, 96), 150, np.uint8))))
    result = ctds.measure(project)
    assert [image.basis for image in result.images[-2:]] == ["label", "prediction"]

    held_out = [entry for entry in project.images.labelled() if entry.role == "test"]
    areas = [foreground(read_mask(path)).sum() for path in Predictions(project).masks(held_out)]
    errors = [area / entry.label.foreground - 1 for area, entry in zip(areas, held_out, strict=True)]
    assert (result.error.splits, result.error.images) == (["test"], len(held_out))
    assert result.error.deviations["area"].bias == pytest.approx(np.median(errors))
    assert "typical error" in run("measure").output
