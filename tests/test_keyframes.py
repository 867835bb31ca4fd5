import weakref

import cv2
import numpy as np
import pytest

from ctds.imaging.keyframes import DEFAULT_CONFIG, select_keyframes
from films import film, stills

SIZE = (320, 256)


@pytest.fixture(scope="module")
def states():
    return next(stills(0, 4, SIZE))


def select_indices(frames, step=1):
    return [index for index, _ in select_keyframes(enumerate(frames), lambda frame: frame[1], step)]


def make_texture(seed, width=320):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(256, width)), (0, 0), 3)
    return (170 + 8 * noise / noise.std()).astype(np.uint8)


@pytest.mark.parametrize("trace_class", ["dendritic", "clustered"])
def test_each_state_is_kept_once_with_the_last_frame(trace_class):
    states = next(stills(1, 4, SIZE, trace_class))
    assert select_indices(film(1, states, 12, ["flicker"])) == [0, 12, 24, 36, 47]


@pytest.mark.parametrize(("nuisance", "max_count"), [("flicker", 2), ("flashes", 3), ("tremor", 2), ("bubbles", 8)])
def test_nuisances_are_not_changes(states, nuisance, max_count):
    # The first frame has a flash. What one of fifteen bubbles hid is new when it shows, and a slow one may count.
    assert len(select_indices(film(2, states[2:3], 80, [nuisance]))) <= max_count


@pytest.mark.parametrize("value", [70, 255])
def test_hairline_on_a_full_frame_is_a_change(value):
    background = np.full((1024, 1280), 170, np.uint8)
    marked = background.copy()
    marked[500, 600:640] = value
    assert select_indices([background] * 8 + [marked] * 8) == [0, 8, 15]


@pytest.mark.parametrize("amplitude", [2, 10])
def test_camera_shake_hides_no_state(states, amplitude):
    rng = np.random.default_rng(0)
    matrices = (np.hstack([np.eye(2), rng.uniform(-amplitude, amplitude, (2, 1))]) for _ in range(120))
    frames = (
        cv2.warpAffine(frame, matrix, SIZE, borderMode=cv2.BORDER_REFLECT)
        for frame, matrix in zip(film(0, states, 30, ["flicker"]), matrices, strict=True)
    )
    indices = select_indices(frames)
    assert (indices[0], indices[-1]) == (0, 119)
    assert {index // 30 for index in indices if index % 30 < 10} == {0, 1, 2, 3}
    assert len(indices) <= 12


@pytest.mark.parametrize(("speed", "step"), [(4, 4), (16, 5), (150, 1)])
def test_pan_is_covered_without_gaps(speed, step):
    wall = make_texture(0, 2000)
    indices = select_indices((wall[:, x : x + 320] for x in range(0, 1681, speed)), step)
    assert max(np.diff(indices)) * speed <= 200
    assert len(indices) <= 30


def test_each_scene_is_kept():
    scenes = [make_texture(0), make_texture(1), make_texture(2, 200)]
    assert select_indices(scenes[index // 10] for index in range(30)) == [0, 10, 20, 29]
    assert select_indices(make_texture(seed) for seed in range(12)) == list(range(12))


def test_sensor_noise_is_not_a_new_scene():
    rng = np.random.default_rng(0)
    assert select_indices(rng.normal(60, 5, (256, 320)).astype(np.uint8) for _ in range(40)) == [0, 39]


@pytest.mark.parametrize(("frame_count", "expected"), [(0, []), (1, [0]), (4, [0, 1, 2, 3]), (23, [0, 22])])
def test_short_and_static_videos(frame_count, expected):
    assert select_indices([make_texture(0)] * frame_count, step=4) == expected


def test_memory_does_not_grow_with_the_video(states):
    references = []

    def generate_frames():
        for frame in film(0, states, 15):
            references.append(weakref.ref(frame))
            assert sum(reference() is not None for reference in references) <= 3 * DEFAULT_CONFIG.growth.window_size
            yield frame

    assert sum(1 for _ in select_keyframes(generate_frames(), lambda frame: frame)) >= 4
