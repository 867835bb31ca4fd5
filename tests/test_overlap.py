from datetime import UTC, datetime

import numpy as np
import pytest

import ctds
from builders import make_project, run
from ctds.annotation.protocol import Changes, Submission
from ctds.errors import InputError
from studio_server import region

pytest_plugins = ["studio_server"]


class Team:
    """Ann paints ten rows of each image. Later, `second` paints five of each copy."""

    simulated = False

    def __init__(self, second):
        self.second = second

    def push(self, tasks):
        pass

    def pull(self, tasks, cursor):
        def answer(task):
            name, rows, time = (self.second, 5, 2) if "second opinion" in task.reason else ("ann", 10, 1)
            mask = np.zeros((task.height, task.width), np.uint8)
            mask[:rows] = 1
            return [Submission(task.key, "1", "label", mask, datetime.fromtimestamp(time, UTC), annotator=name)]

        return Changes(map(answer, tasks), lambda: None, tuple)


@pytest.fixture
def project(tmp_path):
    with make_project(tmp_path, labelled=False, specimens=5, frames=4, size=(96, 80)) as project:
        yield project


def test_a_share_is_painted_twice_blind_and_the_later_label_wins(project):
    planned = ctds.prelabel(project, 8, overlap=0.25, push=False).selected
    sent = ctds.prelabel(project, 8, overlap=0.25, annotator=Team("bo")).selected
    assert sent == planned
    twice = {image.id for image in sent if image.twice}
    assert (len(sent), len(twice)) == (8, 2)
    assert [task.prelabel for task in project.tasks.all() if task.image in twice] == [None] * 4
    assert ctds.agreement(project) is None

    ctds.pull(project, Team("bo"))
    agreement = ctds.agreement(project)
    assert (agreement.images, agreement.dice) == (2, pytest.approx(2 * 5 / 15))
    assert "0.667" in run("-C", project.root, "status").stdout
    assert {project.images.get(image).label.annotator for image in twice} == {"bo"}
    ctds.remove(project, [min(twice)])
    assert ctds.agreement(project).images == 1


def test_one_person_is_no_second_opinion(project):
    ctds.prelabel(project, 4, overlap=1, annotator=Team("ann"))
    ctds.pull(project, Team("ann"))
    assert ctds.agreement(project) is None


@pytest.mark.parametrize("share", [-0.1, 20, float("nan")])
def test_the_overlap_is_a_share(project, share):
    with pytest.raises(InputError, match="from 0 to 1"):
        ctds.prelabel(project, overlap=share, push=False)


@pytest.mark.studio
def test_two_accounts_on_the_real_server_are_told_apart(studio, project):
    other = studio.call("POST", "/api/users/", email="second@example.org", username="second")
    ctds.prelabel(project, 2, overlap=1)
    for task in studio.tasks(project):
        second = "second opinion" in task["data"]["reason"]
        pixels = np.zeros((80, 96), bool)
        pixels[: 5 if second else 10] = True
        studio.submit(task, region("dendritic", pixels), **{"completed_by": other["id"]} if second else {})
    ctds.pull(project)
    assert {label.annotator for label in project.labels.history()} == {studio.account.email, other["email"]}
    assert ctds.status(project).agreement.dice == pytest.approx(2 * 5 / 15)
