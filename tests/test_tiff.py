import io

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from ctds.errors import InputError
from ctds.io.frames import is_sequence, read_frames
from ctds.io.images import decode_image
from films import film, stills

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
PLANES = np.random.default_rng(1).integers(0, 256, (6, 24, 40), np.uint8)


def encode_tiff(values, **options):
    data = io.BytesIO()
    tifffile.imwrite(data, values, **options)
    return data.getvalue()


def read_until_error(path, message):
    frames = []
    with pytest.raises(InputError, match=message):
        frames.extend(read_frames(path))
    return frames


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
@pytest.mark.parametrize(
    "options",
    [
        {"planarconfig": "separate"},
        {"planarconfig": "separate", "compression": "lzw"},
        {"compression": "zlib", "predictor": True, "tile": (16, 16)},
        {"compression": "packbits", "byteorder": ">"},
        {"compression": "zstd", "bigtiff": True},
    ],
)
def test_every_layout_gives_the_same_pixels(options, scale):
    values = PIXELS.transpose(2, 0, 1) if "planarconfig" in options else PIXELS
    assert np.array_equal(decode_image(encode_tiff(values * scale, photometric="rgb", **options), "a").image, PIXELS)


@pytest.mark.parametrize("mode", ["1", "LA", "P", "RGBA", "CMYK"])
def test_every_mode_shows_what_pillow_shows(mode):
    image, data = PIL.Image.fromarray(np.dstack([PIXELS, PLANES[0]])), io.BytesIO()
    image = image.convert("RGB").convert(mode) if mode == "P" else image.convert(mode)
    image.save(data, "TIFF", tiffinfo={274: 6})
    expected = PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    decoded = np.atleast_3d(decode_image(data.getvalue(), "a").image)
    assert np.abs(decoded - np.rot90(np.array(expected, int)[..., :3], -1)).max() <= 1


def test_white_is_zero_and_packed_samples():
    assert np.array_equal(decode_image(encode_tiff(PLANES[0], photometric="miniswhite"), "a").image, ~PLANES[0])
    assert decode_image(encode_tiff(np.full((2, 2), 256, np.uint16), bitspersample=10), "a").image[0, 0] == 64


@pytest.mark.parametrize(
    ("options", "expected_times"),
    [
        ({}, [None] * 6),
        ({"truncate": True}, [None] * 6),
        ({"imagej": True, "metadata": {"axes": "TYX", "finterval": 2}}, [0, 2, 4, 6, 8, 10]),
        (
            {"imagej": True, "truncate": True, "metadata": {"axes": "TYX", "finterval": 1, "tunit": "min"}},
            [0, 60, 120, 180, 240, 300],
        ),
        ({"ome": True, "metadata": {"axes": "TYX", "TimeIncrement": 0.5}}, [0, 0.5, 1, 1.5, 2, 2.5]),
        ({"ome": True, "metadata": {"axes": "TYX", "Plane": {"DeltaT": [1, 2, 4, 8, 9, 10]}}}, [0, 1, 3, 7, 8, 9]),
    ],
)
def test_stack_gives_every_plane_with_its_time(tmp_path, options, expected_times):
    tifffile.imwrite(path := tmp_path / "试样.tif", PLANES, **options)
    frames = list(read_frames(path))
    assert is_sequence(path)
    assert np.array_equal([frame.image for frame in frames], PLANES)
    assert [frame.time for frame in frames] == expected_times
    assert [frame.time for frame in read_frames(path, fps=4, every=2)] == [0, 0.5, 1]


@pytest.mark.parametrize("dialect", ["imagej", "ome"])
def test_channels_of_a_hyperstack_share_their_time(tmp_path, dialect):
    tifffile.imwrite(tmp_path / "a.tif", PLANES.reshape(3, 2, 24, 40), metadata={"axes": "TCYX"}, **{dialect: True})
    assert [frame.time for frame in read_frames(tmp_path / "a.tif", fps=1)] == [0, 0, 1, 1, 2, 2]


def test_imagej_composite_is_one_colour_image(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", PIXELS.transpose(2, 0, 1), imagej=True, metadata={"mode": "composite"})
    assert not is_sequence(path)
    assert np.array_equal(decode_image(path.read_bytes(), "a").image, PIXELS)


@pytest.mark.parametrize("thumbnail_index", [0, 1])
def test_thumbnail_is_not_a_frame(tmp_path, thumbnail_index):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as writer:
        for is_thumbnail in (index == thumbnail_index for index in range(2)):
            writer.write(PIXELS[::4, ::4] if is_thumbnail else PIXELS, subfiletype=int(is_thumbnail))
    assert not is_sequence(path)
    assert np.array_equal(decode_image(path.read_bytes(), "a").image, PIXELS)


def test_long_stack_gives_keyframes(tmp_path):
    pages = [frame[..., 1] for frame in film(0, next(stills(0, 4, (320, 256))), 26, ["flicker"])]
    tifffile.imwrite(tmp_path / "a.tif", np.stack(pages))
    assert [frame.index for frame in read_frames(tmp_path / "a.tif")] == [0, 26, 52, 78, 103]


@pytest.mark.parametrize("layout", ["interleaved", "imagej"])
@pytest.mark.parametrize("page_count", [1, 4])
def test_truncated_stack_gives_its_intact_pages_and_an_error(tmp_path, layout, page_count):
    with tifffile.TiffWriter(path := tmp_path / "a.tif", imagej=layout == "imagej") as writer:
        for values in [PLANES] if layout == "imagej" else PLANES:
            writer.write(values)
    with tifffile.TiffFile(path) as tiff:
        cut_offset = tiff.pages[page_count].dataoffsets[0] + 100
    path.write_bytes(path.read_bytes()[:cut_offset])
    assert is_sequence(path)
    frames = read_until_error(path, rf"Page {page_count + 1} of .*a\.tif")
    assert np.array_equal([frame.image for frame in frames], PLANES[:page_count])


SMALL_FILES = [
    encode_tiff(PIXELS[:4, :4].astype(np.uint16), compression="lzw", predictor=True, metadata=None),
    encode_tiff(PLANES[:2, :4, :4], imagej=True),
    encode_tiff(PLANES[0, :4, :4], tile=(16, 16), bigtiff=True, metadata=None),
]


@given(st.sampled_from(SMALL_FILES), st.integers(0, 400), st.integers(0, 255))
def test_changed_byte_gives_an_image_or_an_input_error(data, index, value):
    data = bytearray(data)
    data[index % len(data)] = value
    try:
        assert decode_image(bytes(data), "a").image.dtype == np.uint8
    except InputError as error:
        assert str(error).startswith("a ")
