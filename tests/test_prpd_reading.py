"""Pattern files of each kind, as people save them."""

import io
from pathlib import Path, PurePosixPath

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from builders import run, run_json, write
from ctds.errors import InputError
from ctds.io.images import decode_image, encode_png
from ctds.io.tables import encode_table
from ctds.io.walk import Found
from ctds.prpd.grabcut import Preparation, make_grey, make_pattern
from ctds.prpd.plot_area import plot_area
from ctds.prpd.recordings import Matrix, Pulses, read_recording
from ctds.prpd.samples import match_samples
from test_threshold import naive

COUNTS = np.random.default_rng(0).integers(0, 30, (8, 10)) / 2


def read(tmp_path, text):
    return read_recording(write(tmp_path / "a.csv", text.encode()))


def csv(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


def with_axes(corner, amplitudes, counts):
    return [[corner, *range(0, 360, 36)], *([label, *row] for label, row in zip(amplitudes, counts, strict=True))]


def pattern(recording, **settings):
    how = Preparation(**settings)
    return make_pattern(make_grey(recording, how, "a"), how)


@pytest.mark.parametrize(
    "text",
    [
        csv(COUNTS),
        csv(COUNTS, end=",\r\n") + "\r\n\r\n",
        csv(COUNTS, ";").replace(".", ","),
        "\ufeffCell 3\nVoltage\t20\n\n" + csv(COUNTS, "\t"),
        csv([[f"phase {n}" for n in range(10)], *COUNTS]),
        csv(with_axes("", range(8), COUNTS)),
        csv(with_axes("dBm / phase", range(-10, -90, -10), COUNTS[::-1])),
    ],
    ids=["plain", "trailing commas", "decimal commas", "titles", "header", "axes", "falling axis"],
)
def test_a_matrix_comes_out_with_its_largest_amplitude_on_top(tmp_path, text):
    assert np.array_equal(read(tmp_path, text).counts, COUNTS[::-1])


@pytest.mark.parametrize(
    "text",
    [
        "90,1.5\n270,3\n",
        "Phase;Amplitude\n90;1,5\n-90;3\n",
        "Cell 3\ntime,Q (pC),Phase,Phase angle\n10:00,-1.5,L1,90\n10:01,-3,L1,270\n",
        f"phase (rad),amplitude\n{np.pi / 2},1.5\n{3 * np.pi / 2},-3\n",
        f"phase,amplitude\nrad,mV\n{np.pi / 2},-1.5\n{3 * np.pi / 2},-3\n",
        "相位,幅值\n90,1.5\n270,3\n",
        "时间,相位,放电量\n0.1,90,1.5\n0.2,270,3\n",
        "相对时间,相别,视在电荷量,工频相位(度)\n0.1,A,1.5,90\n0.2,A,3,270\n",
    ],
)
def test_a_pulse_list(tmp_path, text):
    pulses = read(tmp_path, text)
    assert pulses.phase == pytest.approx([90, 270])
    assert pulses.amplitude.tolist() == [1.5, 3]


def test_decibels_keep_their_order_in_a_workbook(tmp_path):
    rows = [{"phase": 90, "Amplitude (dBm)": -70}, {"phase": 270, "Amplitude (dBm)": -30}]
    write(tmp_path / "a.xlsx", encode_table(Path("a.xlsx"), rows))
    assert read_recording(tmp_path / "a.xlsx").amplitude.tolist() == [0, 40]


def test_a_count_stands_for_so_many_pulses(tmp_path):
    counted = read(tmp_path, "phase,amplitude,count\n90,1,5\n270,2,1\n")
    assert np.array_equal(pattern(counted, raw=True), pattern(read(tmp_path, "90,1\n" * 5 + "270,2\n"), raw=True))


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("90;1;1.176\n270;2;12\n", [1176, 12]),
        ("90;1,5;1.176\n270;2;2.500\n", [1176, 2500]),
        ("90;1.5;1,176\n270;2;1,200,000\n", [1176, 1200000]),
        ("90;1;1.176\n270;2;0.500\n", [1.176, 0.5]),
        ("90.000;1.000;1.000\n270.000;2.000;12.000\n", [1, 12]),
    ],
)
def test_thousands_separators_in_counts(tmp_path, rows, expected):
    assert read(tmp_path, "phase;amplitude;count\n" + rows).count.tolist() == expected


@pytest.mark.parametrize("axis", [None, [f"{step / 4 + 0.25}".replace(".", ",") for step in range(8)]])
def test_thousands_separators_in_a_matrix(tmp_path, axis):
    counts = (COUNTS * 168).astype(int)
    cells = [[f"{count:,}".replace(",", ".") for count in row] for row in counts]
    text = csv(with_axes("", axis, cells) if axis else cells, ";")
    assert np.array_equal(read(tmp_path, text).counts, counts[::-1])


def test_a_sensor_that_saw_nothing_gives_a_blank_pattern(tmp_path):
    assert not pattern(read(tmp_path, "phase,amplitude\n")).any()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (csv([*COUNTS[:3], COUNTS[3, :9], *COUNTS[4:]]), "ragged: row 4 has 9 values, and most rows have 10"),
        (csv([*COUNTS, [1, "nan", *range(8)]]), "Row 9 .* 'nan'"),
        (csv([[1, "oops", *range(8)], *COUNTS]), "Row 1 .* 'oops'"),
        (csv(-COUNTS), "negative values"),
        (csv(COUNTS[:, :3]), "needs a header"),
        ("phase,amplitude\n90,\n", "Row 2 .* an empty cell"),
        ("phase,amplitude\n90,1,5\n", "decimal mark"),
        ('phase,amplitude\n90,"1,500"\n', "'1,500'"),
        ("90;1.250\n270;2,5\n", "decimal commas, and also '1.250'"),
        ("phase,amplitude,count\n90,1.5,1.176\n270,2,12\n", "'1.176', which may be a fraction or 1176"),
        ("90;850\n270;1.176\n", "may be a fraction or 1176"),
        ("90,-70\n270,-30\n", "its unit"),
        ("1200,90\n800,270\n", "beyond 360"),
        ("3.1,40\n" * 10, "rad"),
        ("file,class\na,b\n", "not a matrix or a pulse list"),
        ("", "not a matrix or a pulse list"),
    ],
)
def test_a_faulty_or_ambiguous_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@given(arrays(np.uint8, (10, 14)), st.floats(0, 0.99))
def test_the_threshold_equals_a_naive_window(grey, sensitivity):
    how = Preparation(height=10, width=14, sensitivity=sensitivity)
    assert np.array_equal(make_pattern(grey, how), 255 * naive(grey, 7, sensitivity))


@given(array_shapes(min_dims=2, max_dims=2, max_side=40).flatmap(lambda shape: arrays(np.uint8, (*shape, 3))))
def test_light_on_dark_equals_dark_on_light(picture):
    assert np.array_equal(pattern(picture, height=16, width=16), pattern(~picture, height=16, width=16))


def test_a_higher_sensitivity_keeps_less():
    matrix = Matrix(np.random.default_rng(0).geometric(0.2, (100, 100)) - 1.0)
    kept = [np.count_nonzero(pattern(matrix, sensitivity=value)) for value in (0.1, 0.3, 0.5)]
    assert kept[0] > kept[1] > kept[2] > 0


def test_the_three_kinds_put_a_pulse_in_the_same_place():
    counts, picture = np.zeros((500, 500)), np.full((1000, 1000), 255, np.uint8)
    counts[82, 377] = 7
    picture[164, 755] = 0
    for recording in (Pulses(np.array([271.0]), np.array([5.0])), Matrix(counts), picture):
        assert np.argwhere(pattern(recording)).tolist() == [[16, 75]]


def test_faint_noise_is_not_stretched_into_a_pattern():
    assert not pattern(np.random.default_rng(0).integers(245, 256, (100, 100), np.uint8)).any()


def chart():
    """Transparent, with a legend and ticks outside a plot that spans (60, 40) to (380, 260)."""
    picture = PIL.Image.new("RGBA", (400, 300))
    draw = PIL.ImageDraw.Draw(picture)
    draw.line([(60, 40), (60, 268)], "black")
    draw.line([(52, 260), (380, 260)], "black")
    draw.rectangle((150, 5, 200, 20), "red")
    draw.ellipse((297, 92, 303, 98), "red")
    data = io.BytesIO()
    picture.save(data, "PNG")
    return decode_image(data.getvalue(), "chart").image


@pytest.mark.parametrize("crop", ["auto", (0.155, 0.133, 0.95, 0.863)])
def test_cropping_leaves_only_the_pulses(crop):
    assert np.abs(np.argwhere(pattern(chart(), crop=crop)) - (25, 75)).max() <= 3


def test_a_picture_without_axes_is_not_cropped_by_guesswork():
    with pytest.raises(InputError, match="no axes"):
        plot_area(chart()[:250, 70:], "auto", "a")


@pytest.mark.parametrize(
    "names",
    [
        ("tip/a1_UHF.png", "tip/A1-optical.csv", "tip/a1 ultrasound.png"),
        ("tip/uhf_a1.png", "tip/opt_a1.png", "tip/AE_a1.png"),
        ("tip/a1/uhf.png", "tip/a1/optical.png", "tip/a1/acoustic.png"),
        ("tip/uhf/a1.png", "tip/optical/a1.png", "tip/ultrasonic/a1.png"),
        ("UHF/tip/a1.png", "Optical/tip/a1.png", "Ultrasonic/tip/a1.png"),
        ("tip/cellUHF1.png", "tip/cellOptical1.png", "tip/cell超声1.png"),
    ],
)
def test_sources_are_matched_by_name(names):
    found = [Found(Path(name), PurePosixPath(name), name) for name in (*names, "tip/option.png")]
    (fused, other), refused = match_samples(found)
    assert [fused.files[source].source for source in ("uhf", "optical", "ultrasonic")] == list(names)
    assert (fused.name.parts[0], list(other.files), refused) == ("tip", ["pattern"], [])


def test_a_preview_draws_the_good_files_and_is_no_input_itself(tmp_path):
    write(tmp_path / "a.png", encode_png(chart()))
    write(tmp_path / "b.csv", csv(COUNTS).encode())
    write(tmp_path / "c.csv", b"90,1\n270,2\n")
    write(tmp_path / "d.csv", b"notes")
    for _ in range(2):
        result = run_json("prpd", "preview", tmp_path, "--out", tmp_path, "--crop", "auto", status=1)
        assert [Path(file).name for file in result["files"]] == ["a.steps.png", "b.steps.png", "c.steps.png"]
    assert PIL.Image.open(result["files"][0]).width > 5 * 300
    assert "--crop cannot be" in run("prpd", "preview", tmp_path, "--out", "x", "--crop", "9,9,90,90", status=1).output


def test_every_public_file_shows_a_pattern(shared):
    files = [file for file in (shared / "data/prpd").rglob("*") if file.suffix in (".png", ".csv")]
    assert len(files) == 135
    for file in files:
        filled = np.mean(pattern(read_recording(file), crop="auto" if "charts" in file.parts else None) > 0)
        assert 0.001 < filled < 0.6, file
