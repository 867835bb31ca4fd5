"""The one training loop. It knows nothing of masks."""

import copy
import math
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ctds.execution.progress import stage
from ctds.models.device import lock_device, select_device
from ctds.training.gradients import backpropagate
from ctds.training.optimiser import Optimiser


@dataclass(frozen=True, slots=True)
class Budget:
    """Training ends at whichever limit comes first."""

    seconds: float | None = None
    steps: int | None = None


@dataclass(frozen=True, slots=True)
class Method:
    """How weights are updated and chosen. Every rate rises over `warmup`, then falls to zero along a cosine."""

    rate: float = 6e-3
    """For AdamW."""
    matrix_rate: float | None = 0.02
    """For Muon. None leaves every weight to AdamW."""
    decay: float = 0.03
    warmup: float = 0.03
    """A share of the run."""
    averaging: float = 0.1
    """The weights are averaged over about this share of the steps so far. 0 keeps the last."""
    shards: int = 1
    """Parts of a batch that are computed side by side, each with its own loss and batch-norm statistics."""
    checks: tuple[float, ...] = (0.6,)
    """Shares of the run at which it is validated, beside its end."""
    margin: float = 0.03
    """An earlier check is kept only if it scored more than this above a later one."""


@dataclass(frozen=True, slots=True)
class Fitted:
    """How a run went."""

    steps: int
    seconds: float
    device: str
    diverged: bool
    interrupted: bool
    score: float | None
    """What `validate` gave the weights that were kept."""


def fit(
    model: nn.Module,
    batches: Iterable[tuple[Tensor, Tensor]],
    loss: Callable[[Tensor, Tensor], Tensor],
    validate: Callable[[nn.Module], float | None] | None,
    budget: Budget,
    method: Method = Method(),
    title: str = "Training",
) -> Fitted:
    """Train on (input, target) batches until they or the budget end. After the first step, Ctrl-C ends it quietly.

    `loss` takes the model's output and the target. `validate` scores a network in evaluation mode on
    the selected device: higher is better, and None is no opinion. The model is left on the CPU in evaluation mode,
    with the best weights. A budget of steps alone gives the same weights from the same model and batches.
    """
    if budget.seconds is None and budget.steps is None:
        raise ValueError("a budget needs seconds or steps")
    device = select_device()
    if device.type == "cuda":
        torch.backends.cudnn.deterministic = True
    with lock_device(device):
        return _fit_on_device(model, batches, loss, validate, budget, method, title, device)


def _fit_on_device(
    model: nn.Module,
    batches: Iterable[tuple[Tensor, Tensor]],
    loss: Callable[[Tensor, Tensor], Tensor],
    validate: Callable[[nn.Module], float | None] | None,
    budget: Budget,
    method: Method,
    title: str,
    device: torch.device,
) -> Fitted:
    started = time.monotonic()
    model.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    optimiser = Optimiser(model, method.rate, method.matrix_rate, method.decay)
    average, best = _Average(model, method.averaging), _Best(validate, method.margin)
    checks = sorted(method.checks)
    steps, done, diverged, interrupted = 0, 0.0, False, False
    try:
        with stage(title, 1.0) as update, closing(backpropagate(model, batches, loss, method.shards)) as losses:
            for value in losses:
                if diverged := not math.isfinite(value):
                    break
                # The first step has no share of the run behind it, yet must move.
                optimiser.step(_rate_factor(max(done, 1e-3), method.warmup))
                average.update()
                steps += 1
                # The last check takes as long as the one before it.
                done = _share_used(budget, steps, time.monotonic() - started + best.seconds)
                update(min(done, 1.0))
                if done >= 1:
                    break
                if checks and done >= checks[0]:
                    checks = [check for check in checks if check > done]
                    best.offer(average.model)
    except KeyboardInterrupt:
        if not steps:
            raise
        interrupted = True
    diverged = diverged or not all(value.isfinite().all() for value in average.model.state_dict().values())
    if not diverged:
        best.offer(average.model)
    if best.weights:
        model.load_state_dict(best.weights)
    model.zero_grad()
    model.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    return Fitted(steps, time.monotonic() - started, device.type, diverged, interrupted, best.score)


def _share_used(budget: Budget, steps: int, seconds: float) -> float:
    limits = (steps, budget.steps), (seconds, budget.seconds)
    return max(used / limit if limit > 0 else 1.0 for used, limit in limits if limit is not None)


def _rate_factor(done: float, warmup: float) -> float:
    return done / warmup if done < warmup else (1 + math.cos(math.pi * (done - warmup) / (1 - warmup))) / 2


class _Average:
    """A running average of a model's weights and batch-norm statistics, whose memory grows with the run."""

    def __init__(self, source: nn.Module, share: float) -> None:
        for layer in source.modules():
            if share and isinstance(layer, nn.BatchNorm2d):
                # Batch norm's own slow average would only add lag to this one, which ruins a run of few steps.
                layer.momentum = 0.3
        self.model = copy.deepcopy(source).eval()
        self._share, self._updates = share, 0
        self._own, self._source = (
            [value for value in model.state_dict().values() if value.is_floating_point()]
            for model in (self.model, source)
        )

    def update(self) -> None:
        torch._foreach_lerp_(self._own, self._source, 1 / (1 + self._share * self._updates))
        self._updates += 1


@dataclass(slots=True)
class _Best:
    """The weights to keep, of those offered so far."""

    validate: Callable[[nn.Module], float | None] | None
    margin: float
    weights: dict[str, Tensor] = field(default_factory=dict)
    score: float | None = None
    seconds: float = 0.0
    """How long the last validation took."""

    def offer(self, model: nn.Module) -> None:
        started = time.monotonic()
        with torch.no_grad():
            score = self.validate(model) if self.validate else None
        self.seconds = time.monotonic() - started
        if score is None or self.score is None or score >= self.score - self.margin:
            self.weights, self.score = copy.deepcopy(model.state_dict()), score
