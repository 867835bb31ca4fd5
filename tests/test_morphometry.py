import math

import cv2
import numpy as np
import pytest
import skimage.morphology
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from ctds.morphometry.calibration import Calibration
from ctds.morphometry.descriptors import measure_trace
from ctds.morphometry.thinning import thin
from drawn_shapes import CENTRE, SIDE, disc, figures, ray, sierpinski, strokes, total_length

ANGLES = (0, 10, 22.5, 45, 77, 135)
SMALL_MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=24))


@pytest.mark.parametrize("width", [1, 2, 3, 5, 9])
@pytest.mark.parametrize("angle", ANGLES)
def test_length_tips_and_branch_points_of_drawn_figures(angle, width):
    for name, (segments, tips, branch_points) in figures(angle).items():
        shape = measure_trace(strokes(segments, width))
        assert (shape.tips, shape.branch_points, shape.components) == (tips, branch_points, 1), name
        assert shape.length_px == pytest.approx(total_length(segments), rel=0.02), name


@pytest.mark.parametrize("angle", [10, 30, 77])
def test_area_perimeter_and_width_of_a_line(angle):
    shape = measure_trace(strokes(figures(angle)["line"][0], 7))
    assert shape.area_px == pytest.approx(300 * 7 + math.pi * 3.5**2, rel=0.01)
    assert shape.perimeter_px == pytest.approx(600 + math.pi * 7, rel=0.01)
    assert shape.mean_width_px == pytest.approx(7, rel=0.02)


def test_a_disc_has_a_diameter_and_no_centre_line():
    shape = measure_trace(disc(100))
    assert (shape.length_px, shape.tips, shape.branch_points) == (0, 0, 0)
    assert shape.area_px == pytest.approx(math.pi * 100**2, rel=0.01)
    assert shape.perimeter_px == pytest.approx(math.pi * 200, rel=0.01)
    assert shape.mean_width_px == pytest.approx(200, rel=0.1)


def test_a_ring_has_no_ends():
    shape = measure_trace(disc(100) & ~disc(95))
    assert (shape.tips, shape.branch_points, shape.components) == (0, 0, 1)
    assert shape.length_px == pytest.approx(math.pi * 195, rel=0.01)
    assert shape.mean_width_px == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize("angle", ANGLES)
def test_a_ragged_edge_and_pinholes_make_no_branches(angle):
    rng = np.random.default_rng(0)
    segments, tips, branch_points = figures(angle)["tree"]
    ragged = strokes(segments, 9).astype(np.uint8)
    rim = np.argwhere(ragged > strokes(segments, 7))
    for y, x in rim[rng.random(len(rim)) < 0.1].tolist():
        cv2.circle(ragged, (x, y), int(rng.integers(1, 3)), 1, -1)
    ragged[strokes(segments, 4) & (rng.random(ragged.shape) < 0.02)] = 0
    shape = measure_trace(ragged > 0)
    assert (shape.tips, shape.branch_points) == (tips, branch_points)
    assert shape.length_px == pytest.approx(total_length(segments), rel=0.03)


def test_a_short_twig_counts_even_on_a_large_patch():
    twigs = strokes([ray(angle, 115) for angle in (20, 140, 260)], 2)
    assert measure_trace(disc(100) | twigs).tips == 3


def test_the_longest_path_lies_within_one_component():
    trace = strokes([*figures(10)["tree"][0], ray(0, 200, np.array([100.0, 20]))], 3)
    shape = measure_trace(trace)
    assert (shape.components, shape.tips) == (2, 7)
    assert shape.longest_path_px == pytest.approx(2 * (100 + 80), rel=0.02)


def test_reach_is_to_the_furthest_pixel():
    trace = strokes([ray(30, 200), ray(200, 120)], 1)
    assert measure_trace(trace).reach_px is None
    assert measure_trace(trace, Calibration(electrode=tuple(CENTRE))).reach_px == pytest.approx(200, abs=1)


@pytest.mark.parametrize("width", [1, 3, 5])
@pytest.mark.parametrize("angle", ANGLES)
def test_a_line_has_dimension_one(angle, width):
    shape = measure_trace(strokes(figures(angle)["line"][0], width))
    assert shape.fractal_dimension == pytest.approx(1, abs=0.05)
    assert shape.fractal_r2 > 0.99


@pytest.mark.parametrize("angle", [0, 20, 45])
def test_a_square_has_dimension_two(angle):
    square = np.zeros((SIDE, SIDE), np.uint8)
    cv2.fillPoly(square, [cv2.boxPoints((CENTRE, (250, 250), angle)).astype(np.int32)], 1)
    assert measure_trace(square > 0).fractal_dimension == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(("side", "zoom"), [(128, 1), (256, 1), (128, 3), (64, 8)])
def test_the_dimension_of_a_sierpinski_triangle(side, zoom):
    triangle = sierpinski(side).repeat(zoom, axis=0).repeat(zoom, axis=1)
    assert measure_trace(triangle).fractal_dimension == pytest.approx(math.log2(3), abs=0.1)


def test_an_empty_mask_gives_zeros_and_no_dimension():
    calibration = Calibration(to_mm=((2, 0, 0), (0, 2, 0), (0, 0, 1)), electrode=(3, 3))
    values = measure_trace(np.zeros((9, 9), bool), calibration).model_dump()
    assert (values.pop("fractal_dimension"), values.pop("fractal_r2")) == (None, None)
    assert set(values.values()) == {0}


@given(SMALL_MASKS)
def test_any_mask_gives_consistent_numbers(mask):
    shape = measure_trace(mask)
    assert shape.area_px == mask.sum()
    assert shape.components == skimage.measure.label(mask).max()
    assert 0 <= shape.longest_path_px <= shape.length_px + 1e-9
    assert all(math.isfinite(value) and value >= 0 for value in shape.model_dump().values() if value is not None)


@pytest.mark.parametrize("blur", [1, 3, 7])
def test_thinning_equals_scikit_image(blur):
    noise = np.random.default_rng(blur).random((90, 120))
    shape = np.pad(cv2.blur(noise, (blur, blur)) > 0.48, 1)
    assert np.array_equal(thin(shape), skimage.morphology.thin(shape))
