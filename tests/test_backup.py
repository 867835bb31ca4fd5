"""What a backup holds, and which files it replaces."""

import shutil
import stat
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import ctds
from builders import make_project, write
from ctds.errors import InputError

SMALL = {"specimens": 2, "frames": 1, "size": (96, 80), "empty_share": 0}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with make_project(tmp_path, **SMALL) as project:
        yield project


def test_it_holds_all_but_the_cache_with_the_usual_permissions(project):
    write(project.data / "added-later/file.json", b"{}")
    write(project.cache / "recomputed.json", b"{}")
    ctds.backup(project, "traces.zip")
    with zipfile.ZipFile("traces.zip") as archive:
        top_level = {"/".join(name.split("/")[:2]) for name in archive.namelist()}
    assert top_level == {"ctds.toml", *(f".ctds/{n}" for n in ("catalogue.sqlite", "images", "masks", "added-later"))}
    assert stat.S_IMODE(Path("traces.zip").stat().st_mode) == stat.S_IMODE(write(Path("plain"), b"").stat().st_mode)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_renamed_backup_of_the_project_is_replaced(project, is_format_1):
    ctds.backup(project, "first.zip")
    if is_format_1:
        with zipfile.ZipFile("first.zip", "a") as archive:
            archive.comment = b""
    Path("first.zip").rename("traces.zip")
    ctds.split(project)
    ctds.backup(project, "traces.zip")
    with zipfile.ZipFile("traces.zip") as archive:
        assert ".ctds/versions/v1.json" in archive.namelist()


@pytest.mark.parametrize("cause", ["another project", "1 labels that this copy", "has been changed"])
def test_an_archive_with_other_contents_needs_overwrite(project, tmp_path, cause):
    other_root = shutil.copytree(project.root, tmp_path / "copy") if cause != "another project" else tmp_path / "other"
    with ctds.init(other_root) as other:
        if "labels" in cause:
            first, second = (image.label for image in other.images.labelled())
            other.labels.add(replace(first, mask=second.mask, number=None, reference="later"))
        ctds.backup(other, "traces.zip")
    if cause == "has been changed":
        with zipfile.ZipFile("traces.zip", "a") as archive:
            archive.writestr(".ctds/notes.txt", "irreplaceable")
    expected = Path("traces.zip").read_bytes()
    with pytest.raises(InputError, match=cause):
        ctds.backup(project, "traces.zip")
    assert Path("traces.zip").read_bytes() == expected
    ctds.backup(project, "traces.zip", overwrite=True)
    assert Path("traces.zip").read_bytes() != expected
