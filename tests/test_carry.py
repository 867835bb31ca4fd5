import numpy as np
import pytest

import ctds
from builders import make_project, oracle
from ctds.active_learning.label_propagation import carry_label
from ctds.inference.predictions import Predictions
from ctds.io.masks import read_mask
from ctds.synthetic.specimens import KINDS, grow_specimen


def film(kind, seed=0):
    frames = grow_specimen(np.random.default_rng(seed), kind, 4, (256, 192), empty_share=0.25)
    return [(image, trace * np.uint8(2)) for image, trace in frames]


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_label_is_cut_back_to_what_has_burnt(kind):
    (blank, nothing), _, (image, truth), last = film(kind)
    false_alarm = nothing.copy()
    false_alarm[-20:, :20] = 1
    mended = carry_label(image, false_alarm, *last)
    assert np.count_nonzero(mended != truth) < 0.25 * np.count_nonzero(truth)
    assert not carry_label(blank, false_alarm, *last)[-20:, :20].any()


@pytest.mark.parametrize("kind", KINDS)
def test_an_earlier_label_is_kept_and_the_model_adds_the_growth(kind):
    _, (earlier, label), _, (image, truth) = film(kind)
    mended = carry_label(image, truth * (label == 0), earlier, label)
    assert np.count_nonzero(mended != truth) < 0.02 * np.count_nonzero(truth)


def test_nothing_is_carried_from_another_scene():
    (image, truth), (other, label) = film("clustered")[-1], film("clustered", seed=1)[-1]
    assert carry_label(image, truth, other, label) is None
    assert carry_label(image, truth, image[:100], truth[:100]) is None


def test_a_second_round_starts_from_the_first_rounds_labels(tmp_path):
    with make_project(tmp_path, labelled=False, specimens=4, frames=8) as project:
        for _ in range(2):
            ctds.prelabel(project, 6, annotator=oracle(tmp_path))
        ctds.pull(project, oracle(tmp_path))
        sent = [(task, project.images.get(task.image)) for task in project.tasks.all() if task.round == 2]
        assert all((task.prelabel is None) == (entry.role != "train") for task, entry in sent)
        guided = [entry for task, entry in sent if task.prelabel]
        unaided = sum(
            np.count_nonzero(read_mask(path) != read_mask(project.store.mask(entry.label.mask)))
            for entry, path in zip(guided, Predictions(project).masks(guided), strict=True)
        )
        assert sum(entry.label.corrected for entry in guided) < unaided / 2
