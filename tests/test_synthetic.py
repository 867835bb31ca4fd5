from itertools import pairwise

import cv2
import numpy as np
import pytest

from ctds.imaging.ahe import to_grey
from ctds.synthetic.specimens import KINDS, grow_specimen


def film(seed, kind, frames=8, size=(160, 128), **options):
    return list(grow_specimen(np.random.default_rng(seed), kind, frames, size, **options))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_a_trace_starts_from_nothing_and_only_grows(kind, seed):
    masks = [mask for _, mask in film(seed, kind)]
    assert [mask.any() for mask in masks] == [False] * 2 + [True] * 6
    assert all((earlier <= later).all() for earlier, later in pairwise(masks))
    assert masks[-1].sum() > 1.5 * masks[2].sum()


@pytest.mark.parametrize("kind", KINDS)
def test_the_mask_is_where_the_board_charred(kind):
    (before, _), *_, (after, mask) = film(0, kind, size=(320, 256))
    kept = to_grey(after) / np.maximum(to_grey(before), 1)
    assert np.median(kept[mask]) < 0.5
    assert np.mean(mask[kept < 0.4]) > 0.9


def test_dendritic_traces_are_thin_and_clustered_ones_thick():
    for seed in range(3):
        thin, thick = (
            cv2.distanceTransform(film(seed, kind, 1, (640, 512))[0][1].view(np.uint8), cv2.DIST_L2, 5)
            for kind in KINDS
        )
        assert np.median(thin[thin > 0]) < 1.5
        assert thick.max() > 10


@pytest.mark.parametrize(
    ("frames", "share", "empty"), [(10, 0, 0), (10, 0.7, 7), (10, 1, 10), (1, 0.2, 0), (2, 0.9, 1)]
)
def test_the_share_of_empty_frames(frames, share, empty):
    assert sum(not mask.any() for _, mask in film(1, "clustered", frames, empty_share=share)) == empty


@pytest.mark.parametrize("size", [(32, 24), (97, 201), (400, 50)])
@pytest.mark.parametrize("kind", KINDS)
def test_any_size_in_grey_or_colour(kind, size):
    for colour in (True, False):
        image, mask = film(2, kind, 2, size, colour=colour)[-1]
        assert (image.dtype, image.shape) == (np.uint8, (*size[::-1], 3) if colour else size[::-1])
        assert (mask.dtype, mask.shape, mask.any()) == (bool, size[::-1], True)


def test_a_seed_decides_the_specimen_and_no_two_frames_are_equal():
    one, again, other = (np.stack([image for image, _ in film(seed, "dendritic")]) for seed in (3, 3, 4))
    assert np.array_equal(one, again)
    assert np.abs(one[0] - other[0].astype(int)).mean() > np.abs(one[0] - one[1].astype(int)).mean() > 1
