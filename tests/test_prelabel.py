from collections import Counter
from dataclasses import replace

import pytest

import ctds
from builders import make_project, oracle, run, run_json
from ctds.errors import InputError, StudioError
from ctds.storage.images import group_images


@pytest.fixture
def project(tmp_path):
    with make_project(tmp_path, labelled=False, specimens=12, frames=6) as project:
        yield project


def test_held_out_images_go_blind_and_at_random(project, tmp_path):
    batch = ctds.prelabel(project, 20, annotator=oracle(tmp_path))
    assert Counter(image.split for image in batch.selected) == {"train": 16, "val": 2, "test": 2}
    for task in project.tasks.all():
        held_out = project.images.get(task.image).role != "train"
        assert (task.prelabel is None, task.picked == "random") == (held_out, held_out)


def test_each_class_is_held_out_before_any_label_exists(tmp_path):
    with make_project(tmp_path, labelled=False, specimens=12, frames=2, size=(320, 256)) as project:
        ctds.prelabel(project, 2, annotator=oracle(tmp_path))
        for split in ("train", "val", "test"):
            # Even specimens are dendritic, and odd ones clustered.
            assert {int(entry.group[1:]) % 2 for entry in project.images.all() if entry.role == split} == {0, 1}


def test_no_image_is_picked_twice(project, tmp_path):
    annotator = oracle(tmp_path)
    picked = [image.id for _ in range(3) for image in ctds.prelabel(project, 10, annotator=annotator).selected]
    assert len(set(picked)) == len(picked) == 30


def test_no_push_shows_the_same_choice_and_changes_nothing(project, tmp_path):
    before = project.images.all()
    shown = run_json("-C", project.root, "prelabel", "--no-push", "--count", 7)["selected"]
    assert (project.images.all(), project.tasks.all()) == (before, [])
    sent = ctds.prelabel(project, 7, annotator=oracle(tmp_path)).selected
    assert [(image["source"], image["reason"]) for image in shown] == [(image.source, image.reason) for image in sent]


def test_a_batch_that_was_not_delivered_is_sent_again(project, tmp_path):
    def refuse(tasks):
        raise StudioError("timed out")

    broken = oracle(tmp_path)
    broken.push = refuse
    with pytest.raises(StudioError):
        ctds.prelabel(project, 5, annotator=broken)
    first = [task.image for task in project.tasks.all("pending")]
    assert "ctds prelabel" in ctds.next_step(project)
    assert [image.id for image in ctds.prelabel(project, 5, annotator=oracle(tmp_path)).selected] == first
    assert project.tasks.counts() == {"out": 5}


def test_one_specimen_trains_with_no_held_out_score(tmp_path, caplog):
    with make_project(tmp_path, labelled=False, specimens=1, frames=8) as project:
        assert {image.split for image in ctds.prelabel(project, annotator=oracle(tmp_path)).selected} == {"train"}
        ctds.split(project, oracle(tmp_path))
        card = ctds.retrain(project, steps=2)
    assert (card.promoted, card.gated, card.val, card.test, card.threshold) == (True, False, None, None, 0.5)
    assert "3 or more specimens" in caplog.text


@pytest.mark.parametrize(("stays", "timed", "blind"), [(True, True, False), (False, True, True), (False, False, False)])
def test_a_guess_that_comes_and_goes_is_not_sent(project, stays, timed, blind):
    for members in group_images(project.images.all()).values():
        for index, entry in enumerate(members):
            found = index >= 1 if stays else index == 1
            project.images.update([entry.id], trace=0.02 * found, time=index if timed else None)
    selected = ctds.prelabel(project, 5, push=False).selected
    assert {image.blind for image in selected if image.split == "train"} == {blind}


@pytest.mark.parametrize("origin", ["model", "edited_model"])
def test_an_image_with_only_a_models_label_still_needs_a_person(tmp_path, origin):
    with make_project(tmp_path, specimens=6, frames=1, empty_share=0) as project:
        for image, split in zip(project.images.all(), ["train", "val", "test"] * 2, strict=True):
            project.images.update([image.id], role=split)
            project.labels.use(project.labels.add(replace(image.label, origin=origin, reference=origin, number=None)))
        expected = {image.id for image in project.images.all() if origin == "model" or image.role != "train"}
        status = ctds.status(project)
        assert (status.labelled, status.model_labelled) == (6 - len(expected), len(expected))
        assert f"{len(expected)} more with only a model's label" in run("-C", project.root, "status").stdout

        selected = ctds.prelabel(project, 20, annotator=oracle(tmp_path)).selected
        assert {image.id for image in selected} == expected
        assert {image.blind for image in selected if image.split != "train"} == {True}
        assert ctds.pull(project, oracle(tmp_path)).labels == len(expected)
        listed = run_json("-C", project.root, "list")["images"]
        assert all(image["provenance"] == ("corrected" if image["split"] == "train" else "blind") for image in listed)
        assert all(image["group_evidence"] for image in listed)
        assert ctds.status(project).model_labelled == 0


def test_skipped_images_come_after_all_others(project, tmp_path):
    annotator = oracle(tmp_path)
    skipped_ids = {image.id for image in ctds.prelabel(project, 4, strategy="random", annotator=annotator).selected}
    project.tasks.set_state([task.key for task in project.tasks.all()], "skipped")

    def choose_ids(count, **options):
        return {image.id for image in ctds.prelabel(project, count, push=False, **options).selected}

    assert not choose_ids(20) & skipped_ids
    assert choose_ids(72, strategy="random") >= skipped_ids
    assert choose_ids(20, skipped=True) == skipped_ids
    with pytest.raises(InputError, match="strategy='entropy'"):
        choose_ids(20, skipped=True, strategy="entropy")
