"""Headings, times and cell text of metadata tables."""

from datetime import UTC, datetime, time, timedelta
from pathlib import PurePosixPath

import openpyxl
import pytest

from ctds.errors import InputError
from ctds.io.cell_formats import format_cell
from ctds.io.sheets import read_sheet
from ctds.io.tables import SheetText, encode_table


@pytest.fixture
def load_sheet(tmp_path):
    def load(*lines):
        path = tmp_path / "sheet.csv"
        path.write_text("\n".join(lines), encoding="utf-8")
        return read_sheet(path)

    return load


def get_values(sheet, field_name, stems):
    return [getattr(sheet.match(PurePosixPath(f"{stem}.png")), field_name) for stem in stems]


@pytest.mark.parametrize(
    "heading",
    [
        *("Sample ID", "specimen number", "Specimen #", "sample_no.", "SampleName", "Test piece", "Coupon ID"),
        *("样品编号", "试样号", "试品", "樣品編號", "试样编号 Specimen ID", "样品编号(Sample)", "Specimen (code)"),
    ],
)
def test_specimen_headings(load_sheet, heading):
    sheet = load_sheet(f"图片名称,{heading},sample thickness", "a,S1,1", "b,S1,1", "c,S2,2")
    assert get_values(sheet, "group", "abc") == ["S1", "S1", "S2"]
    assert sheet.get_column_types() == {"图片名称": "file", heading: "group", "sample thickness": "attribute"}


@pytest.mark.parametrize(
    "lines",
    [
        ("file,group,specimen", "a,aged,S1", "b,aged,S1", "c,aged,S2", "d,new,S3"),
        ("file,分组,样品编号", "a,run 1,S1", "b,run 2,S1", "c,run 3,S2", "d,run 4,S3"),
        ("file,specimen,sample name", "a,S1,oak", "b,S1,oak", "c,S2,elm", "d,S3,ash"),
        ("file,specimen,sample id", "a,paper,S1", "b,paper,S1", "c,paper,S2", "d,paper,S3"),
        ("Sample No.,file,specimen", "1,a,S1", "2,b,S1", "3,c,S2", "4,d,S3"),
        ("file,specimen", "a,S1", "b,同上", "c,S2", "d,S3"),
        ("file,specimen", "a,S1", "b,\uff53\uff11", "c,S2", "d,S3"),
        ("source,specimen,image name", "AC,S1,a", "AC,S1,b", "DC,S2,c", "DC,S3,d"),
        ("Aufnahme,specimen", "a.png,S1", "b.png,S1", "c.png,S2", "d.png,S3"),
    ],
    ids=["treatment", "runs", "synonyms", "constant", "row counter", "ditto", "full width", "voltage source", "names"],
)
def test_the_specimen_column_is_chosen_by_its_cells(load_sheet, lines):
    assert get_values(load_sheet(*lines), "group", "abcd") == ["S1", "S1", "S2", "S3"]


def test_a_treatment_is_kept_as_an_attribute(load_sheet):
    sheet = load_sheet("file,Group,specimen", "a,aged,S1", "b,new,S2")
    assert get_values(sheet, "attributes", "ab") == [{"group": "aged"}, {"group": "new"}]


def test_a_row_counter_or_placeholder_is_no_specimen(load_sheet):
    assert get_values(load_sheet("sample,file", "1,a", "2,b", "3,c"), "group", "abc") == [None] * 3
    assert get_values(load_sheet("file,specimen", "a,n/a", "b,S1"), "group", "ab") == [None, "S1"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("file,specimen,Sample ID", "a,S1,x", "b,S1,y", "c,S2,y"), "'specimen' and 'Sample ID'.* rows 2 and 3"),
        (("file,group,specimen", "a,A,1", "b,A,2", "c,B,1", "d,B,2"), "Rows 2 and 4 .* differ in 'group'"),
        (("sample,file,group", "1,a,aged", "2,b,aged", "3,c,new"), "'group' and 'sample'"),
        (("file,split", "a,train", "b,tset"), "Row 3 .* 'tset'"),
        (("file,time", "a,23:50:00", "b,00:10:00"), "Rows 2 and 3 .* no date"),
    ],
)
def test_an_ambiguous_table_is_rejected_with_its_rows(load_sheet, lines, message):
    with pytest.raises(InputError, match=message):
        load_sheet(*lines)


@pytest.mark.parametrize(
    "lines",
    [
        ("file,Split", "a,Train", "b,\uff56\uff41\uff4c", "c,test", "d,"),
        ("file,数据集", "a,训练集", "b,验证集", "c,测试集", "d,未标注"),
        ("file,group", "a,training", "b,validation", "c,testing", "d,-"),
    ],
)
def test_split_column(load_sheet, lines):
    sheet = load_sheet(*lines)
    assert get_values(sheet, "split", "abcd") == ["train", "val", "test", None]
    assert list(sheet.get_column_types().values()) == ["file", "split"]


def test_a_file_inherits_the_split_of_its_specimen(load_sheet):
    sheet = load_sheet("file,specimen,split", ",S1,test", "a,S1,")
    assert get_values(sheet, "split", "a") == ["test"]


@pytest.mark.parametrize("paths", [("x", "y"), ("x/a.png", "y/a.png")])
def test_a_path_column_separates_equal_file_names(load_sheet, paths):
    sheet = load_sheet("filename,path,specimen", f"a.png,{paths[0]},S1", f"a.png,{paths[1]},S2")
    assert get_values(sheet, "group", ["x/a", "y/a"]) == ["S1", "S2"]


@pytest.mark.parametrize(
    "lines",
    [
        ("文件名,日期,时间", "a,2024/3/5,23:50:00", "b,2024/3/6,00:10:00"),
        ("file,made date,test date,time", "a,2020-01-01,2024-03-05,23:50", "b,2020-01-01,2024-03-06,0:10"),
        ("文件名,拍摄日期,拍摄时间", "a,2024年3月5日,下午11:50:00", "b,2024年3月6日,上午12:10:00"),
        ("file,date,time", "a,20240305,11:50 PM", "b,6 Mar 2024,12:10 AM"),
        ("file,date,time", "a,2024-03-05,10:00:00", "b,,10:20:00"),
        ("file,date,time", "a,2024-03-05,23:50:00", "b,45357,00:10:00"),
        ("file,time", "a,2024-03-31T01:50:00+01:00", "b,2024-03-31T03:10:00+02:00"),
        ("file,Date/Time", "a,3/12/2024 23:50", "b,3/13/2024 0:10"),
        ("file,date", "a,12/03/2024 23:50", "b,13/03/2024 00:10"),
        ("file,timestamp", "a,20240305_235000", "b,2024-03-06T00:10:00"),
        ("文件名,时间(min)", "a,5", "b,25"),
        ("文件名,加压时间\uff08分钟\uff09", "a,5", "b,25"),
        ("file,t/min", "a,5", "b,25"),
        ("file,Elapsed time [h]", "a,1", "b,1h20min"),
        ("file,elapsed_min", "a,0", "b,20分钟"),
        ("file,time (mm:ss)", "a,05:00", "b,25:00"),
        ("file,time (hh:mm)", "a,0:50", "b,1:10"),
        ("file,time", "-,(min)", "a,5", "b,25"),
        ("file;time", "a;900", "b;2\xa0100"),
    ],
)
def test_times_are_twenty_minutes_apart(load_sheet, lines):
    first_time, second_time = get_values(load_sheet(*lines), "time", "ab")
    assert second_time - first_time == 1200


@pytest.mark.parametrize(
    "lines",
    [
        ("file,time (cycles)", "a,5"),
        ("file,time", "a,10:20"),
        ("file,date,time", "a,3/5/2024,10:20:00"),
        ("file,time", "a,45356.604166"),
    ],
)
def test_an_ambiguous_time_stays_text(load_sheet, lines, caplog):
    assert get_values(load_sheet(*lines), "time", "a") == [None]
    assert "kept as text only" in caplog.text


@pytest.mark.parametrize("heading", ["exposure time (ms)", "老化时间(h)"])
def test_other_durations_are_attributes(load_sheet, heading):
    assert load_sheet(f"file,{heading}", "a,5").get_column_types()[heading] == "attribute"


def test_a_date_alone_is_offered_only_where_it_orders_a_specimen(load_sheet):
    sheet = load_sheet("file,specimen,date", "a,S1,2024-03-05", "b,S1,2024-03-06", "c,S2,2024-03-05", "d,S2,2024-03-05")
    midnight = datetime(2024, 3, 5, tzinfo=UTC).timestamp()
    assert get_values(sheet, "date", "abcd") == [midnight, midnight + 86400, None, None]
    assert get_values(sheet, "time", "ab") == [None, None]


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (1.1, "0.0", "1.1"),
        (1.1, "0.00", "1.10"),
        (1.125, "0.0", "1.125"),
        (-1250.5, "#,##0.00_);[Red](#,##0.00)", "-1250.50"),
        (7, '"S"000', "S007"),
        (1203, "00\\-000", "01-203"),
        (100, '0.0" kV"', "100.0 kV"),
        (30, 'General" kV"', "30 kV"),
        (0.07, "0.00%", "7.00%"),
        (1e-12, "0.00E+00", "1e-12"),
        (timedelta(hours=26), "[h]:mm:ss", "26:00:00"),
        (datetime(2024, 3, 6), "yyyy-mm-dd h:mm", "2024-03-06 00:00:00"),
        (datetime(2024, 3, 6), "yyyy-mm-dd", "2024-03-06"),
    ],
)
def test_number_formats(value, number_format, expected):
    assert format_cell(value, number_format) == expected


def test_workbook_cells_that_differ_in_format_are_different_specimens(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["file", "specimen", "date", "time"])
    workbook.active.append(["a", 1.1, datetime(2024, 3, 5), time(23, 50)])
    workbook.active.append(["b", 1.1, datetime(2024, 3, 6), time(0, 10)])
    workbook.active["B3"].number_format = "0.00"
    workbook.save(tmp_path / "sheet.xlsx")
    sheet = read_sheet(tmp_path / "sheet.xlsx")
    assert get_values(sheet, "group", "ab") == ["1.1", "1.10"]
    first_time, second_time = get_values(sheet, "time", "ab")
    assert second_time - first_time == 1200


def test_sheet_text_is_written_as_typed(load_sheet, tmp_path):
    sheet = load_sheet("file,lot,kv,note", "a,1.1,30,\uff11号", "b,1.10,12.5,")
    attributes = get_values(sheet, "attributes", "ab")
    rows = [{name: SheetText(text) for name, text in cells.items()} for cells in attributes]
    path = tmp_path / "out.xlsx"
    path.write_bytes(encode_table(path, rows))
    assert list(openpyxl.load_workbook(path).active.values)[1:] == [("1.1", 30, "\uff11号"), ("1.10", 12.5, None)]
    lines = encode_table(tmp_path / "out.csv", rows).decode("utf-8-sig").splitlines()
    assert lines[1:] == ["1.1,30,\uff11号", "1.10,12.5,"]
