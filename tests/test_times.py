import io
from datetime import UTC, datetime

import PIL.ExifTags
import PIL.Image
import pytest

import ctds
from ctds.io.images import decode_image
from ctds.io.times import align_times, choose_capture_time, parse_cell_time, time_in_cell, time_in_name

NOON = datetime(2024, 3, 5, 12, tzinfo=UTC).timestamp()


def get_time(file_name, image_format="JPEG", modified=None, **exif_fields):
    exif, data = PIL.Image.Exif(), io.BytesIO()
    exif.update({0x132: modified} if modified else {})
    exif[0x8769] = {PIL.ExifTags.Base[name].value: value for name, value in exif_fields.items()}
    PIL.Image.new("L", (8, 8)).save(data, image_format, exif=exif.tobytes())
    return choose_capture_time(file_name, decode_image(data.getvalue(), file_name))


@pytest.mark.parametrize("image_format", ["JPEG", "TIFF", "PNG"])
def test_original_time_outranks_the_name_which_outranks_the_modification_time(image_format):
    modified, original = "2024:03:05 12:00:30", {"DateTimeOriginal": "2024:03:05 12:00:10", "SubsecTimeOriginal": "25"}
    assert get_time("20240305_120020.x", image_format, modified, **original) == NOON + 10.25
    assert get_time("20240305_120020.x", image_format, modified, ExposureProgram=1) == NOON + 20
    assert get_time("a.x", image_format, modified, ExposureProgram=1) == NOON + 30


def test_blank_original_time_falls_back_to_the_name():
    assert get_time("20240305_120020.jpg", DateTimeOriginal="0000:00:00 00:00:00") == NOON + 20


def test_times_with_and_without_a_zone_are_on_one_clock():
    assert get_time("a.jpg", DateTimeOriginal="2024:03:05 12:00:00", OffsetTimeOriginal="+08:00") == NOON
    assert time_in_name("20240305_121000.jpg") == NOON + 600
    assert time_in_cell("2024-03-05T12:20:00+08:00") == NOON + 1200


def test_change_of_zone_gives_the_elapsed_time():
    cells = ["2024-03-31 01:30+01:00", "2024-03-31 01:40", "2024-03-31 03:30+02:00", "2024-03-31 03:40"]
    times = align_times([parse_cell_time(cell) for cell in cells])
    assert [time - time_in_cell(cells[0]) for time in times] == [0, 600, 3600, 4200]


@pytest.mark.parametrize(("clock", "hours"), [("2.00.00 PM", 2), ("12.00.00 PM", 0), ("12.00.00 AM", -12)])
def test_12_hour_clock_in_a_name(clock, hours):
    assert time_in_name(f"Screenshot 2024-03-05 at {clock}.png") == NOON + hours * 3600


@pytest.mark.parametrize("import_count", [1, 2])
def test_ingest_gives_elapsed_times_across_daylight_saving(tmp_path, import_count):
    (directory := tmp_path / "S1").mkdir()
    with ctds.init(tmp_path / "project") as project:
        for index, (clock, zone) in enumerate([("01:30:00", "+01:00"), ("03:30:00", "+02:00")]):
            exif = PIL.Image.Exif()
            exif[0x8769] = {36867: f"2024:03:31 {clock}", 36881: zone}
            PIL.Image.new("L", (64, 64), 100 + index).save(directory / f"{index}.jpg", exif=exif)
            if index >= 2 - import_count:
                ctds.ingest(project, directory, group_by="dir")
        start = time_in_cell("2024-03-31 01:30")
        assert [image.time - start for image in project.images.all()] == [0, 3600]
