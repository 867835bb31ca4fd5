from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import ctds
from builders import make_project, oracle, run_json, write_specimens
from ctds.arrays import IGNORE
from ctds.errors import ProjectError
from ctds.io.loading import load_image
from ctds.io.masks import read_mask
from ctds.label_formats.brush import decode_brush
from ctds.label_quality import cross_prediction
from ctds.label_quality.issue_scores import suspect
from ctds.storage.masks import store_mask
from studio_server import region

pytest_plugins = ["studio_server"]

NAMES = ("dendritic", "clustered")


def tree():
    mask = np.zeros((120, 120), np.uint8)
    mask[10:60, 80:83] = mask[30:33, 60:110] = 1
    return mask


def verdict(label, seen=None, sure=0.95):
    seen = tree() if seen is None else seen
    return suspect(label, np.where(seen, sure, 0.001).astype(np.float32), np.maximum(seen, 1), NAMES, small=100)


@pytest.mark.parametrize(
    ("label", "reason"),
    [
        (np.roll(tree(), -14, axis=1), "shifted: it fits better 14 pixels right"),
        (tree().T.copy(), "mask of another image"),
        (0 * tree(), "labelled empty"),
        (2 * tree(), "labelled clustered, but the model takes it for dendritic"),
        (tree() * (np.arange(120) < 72), "that the label lacks"),
    ],
)
def test_each_fault_is_named(label, reason):
    assert reason in verdict(label).reason
    assert verdict(label).score > 0.5


def test_sound_labels_score_low():
    assert verdict(tree()).score < 0.1
    assert verdict(0 * tree(), seen=0 * tree()).score == 0
    assert verdict(IGNORE * tree()).score == 0
    assert verdict(tree(), sure=0.1).score < 0.15, "a faint trace that the model barely sees"
    assert verdict(np.roll(tree(), 1, axis=1)).score < 0.4


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Its judges see each label as it is now, unless they trained on it. `trained` lists what they trained on."""
    with make_project(tmp_path, specimens=6, frames=3, size=(96, 80)) as project:
        ctds.split(project)
        examples = project.examples(project.versions.get().items)
        truth = {load_image(example.picture).tobytes(): read_mask(example.mask) for example in examples}
        project.trained = []

        def train(examples, *arguments, **options):
            project.trained.append({example.picture.path.stem for example in examples})
            known = {load_image(example.picture).tobytes() for example in examples}

            def predict(image, enhanced):
                assert image.tobytes() not in known
                mask = truth[image.tobytes()]
                return SimpleNamespace(probability=np.float32(0.99) * (mask > 0), classes=np.maximum(mask, 1))

            segmenter = SimpleNamespace(predict=predict, spec=SimpleNamespace(classes=NAMES))
            return SimpleNamespace(segmenter=segmenter, fitted=SimpleNamespace(interrupted=False, diverged=False))

        monkeypatch.setattr(cross_prediction, "train_segmenter", train)
        yield project


def traced(project, role):
    return [entry for entry in project.images.labelled() if entry.role == role and entry.trace_share]


def relabel(project, entry, mask=None, **fields):
    if mask is not None:
        fields["mask"], fields["areas"] = store_mask(project.store, mask, 2)
    project.labels.use(project.labels.add(replace(entry.label, number=None, reference="again", **fields)))


def empty(project, entry):
    relabel(project, entry, np.zeros((entry.height, entry.width), np.uint8))


def test_every_label_is_ranked_and_only_training_labels_go_back(project, tmp_path):
    train, test = traced(project, "train")[-1], traced(project, "test")[-1]
    empty(project, train)
    empty(project, test)
    result = ctds.audit(project)
    assert len(result.suspects) == 18
    assert {(each.id, each.held_out) for each in result.suspects[:2]} == {(train.id, False), (test.id, True)}
    assert {project.images.get(image).role for image in set().union(*project.trained)} == {"train"}

    assert ctds.audit(project, push=1, annotator=oracle(tmp_path)).pushed == (train.source,)
    assert len(project.trained) == 3, "the ranking is used again"
    (task,) = project.tasks.all()
    assert task.prelabel == project.images.get(train.id).label.mask
    assert train.source not in ctds.audit(project, push=1, annotator=oracle(tmp_path)).pushed


def test_a_review_makes_a_new_revision_and_leaves_the_last_ranking(project, tmp_path):
    entry = traced(project, "train")[-1]
    assert ctds.last_audit(project) is None
    empty(project, entry)
    ctds.audit(project, push=1, annotator=oracle(tmp_path))
    assert ctds.pull(project, oracle(tmp_path)).revised == 1
    label = project.images.get(entry.id).label
    assert label.mask == entry.label.mask and not label.independent
    assert {each.id for each in ctds.last_audit(project).suspects} == {e.id for e in project.images.all()} - {entry.id}


def test_the_model_has_no_say_in_which_held_out_labels_are_repainted(project, tmp_path):
    def rechecked():
        pushed = ctds.audit(project, recheck=2, annotator=oracle(tmp_path)).pushed
        assert [(task.prelabel, task.picked) for task in project.tasks.all()] == [(None, "random")] * 2
        project.catalogue.write("DELETE FROM tasks")
        return pushed

    drawn = rechecked()
    spared = [entry for role in ("val", "test") for entry in traced(project, role) if entry.source not in drawn]
    empty(project, spared[0])
    assert rechecked() == drawn
    relabel(project, spared[1], mask=read_mask(project.store.mask(traced(project, "train")[0].label.mask)))
    assert rechecked()[0] == spared[1].source


def test_a_pre_label_that_was_waved_through_is_a_suspect(project):
    hasty, careful = traced(project, "train")[:2]
    relabel(project, hasty, corrected=0, seconds=1.2)
    relabel(project, careful, corrected=0, seconds=20)
    worst, second = ctds.audit(project).suspects[:2]
    assert worst.id == hasty.id and "accepted unchanged in 1.2 s" in worst.reason
    assert not second.model_free


def test_the_command_trains_its_judges_and_keeps_none(tmp_path):
    photos, masks = write_specimens(tmp_path, specimens=1, frames=4, size=(96, 80))
    with ctds.init(tmp_path / "project") as project:
        with pytest.raises(ProjectError, match="needs 3 training labels"):
            ctds.audit(project)
        ctds.ingest(project, photos, labels=masks, group_by="dir")
        suspects = run_json("-C", project.root, "audit", "--steps", 1)["suspects"]
        assert len(suspects) == 4 and all(each["source"] and each["reason"] for each in suspects)
        assert [each["score"] for each in suspects] == sorted((each["score"] for each in suspects), reverse=True)
        assert not project.models.names() and not project.versions.numbers()


@pytest.mark.studio
def test_a_review_on_the_real_server_starts_from_the_label_and_revises_it(studio, project):
    (source,) = ctds.audit(project, push=1).pushed
    before = project.images.find(source)
    (task,) = studio.tasks(project)
    assert task["data"]["reason"].startswith("Check this label")
    shown = sum(decode_brush(each["value"]["rle"], 96, 80).sum() for each in task["predictions"][0]["result"])
    assert shown == before.label.foreground
    studio.submit(task, region("clustered", np.ones((80, 96), bool)))
    assert ctds.pull(project).revised == 1
    assert [label.foreground for label in project.labels.history(before.id)] == [shown, 80 * 96]


def test_an_unreviewed_prediction_trains_no_model_and_goes_back_first(project, tmp_path):
    image = traced(project, "train")[-1]
    relabel(project, image, origin="model")
    result = ctds.audit(project, push=1, annotator=oracle(tmp_path))
    assert "nobody has reviewed" in result.suspects[0].reason
    assert result.pushed == (image.source,)
    assert len(project.trained) == 3 and image.id not in set().union(*project.trained)
