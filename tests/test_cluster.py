import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest
from distributed import Client

import ctds
from builders import make_project, run, run_json, write, write_specimens
from ctds.errors import ClusterError
from ctds.execution.cluster import executor
from dask_cluster import Cluster
from films import film, stills, write_video

SMALL = {"specimens": 7, "frames": 3, "size": (96, 80)}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.workers = [cluster.add_worker(), cluster.add_worker()]
        wait_for_workers(cluster, 2)
        yield cluster


def wait_for_workers(cluster, count):
    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(count, timeout=90)


def contents(project):
    return [replace(entry, label=entry.label and entry.label.mask) for entry in project.images.all()]


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_ingest_and_predict_give_what_they_give_on_one_computer(cluster, tmp_path, monkeypatch):
    # Relative paths, which mean nothing in the workers' folder.
    monkeypatch.chdir(tmp_path)
    photos, masks = write_specimens(Path(), **SMALL)
    write(photos / "s00/broken.png", b"\x89PNG")
    write_video(photos / "film.avi", film(9, next(stills(9, 3, (96, 80))), 10), (96, 80))
    ways = {"here": (), "there": ("--scheduler", cluster.address)}
    here, there = (run_json("-C", n, "ingest", photos, "--labels", masks, *way, status=1) for n, way in ways.items())
    assert here == there and here["added"] > 21 and len(here["refused"]) == 1
    with ctds.Project("here") as one, ctds.Project("there") as other:
        assert contents(one) == contents(other) and ctds.check(other).ok
        ctds.split(one)
        ctds.retrain(one, steps=15)
    here, there = (
        run_json("-C", "here", "predict", photos, "--out", f"out/{name}", *way, status=1) for name, way in ways.items()
    )
    assert len(there["masks"]) > 21 and any(mask["foreground"] for mask in there["masks"])
    assert files(Path("out/here")) == files(Path("out/there"))


def test_simulate_gives_what_it_gives_on_one_computer(cluster, tmp_path):
    options = {"budget": 4, "batch": 2, "seeds": 1, "steps": 8}
    with make_project(tmp_path, **SMALL) as project:
        there = ctds.simulate(project, scheduler=cluster.address, **options).runs
        shutil.rmtree(project.cache)
        assert ctds.simulate(project, **options).runs == there
    assert all(each.curve[-1].dice for each in there)


def test_a_worker_that_cannot_see_the_files_is_named(cluster, tmp_path):
    with pytest.raises(ClusterError, match=r"cannot see .*absent"), executor(cluster.address, [tmp_path / "absent"]):
        pass


def test_killing_every_first_worker_loses_nothing(cluster, tmp_path, monkeypatch):
    with make_project(tmp_path, labelled=False, specimens=6, frames=12, size=(96, 80)) as project:
        expected = contents(project)

    def kill_workers_after_first_result(results):
        for result in results:
            if cluster.workers:
                while cluster.workers:
                    cluster.workers.pop().kill()
                cluster.add_worker()
            yield [result]

    monkeypatch.setattr("ctds.datasets.ingestion.staging.batch_by_time", kill_workers_after_first_result)
    with ctds.init(tmp_path / "shaken") as project:
        ctds.ingest(project, tmp_path / "photos", group_by="dir", scheduler=cluster.address)
        assert contents(project) == expected and ctds.check(project).ok


def test_no_scheduler_or_no_worker_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr("ctds.execution.cluster.PATIENCE", 1)
    photos, _ = write_specimens(tmp_path, specimens=1, frames=1)
    ingest = ("-C", tmp_path / "project", "ingest", photos, "--scheduler")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in run(*ingest, address, status=1).stderr
    with Cluster(tmp_path) as empty:
        assert "has no workers" in run(*ingest, empty.address, status=1).stderr
