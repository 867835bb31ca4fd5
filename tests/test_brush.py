import base64
import io
import json

import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from label_studio_sdk.converter import brush as sdk

from ctds.errors import InputError
from ctds.label_formats.brush import MAX_RLE_BYTES, decode_brush, encode_brush
from ctds.label_formats.studio_results import results_to_mask

CLASSES = ["dendritic", "clustered"]
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=40)


def sdk_alpha(rle, width, height):
    return sdk.decode_rle(rle).reshape(height, width, 4)[..., 3]


def brush(name, binary, **fields):
    return {
        "type": "brushlabels",
        "value": {"rle": encode_brush(np.array(binary, bool)), "brushlabels": [name]},
    } | fields


def test_a_small_mask_gives_the_editors_bytes():
    binary = np.array([[0, 1, 1], [0, 0, 0]], bool)
    assert encode_brush(binary) == [0, 0, 0, 24, 57, 27, 252, 96, 19, 255, 219, 0]


@given(arrays(bool, SHAPES))
def test_the_sdk_reads_what_we_write(binary):
    height, width = binary.shape
    rle = encode_brush(binary)
    assert np.array_equal(sdk_alpha(rle, width, height), binary * 255)
    assert np.array_equal(decode_brush(rle, width, height), binary)


@given(arrays(np.uint8, SHAPES.map(lambda shape: (*shape, 4))))
def test_we_read_what_the_sdk_writes_with_soft_edges_and_unequal_channels(rgba):
    height, width, _ = rgba.shape
    assert np.array_equal(decode_brush(sdk.encode_rle(rgba.ravel()), width, height), rgba[..., 3] >= 128)


@pytest.mark.parametrize("run", [2, 3, 4, 5, 64, 65, 16383, 16384, 16385, 32768, 50000])
def test_runs_at_the_edge_of_each_width(run):
    binary = (np.arange(2 * run + 1) < run)[None]
    rle = encode_brush(binary)
    assert np.array_equal(sdk_alpha(rle, binary.size, 1) == 255, binary)
    assert np.array_equal(decode_brush(rle, binary.size, 1), binary)


def test_a_literal_block_of_many_values():
    header = f"{8:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    block = "0" + "00" + "111" + "".join(f"{value:08b}" for value in [255, 255, 255, 127, 0, 0, 0, 128])
    rle = np.packbits([int(bit) for bit in header + block]).tolist()
    assert decode_brush(rle, 2, 1).tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("rle", "message"),
    [
        ([], "does not start as"),
        ([0, 0, 0, 24, 57, 27, 252, 96, 19], "ends too soon"),
        ([0, 0, 0, 28, 57, 27, 252, 96, 19, 255, 219, 0], "7 pixels, but the image is 3x2"),
        ([0, 300], "not a list of bytes"),
        (["0"], "not a list of bytes"),
        (bytes(MAX_RLE_BYTES + 1), "the limit is"),
    ],
    ids=range(6),
)
def test_a_damaged_rle_is_refused(rle, message):
    with pytest.raises(InputError, match=message):
        decode_brush(rle, 3, 2)


@given(st.binary(max_size=60))
def test_any_bytes_after_a_count_give_a_mask_or_a_refusal(tail):
    for header in ([0, 0, 0, 24], [0, 0, 0, 24, 57, 27]):
        try:
            assert decode_brush([*header, *tail], 3, 2).shape == (2, 3)
        except InputError as error:
            assert "damaged" in str(error)


def test_a_drawn_region_covers_an_untouched_prelabel():
    results = [
        brush("Dendritic", [[1, 1, 0, 0]], origin="prediction-changed"),
        brush("clustered", [[0, 1, 1, 0]], origin="prediction"),
        {"type": "choices", "value": {"choices": ["anything"]}},
    ]
    assert results_to_mask(results, CLASSES, 4, 1).tolist() == [[1, 1, 2, 0]]


def test_a_polygon_is_in_percent():
    points = [[20, 25], [60, 25], [60, 75], [20, 75]]
    mask = results_to_mask(
        [{"type": "polygonlabels", "value": {"points": points, "polygonlabels": ["clustered"]}}], CLASSES, 10, 8
    )
    expected = np.zeros((8, 10), np.uint8)
    expected[2:6, 2:6] = 2
    assert np.array_equal(mask, expected)


def test_a_bitmask_is_its_alpha():
    png = io.BytesIO()
    PIL.Image.fromarray(np.array([[[255, 0, 0, 127], [0, 0, 0, 128]]], np.uint8)).save(png, "PNG")
    url = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    result = {"type": "bitmasklabels", "value": {"imageDataURL": url, "bitmasklabels": ["dendritic"]}}
    assert results_to_mask([result], CLASSES, 2, 1).tolist() == [[0, 1]]
    with pytest.raises(InputError, match="drawn at 2x1 pixels, but the image is 1x2"):
        results_to_mask([result], CLASSES, 1, 2)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (brush("rust", [[1, 0]]), "class 'rust'"),
        (brush("dendritic", [[1], [0]], original_width=1, original_height=2), "drawn at 1x2"),
        ({"type": "brushlabels", "value": {"brushlabels": ["dendritic"]}}, "value.rle: Field required"),
        ({"type": "bitmasklabels", "value": {"imageDataURL": "x", "bitmasklabels": ["dendritic"]}}, "hold a PNG"),
        ({"type": "polygonlabels", "value": {"points": [[0, 1e9]] * 3, "polygonlabels": ["dendritic"]}}, "points"),
        ("text", "damaged"),
    ],
)
def test_a_bad_region_is_refused(result, message):
    with pytest.raises(InputError, match=message):
        results_to_mask([result], CLASSES, 2, 1)


def test_every_sample_of_the_real_editor(shared):
    samples = shared / "label-studio" / "samples"
    masks = {}
    for path in samples.glob("*.json"):
        tasks = json.loads(path.read_bytes())
        results = (tasks[0] if isinstance(tasks, list) else tasks)["annotations"][0]["result"]
        size = results[0]["original_width"], results[0]["original_height"]
        masks[path.stem] = results_to_mask(results, CLASSES, *size)
        for rle in (result["value"]["rle"] for result in results if result["type"] == "brushlabels"):
            assert np.array_equal(decode_brush(rle, *size), sdk_alpha(rle, *size) >= 128)

    dendritic, clustered = (np.array(PIL.Image.open(samples / f"pushed_{name}.png")) > 0 for name in CLASSES)
    for kind in ("brush", "bitmask"):
        assert np.array_equal(masks[f"{kind}_untouched"], np.where(clustered, 2, dendritic))
        assert masks[f"{kind}_edited"][105, 150] == 1
        assert not masks[f"{kind}_erased_all"].any()
