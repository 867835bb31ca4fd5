from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from torch import nn

from builders import prepare
from ctds.arrays import IGNORE
from ctds.errors import CtdsError
from ctds.inference import engine
from ctds.inference.prepare import SegmenterSpec
from ctds.inference.scoring import score_segmenter
from ctds.inference.segmenter import SPEC_FILE, WEIGHTS_FILE, Segmenter
from ctds.inference.tiling import tiles
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.models import registry
from ctds.records import Ahe, Example, Picture

SPEC = SegmenterSpec(classes=("a", "b", "c"))


def picture(height, width, seed=0):
    coarse = np.random.default_rng(seed).integers(256, size=(height // 8 + 1, width // 8 + 1, 3), dtype=np.uint8)
    return cv2.resize(coarse, (width, height))


@pytest.fixture(scope="module")
def network():
    """Untrained, but with batch norms that have seen data, so that its answer depends on the image."""
    torch.manual_seed(0)
    network = registry.build("hsp-unet", 3)
    with torch.no_grad():
        for seed in range(30):
            network(torch.from_numpy(prepare(picture(128, 128, seed), SPEC))[None])
    return network.eval()


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(engine, "fast_bfloat16", lambda device: False)


class Darkness(nn.Module):
    """Calls trace whatever is much darker than the image's mean."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.ModuleList()

    def forward(self, x):
        return -10 * (x[:, :1] + 0.5)


@pytest.mark.parametrize("grey", [False, True])
def test_it_predicts_what_the_network_computes(network, float32, grey):
    image = picture(75, 101)[..., 0].copy() if grey else picture(75, 101)
    with torch.no_grad():
        logits = network(torch.from_numpy(prepare(image, SPEC))[None])[0]
    prediction = Segmenter(SPEC, network).predict(image)
    assert prediction.probability == pytest.approx(logits[0].sigmoid().numpy(), abs=1e-4)
    assert (prediction.classes == logits[1:].argmax(0).numpy() + 1).mean() > 0.999
    assert len(np.unique(prediction.classes)) > 1


def test_bfloat16_changes_little(network, monkeypatch):
    answers = []
    for fast in False, True:
        monkeypatch.setattr(engine, "fast_bfloat16", lambda device, fast=fast: fast)
        answers.append(Segmenter(SPEC, network).predict(picture(64, 64)).probability)
    assert 0 < np.abs(answers[0] - answers[1]).max() < 0.05 * np.ptp(answers[0])


def test_making_a_segmenter_leaves_a_network_in_training():
    network = registry.build("hsp-unet", 3).train()
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    Segmenter(SPEC, network).predict(picture(64, 64))
    assert network.training
    assert all(parameter.requires_grad for parameter in network.parameters())
    torch.testing.assert_close(network.state_dict(), before)


@pytest.mark.parametrize("size", [(1, 1), (3, 700), (67, 45)])
@pytest.mark.parametrize("settings", [{}, {"scale": 0.3}, {"resize": 64}])
def test_the_answer_has_the_images_size(network, size, settings):
    prediction = Segmenter(SPEC.model_copy(update=settings), network).predict(picture(*size))
    assert prediction.probability.shape == prediction.mask().shape == size
    assert prediction.mask().dtype == np.uint8


def test_a_flipped_prediction_lies_in_the_images_frame():
    image = np.full((40, 60), 200, np.uint8)
    image[5:10, 8:30] = 10
    segmenter = Segmenter(SegmenterSpec(classes=("a",), ahe=Ahe(clip=0)), Darkness())
    assert np.array_equal(segmenter.predict(image, flip=True).mask(), image == 10)


def test_a_flipped_prediction_is_a_second_opinion(network):
    segmenter, image = Segmenter(SPEC, network), picture(64, 64)
    assert not np.array_equal(segmenter.predict(image, flip=True).probability, segmenter.predict(image).probability)


@pytest.mark.parametrize("size", [(512, 512), (513, 300), (768, 1025), (10, 2000), (1300, 769)])
def test_the_shares_of_tiles_add_up_to_one(size):
    total = np.zeros(size)
    for tile in tiles(*size, 512):
        assert max(tile.weights().shape) <= 512
        total[tile.window] += tile.weights()
    assert np.allclose(total, 1)


def test_tiles_give_the_whole_images_answer(network, float32, monkeypatch):
    image = picture(700, 830)
    whole = Segmenter(SPEC, network).predict(image, embed=True)
    monkeypatch.setitem(registry.ARCHITECTURES, "hsp-unet", registry.Architecture(None, tile=512))
    tiled = Segmenter(SPEC, network).predict(image, embed=True)
    assert 0 < np.abs(tiled.probability - whole.probability).max() < 0.1 * np.ptp(whole.probability)
    assert (tiled.classes == whole.classes).mean() > 0.99
    assert np.corrcoef(tiled.embedding, whole.embedding)[0, 1] > 0.95


def test_threads_get_their_own_answers(network):
    segmenter, images = Segmenter(SPEC, network), [picture(64, 96, seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda image: segmenter.predict(image, embed=True), images))
    for image, prediction in zip(images, together, strict=True):
        alone = segmenter.predict(image, embed=True)
        assert np.allclose(prediction.probability, alone.probability, atol=0.01)
        assert np.allclose(prediction.embedding, alone.embedding, atol=0.05)
    assert not np.allclose(together[0].embedding, together[1].embedding, atol=0.05)


def test_a_saved_segmenter_predicts_the_same(network, tmp_path):
    saved = Segmenter(SPEC.model_copy(update={"threshold": 0.4, "scale": 0.5}), network)
    saved.save(tmp_path / "模型")
    loaded = Segmenter.load(tmp_path / "模型")
    assert loaded.spec == saved.spec
    assert np.array_equal(loaded.predict(picture(90, 70)).probability, saved.predict(picture(90, 70)).probability)


@pytest.mark.parametrize("name", [SPEC_FILE, WEIGHTS_FILE])
def test_a_damaged_model_file_is_named(network, tmp_path, name):
    Segmenter(SPEC, network).save(tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    with pytest.raises(CtdsError, match=name):
        Segmenter.load(tmp_path)


def test_scoring_reads_the_files_and_leaves_out_what_is_ignored(tmp_path):
    image, label = np.full((20, 20), 200, np.uint8), np.zeros((20, 20), np.uint8)
    image[5, :12], label[5, :6], label[5, 10:] = 10, 1, IGNORE
    (tmp_path / "image.png").write_bytes(encode_png(image))
    (tmp_path / "mask.png").write_bytes(encode_mask(label))
    segmenter = Segmenter(SegmenterSpec(classes=("a",), ahe=Ahe(clip=0)), Darkness())
    scores = score_segmenter(segmenter, [Example(Picture(tmp_path / "image.png"), tmp_path / "mask.png", "g")])
    assert (scores.recall, scores.cpa) == (1, 0.6)
