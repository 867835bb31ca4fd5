"""What a pull makes of an annotator's answers, and of their edits and deletions."""

import random
import zipfile
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import ctds
from builders import SIZE, make_project, oracle, write
from ctds.annotation.protocol import Changes, Submission
from ctds.annotation.synchronisation import to_tasks
from ctds.io.masks import encode_mask, read_mask
from ctds.storage.tasks import Sent

WIDTH, HEIGHT = SIZE


def create_mask(row_count):
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[:row_count] = 1
    return mask


class ScriptedAnnotator:
    """Repeats all of its answers at every pull. It has one image, and may have several tasks for it."""

    simulated = True

    def __init__(self, project):
        self.project, self.answers, self.deleted_keys, self.clock = project, {}, [], count(1)

    def push(self, tasks):
        self.tasks = list(tasks)

    def pull(self, tasks, cursor):
        keys = [task.key for task in tasks if task.key not in self.deleted_keys]
        return Changes(
            answers=(list(self.answers[key].values()) for key in keys if self.answers.get(key)),
            cursor=lambda: None,
            missing=lambda: self.deleted_keys,
            unanswered=lambda: [key for key in keys if not self.answers.get(key)],
        )

    def add_task(self):
        task = Sent(f"extra-{len(self.tasks)}", self.tasks[0].image, 2, "random", "", 0, None, None, "out")
        self.project.tasks.add(task)
        self.tasks += to_tasks(self.project, [task])

    def answer(self, verdict="label", *, rows=0, time=None, annotation="1", task_index=0, **fields):
        key = self.tasks[task_index].key
        mask = create_mask(rows) if verdict == "label" else None
        saved_at = datetime.fromtimestamp(time or next(self.clock), UTC)
        self.answers.setdefault(key, {})[annotation] = Submission(key, annotation, verdict, mask, saved_at, **fields)

    def delete(self, annotation="1", task_index=0):
        del self.answers[self.tasks[task_index].key][annotation]

    def get_image(self):
        return self.project.images.get(self.tasks[0].image)

    def pull_row_count(self):
        """Pull, and return the number of rows in the image's label, or None."""
        ctds.pull(self.project, self)
        label = self.get_image().label
        return label.foreground // WIDTH if label else None


@pytest.fixture
def project(tmp_path):
    with make_project(tmp_path, labelled=False, specimens=1, frames=2) as project:
        yield project


@pytest.fixture
def annotator(project):
    annotator = ScriptedAnnotator(project)
    ctds.prelabel(project, 1, annotator=annotator)
    return annotator


def import_label(annotator, tmp_path, row_count):
    write(tmp_path / f"imported-{row_count}" / annotator.get_image().relative, encode_mask(create_mask(row_count)))
    ctds.ingest(annotator.project, tmp_path / "photos", labels=tmp_path / f"imported-{row_count}", group_by="dir")
    assert annotator.get_image().label.foreground == row_count * WIDTH


def test_a_prelabel_is_no_label(project, annotator):
    assert ctds.pull(project, annotator).waiting == 1
    assert annotator.get_image().label is None


def test_a_repeat_adds_nothing_and_an_edit_adds_a_revision(project, annotator):
    annotator.answer(rows=2, time=5, seconds=10)
    assert [ctds.pull(project, annotator).labels for _ in range(2)] == [1, 0]
    annotator.answer(rows=3, time=1, seconds=25)
    assert ctds.pull(project, annotator).revised == 1
    assert [label.foreground for label in project.labels.history()] == [2 * WIDTH, 3 * WIDTH]
    label = annotator.get_image().label
    mask, prelabel = (read_mask(project.store.mask(name)) for name in (label.mask, label.prelabel))
    assert (label.foreground, label.corrected) == (3 * WIDTH, (mask != prelabel).sum())
    assert project.labels.seconds() == 25


def test_ground_truth_wins_over_a_later_answer(project, annotator):
    annotator.answer(rows=1, ground_truth=True)
    annotator.answer(rows=2, annotation="2")
    assert (annotator.pull_row_count(), len(project.labels.history())) == (1, 2)


@pytest.mark.parametrize("verdict", ["skipped", "invalid", "unusable"])
def test_other_answers_are_no_labels_until_they_are_corrected(annotator, verdict):
    annotator.answer(verdict, problem="nothing is painted")
    assert (annotator.pull_row_count(), annotator.get_image().removed) == (None, verdict == "unusable")
    annotator.answer(rows=1)
    assert (annotator.pull_row_count(), annotator.get_image().removed) == (1, False)


def test_a_review_keeps_the_ignored_pixels_that_are_not_painted_over(project, annotator):
    ignored = project.store.put_mask(encode_mask(np.full((HEIGHT, WIDTH), 255, np.uint8)))
    project.catalogue.write("UPDATE tasks SET prelabel = ?", ignored)
    annotator.answer(rows=1)
    ctds.pull(project, annotator)
    assert read_mask(project.store.mask(annotator.get_image().label.mask))[:, 0].tolist() == [1] + [255] * (HEIGHT - 1)


def test_a_deleted_task_returns_its_image_to_the_pool(project, annotator):
    annotator.deleted_keys = [annotator.tasks[0].key]
    assert ctds.pull(project, annotator).lost == 1
    selected = ctds.prelabel(project, 2, strategy="random", push=False).selected
    assert annotator.get_image().id in [image.id for image in selected]


@pytest.mark.parametrize(("undo_count", "expected"), [(0, 8), (1, 7), (2, None)])
def test_a_deleted_annotation_gives_way_to_the_label_that_it_displaced(
    project, annotator, tmp_path, undo_count, expected
):
    import_label(annotator, tmp_path, 7)
    import_label(annotator, tmp_path, 8)
    for row_count in (1, 2):
        annotator.answer(rows=row_count)
        assert annotator.pull_row_count() == row_count
    for _ in range(undo_count):
        ctds.undo(project)
    annotator.delete()
    assert annotator.pull_row_count() == expected


def test_a_rejected_edit_names_the_label_that_remains(annotator, tmp_path, caplog):
    import_label(annotator, tmp_path, 7)
    annotator.answer(rows=1)
    annotator.pull_row_count()
    annotator.answer("invalid", problem="nothing is painted")
    assert annotator.pull_row_count() == 7
    assert "has an earlier label" in caplog.text and "no label" not in caplog.text


def test_only_a_later_change_of_the_mask_overrides_a_revert(project, annotator):
    now = datetime.now(UTC).timestamp()
    for row_count, annotation in [(1, "1"), (2, "1"), (3, "2")]:
        annotator.answer(rows=row_count, annotation=annotation)
        annotator.pull_row_count()
    ctds.revert(project, annotator.get_image().id, to=1)
    assert annotator.pull_row_count() == 1
    annotator.answer(rows=3, annotation="2", time=now + 3600)
    assert annotator.pull_row_count() == 1
    for annotation in "21":
        annotator.delete(annotation)
        assert annotator.pull_row_count() == 1
    annotator.answer(rows=4, time=now + 7200)
    assert annotator.pull_row_count() == 4


def test_an_edit_from_before_a_revert_is_stored_without_undoing_it(project, annotator):
    for row_count in (1, 2):
        annotator.answer(rows=row_count)
        annotator.pull_row_count()
    annotator.answer(rows=3)
    ctds.revert(project, annotator.get_image().id)
    assert (annotator.pull_row_count(), len(project.labels.history())) == (1, 3)


def test_a_simulated_answer_is_not_withdrawn_by_a_server_that_never_had_it(annotator):
    annotator.answer(rows=1)
    annotator.pull_row_count()
    annotator.delete()
    annotator.simulated = False
    assert annotator.pull_row_count() == 1


def test_a_label_that_was_pulled_under_format_1_can_be_withdrawn(tmp_path):
    with zipfile.ZipFile(Path(__file__).parent / "fixtures/format-1.zip") as archive:
        archive.extractall(tmp_path)
    with ctds.Project(tmp_path) as project:
        assert ctds.pull(project, ScriptedAnnotator(project)).withdrawn == 4
        assert [image.label.origin for image in project.images.labelled()] == ["import"] * 12
        assert len(project.labels.history()) == 16


def test_restore_brings_back_the_label_of_an_unusable_image_and_pull_respects_it(project, annotator):
    annotator.answer(rows=1)
    annotator.pull_row_count()
    annotator.answer("unusable")
    assert ctds.pull(project, annotator).unusable == 1
    ctds.restore(project, [annotator.get_image().id])
    assert (annotator.pull_row_count(), annotator.get_image().removed) == (1, False)


def test_withdrawing_unusable_does_not_restore_what_the_user_removed(project, annotator):
    ctds.remove(project, [annotator.get_image().id])
    for verdict in ("unusable", "label"):
        annotator.answer(verdict, rows=1)
        ctds.pull(project, annotator)
    assert annotator.get_image().removed and annotator.get_image().label


@pytest.mark.parametrize("group", ["s00", ""])
def test_the_answer_for_an_image_whose_import_was_undone_is_kept(project, annotator, tmp_path, group):
    ctds.undo(project)
    project.images.update([annotator.get_image().id], group=group)
    annotator.answer(rows=2)
    assert (annotator.pull_row_count(), annotator.get_image().removed) == (2, True)
    ctds.ingest(project, tmp_path / "photos", group_by="dir")
    assert [image.label.foreground for image in project.images.labelled()] == [2 * WIDTH]


@pytest.mark.parametrize("seed", range(8))
def test_after_random_edits_the_label_is_one_that_the_annotator_holds(project, annotator, tmp_path, seed):
    rng = random.Random(seed)
    import_label(annotator, tmp_path, imported_rows := 41)
    annotator.add_task()
    annotator.add_task()
    for step in range(1, 41):
        target = {"task_index": rng.randrange(3), "annotation": rng.choice("12")}
        verdict = rng.choice(["label", "label", "skipped", "invalid"])
        annotator.answer(verdict, rows=step, **target)
        if rng.random() < 0.4:
            annotator.delete(**target)
        if rng.random() < 0.6:
            row_counts_by_task = [
                [int(answer.mask[:, 0].sum()) for answer in answers.values() if answer.verdict == "label"]
                for answers in annotator.answers.values()
            ]
            latest_row_counts = [max(row_counts) for row_counts in row_counts_by_task if row_counts]
            assert annotator.pull_row_count() in (latest_row_counts or [imported_rows])
            assert ctds.status(project).tasks.get("done", 0) == len(latest_row_counts)


def test_split_needs_no_server_after_a_simulated_annotator(project, tmp_path, monkeypatch):
    monkeypatch.setattr("ctds.annotation.label_studio.connection.connect", lambda project: pytest.fail("connected"))
    ctds.prelabel(project, 1, annotator=oracle(tmp_path))
    ctds.pull(project, oracle(tmp_path))
    assert ctds.pull(project).labels == 0
    ctds.prelabel(project, 1, strategy="random", annotator=oracle(tmp_path))
    assert sum(ctds.split(project).counts.values()) == 1
