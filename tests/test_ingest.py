import os
import shutil

import numpy as np
import pytest

import ctds
from builders import run, run_json, write, write_specimens
from ctds.datasets.ingestion import inputs
from ctds.io.images import decode_image, encode_jpeg, encode_png
from ctds.io.loading import load_image
from ctds.io.masks import encode_mask, read_mask


@pytest.fixture
def project(tmp_path):
    with ctds.init(tmp_path / "项目 1") as project:
        yield project


@pytest.fixture
def photos(tmp_path):
    return write_specimens(tmp_path, specimens=4, frames=3)[0]


def groups(project):
    return {entry.relative: entry.group for entry in project.images.all()}


def test_a_second_ingest_adds_nothing(project, photos, tmp_path):
    first = ctds.ingest(project, photos, labels=tmp_path / "masks")
    shutil.copytree(photos, tmp_path / "moved")
    before = project.images.all()
    for folder in (photos, tmp_path / "moved"):
        again = ctds.ingest(project, folder, labels=tmp_path / "masks")
        assert (again.added, again.known, again.labels) == (0, 12, 0)
    assert (first.added, first.labels, first.grouped_by) == (12, 12, {"folder": 12})
    assert project.images.all() == before


def test_labels_that_have_not_changed_are_not_read_again(project, photos, tmp_path, monkeypatch):
    first = ctds.ingest(project, tmp_path, labels=tmp_path)
    monkeypatch.delattr(inputs, "LabelSet")
    second = ctds.ingest(project, tmp_path, labels=tmp_path)
    assert (second.added, second.known, second.labels, second.label_summary) == (0, 12, 0, first.label_summary)


def test_a_label_is_read_again_after_any_change(project, photos, tmp_path):
    def relabelled(**options):
        return ctds.ingest(project, photos, labels=tmp_path / "labels", **options).labels

    label = write(tmp_path / "labels/s00/f000.txt", b"0 0.1 0.1 0.5 0.1 0.5 0.5")
    names = write(tmp_path / "classes.txt", b"dendritic\nclustered\n")
    assert (relabelled(), relabelled()) == (1, 0)

    before = label.stat()
    label.write_bytes(b"0 0.1 0.1 0.7 0.1 0.5 0.5")
    os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (relabelled(), relabelled()) == (1, 0)

    names.write_bytes(b"clustered\ndendritic\n")
    assert (relabelled(), relabelled()) == (1, 0)
    assert (relabelled(rename={"clustered": "dendritic"}), relabelled()) == (1, 1)

    write(photos / "s00/f000.png", encode_png(np.full((20, 30), 9, np.uint8)))
    assert (relabelled(), relabelled()) == (1, 0)

    shutil.rmtree(project.data / "masks")
    relabelled()
    assert list(project.data.glob("masks/*/*.png"))


def test_a_refused_label_is_named_at_every_ingest(project, photos, tmp_path):
    write(tmp_path / "masks/s01/f002.png", encode_mask(np.ones((7, 9), np.uint8)))
    assert [len(ctds.ingest(project, photos, labels=tmp_path / "masks").refused) for _ in range(2)] == [1, 1]


def test_old_drafts_of_a_killed_ingest_are_deleted(project, photos):
    old, new = (write(project.data / f"images/ab/.{name}.ctds-partial", b"half") for name in ("old", "new"))
    os.utime(old, (0, 0))
    ctds.ingest(project, photos)
    assert (old.exists(), new.exists()) == (False, True)


def test_a_long_list_has_a_line_for_each_image_in_columns(project, photos, monkeypatch):
    ctds.ingest(project, photos)
    monkeypatch.setattr("ctds_cli.output.MOST_WRAPPED", 5)
    lines = [line for line in run("-C", project.root, "list").stdout.splitlines() if ".png" in line]
    assert len(lines) == 12
    assert len({line.index(".png") for line in lines}) == 1


def test_a_file_that_changed_is_read_again(project, photos):
    ctds.ingest(project, photos)
    write(photos / "s00/f000.png", encode_png(np.full((20, 30), 9, np.uint8)))
    assert ctds.ingest(project, photos).added == 1


def test_good_files_are_taken_and_bad_ones_named(tmp_path, photos):
    write(photos / "s00/broken.png", (photos / "s00/f000.png").read_bytes()[:500])
    write(tmp_path / "masks/s01/f002.png", encode_mask(np.ones((7, 9), np.uint8)))
    write(tmp_path / "masks/s01/orphan.png", encode_mask(np.ones((128, 160), np.uint8)))
    result = run_json("-C", tmp_path / "p", "ingest", photos, "--labels", tmp_path / "masks", status=1)
    assert (result["added"], result["labels"]) == (12, 11)
    reasons = " ".join(refusal["source"] + refusal["reason"] for refusal in result["refused"])
    assert len(result["refused"]) == 3
    assert all(name in reasons for name in ("broken.png", "f002.png", "orphan.png"))


def test_masks_beside_the_images_are_never_images(project, tmp_path, photos):
    assert ctds.ingest(project, tmp_path).added == 12
    assert project.images.labelled() == []


def test_a_predicted_mask_is_never_an_image(project, photos, tmp_path):
    ctds.predict(project, photos / "s00", tmp_path / "out")
    with pytest.raises(ctds.CtdsError, match="3 that ctds wrote"):
        ctds.ingest(project, tmp_path / "out")
    shutil.copy(tmp_path / "out/f002.png", photos / "renamed.png")
    assert ctds.ingest(project, photos).added == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--class", "rust"], "dendritic, clustered"),
        (["--group-by", "specimen"], "no brackets"),
        (["--group-by", "(z+)"], "matches no file"),
        (["--group-by", "("], "not a regular expression"),
        (["--invert"], "--labels"),
        (["--encoding", "gbk"], "--sheet"),
        (["--every", "5"], "none of these files"),
        (["--fps", "211"], "none of these files"),
        (["--time-pattern", "t%ss"], "matches no file"),
        (["--split", "test", "--resplit"], "Give one"),
    ],
)
def test_a_wrong_option_names_its_fix_and_adds_nothing(tmp_path, photos, options, message):
    assert message in run("-C", tmp_path / "p", "ingest", photos, *options, status=1).stderr
    assert run_json("-C", tmp_path / "p", "list")["images"] == []


def test_a_file_added_to_a_known_folder_joins_its_group(project, photos):
    ctds.ingest(project, photos)
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    ctds.ingest(project, write(photos / "s02/late.png", encode_png(noise)))
    assert groups(project)["late.png"] == "s02"


def test_a_pattern_regroups_images_that_are_there(project, photos):
    ctds.ingest(project, photos, group_by="(s)0")
    assert set(groups(project).values()) == {"s"}
    ctds.ingest(project, photos, group_by=r"^(s\d+)/")
    assert set(groups(project).values()) == {"s00", "s01", "s02", "s03"}


@pytest.mark.parametrize("resaved", [False, True])
def test_a_copy_that_shows_a_trace_joins_two_folders(project, photos, tmp_path, resaved):
    data = (photos / "s01/f002.png").read_bytes()
    name, copy = ("copy.jpg", encode_jpeg(decode_image(data, "").image, 85)) if resaved else ("copy.png", data)
    write(photos / "s03" / name, copy)
    ctds.ingest(project, photos, labels=tmp_path / "masks")
    found = groups(project)
    assert found["s01/f000.png"] == found["s03/f000.png"]
    assert len(set(found.values())) == 3


def test_a_shared_empty_frame_joins_nothing(project, photos, tmp_path):
    shutil.copy(photos / "s01/f000.png", photos / "s03/reference.png")
    ctds.ingest(project, photos, labels=tmp_path / "masks")
    assert len(set(groups(project).values())) == 4


def test_the_sheet_gives_groups_classes_and_conditions(project, photos, tmp_path):
    rows = "folder,group,class,voltage\ns00,007,Clustered,30\ns01,007,clustered,30\ns02,8,dendritic,35\n"
    ctds.ingest(project, photos, sheet=write(tmp_path / "sheet.csv", rows.encode()))
    entry = project.images.find("s01/f001.png")
    assert (entry.group, entry.class_hint, entry.attributes) == ("007", 2, {"voltage": "30"})
    assert set(groups(project).values()) == {"007", "8", "s03"}


def test_a_file_keeps_its_bit_depth_until_one_is_stated(project, tmp_path):
    def get_peak():
        return load_image(project.pictures(project.images.all())[0]).max()

    rng = np.random.default_rng(0)
    dark = write(tmp_path / "dark.png", encode_png(rng.integers(2000, 2600, (40, 50), dtype=np.uint16)))
    bright = write(tmp_path / "bright.png", encode_png(rng.integers(30000, 60000, (40, 50), dtype=np.uint16)))
    assert ctds.ingest(project, dark).bit_depths == {12: 1}
    ctds.ingest(project, bright)
    assert get_peak() == round(2599 * 255 / 4095)
    assert ctds.ingest(project, dark, bit_depth=16).bit_depths == {16: 1}
    ctds.ingest(project, dark)
    assert get_peak() == round(2599 / 257)
    ctds.undo(project)
    assert get_peak() == round(2599 * 255 / 4095)


def test_a_changed_mask_is_a_new_revision(project, photos, tmp_path):
    ctds.ingest(project, photos, labels=tmp_path / "masks")
    path = tmp_path / "masks/s00/f002.png"
    first = read_mask(path)
    for mask in (first[::-1], first):
        write(path, encode_mask(mask))
        assert ctds.ingest(project, photos, labels=tmp_path / "masks").labels == 1
        entry = project.images.find("s00/f002.png")
        assert np.array_equal(read_mask(project.store.mask(entry.label.mask)), mask)
    assert len(project.labels.history(entry.id)) == 3


@pytest.mark.parametrize("layout", ["s{index:02d}", "rig {letter}"])
@pytest.mark.parametrize("has_labels", [True, False])
@pytest.mark.parametrize("is_identical", [True, False])
def test_a_reference_frame_in_every_directory_joins_nothing(project, tmp_path, layout, has_labels, is_identical):
    photos, masks = write_specimens(tmp_path, specimens=7, frames=3)
    reference = decode_image((photos / "s06/f000.png").read_bytes(), "").image
    for root in photos, masks:
        shutil.rmtree(root / "s06")
        for index, letter in enumerate("uvwxyz"):
            directory = (root / f"s{index:02d}").rename(root / layout.format(index=index, letter=letter))
            if root == photos:
                write(directory / "background.jpg", encode_jpeg(reference, 95 - (not is_identical) * index))
    assert ctds.ingest(project, photos, labels=masks if has_labels else None).groups == 6
