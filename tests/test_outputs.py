"""The output writer: what it replaces, what it keeps, and how its outputs are recognised."""

import errno
import os
import pickle  # noqa: TID251 - Dask sends the writer to its workers this way
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from ctds.errors import InputError
from ctds.io import atomic
from ctds.io.images import encode_jpeg, encode_png
from ctds.io.masks import encode_mask, encode_prediction, read_mask
from ctds.io.output_records import RECORD_FILE
from ctds.io.outputs import OutputWriter, find_own_outputs, get_prediction_origin

MASK = np.pad(np.ones((4, 6), np.uint8), 5)
PHOTOGRAPH = np.random.default_rng(0).integers(0, 256, (14, 16, 3), np.uint8)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_output(name, data=b"first", kind="measure", owner="project", overwrite=False, **options):
    with OutputWriter(kind, owner, overwrite=overwrite, **options) as writer:
        writer.write_bytes(Path(name), data)
    return Path(name)


def write_prediction(name="out/S1/a.png"):
    return write_output(name, encode_prediction(MASK), "predict", directory=Path("out"))


def list_files():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file())


def test_an_own_file_is_replaced_after_its_directory_has_moved():
    write_output("结果/a/table.csv", directory=Path("结果"))
    Path("结果").rename("moved")
    assert write_output("moved/a/table.csv", b"second", directory=Path("moved")).read_bytes() == b"second"
    assert list_files() == [f"moved/{RECORD_FILE}", "moved/a/table.csv"]
    assert len(Path("moved", RECORD_FILE).read_bytes().splitlines()) == 1


@pytest.mark.parametrize(
    ("create_file", "message"),
    [
        (lambda: Path("table.csv").write_bytes(b"first"), "no record"),
        (lambda: write_output("table.csv").write_bytes(b"First"), "changed"),
        (lambda: write_output("table.csv", owner="other"), "another project"),
        (lambda: write_output("table.csv", kind="growth"), "another command, `growth`"),
    ],
)
def test_any_other_file_needs_overwrite(create_file, message):
    create_file()
    expected = {name: Path(name).read_bytes() for name in list_files()}
    with pytest.raises(InputError, match=f"table.csv .*{message}.*--overwrite"):
        write_output("table.csv", b"second")
    assert {name: Path(name).read_bytes() for name in list_files()} == expected
    write_output("table.csv", b"second", overwrite=True)
    assert write_output("table.csv", b"third").read_bytes() == b"third"


def test_a_file_that_changes_during_the_work_is_kept():
    path = write_output("backup.zip")
    with OutputWriter("measure", "project", overwrite=False) as writer:  # noqa: SIM117
        with pytest.raises(InputError, match="changed"), writer.open_draft(path) as draft_path:
            draft_path.write_bytes(b"second")
            path.write_bytes(b"edited by hand")
    assert path.read_bytes() == b"edited by hand"
    assert list_files() == [RECORD_FILE, "backup.zip"]


@pytest.mark.parametrize(
    "name",
    ["sheet.csv", "lab/../sheet.csv", "lab/ctds.toml", "lab/.ctds/catalogue.sqlite", "lab/.ctds/new/a.csv", "lab"],
)
def test_overwrite_replaces_neither_an_input_nor_a_project_file(name):
    Path("lab/.ctds").mkdir(parents=True)
    existing = ["lab/.ctds/catalogue.sqlite", "lab/ctds.toml", "sheet.csv"]
    for existing_name in existing:
        Path(existing_name).write_bytes(b"kept")
    with pytest.raises(InputError, match="another output path"):
        write_output(name, overwrite=True, inputs=[Path("sheet.csv")])
    assert {name: Path(name).read_bytes() for name in list_files()} == dict.fromkeys(existing, b"kept")


@pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege on Windows")
def test_a_link_to_an_input_is_an_input():
    Path("sheet.csv").write_bytes(b"kept")
    Path("link.csv").symlink_to("sheet.csv")
    with pytest.raises(InputError, match="is an input"):
        write_output("link.csv", overwrite=True, inputs=[Path("sheet.csv")])


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_writer_that_never_exits_leaves_a_replaceable_file(monkeypatch, is_renamed):
    path = write_output("table.csv")
    with monkeypatch.context() as patch:
        if not is_renamed:
            patch.setattr(atomic, "replace_path", lambda source, target: os.utime(source, (1e9, 1e9)))
        OutputWriter("measure", "project", overwrite=False).write_bytes(path, b"second")
    with Path(RECORD_FILE).open("ab") as record:
        record.write(b'\n["incomplete li')
    assert path.read_bytes() == (b"second" if is_renamed else b"first")
    assert write_output(path, b"third").read_bytes() == b"third"
    assert list_files() == [RECORD_FILE, "table.csv"]


@pytest.mark.parametrize("content", [b"\xff\x00", b"{}", b'[1, 2, 3, 4, 5, 6]\n["table.csv", [], 1, "a", "b", "c"]'])
def test_a_corrupt_record_gives_no_right_to_replace(content):
    write_output("table.csv")
    Path(RECORD_FILE).write_bytes(content)
    with pytest.raises(InputError, match="no record"):
        write_output("table.csv")
    assert write_output("other.csv").read_bytes() == b"first"


def test_the_empty_lock_file_of_a_killed_command_is_removed():
    Path(f"{RECORD_FILE}.lock").touch()
    write_output("table.csv")
    assert list_files() == [RECORD_FILE, "table.csv"]


def test_concurrent_writers_keep_each_others_entries():
    names = [f"{index}.csv" for index in range(24)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write_output, names))
    assert len(Path(RECORD_FILE).read_bytes().splitlines()) == len(names)
    assert {write_output(name, b"second").read_bytes() for name in names} == {b"second"}


def test_a_workers_entry_survives_a_lost_append():
    with OutputWriter("measure", "project", overwrite=False) as writer:
        entry = pickle.loads(pickle.dumps(writer)).write_bytes(Path("table.csv"), b"first")
        Path(RECORD_FILE).unlink()
        writer.add_entry(Path("table.csv"), entry)
    assert write_output("table.csv", b"second").read_bytes() == b"second"


@pytest.mark.parametrize("failure_count", [3, 100])
def test_a_locked_file_is_retried_and_then_named(monkeypatch, failure_count):
    failures, replace = [PermissionError] * failure_count, os.replace

    def replace_unless_locked(source, target):
        if failures and Path(target).name == "table.xlsx":
            raise failures.pop()(errno.EACCES, "Access is denied", str(source))
        return replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_locked)
    monkeypatch.setattr(atomic.time, "sleep", lambda seconds: None)
    if failure_count == 3:
        assert write_output("table.xlsx").read_bytes() == b"first"
    else:
        with pytest.raises(InputError, match=r"^table.xlsx cannot be written: Access is denied. If it is open"):
            write_output("table.xlsx")
        assert list_files() == []


def test_drafts_have_the_usual_permissions():
    Path("plain").mkdir()
    with atomic.scratch_folder(Path()) as directory:
        assert stat.S_IMODE(directory.stat().st_mode) == stat.S_IMODE(Path("plain").stat().st_mode)


def test_own_images_are_recognised_in_place_and_as_copies():
    outputs = [
        write_prediction(),
        write_output("out/overlays/a.jpg", encode_jpeg(PHOTOGRAPH, 90), "predict", directory=Path("out")),
        write_output("plot.png", encode_png(PHOTOGRAPH), "growth"),
    ]
    Path("grad-cam/photos").mkdir(parents=True)
    copies = [Path(shutil.copy(path, f"grad-cam/photos/{index}{path.suffix}")) for index, path in enumerate(outputs)]
    Path("grad-cam/photos/real.jpg").write_bytes(encode_jpeg(PHOTOGRAPH, 90))
    generated = write_output("demo/a.png", encode_png(PHOTOGRAPH), "demo", content="source")
    paths = [*outputs, *copies, generated, Path("grad-cam/photos/real.jpg"), Path("absent.png")]
    assert find_own_outputs(paths, [Path("grad-cam/photos")]) == {*outputs, *copies}
    np.testing.assert_array_equal(PIL.Image.open("plot.png"), PHOTOGRAPH)


def test_a_photograph_saved_over_a_prediction_is_a_photograph():
    edited, replaced = write_prediction(), write_prediction("out/S1/b.png")
    edited.write_bytes(encode_png(255 * MASK))
    replaced.write_bytes(encode_png(PHOTOGRAPH))
    assert find_own_outputs([edited, replaced]) == {edited}


@pytest.mark.parametrize("name", ["renamed.png", "converted.tif", "converted.bmp"])
def test_a_prediction_is_recognised_after_saving_it_elsewhere(name):
    np.testing.assert_array_equal(read_mask(write_prediction()), MASK)
    with PIL.Image.open("out/S1/a.png") as file:
        mask = file.copy()
    mask.save(name)
    assert get_prediction_origin(Path(name)) == "model"
    mask.paste(2, (0, 0, 3, 3))
    mask.save(name)
    assert get_prediction_origin(Path(name)) == "edited_model"


def test_a_prediction_that_lost_its_palette_is_recognised_by_the_record():
    path = write_prediction()
    path.write_bytes(cv2.imencode(".png", 255 * MASK)[1].tobytes())
    Path("out").rename("moved")
    assert get_prediction_origin(Path("moved/S1/a.png")) == "edited_model"
    Path("moved/S1/drawn.png").write_bytes(encode_mask(MASK))
    assert get_prediction_origin(Path("moved/S1/drawn.png")) is None


def test_unmarked_predictions_are_recognised_by_their_overlays():
    mask, overlay, heat_map = paths = [Path("out/S1/a.png"), Path("out/overlays/S1/a.jpg"), Path("out/grad-cam/a.jpg")]
    atomic.write_bytes(mask, encode_mask(MASK))
    assert get_prediction_origin(mask) is None
    for path in overlay, heat_map:
        atomic.write_bytes(path, encode_jpeg(PHOTOGRAPH, 92))
    assert get_prediction_origin(mask) == "model"
    assert find_own_outputs(paths, [Path()]) == set(paths)
