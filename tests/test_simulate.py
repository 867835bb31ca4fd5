import random
from dataclasses import replace

import pytest

import ctds
from builders import make_project, run, run_json
from ctds.errors import InputError, ProjectError
from ctds.pipeline import replay, simulation
from ctds.pipeline.curves import Point, Run, summarise
from ctds.training import segmentation

QUICK = {"budget": 6, "batch": 3, "seeds": 1}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with make_project(tmp_path_factory.mktemp("pool"), specimens=7, frames=3, size=(96, 80)) as project:
        yield project


@pytest.fixture
def trainings(monkeypatch):
    """Each call that trained, by its number of images. One step stands for any budget, and a None is Ctrl-C."""
    calls, real = [], segmentation.train_segmenter

    def train(examples, *arguments, budget, **options):
        trained = real(examples, *arguments, budget=replace(budget, steps=1), **options)
        interrupted = calls[:1] == [None] and len(calls) == 2
        calls.append(len(examples))
        return replace(trained, fitted=replace(trained.fitted, steps=0 if interrupted else budget.steps))

    monkeypatch.setattr(segmentation, "train_segmenter", train)
    return calls


def state(project):
    files = {p: p.read_bytes() for p in project.root.rglob("*") if p.is_file() and project.cache not in p.parents}
    return {path: data for path, data in files.items() if path.suffix != ".lock"}


def test_curves_are_drawn_and_the_project_stays_as_it_was(project, monkeypatch):
    before = state(project)
    arguments = ("-C", project.root, "simulate", "--budget", 5, "--batch", 3, "--seeds", 1, "--steps", 1)
    result = run_json(*arguments)
    assert [(each["strategy"], each["seed"]) for each in result["runs"]] == [("default", 0), ("random", 0)]
    for each in result["runs"]:
        assert [point["labels"] for point in each["curve"]] == [3, 5]
        assert 0 < each["curve"][0]["corrected_pixels"] <= each["curve"][1]["corrected_pixels"]
        assert each["test_images"] >= 21 / 4
    assert (project.cache / "simulation.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr("ctds.pipeline.curves.LEARNED", 1)
    assert "has not learned" in run(*arguments).stdout
    assert state(project) == before


def test_a_strategy_meets_no_hidden_label_and_no_test_image(project, trainings, monkeypatch):
    seen, real = [], replay.prelabel

    def prelabel(scratch, *arguments, **options):
        seen.append(scratch.images.all())
        return real(scratch, *arguments, **options)

    monkeypatch.setattr(replay, "prelabel", prelabel)
    (result,) = ctds.simulate(project, ["default"], steps=2, **QUICK).runs
    assert [sum(entry.label is not None for entry in entries if entry.role == "train") for entries in seen] == [0, 3]
    assert len(seen[0]) == 21 - result.test_images
    assert trainings == [3, 6]


def test_each_seed_draws_its_own_groups_whatever_the_labels_hold(project):
    entries = project.images.labelled()
    altered = [replace(entry, label=replace(entry.label, areas=(index + 1, 0))) for index, entry in enumerate(entries)]

    def groups(entries, seed):
        return [
            {entry.group for entry in part} for part in simulation._draw_splits(entries, random.Random(seed)).values()
        ]

    draws = [groups(entries, seed) for seed in range(3)]
    assert draws == [groups(altered, seed) for seed in range(3)]
    assert all(sum(map(len, draw)) == len(set().union(*draw)) == 7 for draw in draws)
    assert draws[0] != draws[1] != draws[2]


def test_an_interrupted_run_goes_on_from_its_last_whole_round(project, trainings):
    trainings.append(None)
    with pytest.raises(KeyboardInterrupt):
        ctds.simulate(project, ["random"], steps=3, **QUICK)
    resumed = ctds.simulate(project, ["random"], steps=3, **QUICK).runs
    assert ctds.simulate(project, ["random"], steps=3, **QUICK).runs == resumed
    assert trainings == [None, 3, 6, 6]
    assert ctds.simulate(project, ["random"], steps=4, **QUICK).runs == resumed


def test_strategies_with_the_same_first_batch_train_on_it_once(project, trainings):
    one, other = ctds.simulate(project, ["disagreement", "coverage"], steps=5, **QUICK).runs
    assert trainings == [3, 6, 6]
    assert one.curve[0] == other.curve[0]


def test_what_cannot_be_simulated_gets_a_message(project, tmp_path):
    with pytest.raises(InputError, match=r"unknown strategy 'best'.*random"):
        ctds.simulate(project, ["best"])
    with pytest.raises(InputError, match="budget of 20 is above the pool"):
        ctds.simulate(project, budget=20)
    with make_project(tmp_path, specimens=2, frames=2) as small, pytest.raises(ProjectError, match="too few groups"):
        ctds.simulate(small)


def runs(**curves):
    return [
        Run(
            strategy=name,
            seed=seed,
            val_images=0,
            test_images=1,
            curve=[
                Point(labels=20 * n, dice=dice, corrected_pixels=n, painted_pixels=4 * n, empty=0)
                for n, dice in enumerate(curve, 1)
            ],
        )
        for name, seeds in curves.items()
        for seed, curve in enumerate(seeds)
    ]


def test_the_saving_and_the_paired_gain_of_a_hand_worked_case():
    summary = summarise(
        runs(default=[[0.5, 0.9, 0.9], [0.7, 0.7]], random=[[0.2, 0.3, 0.6], [0.6, 0.6, 0.8]]), "default"
    )
    assert summary.labels_to_match == pytest.approx(30)
    assert summary.rounds[0].gain.model_dump() == pytest.approx({"mean": 0.2, "least": 0.1, "most": 0.3})
    assert (summary.rounds[2].labels, summary.corrected_share) == (50, 0.25)


@pytest.mark.parametrize("baseline", [[0.1, 0.2], [0.5, 0.95]])
def test_no_saving_is_claimed_against_a_model_that_has_not_learned_or_was_not_reached(baseline):
    assert summarise(runs(default=[[0.8, 0.9]], random=[baseline]), "default").labels_to_match is None


def test_predictions_are_not_ground_truth(tmp_path):
    def mark_as_predicted(images):
        for image in images:
            project.labels.use(project.labels.add(replace(image.label, number=None, reference="new", origin="model")))

    with make_project(tmp_path, specimens=7, frames=2, size=(96, 80), empty_share=0) as project:
        images = project.images.labelled()
        mark_as_predicted(images[::2])
        assert simulation._select_ground_truth(project) == images[1::2]
        mark_as_predicted(images[1::2])
        with pytest.raises(ProjectError, match="only predictions"):
            ctds.simulate(project, **QUICK)


def test_unresolved_groups_are_never_held_out(project):
    images = project.images.labelled()
    unresolved = sorted({image.group for image in images})[:2]
    images = [replace(image, group_evidence="unresolved") if image.group in unresolved else image for image in images]
    for seed in range(10):
        draw = simulation._draw_splits(images, random.Random(seed))
        assert draw["test"] and not {image.group for image in draw["val"] + draw["test"]} & set(unresolved)


def test_a_foreign_plot_is_refused_before_any_training(project, trainings, tmp_path):
    (tmp_path / "figure.png").write_bytes(b"mine")
    with pytest.raises(InputError, match="--overwrite"):
        ctds.simulate(project, **QUICK, plot=tmp_path / "figure.png")
    assert trainings == []
    ctds.simulate(project, ["random"], **QUICK, plot=tmp_path / "figure.png", overwrite=True)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
