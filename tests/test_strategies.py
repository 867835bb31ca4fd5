from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest

from ctds.active_learning.candidates import Candidate, Pick, Pool
from ctds.active_learning.near_duplicates import distinct
from ctds.active_learning.strategies import STRATEGIES
from ctds.arrays import IGNORE
from ctds.grouping.fingerprints import fingerprint
from ctds.inference.evidence import Evidence, weigh
from ctds.synthetic.specimens import grow_specimen


@cache
def noise(seed):
    return fingerprint(np.random.default_rng(seed).integers(90, 160, (64, 64), np.uint8)).data


def films(specimens=5, frames=11):
    """The threshold sees nothing in any of them."""
    return [
        Candidate(f"{s}/{f}", str(s), noise(frames * s + f), 0, progress=f / (frames - 1))
        for s in range(specimens)
        for f in range(frames)
    ]


@dataclass
class Model:
    """Sees `areas`, is unsure of as many pixels, and finds the images in `odd` unlike the rest."""

    areas: dict
    odd: tuple = ()

    def evidence(self, images):
        return [
            Evidence(area=area, kind=min(area, 1), doubt=area, embedding=(image.id in self.odd, 0))
            for image in images
            for area in [self.areas.get(image.id, 0)]
        ]

    def disagreement(self, images):
        return [int(image.id in self.odd) for image in images]


def first(name, pool, count):
    return list(islice(STRATEGIES[name](pool, np.random.default_rng(0)), count))


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("model", [None, Model({}), Model({"0/9": 50})])
@pytest.mark.parametrize("size", [1, 22])
def test_every_strategy_yields_each_candidate_once_with_a_reason(name, model, size):
    candidates = films()[:size]
    picks = first(name, Pool(candidates, films()[-2:], model), 100)
    assert sorted(pick.candidate.id for pick in picks) == sorted(candidate.id for candidate in candidates)
    assert all(pick.reason for pick in picks)


def test_the_first_batch_takes_a_late_frame_of_every_specimen_before_any_twice():
    picks = [pick.candidate for pick in first("default", Pool(films()), 10)]
    assert len({candidate.group for candidate in picks[:5]}) == 5
    assert min(candidate.progress for candidate in picks[:5]) >= 0.8
    assert min(candidate.progress for candidate in picks) >= 0.5


def test_a_rare_class_is_not_crowded_out():
    candidates = [Candidate(str(i), str(i), noise(i), 0.01, kind=2 if i < 4 else 1) for i in range(50)]
    assert Counter(pick.candidate.kind for pick in first("default", Pool(candidates), 8))[2] >= 3


def test_labels_of_a_film_point_to_missed_traces_and_to_false_alarms():
    frames = {candidate.id: candidate for candidate in films(2)}
    taken = [replace(frames.pop("0/5"), labelled=True, trace=0.01), replace(frames.pop("1/10"), labelled=True)]
    picks = first("default", Pool(list(frames.values()), taken, Model({"1/3": 400})), 20)
    assert picks[0].candidate.group == "0" and picks[0].candidate.progress > 0.5
    assert "earlier frame is labelled with one" in picks[0].reason
    of_the_empty_film = [pick for pick in picks if pick.candidate.group == "1"]
    assert of_the_empty_film[0].candidate.id == "1/3"
    assert "later frame is labelled empty" in of_the_empty_film[0].reason
    assert picks.index(of_the_empty_film[1]) > 5


@pytest.mark.parametrize(("name", "expected"), [("entropy", "2/4"), ("disagreement", "3/1"), ("coverage", "3/1")])
def test_each_simple_strategy_follows_its_own_signal(name, expected):
    model = Model({"1/4": 10, "2/4": 90}, odd=("3/1",))
    assert first(name, Pool(films()[1:], films()[:1], model), 1)[0].candidate.id == expected


def test_foreground_takes_two_in_three_from_images_that_seem_to_show_a_trace():
    showing = {f"{specimen}/{frame}": 5 for specimen in range(5) for frame in (9, 10)}
    picks = first("foreground", Pool(films(), model=Model(showing)), 9)
    assert 6 <= sum(pick.candidate.id in showing for pick in picks) < 9


def test_doubt_is_not_drowned_by_the_background_and_skips_what_is_ignored():
    probability, mask = np.full((500, 500), 0.05, np.float32), np.zeros((500, 500), np.uint8)
    probability[:2, :10] = 0.5
    mask[0], mask[1, :3] = IGNORE, 2
    evidence = weigh(mask, probability, np.zeros(2, np.float32))
    assert (evidence.area, evidence.kind, evidence.doubt) == (3, 2, pytest.approx(10))


def as_picks(images):
    return [Pick(Candidate(str(i), "a", fingerprint(image).data, 0), "") for i, image in enumerate(images)]


def test_frames_between_which_nothing_grew_are_taken_once():
    film = grow_specimen(np.random.default_rng(0), "clustered", 6, (160, 128), empty_share=0.8)
    picks = as_picks(image for image, _ in film)
    assert [pick.candidate.id for pick in distinct(picks, 6)] == ["0", "5"]
    assert [pick.candidate.id for pick in distinct(picks[1:], 6, [picks[0].candidate])] == ["5"]


def test_frames_that_only_resemble_each_other_go_last_but_still_fill_the_batch():
    rng = np.random.default_rng(0)

    def grain():
        return cv2.GaussianBlur(rng.normal(0, 30, (128, 128)), (0, 0), 1)

    board = grain()
    picks = as_picks((128 + base + 0.5 * grain()).astype(np.uint8) for base in (board, board, grain()))
    assert [pick.candidate.id for pick in distinct(picks, 3)] == ["0", "2", "1"]
