"""An import shows its plan, can be tried without effect, and can be reverted."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import ctds
from builders import oracle, run, run_json, write, write_specimens
from ctds.io.images import decode_image, encode_png
from ctds.storage.store import file_digest
from films import film, stills, write_video


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_specimens(Path(), specimens=6, frames=3)


@pytest.fixture
def project():
    with ctds.init("project") as project:
        yield project


def hash_files(directory):
    return {path: file_digest(path) for path in Path(directory).rglob("*") if path.is_file() and path.suffix != ".lock"}


def get_state(project):
    return [replace(image, label=image.label and image.label.mask) for image in project.images.all()]


def write_growing_video(path):
    write_video(Path(path), film(9, next(stills(9, 3, (96, 80))), 10), (96, 80))


def brighten_file(path):
    write(Path(path), encode_png(decode_image(Path(path).read_bytes(), "").image | 1))


def test_dry_run_gives_the_real_result_and_stores_nothing(project):
    ctds.ingest(project, "photos/s00", labels="masks/s00")
    write_growing_video("photos/video.avi")
    expected_files = hash_files("project")
    planned = ctds.ingest(project, "photos", labels="masks", dry_run=True)
    assert hash_files("project") == expected_files
    assert planned.model_copy(update={"dry_run": False}) == ctds.ingest(project, "photos", labels="masks")
    assert (planned.known, planned.new_labels, planned.groups) == (3, 15, 7)


def test_dry_run_makes_no_project():
    output = run("-C", "new", "ingest", "photos", "--dry-run").stdout
    assert "Would add 18 images" in output
    assert not Path("new").exists()


def test_summary_names_skipped_files_classes_and_unused_map():
    write(Path("photos/raw.cine"), bytes(10))
    output = run("ingest", "photos", "--labels", "masks", "--map", "tree=dendritic").stdout
    for expected in "18 .png", "1 .cine", "s00 (3)", "18 new", "2 = clustered", "--map tree":
        assert expected in output


def test_own_outputs_among_the_photographs_are_skipped(project):
    ctds.ingest(project, "photos", labels="masks")
    ctds.split(project)
    ctds.export(project, "photos/dataset")
    ctds.predict(project, "photos/s00", "photos/predicted", overlay=True)
    result = ctds.ingest(project, "photos")
    assert (result.added, result.known) == (0, 18)
    assert result.skipped_outputs > 18


def test_undo_reverts_imports_one_by_one(project):
    write(Path("sheet.csv"), b"folder,voltage\ns00,30\ns01,35\n")
    states = []
    for paths, options in [
        (["photos/s00", "photos/s01"], {"group_by": "dir"}),
        ("photos", {"labels": "masks"}),
        ("photos", {"sheet": "sheet.csv", "split": "val"}),
        ("photos", {"group_by": "(s)0"}),
    ]:
        states.append(get_state(project))
        ctds.ingest(project, paths, **options)
        ctds.ingest(project, paths, **options)
        assert get_state(project) != states[-1]
    for expected in reversed(states):
        ctds.undo(project)
        assert get_state(project) == expected
    assert len(ctds.history(project, "s05/f002.png").revisions) == 1
    assert ctds.list_images(project, removed=True).images == []
    assert ctds.check(project).ok
    assert "no import to undo" in run("-C", "project", "undo", status=1).stderr


def test_import_after_undo_ignores_the_undone_options(project):
    write_growing_video("photos/video.avi")
    ctds.ingest(project, "photos", labels="masks", group_by="([sv])", every=1, fps=1000, split="test")
    assert run_json("-C", "project", "undo")["reverted_labels"] == 18
    ctds.ingest(project, "photos", labels="masks")
    with ctds.init("fresh") as fresh:
        ctds.ingest(fresh, "photos", labels="masks")
        expected = {replace(image, import_number=2).__repr__() for image in get_state(fresh)}
    assert set(map(repr, get_state(project))) == expected


def test_undo_of_a_merge_restores_splits_and_settings(project):
    ctds.ingest(project, "photos", labels="masks")
    ctds.split(project)
    ctds.calibrate(project, scale=0.1, group="s03")
    expected = get_state(project), project.catalogue.rows("SELECT * FROM settings WHERE grp != ''")
    assert {image.role for image in expected[0]} == {"train", "val", "test"}
    ctds.ingest(project, "photos", group_by="(s)0")
    assert {image.role for image in project.images.all()} == {"train"}
    ctds.undo(project)
    assert (get_state(project), project.catalogue.rows("SELECT * FROM settings WHERE grp != ''")) == expected


def test_undo_never_holds_out_what_was_trained_on(project):
    ctds.ingest(project, "photos", labels="masks")
    ctds.split(project)
    ctds.ingest(project, "photos", group_by="(s)0")
    ctds.split(project)
    ctds.undo(project)
    assert {image.role for image in project.images.all()} == {"train"}
    ctds.undo(project)
    assert project.images.all() == []
    assert ctds.export(project, "dataset", version=1, augment=False).version == 1
    result = ctds.ingest(project, "photos", labels="masks", split="test")
    assert (result.added, result.labels, len(result.refused)) == (18, 18, 18)
    assert {image.role for image in project.images.all()} == {"train"}


def test_undo_keeps_a_later_label_of_an_annotator(project):
    ctds.ingest(project, "photos")
    ctds.prelabel(project, 4, annotator=oracle(Path()))
    ctds.ingest(project, "photos", labels="masks", rename={"1": "clustered"})
    ctds.pull(project, oracle(Path()))
    ctds.undo(project)
    assert [image.label.origin for image in project.images.labelled()] == ["simulated"] * 4


def test_fps_given_later_retimes_each_frame_and_stays(project):
    write_growing_video("video.avi")
    ctds.ingest(project, "video.avi", every=7)
    ctds.ingest(project, "video.avi", every=7, fps=200)
    ctds.ingest(project, "video.avi", every=4)
    images = project.images.all()
    assert len(images) > 4
    assert [image.time for image in images] == pytest.approx([int(image.source[-6:]) / 200 for image in images])


def test_second_sheet_adds_its_columns(project):
    for column in "voltage", "moisture":
        ctds.ingest(project, "photos", sheet=write(Path("sheet.csv"), f"folder,{column}\ns00,3\n".encode()))
    assert project.images.find("s00/f000.png").attributes == {"voltage": "3", "moisture": "3"}


def test_sheet_that_matches_no_file_is_refused(project):
    with pytest.raises(ctds.CtdsError, match=r"no row of sheet\.csv matches"):
        ctds.ingest(project, "photos", sheet=write(Path("sheet.csv"), b"file,voltage\nother.png,3\n"))
    assert project.images.everything() == []


def test_replaced_photograph_gives_way_to_its_successor(project):
    ctds.ingest(project, "photos", labels="masks")
    first = project.images.find("s01/f002.png")
    original = Path("photos/s01/f002.png").read_bytes()
    brighten_file("photos/s01/f002.png")
    assert f"s01/f002.png ({first.id[:12]})" in run("-C", "project", "ingest", "photos", "--labels", "masks").stdout
    assert len(project.images.labelled()) == 18
    assert [image.id for image in ctds.list_images(project, removed=True).images] == [first.id]
    write(Path("photos/s01/f002.png"), original)
    ctds.ingest(project, "photos", labels="masks")
    assert len(project.images.all()) == 18
    assert not project.images.get(first.id).removed


def test_replaced_photograph_stays_if_its_label_would_be_lost(project):
    ctds.ingest(project, "photos", labels="masks")
    brighten_file("photos/s01/f002.png")
    (replaced,) = ctds.ingest(project, "photos").replaced
    assert (replaced.source, replaced.is_removed) == ("photos/s01/f002.png", False)
    assert len(project.images.labelled()) == 18


def publish_splits(names):
    for index, name in enumerate(names):
        for kind in "photos", "masks":
            shutil.move(f"{kind}/s{index:02d}", f"published/{name}/{kind}/s{index:02d}", shutil.copy2)


def get_splits_by_directory(project):
    return {(Path(image.source).parts[1], image.role) for image in project.images.all()}


@pytest.mark.parametrize("is_one_import", [True, False])
def test_published_splits_are_kept(project, is_one_import):
    publish_splits(["Train", "valid", "valid", "test", "test", "test"])
    for path in ["published"] if is_one_import else ["published/test", "published/Train", "published/valid"]:
        ctds.ingest(project, path, labels=path)
    ctds.split(project)
    assert get_splits_by_directory(project) == {("Train", "train"), ("valid", "val"), ("test", "test")}


def test_validation_comes_from_a_published_training_set(project):
    publish_splits(["train"] * 4 + ["test"] * 2)
    ctds.ingest(project, "published", labels="published")
    ctds.split(project)
    assert get_splits_by_directory(project) == {("train", "train"), ("train", "val"), ("test", "test")}


def test_training_image_of_a_test_specimen_is_held_out_and_named(project):
    publish_splits(["train"] * 4 + ["test"] * 2)
    shutil.move("published/test/photos/s05/f001.png", "published/train/photos/stray.png")
    assert ctds.ingest(project, "published").held_out_relatives == ["published/train/photos/stray.png"]
    assert project.images.find("stray.png").role == "test"


def test_resplit_ignores_published_splits(project):
    publish_splits(["train", "val"] + ["test"] * 4)
    ctds.ingest(project, "published", labels="published")
    assert ctds.ingest(project, "published", resplit=True).pinned == {}
    assert ctds.split(project).groups == {"train": 4, "val": 1, "test": 1}


def test_lone_directory_named_test_is_no_split(project):
    os.renames("photos", "campaign/test")
    assert ctds.ingest(project, "campaign").pinned == {}


def test_undo_clears_only_the_spoiled_marks_that_the_import_set(project):
    ctds.ingest(project, "photos", labels="masks")
    ctds.split(project)
    name = ctds.retrain(project, steps=1).name
    ctds.ingest(project, "photos", group_by="(s)0")
    assert project.models.spoiled(name) == ["val", "test"]
    ctds.undo(project)
    assert project.models.spoiled(name) == []
    ctds.ingest(project, "photos", class_name="dendritic")
    project.models.set_spoiled(name, ["test"])
    ctds.undo(project)
    assert project.models.spoiled(name) == ["test"]
