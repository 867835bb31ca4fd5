import cv2
import numpy as np
import pytest

from ctds.imaging.guess import classify_components, guess_trace
from ctds.synthetic.specimens import KINDS, grow_specimen
from drawn_shapes import disc, figures, strokes

CLASSES = ("dendritic", "clustered")


def dice(guess, truth):
    return 2 * (guess & truth).sum() / (guess.sum() + truth.sum())


def on_board(trace, darkness=0.7):
    """Under light that falls to a third across the frame, with sensor noise."""
    board = np.linspace(210, 70, trace.shape[1]) * (1 - darkness * trace)
    return (board + np.random.default_rng(0).normal(0, 3, trace.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("colour", [True, False])
@pytest.mark.parametrize(("kind", "least"), [("dendritic", 0.7), ("clustered", 0.85)])
def test_generated_traces_are_found_and_classed(kind, least, colour):
    frames = [next(grow_specimen(np.random.default_rng(seed), kind, 1, (480, 384), colour)) for seed in range(4)]
    masks = np.stack([classify_components(guess_trace(image), CLASSES, None) for image, _ in frames])
    assert dice(masks == KINDS.index(kind) + 1, np.stack([truth for _, truth in frames])) > least


def test_the_rig_and_oil_stains_alone_seldom_give_a_pre_label():
    sizes = [(160, 128), (320, 256), (480, 384)] * 8
    films = (
        grow_specimen(np.random.default_rng(n), "dendritic", 1, size, empty_share=1) for n, size in enumerate(sizes)
    )
    assert sum(guess_trace(next(film)[0]).any() for film in films) <= 2


@pytest.mark.parametrize("width", [1, 3, 9, 15, 25, 60])
def test_any_width_under_uneven_light(width):
    truth = strokes(figures(20)["tree"][0], width)
    assert dice(guess_trace(on_board(truth)), truth) > 0.85


def test_a_straight_trace_across_the_frame_is_no_fixture():
    truth = np.zeros((256, 320), bool)
    truth[120:123, 5:315] = True
    assert dice(guess_trace(on_board(truth)), truth) > 0.9


def test_a_patch_that_fills_half_the_frame():
    assert dice(guess_trace(on_board(disc(190), darkness=0.85)), disc(190)) > 0.95


def test_a_large_photograph_is_guessed_at_its_full_size():
    truth = cv2.resize(strokes(figures(20)["tree"][0], 3).view(np.uint8), (2401, 1803)) > 0
    assert dice(guess_trace(on_board(truth)), truth) > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (2, 700), (700, 1), (64, 64, 3), (300, 300)])
@pytest.mark.parametrize("level", [0, 3, 128, 255])
def test_a_blank_frame_gets_an_empty_pre_label(shape, level):
    for noise in (0, 6):
        image = np.random.default_rng(0).normal(level, noise, shape).clip(0, 255).astype(np.uint8)
        guess = guess_trace(image)
        assert (guess.shape, guess.dtype, guess.any()) == (shape[:2], bool, False)


@pytest.mark.parametrize(
    ("classes", "hint", "thin", "thick"),
    [
        (CLASSES, None, 1, 2),
        (CLASSES, 2, 2, 2),
        (("crack",), None, 1, 1),
        (("Clustered", "bubble", "Dendritic"), None, 3, 1),
        (("clustered", "tree"), None, 2, 1),
        (("树枝状", "团簇状"), None, 1, 2),
    ],
)
def test_a_class_comes_from_the_hint_or_the_thickness(classes, hint, thin, thick):
    branch, patch = strokes(figures(0)["tee"][0], 5), np.roll(disc(40), -150, axis=0)
    assert np.array_equal(classify_components(branch | patch, classes, hint), branch * thin + patch * thick)


def test_a_fragment_takes_the_class_of_most_of_the_trace():
    trace = strokes(figures(0)["tee"][0], 5) | np.roll(disc(5), -150, axis=0)
    assert np.array_equal(classify_components(trace, CLASSES, None), trace)
