"""The real Label Studio behind a path prefix, with a locked database, and beside a second private server."""

import sqlite3
import threading
from contextlib import closing

import httpx
import numpy as np
import pytest

import ctds
from browser import open_page
from builders import make_project
from ctds.annotation.label_studio import server
from ctds.annotation.label_studio.connection import connect
from ctds.errors import StudioError
from ctds.io.masks import read_mask
from ctds.label_formats.studio_results import results_to_mask
from studio_proxy import BackgroundImports, is_task_import, run_proxy
from studio_server import Studio, log_in, prepare_server, tick, wait_for

pytest_plugins = ["studio_server"]
pytestmark = pytest.mark.studio

SIZE = (64, 48)


@pytest.fixture
def project(studio, tmp_path):
    with make_project(tmp_path, labelled=False, specimens=1, frames=3, size=SIZE, empty_share=0) as project:
        yield project


def use_server(monkeypatch, url, account):
    monkeypatch.setenv("LABEL_STUDIO_URL", url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", account.token)


def assert_prelabels_arrived(studio, project):
    remote_tasks = studio.tasks(project)
    tasks = {task.key: task for task in project.tasks.all("out")}
    assert sorted(task["data"]["key"] for task in remote_tasks) == sorted(tasks) and len(tasks) == 3
    for remote_task in remote_tasks:
        (prediction,) = remote_task["predictions"]
        expected = read_mask(project.store.mask(tasks[remote_task["data"]["key"]].prelabel))
        assert np.array_equal(results_to_mask(prediction["result"], project.config.classes, *SIZE), expected)


def test_prelabels_survive_the_servers_own_retry_of_a_locked_import(studio, project, monkeypatch):
    prediction_counts = []

    def lock_database(request, send):
        if not is_task_import(request):
            return send(request)
        # As a draft that is being saved does. The import fails on its first write, and is repeated after 3 s.
        with closing(sqlite3.connect(studio.server.files.database_file, check_same_thread=False)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            (timer := threading.Timer(2.5, connection.rollback)).start()
            response = send(request)
            timer.join()
        prediction_counts.append(response.json()["prediction_count"])
        return response

    with run_proxy(studio.url, intercept=lock_database) as proxy:
        use_server(monkeypatch, proxy.url, studio.account)
        ctds.prelabel(project, 3, strategy="random")
    assert prediction_counts == [0]
    assert_prelabels_arrived(studio, project)


def test_a_push_that_fails_on_a_lock_is_finished_without_duplicates(studio, project, monkeypatch):
    def fail_after_import(request, send):
        response = send(request)
        if not is_task_import(request):
            return response
        tasks = [studio.call("GET", f"/api/tasks/{task_id}/") for task_id in response.json()["task_ids"]]
        studio.run_action("delete_tasks_predictions", *tasks)
        return httpx.Response(500, json={"detail": "database is locked"})

    with run_proxy(studio.url, intercept=fail_after_import) as proxy:
        use_server(monkeypatch, proxy.url, studio.account)
        ctds.prelabel(project, 3, strategy="random")
    assert_prelabels_arrived(studio, project)


def test_the_background_imports_of_the_enterprise_edition_are_awaited(studio, project, monkeypatch):
    with run_proxy(studio.url, intercept=BackgroundImports(error="the disk is full")) as proxy:
        use_server(monkeypatch, proxy.url, studio.account)
        with pytest.raises(StudioError, match=r"Enterprise .* the disk is full"):
            ctds.prelabel(project, 3, strategy="random")
        proxy.intercept = BackgroundImports()
        ctds.prelabel(project)
    assert_prelabels_arrived(studio, project)


def test_images_load_behind_a_path_prefix(project, tmp_path, monkeypatch):
    with run_proxy(prefix="/lab/studio") as proxy, prepare_server(tmp_path / "home") as prefixed_server:
        monkeypatch.setitem(server._SETTINGS, "HOST", proxy.url)
        studio = Studio(prefixed_server)
        proxy.upstream_url = studio.url
        with pytest.MonkeyPatch.context() as patch:
            use_server(patch, proxy.url, studio.account)
            url = ctds.prelabel(project, 1).url
            with open_page(proxy.url.removesuffix(proxy.prefix)) as page:
                log_in(page, proxy.url, studio.account)
                page.goto(url)
                widths = "[...document.querySelectorAll('.ctds img')].map(image => image.naturalWidth)"
                wait_for(lambda: page.evaluate(widths) == [SIZE[0]] * 2, 60)
            studio.submit(studio.tasks(project)[0], tick("no trace"))
            assert ctds.pull(project).labels == 1


def test_no_token_reaches_another_server_that_wins_the_port(studio, project, tmp_path, monkeypatch):
    """The other server takes the port after ours has found it free, as when both start at once."""
    tokens = []

    def record_token(request, send):
        tokens.append(request.headers.get("authorization"))
        return send(request)

    with run_proxy(studio.url, intercept=record_token) as other, prepare_server(tmp_path / "home") as our_server:
        monkeypatch.setattr(server, "_choose_port", lambda preferred_port: other.server_port)
        url = ctds.start_studio().url
        assert url != other.url and ctds.prelabel(project, 1).url.startswith(url)
        assert len(Studio(our_server).tasks(project)) == 1 and studio.tasks(project) == []

        annotator = connect(project)
        our_server.stop()
        with pytest.raises(StudioError, match="has stopped"):
            annotator.push([])
        assert ctds.next_step(project).startswith(f"run `ctds studio`, label the 1 waiting in Label Studio at {url}/")
    assert tokens == []
