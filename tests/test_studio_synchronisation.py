"""The commands agree with the real Label Studio after edits, deletions, skips and rejected answers."""

import numpy as np
import pytest

import ctds
from builders import make_project, run, run_json
from studio_server import region, tick

pytest_plugins = ["studio_server"]
pytestmark = pytest.mark.studio

WIDTH, HEIGHT = 64, 48


def paint_rows(row_count):
    pixels = np.zeros((HEIGHT, WIDTH), bool)
    pixels[:row_count] = True
    return region("dendritic", pixels)


@pytest.fixture
def project(studio, tmp_path):
    with make_project(tmp_path, labelled=False, specimens=1, frames=2, size=(WIDTH, HEIGHT), empty_share=0) as project:
        ctds.prelabel(project, 2, strategy="random")
        yield project


@pytest.fixture
def task(studio, project):
    """The first of the project's two tasks. The other is answered with ten rows."""
    first, second = studio.tasks(project)
    studio.submit(second, paint_rows(10))
    return first


def get_listed(project, task):
    """Return the task's image as `ctds list` gives it."""
    images = run_json("-C", project.root, "list")["images"]
    return next(image for image in images if image["source"] == task["data"]["file"])


def get_frozen_row_counts(project):
    ctds.split(project)
    return sorted(sum(item.areas) // WIDTH for item in project.versions.get().items)


def test_split_takes_an_edit_while_no_task_is_waiting(studio, project, task):
    annotation = studio.submit(task, paint_rows(1))
    assert get_frozen_row_counts(project) == [1, 10]
    studio.edit(annotation, paint_rows(2))
    assert get_frozen_row_counts(project) == [2, 10]
    assert not ctds.split(project).new


def test_split_starts_a_stopped_server_only_for_an_unpulled_edit(studio, project, task):
    annotation = studio.submit(task, paint_rows(1))
    ctds.pull(project)
    studio.edit(annotation, paint_rows(2))
    studio.server.stop()
    try:
        assert get_frozen_row_counts(project) == [2, 10]
        studio.server.stop()
        assert not ctds.split(project).new
        assert studio.server.find_process() is None
    finally:
        studio.server.start()


def test_a_deleted_annotation_gives_way_to_the_surviving_one_and_then_to_none(studio, project, task):
    older, newer = studio.submit(task, paint_rows(1)), studio.submit(task, paint_rows(2))
    assert get_frozen_row_counts(project) == [2, 10]
    studio.delete_annotation(newer)
    assert get_frozen_row_counts(project) == [1, 10]
    studio.delete_annotation(older)
    output = run("-C", project.root, "pull").output
    assert "1 withdrawn; 1 still waiting" in output and "has no label" in output
    assert get_frozen_row_counts(project) == [10]
    assert (get_listed(project, task)["labelled"], get_listed(project, task)["task"]) == (False, "out")
    assert studio.get_next_task(project)["id"] == task["id"]
    assert [each.foreground // WIDTH for each in ctds.history(project, task["data"]["file"]).revisions] == [1, 2]


def test_the_bulk_deletion_of_annotations_withdraws_their_labels(studio, project, task):
    studio.submit(task, paint_rows(1))
    ctds.pull(project)
    studio.run_action("delete_tasks_annotations", task)
    assert get_frozen_row_counts(project) == [10]


def test_deleting_finished_tasks_and_then_the_project_keeps_the_labels(studio, project, task):
    studio.submit(task, paint_rows(1))
    ctds.pull(project)
    studio.run_action("delete_tasks", task)
    assert get_frozen_row_counts(project) == [1, 10]
    studio.call("DELETE", f"/api/projects/{task['project']}/")
    assert get_frozen_row_counts(project) == [1, 10]
    assert ctds.status(project).tasks == {"done": 2}


def test_no_trace_beside_a_region_withdraws_the_label_until_it_is_corrected(studio, project, task):
    annotation = studio.submit(task, paint_rows(1))
    ctds.pull(project)
    studio.edit(annotation, paint_rows(1), tick("no trace"))
    assert f"{task['data']['file']} has no label" in run("-C", project.root, "pull").stderr
    assert get_frozen_row_counts(project) == [10]

    studio.edit(annotation, tick("no trace"))
    assert get_frozen_row_counts(project) == [0, 10]
    assert studio.get_next_task(project) is None
    assert ctds.status(project).tasks == {"done": 2} and len(studio.tasks(project)) == 2


def test_a_rejected_answer_returns_to_the_queue_and_status_links_it(studio, project, task):
    studio.submit(task, paint_rows(3), tick("no trace"))
    assert studio.get_next_task(project) is None
    for _ in range(2):
        assert ctds.pull(project).waiting == 1
    output = run("-C", project.root, "status").stdout
    assert f"{studio.url}/projects/{task['project']}/data?task={task['id']}" in output
    assert f"{studio.url}/projects/{task['project']}/data?labeling=1" in output
    assert len(studio.tasks(project)) == 3

    copy = studio.get_next_task(project)
    assert copy["data"]["image"] == task["data"]["image"] and "painted too" in copy["data"]["reason"]
    assert copy["drafts"][0]["result"] == [paint_rows(3), tick("no trace")]
    studio.submit(copy)
    assert len(ctds.pull(project).invalid) == 1
    studio.submit(copy := studio.get_next_task(project), paint_rows(3))
    assert get_frozen_row_counts(project) == [3, 10]
    status = ctds.status(project)
    assert (status.tasks, status.rejected, status.url) == ({"done": 2}, [], None)

    studio.run_action("delete_tasks", copy)
    assert get_frozen_row_counts(project) == [3, 10]


def test_a_skipped_image_is_listed_and_sent_again(studio, project, task):
    studio.submit(task, paint_rows(1), was_cancelled=True)
    assert ctds.pull(project).skipped == 1
    assert (get_listed(project, task)["labelled"], get_listed(project, task)["task"]) == (False, "skipped")
    assert "skipped" in run("-C", project.root, "list").stdout

    assert [image.source for image in ctds.prelabel(project).selected] == [task["data"]["file"]]
    studio.submit(studio.get_next_task(project), was_cancelled=True)
    assert ctds.prelabel(project).selected == []
    assert len(run_json("-C", project.root, "prelabel", "--skipped")["selected"]) == 1
    studio.submit(studio.get_next_task(project), paint_rows(4))
    assert get_frozen_row_counts(project) == [4, 10]
    assert get_listed(project, task)["task"] == "done"


def test_a_bulk_accepted_prelabel_is_no_label_even_after_its_prediction_is_deleted(studio, project):
    task = studio.tasks(project)[0]
    studio.call("PATCH", f"/api/predictions/{task['predictions'][0]['id']}/", result=[paint_rows(1) | {"id": "class1"}])
    studio.run_action("predictions_to_annotations", task)
    studio.run_action("delete_tasks_predictions", task)
    (rejection,) = ctds.pull(project).invalid
    assert "in bulk" in rejection.reason and project.labels.history() == []


def test_provenance_follows_what_the_editor_offered(studio, tmp_path):
    with make_project(tmp_path, labelled=False, specimens=1, frames=4, size=(WIDTH, HEIGHT)) as project:
        ctds.prelabel(project, 2, strategy="random")
        ctds.prelabel(project, 2, strategy="random", blind=True)
        tasks = studio.tasks(project)
        studio.run_action("delete_tasks_predictions", tasks[1])
        studio.call("POST", "/api/predictions/", task=tasks[3]["id"], result=[paint_rows(1)], model_version="other")
        for task in tasks:
            studio.submit(task, paint_rows(2))
        ctds.pull(project)
        provenances = [get_listed(project, task)["provenance"] for task in tasks]
        assert provenances == ["corrected", "blind", "blind", "corrected"]
        assert not project.images.find(tasks[3]["data"]["file"]).label.independent
