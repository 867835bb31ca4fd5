import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ctds
from builders import make_project, run, run_json
from ctds.evaluation import cross_validation
from ctds.inference.segmenter import Segmenter
from ctds.io.masks import read_mask
from ctds.morphometry.error_bar import compute_error_bar
from ctds.splitting import assignment
from ctds.splitting.folds import assign_folds
from ctds.splitting.stratification import Unit
from ctds.training.fit import Budget
from ctds.training.segmentation import train_segmenter
from trained_project import FRAMES, SPECIMENS
from trained_project import project as project


def test_the_scores_are_those_of_the_masks_that_predict_writes(project):
    result = run_json("evaluate")
    names = [item.relative for item in project.versions.get().of("test")]
    run_json("predict", "photos", "--out", "out")
    found, drawn = (np.array([read_mask(Path(folder, name)) > 0 for name in names]) for folder in ("out", "masks"))
    assert result["scores"]["dice"] == pytest.approx(2 * (found & drawn).sum() / (found.sum() + drawn.sum()))
    assert result["scores"]["dice"] == pytest.approx(project.models.card().test.dice)
    assert [image["predicted"] for image in result["images"]] == found.sum(axis=(1, 2)).tolist()
    assert not result["spoiled"]


def test_each_breakdown_divides_the_same_images(project):
    result = run_json("evaluate", "--split", "train", "--by", "PAPER")
    assert list(result["by"]) == ["group", "brightness", "trace size", "paper"]
    assert list(result["by"]["paper"]) == ["dry", "wet"]
    bounds = [int(word) for name in result["by"]["trace size"] for word in name.split()[::2]]
    assert len(bounds) == 6 and bounds == sorted(bounds)
    for parts in result["by"].values():
        assert sum(part["images"] for part in parts.values()) == result["scores"]["images"]
    # Wet specimens are the clustered ones.
    assert result["by"]["paper"]["wet"]["by_class"]["dendritic"]["recall"] is None
    assert "clDice" in run("evaluate").output


def test_wrong_requests_name_the_fix(project):
    assert "paper" in run("evaluate", "--by", "voltage", status=1).output
    assert "--folds" in run("evaluate", "--arch", "unet", status=2).output
    assert "ege-unet" in run("evaluate", "--folds", 2, "--arch", "ege", status=1).output
    assert f"--folds {SPECIMENS}" in run("evaluate", "--folds", SPECIMENS + 1, status=1).output
    run("-C", "fresh", "init")
    assert "ctds retrain" in run("-C", "fresh", "evaluate", status=1).output


def test_a_late_link_marks_the_score(project):
    version = project.versions.get()
    project.images.update([version.of("test")[0].image], group=version.of("train")[0].group)
    assignment.settle(project)
    assert run_json("evaluate")["spoiled"]
    assert "SPOILED" in run("evaluate").output
    assert "(spoiled)" in run("models").output


def test_unresolved_groups_give_no_held_out_score(project):
    project.images.update([image.id for image in project.images.all()], group_evidence="unresolved")
    for arguments in ["evaluate"], ["evaluate", "--split", "val"], ["evaluate", "--folds", 2], ["models", "compare"]:
        assert "--group-by" in run(*arguments, status=1).output
    card = ctds.retrain(project, steps=1)
    assert (card.val, card.test, card.gated) == (None, None, False)


def test_a_model_trained_before_the_specimens_were_declared_is_neither_scored_nor_continued(tmp_path):
    with make_project(tmp_path, specimens=4, frames=2, size=(96, 80)) as project:
        image_ids = [image.id for image in project.images.all()]
        project.images.update(image_ids, group_evidence="unresolved")
        ctds.split(project)
        assert ctds.retrain(project, steps=1).test is None
        project.images.update(image_ids, group_evidence="explicit", role=None)
        ctds.split(project)
        assert ctds.evaluate(project).spoiled
        assert compute_error_bar(project, {}) is None
        card = ctds.retrain(project, steps=1)
        assert (card.parent, card.gated, card.promoted) == (None, False, True)
        assert not ctds.evaluate(project).spoiled
        assert compute_error_bar(project, {}).images > 0


def test_two_specimens_give_no_held_out_score(project):
    groups = {project.versions.get().of(split)[0].group for split in ("train", "test")}
    run("remove", *(f"--group={group}" for group in {image.group for image in project.images.all()} - groups))
    assert ctds.split(project).counts["test"] == FRAMES
    assert "no test score" in run("evaluate", status=1).output
    assert "need 3 specimens" in run("evaluate", "--folds", 2, status=1).output


def test_a_model_made_label_scores_nothing(project):
    for split in ("train", "test"):
        label = project.images.get(project.versions.get().of(split)[0].image).label
        project.labels.use(project.labels.add(replace(label, origin="model", reference="model", number=None)))
    counts = project.versions.get().counts()
    ctds.split(project)
    for split in ("train", "test"):
        assert ctds.evaluate(project, split=split).scores.images == counts[split] - 1


def test_a_model_is_scored_on_a_class_that_it_never_knew(project):
    ctds.edit_classes(project, add=["pit"])
    assert run_json("evaluate")["scores"]["by_class"]["pit"]["dice"] is None


def test_folds_score_each_fair_label_once_with_a_model_that_never_saw_its_group(project, monkeypatch):
    corrected = [entry for entry in project.images.labelled() if entry.relative.endswith("f000.png")]
    for entry in corrected:
        label = replace(entry.label, reference="corrected", prelabel=entry.label.mask, picked="default", number=None)
        project.labels.use(project.labels.add(label))
    seen, kept = [], Segmenter.load(project.models.folder("m1"))

    def spy(train, val, classes, **options):
        seen.append((len(train) + len(val), {example.group for example in [*train, *val]}))
        assert "parent" not in options
        trained = train_segmenter(train[:1], [], classes, **options | {"budget": Budget(steps=1)})
        return replace(trained, segmenter=kept) if options["arch"] == "hsp-unet" else trained

    monkeypatch.setattr(cross_validation, "train_segmenter", spy)
    result = run_json("evaluate", "--folds", 2, "--arch", "hsp-unet", "--arch", "h-unet")
    assert (result["scored"], result["unscored"]) == (SPECIMENS * (FRAMES - 1), SPECIMENS)
    good, bad = result["results"]
    assert sorted(group for fold in good["folds"] for group in fold["groups"]) == [
        f"s{n:02d}" for n in range(SPECIMENS)
    ]
    for (images, groups), fold in zip(seen, good["folds"] + bad["folds"], strict=True):
        assert groups.isdisjoint(fold["groups"])
        assert images == FRAMES * (SPECIMENS - len(fold["groups"]))
    assert bad["gain_interval"][1] < 0
    assert project.models.names() == ["m1"]


def test_folds_are_alike_in_class_and_each_shows_a_trace():
    kinds = {"a": 1, "b": 1, "c": 1, "d": 2, "e": 2, "f": 2, "g": 0, "h": 0, "i": 0}
    units = [Unit(group, kind, 0.1) for group, kind in kinds.items() for _ in range(4)]
    for seed in range(5):
        folds = assign_folds(units, 3, random.Random(seed))
        assert len({(fold, kinds[group]) for group, fold in folds.items()}) == 9
        folds = assign_folds(units, 6, random.Random(seed))
        assert {fold for group, fold in folds.items() if kinds[group]} == set(range(6))
