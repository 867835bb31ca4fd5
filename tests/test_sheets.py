import csv
import io
from datetime import UTC, datetime
from pathlib import PurePosixPath

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctds.errors import InputError
from ctds.io import tables
from ctds.io.sheets import Row, read_sheet
from ctds.io.tables import encode_table, unescape
from ctds.io.times import time_in_cell, time_in_name

MOMENT = datetime(2024, 3, 5, 14, 30, 59, tzinfo=UTC).timestamp()
CLEAN = "file,group,class,voltage\na/x.png,007,dendritic,1250.5\n"
ROW = Row("007", "dendritic", None, {"voltage": "1250.5"})


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "sheet.csv"

    def read(text, saved_as="utf-8", encoding=None):
        path.write_bytes(text.encode(saved_as))
        return read_sheet(path, encoding)

    return read


def write_table(path, rows):
    path.write_bytes(encode_table(path, rows))


def match(sheet, path, group=None):
    return sheet.match(PurePosixPath(path), group)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        "sep=;\nFile Name;SPECIMEN;Class;Voltage\nA\\X.PNG;007;dendritic;1250,5\n",
        "Tests of March,,,\nSpecimen:,paper,,\n,,,\n"
        'file,group,class,voltage,\n\n./a/x.png, 007 ,dendritic,"1.250,5",\n,,,\n',
        "文件名,试样,类别,voltage\nx,007,dendritic,1250.5\n",
        "folder,file,group,class,voltage\na,x.png,007,dendritic,1250.5\n",
        CLEAN.replace("a/x.png", "D:\\lab\\a\\x.png"),
    ],
)
def test_sheets_as_people_save_them(sheet, text):
    assert match(sheet(text), "photos/a/x.png") == ROW


def test_a_comma_that_may_mark_thousands_is_left_alone(sheet):
    assert match(sheet('file,pulses\nx.png,"1,250"\n'), "x.png").attributes == {"pulses": "1,250"}


def test_another_encoding_is_named(sheet):
    text = "file,note\n试样.png,潮湿\n"
    with pytest.raises(InputError, match="--encoding"):
        sheet(text, "gbk")
    assert match(sheet(text, "gbk", "gbk"), "试样.png").attributes == {"note": "潮湿"}


def test_the_nearest_row_has_the_last_word_and_unused_rows_are_reported(sheet):
    read = sheet("file,specimen,kv,oil\n,S1,10,old\nday1,S1,20,\nday1/b.png,,30,\nday9,S2,1,\n")
    assert match(read, "day1/a.png") == Row("S1", None, None, {"kv": "20", "oil": "old"})
    assert match(read, "day1/b.png") == Row("S1", None, None, {"kv": "30", "oil": "old"})
    assert match(read, "day2/b.png") is None
    assert read.unmatched() == ["row 5 (day9)"]


def test_a_specimen_is_found_by_its_group_folder_or_name(sheet):
    read = sheet("specimen,kv\n003,10\n007,20\n")
    assert [match(read, path).group for path in ("003/007.png", "films/007.avi", "007_0012.png")] == [
        "003",
        "007",
        "007",
    ]
    assert match(read, "x.png", "003").group == "003"
    assert match(read, "7.png") is None


def test_the_same_name_in_two_folders(sheet):
    read = sheet("file,kv\na/x.png,1\nb/x.png,2\n")
    assert match(read, "b/x.png").attributes == {"kv": "2"}
    assert match(read, "c/x.png") is None
    with pytest.raises(InputError, match="Rows 2 and 3"):
        match(read, "x.png")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("name,kv\na,1\n", "needs a header"),
        ("file,kv\n", "no rows"),
        ("file,kv,KV\na,1,2\n", "two columns named 'kv'"),
        ("file,kv\na.png,12,5\n", "Row 2 .* more cells"),
        ('file,note\na.png,"5 inch\nb.png,dry\n', "quotation mark"),
    ],
)
def test_an_unusable_sheet_names_the_cause(sheet, text, cause):
    with pytest.raises(InputError, match=cause):
        sheet(text)


def test_a_sheet_past_the_limit_is_refused(sheet, monkeypatch):
    monkeypatch.setattr(tables, "MAX_SHEET_CELLS", 6)
    with pytest.raises(InputError, match="limit"):
        sheet(CLEAN)


def test_times_come_from_rows_of_files(sheet, caplog):
    read = sheet("file,date,time\na.png,2024-03-05,14:30:59\nb.png,,90 min\nc.png,,1/2/24 10:00\nd,,5\n")
    assert [match(read, name).time for name in ("a.png", "b.png", "c.png", "d/e.png")] == [MOMENT, 5400, None, None]
    assert "'1/2/24 10:00' in row 4" in caplog.text
    assert match(sheet("file;Time (min)\na.png;1,5\n"), "a.png").time == 90


def test_a_workbook_reads_as_excel_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    page = book.create_sheet()
    for row in ["Tests"], [], ["File", "Specimen", "kV", "Wet", "Time"], ["a.png", 7, 1], ["b.png", None, 12.0, 0.035]:
        page.append(row)
    page["E5"] = datetime(2024, 3, 5, 14, 30, 59)
    page["B4"].number_format, page["D5"].number_format = "000", "0.0%"
    page.merge_cells("B4:B5")
    book.save(tmp_path / "s.xlsx")
    assert match(read_sheet(tmp_path / "s.xlsx"), "b.png") == Row("007", None, MOMENT, {"kv": "12", "wet": "3.5%"})
    (tmp_path / "s.xlsx").write_bytes((tmp_path / "s.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match=r"s\.xlsx is damaged"):
        read_sheet(tmp_path / "s.xlsx")


def test_the_public_sheet_names_every_image(shared):
    folder = shared / "data" / "magnetic-tile"
    read = read_sheet(folder / "sheet.csv")
    assert all(match(read, path.as_posix()).group for path in folder.rglob("*.jpg"))
    assert read.unmatched() == []


@given(st.text('a,;\n\r"\t/.1: '))
def test_arbitrary_later_rows_are_rejected_or_leave_the_first_row_intact(sheet, text):
    try:
        row = match(sheet("file,time,kv\nx.png,5,dry\n" + text), "x.png")
    except InputError as error:
        assert "sheet.csv" in str(error)
    else:
        assert row == Row(time=5, attributes={"kv": "dry"})


@given(st.text("=+-@'\t\r\n\",1a试 ", max_size=6))
def test_written_text_is_no_formula_and_comes_back(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "out.csv"
    write_table(path, [{"text": text, "number": -1.5}, {"late": None}])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    header, first, second = csv.reader(io.StringIO(path.read_bytes().decode("utf-8-sig"), newline=""))
    assert (header, first[1:], second) == (["text", "number", "late"], ["-1.5", ""], ["", "", ""])
    assert not first[0].lstrip().startswith(("=", "@", "+", "-")) or first[0][1:].isdigit()
    assert unescape(first[0]) == text


def test_a_written_workbook_holds_text_and_numbers(tmp_path):
    write_table(tmp_path / "t.xlsx", [{"a": "=1+1", "b": "007", "c": 2.5, "d": float("nan")}])
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), ("007", "s"), (2.5, "n"), (None, "n")]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("01_240305143059_277500_315_crop_2.jpg", MOMENT),
        ("IMG_20240305_143059.jpg", MOMENT),
        ("Image_20240305143059250.bmp", MOMENT + 0.25),
        ("Snap 2024-03-05 at 14.30.59.png", MOMENT),
        ("2024年3月5日14时30分59秒.png", MOMENT),
        ("2024-03-05_14-30-59_001.png", MOMENT + 0.001),
        ("frame_000000000139.jpg", None),
        ("20241305_143059.png", None),
        ("20240305_143059/1.png", None),
    ],
)
def test_times_in_names(name, expected):
    assert time_in_name(name) == expected


def test_a_pattern_for_other_names():
    assert time_in_name("S7 (05-03-2024) 143059.png", "(%d-%m-%Y) %H%M%S") == MOMENT
    assert time_in_name("S7_t12.5s.png", "_t%ss") == 12.5
    with pytest.raises(InputError, match="pattern"):
        time_in_name("a", "%Q")


@given(st.datetimes(datetime(2000, 1, 1), datetime(2049, 1, 1)))
def test_written_times_come_back(moment):
    expected = pytest.approx(moment.replace(tzinfo=UTC).timestamp(), abs=1e-5)
    assert time_in_cell(moment.isoformat()) == time_in_name(f"a_{moment:%Y%m%d_%H%M%S_%f}.png") == expected


def test_more_rows_than_a_workbook_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_SHEET_ROWS", 3)
    write_table(tmp_path / "fits.xlsx", [{"a": 1}] * 2)
    with pytest.raises(InputError, match=r"\.csv"):
        write_table(tmp_path / "over.xlsx", [{"a": 1}] * 3)
    assert [path.name for path in tmp_path.iterdir()] == ["fits.xlsx"]
