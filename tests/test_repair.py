import zipfile

import numpy as np
import pytest

import ctds
from builders import SIZE, run_json, write_specimens
from builders import run as run_plain
from ctds.arrays import IGNORE
from ctds.io.images import encode_jpeg, encode_png
from ctds.io.loading import load_label
from ctds.io.masks import encode_mask


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return write_specimens(tmp_path_factory.mktemp("sources"), specimens=4, frames=2, empty_share=0)[0].parent


@pytest.fixture
def run(sources, tmp_path, monkeypatch):
    """Runs a command in a project that has one version."""
    monkeypatch.chdir(sources)

    def invoke(*arguments, status=0, folder=tmp_path / "project"):
        return run_json("-C", folder, *arguments, status=status)

    invoke("ingest", "photos", "--labels", "masks", "--group-by", "dir")
    invoke("split")
    return invoke


def listed(run, key):
    return {image["source"].removeprefix("photos/"): image[key] for image in run("list")["images"]}


def labels(tmp_path, version):
    with ctds.Project(tmp_path / "project") as project:
        items = project.versions.get(version).items
        return {
            item.relative: load_label(example) for item, example in zip(items, project.examples(items), strict=True)
        }


def test_a_removed_image_stays_out_until_it_is_restored(run, tmp_path):
    before = run("list")["images"]
    assert len(run("remove", "photos/s00", "s01/f001.png", "s02/*0.png")["sources"]) == 4
    run("ingest", "photos", "--labels", "masks", "--group-by", "dir")
    assert sum(run("split")["counts"].values()) == 4
    assert len(labels(tmp_path, 1)) == 8
    assert run("restore", "photos")["unchanged"] == 4
    assert run("list")["images"] == before


def test_one_wrong_name_changes_nothing(run):
    assert "s09" in run("remove", "s00/f000.png", "s09/f000.png", status=1)["error"]
    assert "Give its id" in run("remove", "f000.png", status=1)["error"]
    assert "no group" in run("regroup", "--group", "s09", "--to", "s00", status=1)["error"]
    assert len(run("list")["images"]) == 8


def test_merged_groups_take_the_most_exposed_role_and_their_parts_keep_it(run):
    group = {image["split"]: image["group"] for image in run("list")["images"]}
    merged = run("regroup", "--group", group["train"], "--to", group["test"])
    assert (merged["moved"], merged["images"], merged["split"]) == (2, 4, "train")
    assert run("regroup", f"{group['test']}/f000.png", "--to", "apart")["split"] == "train"
    groups = listed(run, "group")
    run("ingest", "photos", "--labels", "masks", "--group-by", "dir")
    assert listed(run, "group") == groups
    assert run("split")["version"] == 2
    assert run("check")["ok"]


def test_classes_change_in_the_next_version_only(run, tmp_path):
    counts = run("classes")["images"]
    changed = run("classes", "--rename", "Clustered", "斑点", "--add", "puncture")
    assert (changed["classes"], changed["images"]) == (["dendritic", "斑点", "puncture"], [*counts, 0])
    assert "same name" in run("classes", "--add", "Dendritic", status=1)["error"]
    assert "unknown class" in run("classes", "--rename", "tree", "x", status=1)["error"]
    assert list(run("split")["classes"]) == changed["classes"]
    with ctds.Project(tmp_path / "project") as project:
        assert project.versions.get(1).classes == ("dendritic", "clustered")


def test_an_earlier_label_comes_back_and_the_later_is_kept(run, tmp_path):
    first = listed(run, "foreground")["s00/f001.png"]
    assert "no earlier label" in run("revert", "s00/f001.png", status=1)["error"]
    (tmp_path / "new").mkdir()
    (tmp_path / "new" / "f001.png").write_bytes(encode_mask(np.eye(*SIZE[::-1], dtype=np.uint8)))
    run("ingest", "photos/s00/f001.png", "--labels", tmp_path / "new")
    assert [r["foreground"] for r in run("history", "s00/f001.png")["revisions"]] == [first, min(SIZE)]
    assert [r["current"] for r in run("revert", "s00/f001.png")["revisions"]] == [True, False]
    assert listed(run, "foreground")["s00/f001.png"] == first
    run("revert", "s00/f001.png", "--to", 2)
    assert listed(run, "foreground")["s00/f001.png"] == min(SIZE)
    assert "no revision 3" in run("revert", "s00/f001.png", "--to", 3, status=1)["error"]


def test_exclusions_reach_the_next_version_and_follow_their_group(run, tmp_path):
    rig, clamp = np.zeros(SIZE[::-1], np.uint8), np.full((2 * SIZE[1], 2 * SIZE[0]), 255, np.uint8)
    rig[:8], clamp[:, :16] = 255, 0
    (tmp_path / "rig.jpg").write_bytes(encode_jpeg(rig, 80))
    (tmp_path / "clamp.png").write_bytes(encode_png(clamp))
    run("exclude", tmp_path / "rig.jpg")
    assert "ctds split" in run("exclude", tmp_path / "clamp.png", "--group", "s01", "--invert")["next"]
    run("regroup", "--group", "s01", "--to", "renamed")
    assert [(e["group"], e["images"]) for e in run("exclude")["exclusions"]] == [(None, 6), ("renamed", 2)]
    ignored = {name: label == IGNORE for name, label in labels(tmp_path, run("split")["version"]).items()}
    assert np.array_equal(ignored["s00/f001.png"], rig == 255)
    assert np.array_equal(ignored["s01/f001.png"], clamp[::2, ::2] == 0)
    run("exclude", "--clear")
    assert np.array_equal(
        labels(tmp_path, run("split")["version"])["s00/f001.png"], labels(tmp_path, 1)["s00/f001.png"]
    )


def test_an_unusable_exclusion_is_refused(run, tmp_path):
    (tmp_path / "tall.png").write_bytes(encode_png(255 * np.eye(90, 10, dtype=np.uint8)))
    (tmp_path / "black.png").write_bytes(encode_png(np.zeros(SIZE[::-1], np.uint8)))
    assert "10x90" in run("exclude", tmp_path / "tall.png", status=1)["error"]
    assert "one shade" in run("exclude", tmp_path / "black.png", status=1)["error"]
    assert "photograph" in run("exclude", "photos/s00/f001.png", status=1)["error"]
    assert "MASK" in run_plain("-C", tmp_path / "project", "exclude", "--group", "s00", status=2).stderr
    assert run("exclude")["exclusions"] == []


def test_a_backup_unpacks_to_the_same_project(run, tmp_path):
    archive = tmp_path / "备份" / "traces.zip"
    run("backup", archive)
    run("remove", "s00/f000.png")
    run("backup", archive)
    assert list(archive.parent.iterdir()) == [archive]
    zipfile.main(["-e", str(archive), str(tmp_path / "restored")])
    assert run("check", folder=tmp_path / "restored") == run("check")
    assert run("list", folder=tmp_path / "restored") == run("list")
    assert run("split", folder=tmp_path / "restored")["version"] == 2


def test_a_backup_overwrites_neither_another_file_nor_the_last_good_copy(run, tmp_path):
    (tmp_path / "thesis.docx").write_bytes(b"text")
    assert "not a ctds backup" in run("backup", tmp_path / "thesis.docx", status=1)["error"]
    run("backup", tmp_path / "good.zip")
    next((tmp_path / "project" / ".ctds" / "masks").rglob("*.png")).write_bytes(b"")
    assert "last good copy" in run("backup", tmp_path / "good.zip", status=1)["error"]
    assert "damaged" in run("backup", tmp_path / "other.zip", status=1)["refused"][0]["reason"]
    assert (tmp_path / "other.zip").is_file()
