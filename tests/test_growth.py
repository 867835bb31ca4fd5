import csv

import cv2
import numpy as np
import pytest

import ctds
from builders import run, write
from ctds.inference.predictions import Predictions
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask, read_mask
from ctds.morphometry.growth_rates import find_inception, fit_rate


@pytest.mark.parametrize(
    ("shows", "frame"),
    [
        ("0011", 2),
        ("1111", 0),
        ("0000", None),
        ("0001", 3),
        ("0100011", 5),
        ("0011011", 2),
        ("01000", None),
        ("", None),
    ],
)
def test_inception_ignores_a_lone_false_alarm_or_miss(shows, frame):
    assert find_inception([digit == "1" for digit in shows]) == frame


def test_the_rate_ignores_a_bad_mask():
    assert fit_rate([0, 1, 2, 3, 4, 5], [10, 13, 900, 19, 22, 25]) == 3
    assert fit_rate(range(50), [2 * time for time in range(50)]) == 2
    assert fit_rate([4, 4], [1, 2]) is fit_rate([], []) is None


def frame(number):
    """From frame 11 on, a line 3 pixels wide that gains 4 pixels a frame. Its label is 1 pixel wide."""
    image, label = np.random.default_rng(number).integers(160, 170, (96, 240), np.uint8), np.zeros((96, 240), np.uint8)
    if number >= 11:
        image[47:50, 60 : 61 + 4 * number], label[48, 60 : 61 + 4 * number] = 20, 1
    return image, label


@pytest.fixture
def timed(tmp_path):
    """Thirty photographs a minute apart, ingested out of order, of which every fifth is labelled."""
    for number in range(30):
        image, label = frame(number)
        name = f"s1/{number * 7 % 30}_20260301_10{number:02d}00.png"
        write(tmp_path / ("labelled" if number % 5 == 0 else "rest") / name, encode_png(image))
        if number % 5 == 0:
            write(tmp_path / "masks" / name, encode_mask(label))
    write(tmp_path / "rest/s1/untimed.png", encode_png(frame(30)[0]))
    with ctds.init(tmp_path / "project", classes=["trace"]) as project:
        ctds.ingest(project, tmp_path / "labelled", labels=tmp_path / "masks", group_by="(s1)")
        ctds.ingest(project, tmp_path / "rest", group_by="(s1)")
        yield project


def test_labels_and_predictions_make_separate_curves(timed):
    result = ctds.growth(timed)
    labels, predictions = result.curves
    assert (labels.basis, [point.time for point in labels.points]) == ("label", [0, 300, 600, 900, 1200, 1500])
    assert (labels.last_empty, labels.inception) == (600, 900)
    assert (labels.area_rate, labels.length_rate) == pytest.approx((4 / 60, 4 / 60))
    assert (predictions.basis, len(predictions.points), result.untimed) == ("prediction", 30, 1)
    assert (predictions.last_empty, predictions.inception) == (600, 660)
    assert (predictions.area_rate, predictions.length_rate) == pytest.approx((12 / 60, 4 / 60), rel=0.05)
    assert result.error.deviations["area"].bias == pytest.approx(2, rel=0.05)
    assert result.error.deviations["length"].typical < 0.05
    assert (result.error.empty_images, result.error.false_alarms) == (3, 0)


def test_a_few_points_still_find_inception_to_the_frame(timed):
    for points in (2, 4):
        predictions = ctds.growth(timed, points=points).curves[1]
        assert (predictions.last_empty, predictions.inception) == (600, 660)
        assert len(predictions.points) < 12


def test_a_speck_in_every_prediction_is_no_inception(timed):
    for path in Predictions(timed).masks(timed.images.all()):
        mask = read_mask(path)
        mask[5:7, 5:9] = 1
        write(path, encode_mask(mask))
    predictions = ctds.growth(timed).curves[1]
    assert (predictions.points[0].area, predictions.inception) == (8, 660)


def test_calibrated_curves_are_in_millimetres(timed, tmp_path):
    ctds.calibrate(timed, scale=0.5)
    assert "600 to 660" in run("-C", timed.root, "growth", "--out", tmp_path / "growth.csv").output
    with (tmp_path / "growth.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 6 + 30
    values = [float(rows[5][key]) for key in ("time_s", "length_mm", "area_mm2", "length_mm_per_s")]
    assert values == pytest.approx([1500, 50, 101 / 4, 2 / 60])


def test_two_films_of_one_specimen_keep_their_own_clocks(tmp_path):
    (tmp_path / "films/s1").mkdir(parents=True)
    for name, numbers in (("one", (1, 12, 20)), ("two", (21, 25, 29))):
        film = cv2.VideoWriter(str(tmp_path / f"films/s1/{name}.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 2, (240, 96))
        for number in numbers:
            film.write(cv2.cvtColor(frame(number)[0], cv2.COLOR_GRAY2BGR))
        film.release()
    with ctds.init(tmp_path / "project") as project:
        ctds.ingest(project, tmp_path / "films", group_by="(s1)", every=1)
        curves = ctds.growth(project).curves
    assert [(curve.group, curve.video[-7:], curve.inception) for curve in curves] == [
        ("s1", "one.avi", 0.5),
        ("s1", "two.avi", 0),
    ]
