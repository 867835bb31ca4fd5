"""The unattended loop, and its rule for when more labels have stopped helping."""

import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from filelock import FileLock

import ctds
from builders import make_project, oracle, run
from ctds.errors import ProjectError, StudioError
from ctds.io.masks import read_mask
from ctds.pipeline import loop, standing
from ctds.training.plateau import earlier_round, levelled_off
from studio_server import region, tick, wait_for

pytest_plugins = ["studio_server"]


class AtOnce:
    """`Retraining` without the process, whose start takes longer than these tests."""

    def __init__(self, project, **options):
        ctds.retrain(project, **options)

    def finished(self):
        return True

    def close(self):
        pass


@pytest.fixture
def project(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(loop, "POLL_SECONDS", (0, 0))
    caplog.set_level(logging.INFO, "ctds")
    with make_project(tmp_path, labelled=False, specimens=6, frames=3) as project:
        yield project


@pytest.mark.parametrize(
    ("labels", "index"),
    [
        ([], None),
        ([8, 16, 24], None),
        ([8, 16, 24, 32], 0),
        ([8, 16, 16, 24], None),
        ([8, 16, 24, 32, 40, 48], 2),
        ([100, 110, 120, 130, 140], None),
        ([100, 110, 120, 130, 140, 150, 160], 0),
    ],
)
def test_the_earlier_round_is_three_back_and_a_third_fewer_labels(labels, index):
    assert earlier_round(labels) == index


def test_only_a_learned_task_with_no_gain_has_levelled_off():
    assert levelled_off(0.80, 0.805)
    assert not levelled_off(0.80, 0.82)
    assert not levelled_off(0.05, 0.05)
    assert not levelled_off(None, None)


def test_it_outlasts_an_outage_and_ends_when_all_is_labelled(project, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(loop, "Retraining", AtOnce)
    annotator, calls = oracle(tmp_path), iter(range(1000))
    answer = annotator.pull

    def unreliable(*arguments):
        if next(calls) in (1, 2, 3):
            raise StudioError("The server is down.")
        return answer(*arguments)

    monkeypatch.setattr(annotator, "pull", unreliable)
    result = ctds.loop(project, 8, steps=1, annotator=annotator)
    assert (result.ended, result.waiting) == ("all labelled", 0)
    assert result.labels == len(project.tasks.all()) == sum(project.models.card(result.trained[-1]).counts.values())
    assert caplog.text.count("The server is down.") == caplog.text.count("is back") == 1
    assert 0 < result.corrected <= 1 and f"Labels {result.labels}, waiting 0" in caplog.text
    assert ctds.loop(project, 8, steps=1, annotator=annotator).trained == []


def test_it_ends_when_two_models_score_alike_on_the_same_images(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(loop, "Retraining", AtOnce)
    monkeypatch.setattr(loop, "POLL_SECONDS", (0, 0))
    monkeypatch.setattr("ctds.training.plateau.ROUNDS", 1)
    monkeypatch.setattr("ctds.training.plateau.LEAST_DICE", 0)
    monkeypatch.setattr("ctds.training.plateau.LEAST_GAIN", 1)
    monkeypatch.setattr("ctds.training.promotion.FEWEST_TRACES", 1)
    caplog.set_level(logging.INFO, "ctds")
    with make_project(tmp_path, labelled=False, specimens=20, frames=2, empty_share=0) as project:
        assert standing.plateau(project) is None
        result = ctds.loop(project, 8, steps=1, annotator=oracle(tmp_path))
        assert result.ended == "levelled off" and len(result.trained) > 1
        assert "More labels have stopped helping" in caplog.text


def test_ctrl_c_ends_it_with_a_result(project, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(annotator := oracle(tmp_path), "pull", interrupt)
    result = ctds.loop(project, 4, annotator=annotator)
    assert (result.ended, result.waiting) == ("interrupted", 4)


def test_a_server_that_was_never_reached_is_an_error(project, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_URL", "nowhere")
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "abcdef")
    assert "LABEL_STUDIO_URL must look like" in run("-C", project.root, "loop", status=1).stderr


def test_one_loop_at_a_time(project, tmp_path):
    with FileLock(project.data / "loop.lock"), pytest.raises(ProjectError, match="already running"):
        ctds.loop(project, annotator=oracle(tmp_path))


def test_a_failed_retraining_says_why(project):
    running = loop.Retraining(project, steps=1)
    with pytest.raises(ProjectError, match="retraining failed: no labelled images yet"):
        wait_for(running.finished)
    running.close()


@pytest.mark.studio
def test_no_label_is_lost_or_doubled_when_the_server_and_the_loop_restart(studio, tmp_path):
    painted, started = {}, []

    def paint(number):
        for _ in range(number):
            task = wait_for(lambda: next((t for t in studio.tasks(project) if not t["annotations"]), None))
            mask = read_mask(tmp_path.joinpath("masks", *Path(task["data"]["file"]).parts[-2:]))
            name = project.config.classes[int(mask.max()) - 1]
            studio.submit(task, region(name, mask != 0) if mask.any() else tick("no trace"))
            painted[task["data"]["key"]] = mask

    def start(*options):
        command = [sys.executable, "-m", "ctds_cli", "-C", project.root, "loop", "--count", "4", "--steps", "2"]
        started.append(psutil.Popen([*command, *options], stdout=output, stderr=subprocess.STDOUT))
        return started[-1]

    log = tmp_path / "loop.log"
    with make_project(tmp_path, labelled=False, specimens=8, frames=3) as project, log.open("wb") as output:
        try:
            first = start()
            paint(4)
            wait_for(project.models.names)
            paint(1)
            studio.server.stop()
            wait_for(lambda: b"Label Studio is back" in log.read_bytes())
            paint(1)
            first.kill()
            first.wait()
            paint(1)
            second = start("--rounds", "1")
            paint(1)
            assert second.wait(180) == 0, log.read_text(encoding="utf-8")
        finally:
            for process in started:
                if process.poll() is None:
                    process.kill()

        labels = project.labels.history()
        assert sorted(label.task for label in labels) == sorted(painted) and len(painted) == 8
        assert all(np.array_equal(read_mask(project.store.mask(label.mask)), painted[label.task]) for label in labels)
        assert sorted(t["data"]["key"] for t in studio.tasks(project)) == sorted(t.key for t in project.tasks.all())
        assert [sum(project.models.card(name).counts.values()) for name in project.models.names()] == [4, 8]
        run("-C", project.root, "check")
