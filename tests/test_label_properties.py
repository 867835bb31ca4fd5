"""What holds for any input: parsers refuse clearly, and what is written is read back."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_masks

from ctds.imaging.polygons import trace_polygons
from ctds.label_formats import rle
from ctds.label_formats.writing import encode_label
from label_targets import TARGETS, mutate

masks = arrays(
    np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=24), elements=st.integers(0, 2), fill=st.nothing()
)


@pytest.mark.parametrize("name", TARGETS)
def test_a_changed_file_is_read_or_clearly_refused(name, tmp_path):
    target, rng = TARGETS[name], random.Random(0)
    assert all(target.run(seed, tmp_path) for seed in target.seeds)
    outcomes = [target.run(mutate(rng.choice(target.seeds), rng), tmp_path) for _ in range(80)]
    assert not all(outcomes)


@given(st.lists(st.integers(0, 70_000), min_size=1, max_size=12))
def test_compressed_runs_are_read_as_pycocotools_writes_them(counts):
    packed = coco_masks.frPyObjects({"size": [1, sum(counts)], "counts": counts}, 1, sum(counts))["counts"]
    assert rle.unpack(packed).tolist() == counts


@given(masks, st.sampled_from(["yolo", "labelme"]))
def test_polygons_lose_no_pixel(mask, format):
    written = encode_label(format, mask, ["a", "b"], "x.png")
    assert written.intersection == written.union == np.count_nonzero(mask)


def test_a_net_of_thousands_of_holes_is_one_polygon():
    net = np.ones((3, 6001), np.uint8)
    net[1, 1::2] = 0
    assert len(trace_polygons(net > 0)) == 1
    written = encode_label("yolo", net, ["a"], "x.png")
    assert written.intersection == written.union == net.sum()
