"""A trained network with all that decides its answers, in one file."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from pydantic import Field, ValidationError
from torch import Tensor, nn

from ctds.arrays import Floats, Image
from ctds.errors import InputError
from ctds.models.device import get_module_device, lock_device
from ctds.models.weights import load_weights, read_metadata, save_weights
from ctds.prpd.augment import augment
from ctds.prpd.confidence import Strangeness, fit_temperature
from ctds.prpd.grabcut import Preparation
from ctds.prpd.learning import BATCH, Labelled, to_input
from ctds.prpd.mcnn import MCNN
from ctds.records import Record

_KEY = "ctds-prpd"
_MOST_FOR_CALIBRATION = 1000


class ClassifierSpec(Record):
    classes: tuple[str, ...]
    sources: tuple[str, ...] = Field(description="In the order of the input's channels.")
    preparation: Preparation
    width: float = Field(gt=0, le=2, description="The network's width factor.")


@dataclass(frozen=True, slots=True)
class Verdicts:
    probabilities: Floats
    """(N, classes), calibrated."""
    strangeness: Floats
    """(N,). Above 1, the pattern is unlike those that the model was trained on."""


class Classifier(nn.Module):
    """Maps (N, sources, H, W) patterns from 0 to 1 to the fields of `Verdicts`."""

    temperature: Tensor

    def __init__(self, spec: ClassifierSpec) -> None:
        super().__init__()
        self.spec = spec
        self.network = MCNN(len(spec.sources), len(spec.classes), spec.width)
        self.strangeness = Strangeness(len(spec.classes), self.network.summary_length)
        self.register_buffer("temperature", torch.ones(()))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logits, summaries = self.network.examine(x)
        return (logits / self.temperature).softmax(dim=1), self.strangeness(summaries)

    @torch.no_grad()
    def classify(self, patterns: Image) -> Verdicts:
        """`patterns` is (N, sources, H, W)."""
        probabilities, strangeness = _run_batches(self.eval(), patterns, get_module_device(self))
        return Verdicts(probabilities.numpy(), strangeness.numpy())

    @torch.no_grad()
    def calibrate(self, train: Labelled, val: Labelled, rng: np.random.Generator) -> None:
        """Learn what is usual from `train`, and how far to trust the network from `val`, which it has never seen.

        Each set is joined by a copy with some sources off, so that a missing source is not strange in itself.
        """

        device = get_module_device(self)

        def examine(part: Labelled) -> tuple[Tensor, Tensor, Tensor]:
            # Ordering by rank within the class keeps the rare classes when there are too many samples.
            ranks = np.cumsum(np.eye(len(self.spec.classes))[part.labels], axis=0)[range(len(part.labels)), part.labels]
            chosen = np.argsort(ranks, kind="stable")[:_MOST_FOR_CALIBRATION]
            patterns = part.patterns[chosen]
            logits, summaries = _run_batches(
                self.network.eval().examine,
                np.concatenate([patterns, patterns * augment(patterns, rng).any(axis=(2, 3), keepdims=True)]),
                device,
            )
            return logits[: len(chosen)], summaries, torch.from_numpy(part.labels[chosen])

        _, usual, labels = examine(train)
        logits, unseen, truth = examine(val)
        self.temperature.fill_(fit_temperature(logits, truth))
        self.strangeness.fit(usual, labels.repeat(2), unseen)  # on the CPU, since MPS has no float64
        self.strangeness.to(device)

    def closing_seconds(self, train: Labelled, val: Labelled, test: Labelled) -> float:
        """About how long it will take to calibrate and score, judged by one batch."""
        batch = train.patterns[:BATCH]
        self.classify(batch)  # the first call also prepares torch's kernels
        started = time.monotonic()
        self.classify(batch)
        passes = len(test.labels) + 2 * sum(min(len(part.labels), _MOST_FOR_CALIBRATION) for part in (train, val))
        return 1 + 1.5 * (time.monotonic() - started) * passes / len(batch)

    def save(self, path: Path) -> None:
        save_weights(self, path, {_KEY: self.spec.model_dump_json()})

    @classmethod
    def load(cls, path: Path) -> Classifier:
        classifier = cls(read_spec(path))
        load_weights(classifier, path)
        return classifier.eval()


def read_spec(path: Path) -> ClassifierSpec:
    try:
        return ClassifierSpec.model_validate_json(read_metadata(path).get(_KEY, ""))
    except (InputError, ValidationError) as error:
        raise InputError(f"{path} is damaged, or is not a model that `ctds prpd train` wrote.") from error


def _run_batches(
    forward: Callable[[Tensor], tuple[Tensor, Tensor]], patterns: Image, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Apply `forward` on `device` to (N, sources, H, W) `patterns`, and return its two outputs on the CPU."""
    with lock_device(device):
        outputs = [
            [output.cpu() for output in forward(to_input(patterns[start : start + BATCH]).to(device))]
            for start in range(0, len(patterns), BATCH)
        ]
    return torch.cat([pair[0] for pair in outputs]), torch.cat([pair[1] for pair in outputs])
