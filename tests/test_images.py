import io
import itertools
import operator
import shutil
import struct
import subprocess
import sys
import zlib
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from ctds.arrays import IGNORE
from ctds.errors import InputError, ProjectError
from ctds.io.frames import MEDIA_SUFFIXES
from ctds.io.images import decode_image, encode_jpeg, encode_png, read_image_bytes
from ctds.io.loading import load_image, load_label
from ctds.io.masks import PALETTE, encode_mask, read_mask
from ctds.io.walk import find_files, scan_files
from ctds.records import Ahe, Example, Picture

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")

NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)


def encode_image(pixels, image_format, **settings):
    data = io.BytesIO()
    (pixels if isinstance(pixels, PIL.Image.Image) else PIL.Image.fromarray(pixels)).save(
        data, image_format, **settings
    )
    return data.getvalue()


def make_exif(orientation):
    tags = PIL.Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("image_format", ["PNG", "BMP", "TIFF", "WEBP", "PPM"])
def test_lossless_files_give_their_pixels_in_rgb_order(image_format):
    decoded = decode_image(encode_image(NOISE, image_format, lossless=True), "a")
    assert np.array_equal(decoded.image, NOISE)
    assert (decoded.bits, decoded.time, decoded.orientation) == (8, None, 1)


def test_encoding_keeps_the_colours():
    red = np.full((8, 8, 3), (200, 30, 10), np.uint8)
    assert np.array_equal(PIL.Image.open(io.BytesIO(encode_png(NOISE))), NOISE)
    assert np.allclose(PIL.Image.open(io.BytesIO(encode_jpeg(red, 95))), red, atol=3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_orientation_is_applied_once(image_format, orientation):
    stored = PIL.Image.open(io.BytesIO(encode_image(NOISE, image_format))).convert("RGB").copy()
    stored.info["exif"] = make_exif(orientation).tobytes()
    decoded = decode_image(encode_image(NOISE, image_format, exif=make_exif(orientation)), "a")
    assert np.array_equal(decoded.image, PIL.ImageOps.exif_transpose(stored))
    assert decoded.orientation == orientation


@pytest.mark.parametrize("pixels", [NOISE, NOISE[..., 0]], ids=["colour", "grey"])
def test_a_deep_tiff_is_turned_once(pixels):
    data = io.BytesIO()
    tifffile.imwrite(data, pixels.astype(np.uint16) * 257, extratags=[(274, "H", 1, 6)])
    assert np.array_equal(decode_image(data.getvalue(), "a").image, np.rot90(pixels, -1))


def test_broken_exif_does_not_lose_the_picture():
    assert (
        decode_image(encode_image(NOISE, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"), "a").image.shape == NOISE.shape
    )


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_transparency_lies_over_white(depth):
    full = np.iinfo(depth).max
    pixels = np.array([[[0, 0, full, full], [0, 0, full, 0], [0, 0, full, full // 5]]], depth)
    image = decode_image(cv2.imencode(".png", pixels)[1].tobytes(), "a").image
    assert image.tolist() == [[[255, 0, 0], [255, 255, 255], [255, 204, 204]]]


def test_cmyk_and_palette_give_their_colours():
    assert decode_image(encode_image(PIL.Image.new("CMYK", (1, 1), (0, 255, 255, 0)), "TIFF"), "a").image.tolist() == [
        [[255, 0, 0]]
    ]
    assert decode_image(encode_mask(np.array([[1]], np.uint8)), "a").image.tolist() == [[list(PALETTE[1])]]


def test_a_bmp_with_unusual_bit_masks():
    header = struct.pack("<2sI4xIIiiHHI20x3I", b"BM", 74, 66, 40, 1, 2, 1, 32, 3, 0xFF000000, 0xFF0, 0xFF0000)
    assert decode_image(header + struct.pack("<2I", 0x01030020, 0xFF000000), "a").image.tolist() == [
        [[255, 0, 0]],
        [[1, 2, 3]],
    ]


def test_avif_is_upright():
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[:, :16] = 200
    decoded = decode_image(encode_image(pixels, "AVIF", exif=make_exif(6), quality=100), "a")
    assert np.allclose(decoded.image.reshape(48, 32, -1), np.rot90(pixels, -1), atol=3)


def test_heic_is_upright_and_has_its_time():
    """The fixture is 96x64, red on the left and blue on the right, with EXIF orientation 6."""
    data = (Path(__file__).parent / "fixtures" / "rotated.heic").read_bytes()
    decoded = decode_image(data, "a")
    assert decoded.image.shape == (96, 64, 3)
    assert np.allclose(decoded.image[[10, 80], 30], [(200, 30, 10), (20, 60, 220)], atol=4)
    assert decoded.time == datetime(2024, 3, 5, 15, tzinfo=UTC).timestamp()
    with pytest.raises(InputError, match="damaged"):
        decode_image(data[:-40], "a")


@pytest.mark.parametrize(("byte_count", "message"), [(17_000_000, "120 megapixels"), (1_000_000_001, "1 GB")])
def test_oversized_file_is_refused_before_it_is_read(tmp_path, byte_count, message):
    with (tmp_path / "a.bmp").open("wb") as file:
        file.write(struct.pack("<2sI4xIIiiHH24x", b"BM", 0, 54, 40, 45_000, 45_000, 1, 24))
        file.truncate(byte_count)
    with pytest.raises(InputError, match=message):
        read_image_bytes(tmp_path / "a.bmp")


@pytest.mark.parametrize("image_format", ["BMP", "TIFF"])
def test_large_valid_file_is_read_whole(tmp_path, image_format):
    data = encode_image(np.zeros((4100, 4100), np.uint8), image_format)
    (tmp_path / "a").write_bytes(data)
    assert read_image_bytes(tmp_path / "a") == data


def test_ingesting_png_imports_no_other_decoder(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_png(NOISE))
    script = "import ctds, sys; ctds.ingest(ctds.init('project'), 'a.png'); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert {"cv2", "av", "tifffile", "pi_heif"} & set(result.stdout.split()) == {"cv2"}


def test_floating_point_is_refused_with_the_fix():
    with pytest.raises(InputError, match="8 or 16 bits"):
        decode_image(encode_image(np.zeros((2, 2), np.float32), "TIFF"), "a")


@pytest.mark.parametrize("image_format", ["PNG", "JPEG", "BMP", "TIFF", "WEBP"])
def test_a_truncated_file_is_refused_by_name_and_quietly(image_format, capfd):
    data = encode_image(NOISE, image_format)
    for cut in (0, 10, len(data) * 3 // 4):
        with pytest.raises(InputError, match=r"试样 1\.x"):
            decode_image(data[:cut], "试样 1.x")
    assert capfd.readouterr().err == ""


def test_a_png_chunk_longer_than_its_file_never_reaches_the_decoder(monkeypatch):
    monkeypatch.delattr("cv2.imdecode")
    data = encode_image(NOISE, "PNG")
    with pytest.raises(InputError, match="damaged"):
        decode_image(data[:-12] + b"\xf9" + data[-11:], "a.png")


@pytest.mark.parametrize("image_format", ["PNG", "JPEG"])
def test_an_interrupted_copy_is_refused(image_format):
    data = encode_image(NOISE, image_format)
    with pytest.raises(InputError, match="damaged"):
        decode_image(data[:-200] + bytes(4000), "a")


@pytest.mark.parametrize("side", [12_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    data = bytearray(encode_png(NOISE))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(InputError, match="megapixels"):
        decode_image(bytes(data), "a")


SMALL = [
    encode_image(NOISE[:4, :4], image_format)
    for image_format in ("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF", "PPM", "AVIF")
]


@given(st.sampled_from(SMALL), st.integers(0, 200), st.integers(0, 255))
def test_a_changed_byte_gives_an_image_or_a_refusal(data, index, value):
    data = bytearray(data)
    data[index % len(data)] = value
    try:
        assert decode_image(bytes(data), "a").image.dtype == np.uint8
    except InputError as error:
        assert str(error).startswith("a ")


def test_every_public_sample_shows_what_pillow_shows(shared):
    found = find_files([shared / "data" / "format-samples"], MEDIA_SUFFIXES)
    assert len(found) > 200
    for file in found:
        decoded = decode_image(file.path.read_bytes(), file.source)
        shown = PIL.ImageOps.exif_transpose(PIL.Image.open(str(file.path).replace("rgb32bf", "rgb24")))
        if shown.mode.startswith("I"):
            expected = np.atleast_3d(np.array(shown) * (255 / (2**decoded.bits - 1)))
        else:
            white = PIL.Image.new("RGBA", shown.size, "white")
            expected = np.array(PIL.Image.alpha_composite(white, shown.convert("RGBA")), float)[..., :3]
        assert np.abs(np.atleast_3d(decoded.image) - expected).max() <= 2, file.source


def test_masks_come_back_exactly(tmp_path):
    mask = NOISE[..., 0]
    (tmp_path / "m.png").write_bytes(encode_mask(mask))
    assert np.array_equal(read_mask(tmp_path / "m.png"), mask)
    with pytest.raises(ProjectError, match="ctds check"):
        read_mask(tmp_path / "gone.png")


def test_loading_enhances_once_and_ignores_the_exclusion(tmp_path):
    image, label, excluded = (tmp_path / name for name in ("图.png", "label.png", "excluded.png"))
    image.write_bytes(encode_png(NOISE // 4))
    label.write_bytes(encode_mask(np.array([[1, 1, 0, 0]], np.uint8)))
    excluded.write_bytes(encode_mask(np.array([[0, 1, 1, 0]], np.uint8)))
    assert not np.array_equal(load_image(Picture(image), Ahe()), NOISE // 4)
    assert np.array_equal(load_image(Picture(image, enhanced=True), Ahe()), NOISE // 4)
    assert load_label(Example(Picture(image, exclusion=excluded), label, "g")).tolist() == [[1, IGNORE, IGNORE, 0]]


def test_the_walk_is_natural_and_passes_over_litter(tmp_path):
    expected = ["试样 2/f2.PNG", "试样 2/f10.png", "试样 10/f2.png"]
    for name in [*expected, "._f2.png", "Thumbs.db", "notes.txt", "__MACOSX/f.png", ".ctds/images/a.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = find_files([tmp_path, tmp_path / "试样 10", tmp_path / "Thumbs.db"], MEDIA_SUFFIXES)
    assert [str(file.relative) for file in found] == expected
    with pytest.raises(InputError, match="does not exist"):
        find_files([tmp_path / "gone"], MEDIA_SUFFIXES)


def test_scan_counts_each_skipped_file_once(tmp_path):
    for name in "a.png", "b.CINE", "c.cine", "README", "named.raw", ".hidden.txt":
        (tmp_path / name).touch()
    scan = scan_files([tmp_path, tmp_path, tmp_path / "named.raw"], MEDIA_SUFFIXES)
    assert [file.path.name for file in scan.files] == ["a.png", "named.raw"]
    assert scan.skipped_suffixes == {".cine": 2, "": 1}


@pytest.mark.skipif(sys.platform != "linux", reason="needs long paths and symbolic links")
def test_scan_handles_1100_levels_and_a_cycle(tmp_path):
    directories = list(itertools.accumulate(["d"] * 1100, operator.truediv, initial=tmp_path))[1:]
    for directory in directories:
        directory.mkdir()
    (directories[-1] / "a.png").touch()
    (directories[5] / "link").symlink_to(directories[2])
    try:
        assert [file.path for file in find_files([tmp_path], MEDIA_SUFFIXES)] == [directories[-1] / "a.png"]
    finally:
        shutil.rmtree(directories[0])
