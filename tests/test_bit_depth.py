import io

import cv2
import numpy as np
import pytest
import tifffile

from ctds.errors import InputError
from ctds.io.frames import read_frames
from ctds.io.images import decode_image, encode_png
from ctds.io.loading import load_image
from ctds.records import Picture
from films import write_video

RAMP = np.linspace(0, 0.8, 64 * 96).reshape(64, 96)


def make_samples(bits, brightness=1.0, shift=0):
    return np.rint(RAMP * brightness * (2**bits - 1)).astype(np.uint16) << shift


def assert_brightness(image, brightness=1.0):
    assert np.abs(np.atleast_3d(image) - RAMP[..., None] * brightness * 255).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pgm"])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_sensor_depth_is_inferred(suffix, bits):
    decoded = decode_image(cv2.imencode(suffix, make_samples(bits))[1].tobytes(), "a")
    assert (decoded.bits, decoded.is_depth_inferred) == (bits, True)
    assert_brightness(decoded.image)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_8_bit_image_shifted_to_a_sensor_depth_keeps_its_brightness(bits):
    assert_brightness(decode_image(encode_png(make_samples(8, shift=bits - 8)), "a").image)


@pytest.mark.parametrize("brightness", [0.01, 0.15])
def test_dark_12_bit_frame_is_not_brightened(brightness):
    assert_brightness(decode_image(encode_png(make_samples(12, brightness)), "a").image, brightness)


@pytest.mark.parametrize(("bits", "brightness"), [(12, 1), (12, 0.2), (10, 0.05), (14, 0.05)])
def test_left_aligned_samples_keep_their_brightness(bits, brightness):
    assert_brightness(decode_image(encode_png(make_samples(bits, brightness, 16 - bits)), "a").image, brightness)


@pytest.mark.parametrize(("bits", "brightness", "shift"), [(8, 1, 0), (10, 0.3, 0), (16, 0.05, 0), (12, 1, 4)])
def test_stated_depth_is_honoured(bits, brightness, shift):
    decoded = decode_image(encode_png(make_samples(bits, brightness, shift)), "a", bits)
    assert (decoded.bits, decoded.is_depth_inferred) == (bits + shift, False)
    assert_brightness(decoded.image, brightness)


def test_stated_depth_below_the_values_is_refused():
    with pytest.raises(InputError, match=r"a\.png holds 12-bit values, above --bit-depth 10"):
        decode_image(encode_png(make_samples(12)), "a.png", 10)


def test_declared_depth_is_used():
    data = io.BytesIO()
    tifffile.imwrite(data, make_samples(14, 0.1), extratags=[(281, "H", 1, 16383)])
    decoded = decode_image(data.getvalue(), "a")
    assert (decoded.bits, decoded.is_depth_inferred) == (14, False)
    assert decode_image(b"P5 1 1 1023 \x01\x00", "a").image[0, 0] == 64


def test_12_bit_colour_keeps_its_precision():
    pixels = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
    assert np.array_equal(decode_image(encode_png(np.rint(pixels * (4095 / 255)).astype(np.uint16)), "a").image, pixels)


def test_stored_depth_outranks_inference(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_png(make_samples(10)))
    assert_brightness(load_image(Picture(tmp_path / "a.png", bits=12)), 0.25)


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("container", ["stack", "gray16le", "native"])
def test_sequence_has_one_depth_and_keeps_its_samples(tmp_path, container, bits):
    brightnesses = [0.02, 1, 0.2]
    pages = [make_samples(bits, brightness) for brightness in brightnesses]
    if container == "stack":
        tifffile.imwrite(path := tmp_path / "a.tif", np.stack(pages), photometric="minisblack")
    else:
        pixel_format = f"gray{bits}le" if container == "native" else container
        path = write_video(tmp_path / "a.mkv", pages, codec="ffv1", pixel_format=pixel_format)
    frames = list(read_frames(path, every=2))  # without the one frame that shows the depth
    assert [frame.bits for frame in frames] == [bits, bits]
    for frame in frames:
        assert_brightness(frame.image, brightnesses[frame.index])
        assert np.array_equal(decode_image(frame.encode(), "a").samples, pages[frame.index])


@pytest.mark.parametrize(("pixel_format", "bits"), [("yuv420p10le", 10), ("yuv444p12le", 12), ("gbrp12le", 12)])
def test_high_bit_depth_colour_video_keeps_its_brightness(tmp_path, pixel_format, bits):
    pixels = np.dstack([make_samples(8).astype(np.uint8)] * 3)
    (frame,) = read_frames(write_video(tmp_path / "a.mkv", [pixels], codec="ffv1", pixel_format=pixel_format))
    assert (frame.bits, frame.is_depth_inferred, frame.samples.dtype) == (bits, False, np.uint16)
    assert_brightness(frame.image)


def test_stated_depth_applies_to_video(tmp_path):
    pages = [make_samples(12, 0.1), make_samples(12)]
    path = write_video(tmp_path / "a.mkv", pages, codec="ffv1", pixel_format="gray16le")
    assert_brightness(list(read_frames(path, bit_depth=14))[1].image, 0.25)
    with pytest.raises(InputError, match="--bit-depth 10"):
        next(read_frames(path, bit_depth=10))
