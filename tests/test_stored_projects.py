"""Each format that was ever released has a backup in fixtures/, made from generated images. All must open whole."""

import os
import re
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import ctds
from builders import run, run_json, write_specimens
from ctds.storage.catalogue import FORMAT
from ctds.storage.store import file_digest
from films import film, stills, write_video


def extract_fixture(format_version, directory):
    with zipfile.ZipFile(Path(__file__).parent / f"fixtures/format-{format_version}.zip") as archive:
        archive.extractall(directory)
    return directory / ".ctds/catalogue.sqlite"


def read_rows(catalogue_path, queries):
    with closing(sqlite3.connect(catalogue_path)) as connection:
        return [connection.execute(query).fetchall() for query in queries]


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_project_opens_whole(tmp_path, number):
    extract_fixture(number, tmp_path / "project")
    with ctds.Project(tmp_path / "project") as project:
        assert ctds.check(project).problems == []
        status = ctds.status(project)
        assert (status.images, status.groups, status.labelled, status.tasks) == (24, 6, 16, {"done": 4, "out": 2})
        assert {label.origin for label in project.labels.history()} == {"import", "simulated"}
        assert all(entry.attributes["voltage"] for entry in project.images.all())

        ctds.export(project, tmp_path / "export", version=1, augment=False)
        assert len(list(tmp_path.glob("export/*/images/**/*.*"))) == 12

        test = project.examples(project.versions.get().of("test"))
        predicted = ctds.predict(project, [example.picture.path for example in test], tmp_path / "masks")
        assert predicted.model == "m1" and any(mask.foreground for mask in predicted.masks)
        assert ctds.freeze(project).new is False
        assert ctds.retrain(project, steps=1).parent == "m1"


def test_migration_keeps_every_cell_and_gives_the_schema_of_a_new_project(tmp_path):
    path = extract_fixture(1, tmp_path / "old")
    tables = ["images", "labels", "tasks", "versions", "models", "fingerprints", "sources", "folders"]
    columns = read_rows(path, [f"SELECT group_concat(name) FROM pragma_table_info('{table}')" for table in tables])
    queries = [f"SELECT {names} FROM {table}" for table, [(names,)] in zip(tables, columns, strict=True)]
    expected = read_rows(path, queries)
    with ctds.Project(tmp_path / "old") as project:
        assert {item.provenance for item in project.versions.get().items} >= {"imported", "corrected"}
    assert read_rows(path, queries) == expected
    ctds.init(tmp_path / "new").close()
    schema = ["SELECT sql FROM sqlite_master ORDER BY name", "PRAGMA user_version"]
    assert read_rows(path, schema) == read_rows(tmp_path / "new/.ctds/catalogue.sqlite", schema)


def test_frames_of_format_1_are_not_imported_twice(tmp_path):
    path, video = extract_fixture(1, tmp_path / "project"), tmp_path / "video.avi"
    write_video(video, film(9, next(stills(9, 3, (96, 80))), 10), (96, 80))
    signature = f"{video.stat().st_size} {video.stat().st_mtime_ns} 10 None"
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE images SET source = 'video.avi#000010' WHERE number = 1")
        connection.execute(
            "INSERT INTO sources SELECT ?, id, ? FROM images WHERE number = 1", (str(video.resolve()), signature)
        )
    with ctds.Project(tmp_path / "project") as project:
        assert ctds.ingest(project, video, every=5).known == 1
        assert sum(image.source.endswith("#000010") for image in project.images.all()) == 1


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_read_only_project_is_read_and_left_unchanged(tmp_path, monkeypatch, number):
    def hash_files():
        return {path: file_digest(path) for path in directory.rglob("*") if path.is_file()}

    def check_access(path, mode, real=os.access, **options):
        return real(path, mode, **options) and not (mode & os.W_OK and Path(path).is_relative_to(directory))

    directory = (tmp_path / "project").resolve()
    extract_fixture(number, directory)
    expected = hash_files()
    monkeypatch.setattr(os, "access", check_access)  # permissions do not bind root
    assert len(run_json("-C", directory, "measure")["images"]) == 24
    for arguments in ["status"], ["check"], ["backup", tmp_path / "backup.zip"], ["export", tmp_path / "export"]:
        run("-C", directory, *arguments)
    assert "read-only" in run("-C", directory, "remove", "--group", "s00", status=1).stderr
    assert hash_files() == expected
    with zipfile.ZipFile(tmp_path / "backup.zip") as archive:
        archive.extractall(tmp_path / "restored")
    assert run_json("-C", tmp_path / "restored", "status")["labelled"] == 16


def test_a_leak_that_format_1_froze_gives_no_sound_score(tmp_path, monkeypatch):
    photos, masks = write_specimens(tmp_path, specimens=1, frames=6, empty_share=0)
    with ctds.init(tmp_path / "project") as project:
        with monkeypatch.context() as patch:  # format 1 had no leak search
            patch.setattr("ctds.splitting.leaks.find_leaks", lambda *_: [])
            ctds.ingest(
                project, [photos / f"s00/f00{index}.png" for index in (1, 3, 5)], labels=masks, group_by="(f00.)"
            )
            assert ctds.split(project).counts == {"train": 1, "val": 1, "test": 1}
            ctds.retrain(project, steps=1)
        path = project.versions.path(1)
        path.write_bytes(re.sub(rb',\s*"provenance": "\w+"', b"", path.read_bytes()))
        project.catalogue.write("UPDATE versions SET digest = ?", file_digest(path))
        assert ctds.evaluate(project).spoiled
        with pytest.raises(ctds.CtdsError, match="shows the same specimen"):
            ctds.retrain(project, steps=1)
