"""Training a pattern classifier, and using it."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import ctds
from builders import run, run_json, write
from ctds.io.images import encode_png
from ctds.prpd.accuracy import score
from ctds.prpd.augment import augment
from ctds.prpd.classifier import Classifier
from ctds.prpd.confidence import fit_temperature
from ctds.prpd.dataset import load_dataset
from ctds.prpd.grabcut import Preparation
from ctds.prpd.grouping import find_groups
from ctds.prpd.mcnn import MCNN
from ctds.prpd.simulator import DEFECTS
from ctds.storage.store import file_digest

SMALL = "--size", "40", "--width", "0.1"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return Path(ctds.prpd_simulate(tmp_path_factory.mktemp("patterns"), 120, noise=0.2).folder)


@pytest.fixture(scope="module")
def trained(folder, tmp_path_factory):
    return run_json("prpd", "train", folder, "--out", tmp_path_factory.mktemp("model") / "m", "--steps", 70, *SMALL)


@pytest.fixture
def few(tmp_path):
    return Path(ctds.prpd_simulate(tmp_path / "few", 20).folder)


def test_it_learns_the_defects_and_predicts_as_it_scored(folder, trained):
    test = trained["test"]
    assert 0.25 < test["interval"][0] < test["accuracy"] <= test["interval"][1]
    assert all(sum(row) in (4, 5) for row in test["confusion"])
    found = {one["source"]: one for one in run_json("prpd", "predict", trained["model"], folder)["predictions"]}
    right = [found[source]["class"] == Path(source).parent.name for source in trained["splits"]["test"]]
    assert np.mean(right) == pytest.approx(test["accuracy"])
    assert np.mean([one["unfamiliar"] for one in found.values()]) < 0.05


def test_strange_and_blank_patterns_come_first_then_the_least_certain(folder, trained, tmp_path):
    stripes = np.tile(np.repeat(np.uint8([255, 255, 0]), 10), (90, 3))
    for sensor in ("uhf", "optical", "ultrasonic"):
        write(tmp_path / f"stripes_{sensor}.png", encode_png(stripes))
    write(tmp_path / "blank_uhf.csv", b"phase,amplitude\n")
    found = ctds.prpd_predict(trained["model"], [folder / "surface", tmp_path], least_certain=True).predictions
    flagged = sum(one.unfamiliar for one in found)
    assert {"stripes_uhf.png", "blank_uhf.csv"} <= {Path(one.source).name for one in found[:flagged]}
    assert flagged <= 4
    confidences = [one.confidence for one in found[flagged:]]
    assert confidences == sorted(confidences)


def test_a_missing_source_is_tolerated_and_reported(folder, trained):
    result = run("prpd", "predict", trained["model"], *folder.glob("metal-tip/0002_u*"))
    assert "(no optical)" in result.stdout
    assert "optical source is missing from 1" in result.stderr


def test_the_wrong_sources_get_a_message(folder, trained, few, tmp_path):
    plain = shutil.copy(folder / "surface/0003_uhf.csv", tmp_path / "a.csv")
    assert (
        "names no sensor, and the model takes uhf" in run("prpd", "predict", trained["model"], plain, status=1).output
    )
    for file in [*few.glob("*/*optical*"), *few.glob("*/*ultrasonic*")]:
        file.unlink()
    run("prpd", "train", few, "--out", tmp_path / "m", "--steps", 1, *SMALL)
    output = run("prpd", "predict", tmp_path / "m", folder / "surface/0003_optical.csv", status=1).output
    assert "sample of optical, but the model takes uhf" in output
    run("prpd", "predict", tmp_path / "m", plain)


def test_a_table_of_predictions_replaces_only_its_own_kind(trained, few):
    for _ in range(2):
        run("prpd", "predict", trained["model"], few, "--out", few / "answers.csv")
    assert len((few / "answers.csv").read_text(encoding="utf-8").splitlines()) == 21
    recording = few / "surface/0003_uhf.csv"
    before = recording.read_bytes()
    run("prpd", "predict", trained["model"], few, "--out", recording, status=1)
    run("prpd", "train", few, "--out", recording, status=1)
    run("prpd", "simulate", few, status=1)
    assert "not a model" in run("prpd", "predict", recording, few, status=1).output
    assert recording.read_bytes() == before


def test_onnx_gives_the_same_answers(trained, few, tmp_path):
    result = run_json("prpd", "export", trained["model"], tmp_path / "m.onnx")
    spec = json.loads(Path(result["sidecar"]).read_bytes())
    patterns = load_dataset(few, Preparation(**spec["preparation"])).patterns
    outputs = onnxruntime.InferenceSession(result["onnx"]).run(None, {"patterns": patterns / np.float32(255)})
    verdicts = Classifier.load(Path(trained["model"])).classify(patterns)
    assert outputs[0] == pytest.approx(verdicts.probabilities, abs=1e-3)
    assert outputs[1] == pytest.approx(verdicts.strangeness, rel=1e-2)


def test_a_seed_repeats_and_a_spent_budget_ends_training(few, tmp_path):
    for name in "ab":
        run("prpd", "train", few, "--out", tmp_path / name, "--steps", 2, *SMALL)
    assert file_digest(tmp_path / "a") == file_digest(tmp_path / "b")
    assert "only 1 of" in run("prpd", "train", few, "--out", tmp_path / "a", "--minutes", 0.001, *SMALL).stderr


def test_unusable_folders_get_a_message(few, tmp_path):
    def message(folder, *options):
        return run("prpd", "train", folder, "--out", tmp_path / "m", *options, status=1).output

    assert "no class folders" in message(few / "surface")
    assert "finds no group" in message(few, "--group-by", "dir")
    (few / "void").mkdir()
    assert "void holds no pattern" in message(few)
    for name in DEFECTS:
        shutil.rmtree(few / name)
    assert "only one class, void" in message(few)


def test_near_copies_and_declared_groups_stay_together_but_a_class_does_not(folder):
    dataset = load_dataset(folder, Preparation())
    assert len(set(find_groups(dataset).group_ids)) == 120
    dataset.patterns[1] = dataset.patterns[0] * (np.random.default_rng(0).random((3, 100, 100)) > 0.03)
    group_ids = find_groups(dataset, r"/(011)\d").group_ids
    assert group_ids[0] == group_ids[1]
    assert len(set(group_ids)) == 120 - 1 - 9


def test_without_independent_groups_a_model_is_written_but_no_score(few, tmp_path):
    arguments = "prpd", "train", few, "--out", tmp_path / "m", "--steps", 1, "--group-by", "(csv)", *SMALL
    assert "no held-out score" in run(*arguments).stderr
    result = run_json(*arguments)
    assert (result["test"], result["splits"]["test"], len(result["splits"]["train"])) == (None, [], 20)
    assert len(run_json("prpd", "predict", tmp_path / "m", few)["predictions"]) == 20


@pytest.mark.parametrize("command", ["train", "predict", "preview", "export", "simulate"])
def test_a_changed_output_is_replaced_only_with_overwrite(command, trained, few, tmp_path):
    arguments, output_name = {
        "train": ((few, "--steps", 1, *SMALL, "--out", tmp_path / "m"), "m"),
        "predict": ((trained["model"], few, "--out", few / "a.csv"), "few/a.csv"),
        "preview": ((few / "surface/0003_uhf.csv", "--out", tmp_path), "0003_uhf.steps.png"),
        "export": ((trained["model"], tmp_path / "m.onnx"), "m.onnx.json"),
        "simulate": ((few, "--samples", 4), "few/surface/0003_uhf.csv"),
    }[command]
    run("prpd", command, *arguments)
    output_path = write(tmp_path / output_name, b"edited")
    assert "--overwrite" in run("prpd", command, *arguments, status=1).output
    assert output_path.read_bytes() == b"edited"
    run("prpd", command, *arguments, "--overwrite")
    assert output_path.read_bytes() != b"edited"


def test_a_simulation_replaces_the_whole_of_an_earlier_one(few):
    ctds.prpd_simulate(few, 4)
    assert len(list(few.glob("*/*.csv"))) == 4 * 3


def test_augmentation_keeps_a_cluster_at_its_phase_and_a_source_on():
    patterns = np.zeros((200, 3, 100, 100), np.uint8)
    patterns[:, :, 60:70, 73:77] = 255
    changed = augment(patterns, np.random.default_rng(0))
    assert np.flatnonzero(changed.any(axis=(0, 1, 2))).tolist() == list(range(70, 80))
    assert not changed[:, :, :53].any()
    assert set(changed.any(axis=(2, 3)).sum(axis=1)) == {1, 2, 3}


def test_the_temperature_undoes_overconfidence_but_few_samples_prove_no_certainty():
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(2000, 4, generator=generator)
    labels = torch.multinomial(logits.softmax(dim=1), 1, generator=generator)[:, 0]
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.1)
    sure = torch.tensor([[5.0, 0.0]] * 8)
    temperature = fit_temperature(sure, torch.zeros(8, dtype=torch.long))
    assert (sure / temperature).softmax(dim=1)[0, 0] == pytest.approx(0.9, abs=0.01)


def test_the_interval_counts_a_group_once():
    labels = np.zeros(20, np.int64)
    apart, paired = (score(labels, labels, [n // size for n in range(20)], "ab") for size in (1, 2))
    assert (apart.interval[0], paired.interval[0]) == pytest.approx((0.839, 0.722), abs=1e-3)
    assert apart.recall == {"a": 1, "b": None}


def test_at_full_width_it_has_the_weights_of_mobilenet_v2():
    assert sum(weight.numel() for weight in MCNN(3, 1000, 1).parameters()) == 3_504_872
