import math
from contextlib import nullcontext
from itertools import repeat
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from ctds.execution import progress
from ctds.training import fit as fitting
from ctds.training.fit import Budget, Method, fit
from ctds.training.gradients import backpropagate
from ctds.training.optimiser import Optimiser, orthogonalise


def problem():
    """A classifier and a batch of points, labelled by their quadrant."""
    torch.manual_seed(0)
    points = torch.randn(64, 2)
    model = nn.Sequential(nn.Linear(2, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, 16), nn.Linear(16, 2))
    return model, (points, (points.prod(1) > 0).long())


def weights(model):
    return torch.cat([value.detach().cpu().flatten() for value in model.parameters()])


@pytest.mark.parametrize("method", [Method(), Method(shards=2), Method(rate=0.05, matrix_rate=None, averaging=0)])
def test_it_learns_something_that_is_no_mask(method):
    model, (points, labels) = problem()
    fitted = fit(model, repeat((points, labels)), F.cross_entropy, None, Budget(steps=120), method)
    assert (fitted.steps, fitted.diverged, fitted.interrupted, model.training) == (120, False, False, False)
    assert (model(points).argmax(1) == labels).float().mean() > 0.85


def test_it_stops_at_the_time_limit_and_shows_progress(monkeypatch):
    model, batch = problem()
    clock, shown = [0.0], []
    monkeypatch.setattr(fitting, "time", SimpleNamespace(monotonic=lambda: clock[0]))

    def slow_loss(outputs, labels):
        clock[0] += 1
        return F.cross_entropy(outputs, labels)

    with progress.listening(lambda title, total: nullcontext(shown.append)):
        fitted = fit(model, repeat(batch), slow_loss, None, Budget(seconds=10, steps=1000))
    assert (fitted.steps, fitted.seconds) == (10, 10)
    assert shown == pytest.approx([step / 10 for step in range(1, 11)])


def test_a_spent_budget_still_takes_one_step():
    model, batch = problem()
    before = weights(model)
    assert fit(model, repeat(batch), F.cross_entropy, None, Budget(seconds=-1)).steps == 1
    assert not torch.equal(weights(model), before)


def test_a_loss_that_is_not_a_number_is_divergence():
    model, (points, labels) = problem()
    batches = [(points, labels)] * 3 + [(points * math.nan, labels)] * 3
    fitted = fit(model, batches, F.cross_entropy, None, Budget(steps=6))
    assert (fitted.diverged, fitted.steps) == (True, 3)


@pytest.mark.parametrize(("scores", "kept"), [((0.9, 0.5), 0), ((0.9, 0.89), 1), ((0.5, 0.9), 1), ((None, None), 1)])
def test_ctrl_c_keeps_the_best_weights_so_far(scores, kept):
    model, batch = problem()
    seen = []

    def batches():
        yield from repeat(batch, 16)
        raise KeyboardInterrupt

    def validate(network):
        seen.append(weights(network))
        return scores[len(seen) - 1]

    fitted = fit(model, batches(), F.cross_entropy, validate, Budget(steps=20), Method(checks=(0.5,)))
    assert (fitted.interrupted, fitted.score) == (True, scores[kept])
    assert torch.equal(weights(model), seen[kept])
    assert not torch.equal(*seen)


def test_shards_give_the_gradient_of_the_whole_batch():
    torch.manual_seed(0)
    model, batch = nn.PReLU(3), (torch.randn(8, 3), torch.randn(8, 3))
    threads, gradients = torch.get_num_threads(), []
    for shards in 1, 2:
        list(backpropagate(model, [batch], F.mse_loss, shards))
        gradients.append(model.weight.grad)
    torch.testing.assert_close(*gradients, atol=0.01, rtol=0.02)
    assert torch.get_num_threads() == threads


def test_without_muon_the_optimiser_is_torchs_adamw():
    (ours, (points, labels)), (theirs, _) = problem(), problem()
    ours, theirs = ours[2:], theirs[2:]
    inputs = points.repeat(1, 8)
    optimiser, reference = (
        Optimiser(ours, 0.01, None, 0.1),
        torch.optim.AdamW(theirs.parameters(), 0.01, weight_decay=0.1),
    )
    for _ in range(3):
        for model in ours, theirs:
            model.zero_grad()
            F.cross_entropy(model(inputs), labels).backward()
        optimiser.step(1.0)
        reference.step()
    torch.testing.assert_close(weights(ours), weights(theirs))


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_an_update_has_singular_values_near_one(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(1, 20, shape[1])
    assert (torch.linalg.svdvals(orthogonalise(matrices)) - 1).abs().max() < 0.35
