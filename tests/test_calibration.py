import math

import cv2
import numpy as np
import pytest

from ctds.errors import InputError
from ctds.morphometry.calibration import Calibration, from_corners, from_points, from_scale
from ctds.morphometry.descriptors import measure_trace

SQUARE = [(0, 0), (100, 0), (100, 100), (0, 100)]


def photograph(points, tilt):
    """Where a pinhole camera 400 mm from a 250 x 150 mm board, tilted by degrees, sees points given in mm."""
    centred = np.column_stack([np.array(points, float) - (125, 75), np.zeros(len(points))])
    camera = np.array([[1700, 0, 640], [0, 1700, 512], [0, 0, 1]], float)
    return cv2.projectPoints(centred, np.radians(tilt), np.array([0, 0, 400.0]), camera, None)[0][:, 0]


@pytest.mark.parametrize("tilt", [(30, 0, 0), (0, 30, 0), (21, 21, 10)])
def test_a_board_at_thirty_degrees_gives_true_millimetres(tilt):
    corners = photograph([(0, 0), (250, 0), (250, 150), (0, 150)], tilt)
    to_mm = from_corners(corners.tolist(), 250, 150)
    for line in ([(20, 20), (230, 25)], [(30, 10), (35, 140)], [(150, 130), (220, 60)]):
        start, end = photograph(line, tilt).round().astype(int).tolist()
        trace = cv2.line(np.zeros((1024, 1280), np.uint8), start, end, 1, 3) > 0
        shape = measure_trace(trace, Calibration(to_mm=to_mm, electrode=start))
        assert [shape.length_mm, shape.longest_path_mm, shape.reach_mm] == pytest.approx(
            [math.dist(*line)] * 3, rel=0.02
        )

    turn = np.linspace(0, 2 * np.pi, 200)
    outline = photograph(np.column_stack([60 + 35 * np.cos(turn), 45 + 35 * np.sin(turn)]), tilt)
    patch = cv2.fillPoly(np.zeros((1024, 1280), np.uint8), [outline.round().astype(np.int32)], 1) > 0
    shape = measure_trace(patch, Calibration(to_mm=to_mm))
    assert [shape.area_mm2, shape.perimeter_mm] == pytest.approx([math.pi * 35**2, math.pi * 70], rel=0.01)


def test_a_scale_and_two_points_agree():
    trace = np.zeros((40, 200), bool)
    trace[10:15, 20:180] = True
    for to_mm in (from_scale(0.25), from_points((10, 10), (40, 50), 12.5)):
        shape = measure_trace(trace, Calibration(to_mm=to_mm))
        assert shape.area_mm2 == pytest.approx(800 / 16)
        assert [shape.length_mm, shape.mean_width_mm] == pytest.approx([shape.length_px / 4, shape.mean_width_px / 4])


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (from_scale, [0], "above zero"),
        (from_scale, [-1], "above zero"),
        (from_scale, [math.nan], "above zero"),
        (from_points, [(5, 5), (5, 5), 10], "different pixels"),
        (from_points, [(5, 5), (50, 5), 0], "above zero"),
        (from_corners, [[(0, 0), (50, 50), (100, 100), (0, 100)], 250, 150], "collinear"),
        (from_corners, [[(0, 0), (0, 0), (100, 100), (0, 100)], 250, 150], "collinear"),
        (from_corners, [[(0, 0), (100, 0), (0, 100), (100, 100)], 250, 150], "not in order"),
        (from_corners, [SQUARE[:3], 250, 150], "four corners"),
        (from_corners, [SQUARE, 250, 0], "height"),
    ],
)
def test_impossible_calibrations_are_refused(make, arguments, message):
    with pytest.raises(InputError, match=message):
        make(*arguments)
