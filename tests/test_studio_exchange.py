"""Pushing to and pulling from the real Label Studio, below the workflow."""

import json
import stat
import subprocess
import sys
from dataclasses import replace

import httpx
import numpy as np
import pytest
from click.testing import CliRunner

import ctds
from ctds.annotation.label_studio import remote, sending
from ctds.annotation.label_studio.connection import connect
from ctds.annotation.label_studio.install import install
from ctds.annotation.protocol import Task
from ctds.errors import StudioError
from ctds.imaging.ahe import enhance
from ctds.io.images import decode_image, encode_png
from ctds.io.masks import encode_mask
from ctds.label_formats.studio_results import results_to_mask
from ctds.records import Picture
from ctds.storage.config import Config
from ctds_cli.main import cli
from studio_server import region, tick

pytest_plugins = ["studio_server"]
pytestmark = pytest.mark.studio

IMAGE = np.tile(np.linspace(90, 130, 64).astype(np.uint8), (48, 1))
MASK = np.zeros(IMAGE.shape, np.uint8)
MASK[5, 3:40], MASK[20:30, 50:60] = 1, 2
STROKE = region("dendritic", MASK == 1)


@pytest.fixture
def project(studio, tmp_path):
    with ctds.Project.create(tmp_path / "试样", Config()) as project:
        yield project


@pytest.fixture
def tasks(tmp_path):
    (image := tmp_path / "image.png").write_bytes(encode_png(IMAGE))
    (mask := tmp_path / "mask.png").write_bytes(encode_mask(MASK))
    return [Task(f"key-{n}", "id", f"试样/{n}.png", Picture(image), 64, 48, mask, "Why.", n / 10, 1) for n in range(10)]


def pull(project, tasks, cursor=None):
    changes = connect(project).pull(tasks, cursor)
    return {answers[0].key: answers for answers in changes.answers}, changes.cursor(), list(changes.missing())


def keys(studio, project):
    return [task["data"]["key"] for task in studio.tasks(project)]


def test_tasks_arrive_least_confident_first_with_both_images(studio, project, tasks):
    connect(project).push([replace(tasks[0], prelabel=None), tasks[3], tasks[2], tasks[1]])
    first, _, blind, _ = studio.tasks(project)
    assert keys(studio, project) == ["key-1", "key-2", "key-0", "key-3"]
    assert blind["predictions"] == []
    assert np.array_equal(results_to_mask(first["predictions"][0]["result"], project.config.classes, 64, 48), MASK)
    for url, expected in [
        (first["data"]["image"], enhance(IMAGE, project.config.ahe)),
        (*first["data"]["original"], IMAGE),
    ]:
        assert np.abs(decode_image(studio.http.get(url).content, url).image - expected.astype(int)).mean() < 1


def test_a_push_whose_answer_was_lost_is_not_doubled(studio, project, tasks, monkeypatch):
    monkeypatch.setattr(sending, "_MAX_BATCH_TASKS", 4)
    monkeypatch.setattr(remote, "_PAGE_SIZE", 2)
    send = httpx.Client.send

    def lose_answer(self, request, **options):
        response = send(self, request, **options)
        if request.url.path.endswith("/import") and b"commit_to_project" not in request.url.query:
            raise httpx.ReadTimeout("timed out")
        return response

    with monkeypatch.context() as patch, pytest.raises(StudioError, match="did not answer in time"):
        patch.setattr(httpx.Client, "send", lose_answer)
        connect(project).push(tasks)
    assert len(keys(studio, project)) == 4
    for _ in range(2):
        connect(project).push(tasks)
        assert keys(studio, project) == [task.key for task in tasks]


def test_only_a_clear_submitted_answer_is_a_label(studio, project, tasks, monkeypatch):
    monkeypatch.setattr("ctds.annotation.label_studio.receiving._BATCH_SIZE", 3)
    connect(project).push(tasks)
    held = studio.tasks(project)
    studio.submit(held[0], *held[0]["predictions"][0]["result"], lead_time=12.5)
    studio.submit(held[1], tick("no trace"))
    studio.submit(held[2], STROKE, was_cancelled=True)
    studio.submit(held[3], STROKE, tick("unusable"))
    studio.submit(held[4])
    studio.submit(held[5], STROKE, tick("no trace"))
    studio.submit(held[6], region("dendritic", MASK.T == 1))
    bulk = f"/api/dm/actions?id=predictions_to_annotations&project={held[7]['project']}"
    studio.call("POST", bulk, selectedItems={"all": False, "included": [held[7]["id"]]})
    studio.call("POST", f"/api/tasks/{held[8]['id']}/drafts", result=[STROKE])

    answers, _, missing = pull(project, tasks)
    got = [answer for (answer,) in answers.values()]
    assert list(answers) == [task.key for task in tasks[:8]] and not missing
    assert [answer.verdict for answer in got] == ["label", "label", "skipped", "unusable", *["invalid"] * 4]
    assert np.array_equal(got[0].mask, MASK) and not got[1].mask.any()
    assert (got[0].annotator, got[0].seconds) == (studio.account.email, 12.5)
    assert all(answer.mask is None for answer in got[2:])
    for answer, task, cause in zip(
        got[4:], held[4:8], ["nothing is painted", "painted too", "48x64", "in bulk"], strict=True
    ):
        assert cause in answer.problem and answer.remote_id == task["id"]


def test_a_pull_fetches_only_what_has_changed(studio, project, tasks):
    connect(project).push(tasks[:3])
    held = studio.tasks(project)
    first = studio.submit(held[0], STROKE)
    studio.submit(held[1], STROKE)
    before, cursor, _ = pull(project, tasks[:3])
    assert pull(project, tasks[:3], cursor) == ({}, cursor, [])

    studio.call("PATCH", f"/api/annotations/{first['id']}/", result=[tick("no trace")])
    studio.call("DELETE", f"/api/tasks/{held[2]['id']}/")
    after, _, missing = pull(project, tasks[:3], cursor)
    assert (list(after), missing) == (["key-0"], ["key-2"])
    (old,), (new,) = before["key-0"], after["key-0"]
    assert new.annotation == old.annotation and new.time > old.time and not new.mask.any()


def test_two_tasks_with_one_key_answer_together(studio, project, tasks):
    connect(project).push(tasks[:1])
    (held,) = studio.tasks(project)
    for data in (held["data"], held["data"] | {"key": ["a stranger's"]}):
        studio.submit(studio.call("POST", "/api/tasks/", project=held["project"], data=data), STROKE)
    studio.submit(held, STROKE, ground_truth=True)
    answers, _, _ = pull(project, tasks[:1])
    assert [answer.ground_truth for answer in answers["key-0"]] == [True, False]


def test_a_deleted_project_is_rebuilt_and_its_cursor_ignored(studio, project, tasks, caplog):
    connect(project).push(tasks[:2])
    studio.submit(held := studio.tasks(project)[0], STROKE)
    _, cursor, _ = pull(project, tasks[:2])
    studio.call("DELETE", f"/api/projects/{held['project']}/")
    assert pull(project, tasks[:2], cursor)[2] == ["key-0", "key-1"]

    connect(project).push(tasks[:2])
    assert "sent afresh" in caplog.text
    studio.submit(studio.tasks(project)[0], STROKE)
    assert list(pull(project, tasks[:2], cursor)[0]) == ["key-0"]


def test_a_strangers_project_with_our_old_id_is_left_alone(studio, project, tasks):
    stranger = studio.call("POST", "/api/projects/", title="Someone else's")
    project.catalogue.set_setting("studio_project", f"{stranger['id']} 1700000000.0")
    connect(project).push(tasks[:1])
    assert keys(studio, project) == ["key-0"]
    assert studio.call("GET", f"/api/projects/{stranger['id']}/")["task_number"] == 0


def test_classes_may_be_renamed_and_added_after_labelling(studio, project, tasks):
    connect(project).push(tasks[:1])
    studio.submit(studio.tasks(project)[0], STROKE)
    for classes in [('<树> & "$image"', "clustered"), ('<树> & "$image"', "clustered", "dendritic")]:
        project.configure(project.config.changed(classes=classes))
        connect(project).push(tasks[:2])
    labels = studio.projects(project)[0]["parsed_label_config"]["mask"]["labels_attrs"]
    shown = [label["value"] for label in labels.values()]
    assert shown == ['<树> & "\N{FULLWIDTH DOLLAR SIGN}image"', "clustered", "dendritic"]

    second = studio.tasks(project)[1]
    studio.submit(second, *second["predictions"][0]["result"], region(list(labels)[2], MASK == 0))
    answers, _, _ = pull(project, tasks[:2])
    assert np.array_equal(answers["key-0"][0].mask, MASK == 1)
    assert np.array_equal(answers["key-1"][0].mask, np.where(MASK, MASK, 3))


@pytest.mark.parametrize("kind", ["legacy", "personal"])
def test_an_existing_server_takes_either_kind_of_token(studio, project, tasks, monkeypatch, kind):
    token = studio.account.token if kind == "legacy" else studio.call("POST", "/api/token/")["token"]
    monkeypatch.setenv("LABEL_STUDIO_URL", f"{studio.url}/projects/3/data?tab=1")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", f"{token}\n")
    connect(project).push(tasks[:1])
    studio.submit(studio.tasks(project)[0], STROKE)
    assert list(pull(project, tasks[:1])[0]) == ["key-0"]
    assert not any(token.encode() in path.read_bytes() for path in project.root.rglob("*") if path.is_file())

    monkeypatch.setenv("LABEL_STUDIO_API_KEY", token[:-8] + "00000000")
    with pytest.raises(StudioError, match="did not accept the token") as refusal:
        connect(project)
    assert token[:12] not in str(refusal.value)


def test_a_project_does_not_change_server_because_a_variable_is_unset(studio, project, tasks, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("LABEL_STUDIO_URL", studio.url)
        patch.setenv("LABEL_STUDIO_API_KEY", studio.account.token)
        connect(project).push(tasks[:1])
    with pytest.raises(StudioError, match=f"tasks are in Label Studio at {studio.url}"):
        connect(project)
    assert CliRunner().invoke(cli, ["-C", str(project.root), "studio", "--move-here"]).exit_code == 0
    assert pull(project, tasks[:1])[2] == []


def test_the_private_server_is_private_and_starts_once(studio):
    process = studio.server.find_process()
    told = json.loads(CliRunner().invoke(cli, ["studio", "--json"]).stdout)
    assert (told["url"], told["password"]) == (studio.url, studio.account.password)
    assert studio.server.find_process() == process
    assert studio.account.token not in json.dumps(told)
    assert not {studio.account.token, studio.account.password} & set(process.cmdline())
    listeners = [c for p in [process, *process.children()] for c in p.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listeners} == {"127.0.0.1"}
    assert sys.platform == "win32" or stat.S_IMODE(studio.server.files.account_file.stat().st_mode) == 0o600


def test_the_private_server_cannot_fetch_its_tips(studio):
    """The server fetches them with `requests`, which under its settings gives up on any https address, even its own."""
    process = studio.server.find_process()
    fetch = f"import requests; requests.get('https://127.0.0.1:{studio.account.port}', timeout=5)"
    done = subprocess.run([install(), "-c", fetch], env=process.environ(), capture_output=True)
    assert b"InvalidProxyURL" in done.stderr


def test_a_private_server_that_hangs_is_reported(studio, project, monkeypatch):
    monkeypatch.setattr("ctds.annotation.label_studio.server.HEALTH_TIMEOUT_SECONDS", 0.2)
    launched = studio.server.find_process()
    serving = [launched, *launched.children()][-1]
    serving.suspend()
    try:
        with pytest.raises(StudioError, match="runs but does not answer"):
            connect(project)
    finally:
        serving.resume()
