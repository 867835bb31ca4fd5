"""Whatever stops a command, the project stays whole and a rerun finishes the job.

CTDS_KILLS=100 runs the long form.
"""

import json
import os
import random
import shutil
import sqlite3
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest

import ctds
import doomed
from builders import run, write_specimens
from ctds.io import atomic
from ctds.storage.catalogue import FORMAT
from ctds.storage.store import file_digest
from doomed import STEPS

KILLS = int(os.environ.get("CTDS_KILLS", len(STEPS)))
OF_THE_MOMENT = {"time", "created", "seconds", "training_seconds", "digest", "digests", "state"}


def state(folder):
    """All that the project and its exports hold, less clock times and the hashes that cover them."""
    with ctds.Project(folder) as project:
        checked = ctds.check(project)
        assert checked.ok, checked.problems
        found = {"stale": project.versions.stale(), "tasks' states": project.tasks.counts()}
        for (table,) in project.catalogue.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = [row[1] for row in project.catalogue.rows(f"PRAGMA table_info({table})")]
            rows = project.catalogue.rows(
                f"SELECT {', '.join(c for c in columns if c not in OF_THE_MOMENT)} FROM {table}"
            )
            found[table] = [row for row in rows if row[0] not in ("id", "revision")]
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        scratch = atomic.PARTIAL in name and not name.startswith("export/")
        if path.is_dir() or scratch or name.startswith((".ctds/catalogue", ".ctds/cache")):
            continue
        if path.suffix == ".json":
            found[name] = {
                key: value for key, value in json.loads(path.read_bytes()).items() if key not in OF_THE_MOMENT
            }
        elif path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                found[name] = archive.namelist(), archive.testzip()
        else:
            found[name] = file_digest(path)
    return found


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    """An undisturbed project: a copy from before each step, its state after it, and the writes between."""
    root = tmp_path_factory.mktemp("life")
    sources = write_specimens(root / "sources", specimens=5, frames=3, size=(96, 80))[0].parent
    shutil.copytree(sources / "masks", sources / "first masks", ignore=shutil.ignore_patterns("*[01].png"))
    life = SimpleNamespace(sources=sources, before={}, after={}, writes={})
    (root / "project").mkdir()
    for step in STEPS:
        life.before[step] = shutil.copytree(root / "project", root / step)
        status, life.writes[step] = doomed.run_apart(step, root / "project", sources)
        assert status == 0
        life.after[step] = state(root / "project")
    return life


def assert_recovers(life, step, folder):
    # A kill during the tidying up after the last commit leaves nothing to finish: a rerun would be a second round.
    if not (folder / "ctds.toml").exists() or state(folder) != life.after[step]:
        assert doomed.run_apart(step, folder, life.sources)[0] == 0
    assert state(folder) == life.after[step]


@pytest.mark.parametrize(("step", "seed"), [(STEPS[seed % len(STEPS)], seed) for seed in range(KILLS)])
def test_a_killed_command_is_finished_by_its_rerun(life, tmp_path, step, seed):
    folder = shutil.copytree(life.before[step], tmp_path / "project")
    # The number of commits in an ingest depends on its speed, so the last few writes may not come.
    moment = random.Random(seed).randint(1, life.writes[step] - (4 if step == "ingest" else 0))
    status, writes = doomed.run_apart(step, folder, life.sources, "kill", moment)
    assert status not in (0, 1) and writes >= moment
    assert_recovers(life, step, folder)


@pytest.mark.parametrize("step", STEPS)
def test_a_full_disk_stops_a_command_and_loses_nothing(life, tmp_path, step):
    folder = shutil.copytree(life.before[step], tmp_path / "project")
    moment = life.writes[step] // 4 if step in ("ingest", "export") else 1
    assert doomed.run_apart(step, folder, life.sources, "full", moment)[0] == doomed.DISK_FULL
    assert_recovers(life, step, folder)


def test_a_catalogue_that_cannot_grow_says_so(life, tmp_path, monkeypatch):
    def cramped(*arguments, real=sqlite3.connect, **settings):
        connection = real(*arguments, **settings)
        connection.execute("PRAGMA max_page_count = 1")  # no more than it has
        return connection

    ctds.init(tmp_path).close()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        result = run("-C", tmp_path, "ingest", life.sources / "photos", status=1)
    assert "disk is full" in result.stderr
    assert_recovers(life, "ingest", tmp_path)


def test_a_large_ingest_is_refused_before_it_fills_the_disk(life, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=100_000))
    result = run("-C", tmp_path, "ingest", life.sources / "photos", status=1)
    assert "GB free" in result.stderr
    assert not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("step", ["ingest", "pull", "split"])
def test_two_commands_at_once_end_as_one(life, tmp_path, step):
    folder = shutil.copytree(life.before[step], tmp_path / "project")
    processes = [doomed.PROCESSES.Process(target=doomed.run, args=(step, folder, life.sources)) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
        process.kill()
    assert [process.exitcode for process in processes] == [0, 0]
    assert state(folder) == life.after[step]


def test_a_moved_project_needs_neither_its_old_place_nor_its_sources(tmp_path):
    sources = write_specimens(tmp_path / "sources", specimens=3, frames=2)[0].parent
    run("-C", tmp_path / "old", "ingest", sources / "photos", "--labels", sources / "masks")
    shutil.rmtree(sources)
    moved = (tmp_path / "old").rename(tmp_path / "新 place")
    for arguments in ["split"], ["export", tmp_path / "export", "--no-augment"], ["status"], ["check"]:
        run("-C", moved, *arguments)
    assert len(list((tmp_path / "export").glob("*/images/**/*.*"))) == 6


@pytest.mark.parametrize("arguments", [["status"], ["init"], ["ingest", "."], ["split"], ["classes", "--add", "new"]])
def test_a_newer_project_is_refused_unharmed(life, tmp_path, arguments):
    folder = shutil.copytree(life.before["split"], tmp_path / "project")
    with closing(sqlite3.connect(folder / ".ctds" / "catalogue.sqlite")) as catalogue:
        catalogue.execute(f"PRAGMA user_version = {FORMAT + 1}")
    (folder / "ctds.toml").write_text("unheard_of = 1", encoding="utf-8")
    before = {path: file_digest(path) for path in folder.rglob("*") if path.is_file()}
    result = run("-C", folder, *arguments, status=1)
    assert "newer ctds" in result.stderr
    assert {path: file_digest(path) for path in folder.rglob("*") if path.is_file()} == before
