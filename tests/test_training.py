import numpy as np
import pytest
import torch
from torch import nn

from builders import prepare, write
from ctds.arrays import IGNORE
from ctds.errors import CtdsError
from ctds.inference.decide import decide
from ctds.inference.prepare import SegmenterSpec
from ctds.inference.scoring import score_segmenter
from ctds.inference.segmenter import Segmenter
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.models.registry import build
from ctds.records import Ahe, Example, Picture
from ctds.synthetic.specimens import grow_specimen
from ctds.training import frames, pool
from ctds.training.fit import Budget
from ctds.training.samples import segmentation_loss
from ctds.training.segmentation import train_segmenter
from ctds.training.starter import STARTER_ARCH, load_starter
from ctds.training.validation import Validation

PLAIN = SegmenterSpec(classes=("trace",), ahe=Ahe(clip=0))


def example(folder, image, mask):
    name = str(len(list(folder.glob("*.mask.png"))))
    photo, label = (
        write(folder / f"{name}.png", encode_png(image)),
        write(folder / f"{name}.mask.png", encode_mask(mask)),
    )
    return Example(Picture(photo), label, name)


def bars(folder, count, *, shape=(90, 150), width=4, kinds=(1,), colour=False, seed=0):
    """Noisy paper with a dark bar, upright for class 1 and level for class 2. Kind 0 is an empty frame."""
    rng, examples = np.random.default_rng(seed), []
    for index in range(count):
        kind, mask = kinds[index % len(kinds)], np.zeros(shape, np.uint8)
        at = rng.integers(min(shape) - width)
        (mask.T if kind == 1 else mask)[at : at + width] = kind
        image = rng.normal(np.where(mask, 50, 150), 8).clip(0, 255).astype(np.uint8)
        examples.append(example(folder, np.dstack([image] * 3) if colour else image, mask))
    return examples


def train(examples, val=(), classes=("trace",), steps=2, seed=0, **options):
    return train_segmenter(examples, val, classes, ahe=Ahe(), budget=Budget(steps=steps), seed=seed, **options)


def weights(trained):
    return torch.cat([value.flatten() for value in trained.segmenter.network.state_dict().values()])


class Darkness(nn.Module):
    """Stands in for a network: the darker a pixel is than its image, the surer it is."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(-12.0))

    def forward(self, x):
        return self.gain * (x[:, :1] + 0.3)


def test_it_learns_two_classes_and_a_child_starts_from_there(tmp_path):
    examples = bars(tmp_path, 6, kinds=(1, 2, 0)) + bars(tmp_path, 6, kinds=(1, 2, 0), colour=True, seed=1)
    val, unseen = bars(tmp_path, 3, kinds=(1, 2, 0), seed=2), bars(tmp_path, 6, kinds=(1, 2, 0), seed=3)
    parent = train(examples, val, ("upright", "level"), steps=60)
    before = weights(parent)
    child = train(examples, (), ("upright", "level"), parent=parent.segmenter)
    for trained in parent, child:
        scores = score_segmenter(trained.segmenter, unseen)
        assert min(part.dice for part in scores.by_class.values()) > 0.8
        assert scores.false_alarm_rate == 0
    assert torch.equal(weights(parent), before)
    assert (child.segmenter.spec.threshold, child.segmenter.spec.min_peak) == (0.5, 0)


@pytest.mark.parametrize("classes", [("trace",), ("upright", "level")])
def test_the_starter_finds_generated_traces_before_any_label(classes):
    network = build(STARTER_ARCH, len(classes)).eval()
    load_starter(network)
    *_, (image, trace) = grow_specimen(np.random.default_rng(9999), "dendritic", 2, (320, 256))
    found = Segmenter(PLAIN.model_copy(update={"classes": classes}), network).predict(image).mask() > 0
    assert 2 * (found & trace).sum() / (found.sum() + trace.sum()) > 0.6


def test_a_seed_and_steps_decide_the_model(tmp_path):
    examples = bars(tmp_path, 3)
    first, again, other = (weights(train(examples, examples, seed=seed)) for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("label", [0, 1, IGNORE])
def test_tiny_images_of_one_label_do_not_diverge(tmp_path, label):
    examples = [example(tmp_path, np.zeros(s, np.uint8), np.full(s, label, np.uint8)) for s in [(1, 1), (3, 200)]]
    trained = train(examples, examples, ("a", "b"))
    assert (trained.fitted.steps, trained.fitted.diverged) == (2, False)


def test_the_papers_recipe_resizes_keeps_ahe_and_tunes_nothing(tmp_path):
    examples = bars(tmp_path, 3)
    spec = train(examples, examples, steps=1, recipe="paper").segmenter.spec
    assert spec == SegmenterSpec(classes=("trace",), ahe=Ahe(), resize=256)


@pytest.mark.parametrize(("count", "recipe", "message"), [(0, "default", "ctds split"), (1, "best", "default, paper")])
def test_a_run_that_cannot_start_says_why(tmp_path, count, recipe, message):
    with pytest.raises(CtdsError, match=message):
        train(bars(tmp_path, count), recipe=recipe)


def test_ignored_pixels_get_no_gradient():
    logits = torch.zeros(1, 3, 1, 3, requires_grad=True)
    target = torch.tensor([[[[0, 255, 0]], [[0, 2, IGNORE]]]], dtype=torch.uint8)
    segmentation_loss(logits, target).backward()
    assert logits.grad[0, :, 0].sign().tolist() == [[1, -1, 0], [0, 1, 0], [0, -1, 0]]


@pytest.mark.parametrize(
    ("width", "side", "scale"), [(2, 1100, 1), (12, 1100, 1 / 3), (200, 1100, 1 / 4), (50, 200, 1)]
)
def test_wide_traces_are_seen_at_a_smaller_scale(tmp_path, width, side, scale):
    examples = bars(tmp_path, 1, shape=(side, side), width=width)
    assert frames.survey(examples, np.random.default_rng(0)).scale == scale


def test_the_pool_stays_bounded_keeps_a_rare_trace_and_reaches_every_frame(tmp_path, monkeypatch):
    examples = bars(tmp_path, 1) + bars(tmp_path, 20, kinds=(0,), seed=1)
    monkeypatch.setattr(pool, "CAPACITY", 4 * 3 * 90 * 150)
    monkeypatch.setattr(pool, "FIRST_PIXELS", 0)
    monkeypatch.setattr(pool, "STEP_PIXELS", 90 * 150)
    held, seen = pool.Pool(frames.survey(examples, np.random.default_rng(0)).order, [PLAIN]), set()
    for _ in range(25):
        held.refill()
        assert len(held.slots) <= 4
        assert any(slot.frame.area for slot in held.slots)
        seen |= {slot.frame.image.tobytes() for slot in held.slots}
    assert len(seen) == 21


def test_a_large_image_is_held_in_pieces_that_share_its_exposure(tmp_path):
    pieces = frames.load_frames(bars(tmp_path, 1, shape=(90, 3300))[0], [PLAIN])
    assert [piece.mask.shape for piece in pieces] == [(90, 1100)] * 3
    assert sum(piece.area for piece in pieces) == 4 * 90
    assert len({piece.means.tobytes() for piece in pieces}) == 1


def stained(folder, stain, *, trace):
    """Paper with an unlabelled stain of this brightness in the cell at (1, 2), and perhaps a black trace."""
    image, mask = np.full((64, 64), 150, np.uint8), np.zeros((64, 64), np.uint8)
    image[18:30, 34:46] = stain
    if trace:
        image[50:56], mask[50:56] = 10, 1
    return example(folder, image, mask)


def test_mining_finds_the_false_alarm_and_not_the_trace(tmp_path):
    held = pool.Pool([stained(tmp_path, 40, trace=True)], [PLAIN])
    held.refill()
    held.mine(Darkness(), 1)
    assert np.argwhere(held.slots[0].alarms).tolist() == [[1, 2]]


def test_validation_picks_a_rule_that_silences_a_stain(tmp_path):
    examples = [stained(tmp_path, 55, trace=trace) for trace in (True, False)]
    validation = Validation(examples, [PLAIN], 1e6)
    assert validation.score(Darkness()) == pytest.approx(1)
    assert validation.tunings[0].spec.min_peak > 0.97
    assert Validation(examples[1:], [PLAIN], 1e6).score(Darkness()) is None


def test_a_stain_on_empty_training_frames_tightens_the_rule(tmp_path):
    validation = Validation([stained(tmp_path, 150, trace=True)], [PLAIN], 1e6)
    validation.score(Darkness())
    validation.score(Darkness(), frames.load_frames(stained(tmp_path, 55, trace=False), [PLAIN]))
    assert [tuning.spec.min_peak > 0.97 for tuning in validation.tunings] == [False, True]


@pytest.mark.parametrize(("ink", "clip"), [(20, 0), (130, 40)])
def test_validation_takes_ahe_only_where_it_helps(tmp_path, ink, clip):
    mask = np.zeros((64, 64), np.uint8)
    mask[20:30] = 1
    specs = [PLAIN, PLAIN.model_copy(update={"ahe": Ahe(clip=40, tiles=1)})]
    image = np.random.default_rng(0).normal(np.where(mask, ink, 150), 1).astype(np.uint8)
    validation = Validation([example(tmp_path, image, mask)], specs, 1e6)
    validation.score(Darkness())
    assert validation.tunings[0].spec.ahe.clip == clip


def test_exposure_and_white_balance_cancel():
    image = np.random.default_rng(0).integers(1, 60, (8, 8, 3), np.uint8)
    brighter = image * np.array([4, 3, 2], np.uint8)
    np.testing.assert_allclose(prepare(brighter, PLAIN), prepare(image, PLAIN), atol=1e-5)


def test_a_component_needs_both_its_peak_and_its_area():
    probability = np.array([[0.6, 0.99, 0, 0.6, 0.7, 0, 0.99, 0.4]], np.float32)
    assert decide(probability, 0.5).tolist() == [[1, 1, 0, 1, 1, 0, 1, 0]]
    assert decide(probability, 0.5, min_peak=0.9, min_area=2).tolist() == [[1, 1, 0, 0, 0, 0, 0, 0]]
