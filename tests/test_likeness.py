import numpy as np
import pytest

from ctds.grouping.fingerprints import compute_appearance_vectors, find_near_duplicates, fingerprint
from ctds.grouping.neighbour_index import NeighbourIndex
from likeness_pools import TRANSFORMS, make_sequences


@pytest.mark.parametrize("background", ["own", "same", "plain"])
def test_a_copy_is_a_near_duplicate_but_a_grown_or_other_trace_is_not(background):
    frames = make_sequences(np.random.default_rng(0), 2, 5, background=background)
    image = frames[2].image
    others = [image, TRANSFORMS["shift, gain and JPEG"](image), frames[0].image, frames[4].image, frames[7].image]
    found = find_near_duplicates(fingerprint(image).data, [fingerprint(other).data for other in others])
    assert found.tolist() == [True, True, False, False, False]


def test_trace_and_brightness():
    image = np.full((1024, 1280), 153, np.uint8)
    empty = fingerprint(image)
    assert (empty.trace, empty.brightness) == (0, pytest.approx(0.6))
    image[500:508, 300:900] = 30
    assert 0.002 < fingerprint(image).trace < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 2, 3), (40, 50, 3), (700, 900)])
def test_any_image_has_a_small_fingerprint(shape):
    data = fingerprint(np.random.default_rng(0).integers(0, 256, shape, np.uint8)).data
    assert len(data) < 8000
    assert find_near_duplicates(data, [data]).tolist() == [True]


def test_appearance_is_closer_within_a_sequence_than_between_two():
    vectors = compute_appearance_vectors(
        [fingerprint(photo.image).data for photo in make_sequences(np.random.default_rng(0), 2, 2)]
    )
    assert np.linalg.norm(vectors[0] - vectors[1]) < np.linalg.norm(vectors[0] - vectors[2])
    assert compute_appearance_vectors([]).shape == (0, vectors.shape[1])


def test_the_index_finds_twins_among_more_vectors_than_one_cell_holds():
    rng = np.random.default_rng(0)
    vectors = np.tile(rng.standard_normal((5000, 256), np.float32), (2, 1))
    vectors += 0.3 * rng.standard_normal(vectors.shape, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    pairs = NeighbourIndex(vectors).find_pairs(np.ones(10_000, bool), np.arange(10_000), 1, 0.5)
    assert all(b == a + 5000 for a, b in pairs)
    assert len(pairs) > 4950
