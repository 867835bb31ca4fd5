"""The experiments of the PRPD-Grabcut-MCNN paper, on any folder with a folder for each class."""

import copy
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from ctds.prpd.accuracy import score
from ctds.prpd.dataset import load_dataset
from ctds.prpd.grabcut import Preparation, make_grey, make_pattern
from ctds.prpd.grouping import find_groups
from ctds.prpd.holding_out import split_samples
from ctds.prpd.learning import BATCH, METHOD, Labelled, enough_steps, learn, to_input
from ctds.prpd.mcnn import MCNN, WIDTH
from ctds.prpd.recordings import read_recording
from ctds.prpd.samples import find_recordings, match_samples
from ctds.training.fit import Budget
from prpd_rivals import LIBRARY, library_network, logistic_regression, plain_cnn

SENSITIVITIES = 0.1, 0.2, 0.3, 0.4, 0.5
SIZES = (10, 10), (30, 30), (50, 50), (70, 70), (100, 100), (100, 150), (100, 300), (200, 200), (300, 300)
# Muon's own work grows with the weights, and on the large networks it would take most of the budget.
ADAMW = replace(METHOD, rate=1e-3, matrix_rate=None)
HEADER = "Trained", "Steps", "CPU seconds", "Accuracy (95% interval)"

_read_table = cache(read_recording)


class Experiments:
    """Every row trains on the same samples. It is scored on the `tests` folders, or else on the held-out groups."""

    def __init__(self, folder: Path, tests: Sequence[Path], group_by: str | None, how: Preparation, seed: int) -> None:
        data = load_dataset(folder, how)
        groups = find_groups(data, group_by)
        members = split_samples(data, groups, seed).indices
        self.classes, self.sources, self.how, self.seed = data.classes, data.sources, how, seed
        self.samples = {split: [data.samples[place] for place in chosen] for split, chosen in members.items()}
        self.groups = [groups.group_ids[place] for place in members["test"]]
        if tests:
            self.samples["test"] = [sample for test in tests for sample in match_samples(find_recordings(test))[0]]
            self.groups = range(len(self.samples["test"]))
        self._mcnn_rows = {}

    def parts(self, sources: Sequence[str] = (), **settings) -> list[Labelled]:
        """Training, validation and test."""
        how, sources = self.how.model_copy(update=settings), sources or self.sources

        def pattern(file):
            if file is None:
                return np.zeros((how.height, how.width), np.uint8)
            read = _read_table if file.path.suffix.lower() == ".csv" else read_recording
            return make_pattern(make_grey(read(file.path), how, file.source), how)

        return [
            Labelled(
                np.array([[pattern(one.files.get(source)) for source in sources] for one in samples]),
                np.array([self.classes.index(one.name.parts[0]) for one in samples]),
            )
            for samples in self.samples.values()
        ]

    def accuracy(self, predicted: np.ndarray, test: Labelled) -> str:
        result = score(predicted, test.labels, self.groups, self.classes)
        return "{:.3f} ({:.3f} to {:.3f})".format(result.accuracy, *result.interval)

    def run(self, build, parts, *, steps=None, cpu_seconds=None, method=METHOD) -> tuple[int, float, str]:
        """Train for some steps, or for as many as a trial shows to fit in `cpu_seconds`."""
        train, _, test = parts
        torch.manual_seed(self.seed)
        network = build(train.patterns.shape[1], len(self.classes))

        def cost(model, count: int) -> float:
            started = time.process_time()
            learn(model, train, Budget(steps=count), np.random.default_rng(self.seed), method)
            return time.process_time() - started

        if steps is None:
            trial = copy.deepcopy(network)
            cost(trial, 1)
            steps = max(1, round(cpu_seconds / ((cost(trial, 5) - cost(trial, 1)) / 4)))
        seconds = cost(network, steps)
        with torch.no_grad():
            batches = np.array_split(test.patterns, -(-len(test.labels) // BATCH))
            predicted = torch.cat([network(to_input(batch)) for batch in batches]).argmax(dim=1).numpy()
        return steps, round(seconds, 1), self.accuracy(predicted, test)

    def mcnn(self, steps: int, sources: tuple[str, ...] = (), **settings) -> tuple[int, float, str]:
        key = steps, sources or self.sources, self.how.model_copy(update=settings)
        if key not in self._mcnn_rows:
            parts = self.parts(sources, **settings)
            self._mcnn_rows[key] = self.run(partial(MCNN, width=WIDTH), parts, steps=steps)
        return self._mcnn_rows[key]

    def target(self, steps: int) -> Iterator[tuple]:
        """MCNN as `prpd train` runs it, whatever `steps` is, and the full network with four times its time."""
        ours = self.mcnn(enough_steps(len(self.samples["train"])))
        yield "MCNN, Grabcut", *ours
        full = self.run(partial(library_network, "MobileNetV2"), self.parts(raw=True), cpu_seconds=4.2 * ours[1])
        yield "Full-width MobileNetV2, raw", *full

    def sensitivity(self, steps: int) -> Iterator[tuple]:
        yield "Raw", *self.mcnn(steps, raw=True)
        for value in SENSITIVITIES:
            yield f"Sensitivity {value}", *self.mcnn(steps, sensitivity=value)

    def resolution(self, steps: int) -> Iterator[tuple]:
        for height, width in SIZES:
            yield f"{height}×{width}", *self.mcnn(steps, height=height, width=width)

    def fusion(self, steps: int) -> Iterator[tuple]:
        for sources in dict.fromkeys([*((source,) for source in self.sources), self.sources]):
            yield " + ".join(sources), *self.mcnn(steps, sources)

    def networks(self, steps: int) -> Iterator[tuple]:
        """Each is given the time that MCNN takes for `steps`."""
        ours, parts = self.mcnn(steps), self.parts()
        yield "MCNN", *ours
        for name, (train, val, test) in (("Grabcut", parts), ("raw", self.parts(raw=True))):
            started = time.process_time()
            predict = logistic_regression(train, val)
            seconds = round(time.process_time() - started, 1)
            yield f"Phase statistics, {name}", "-", seconds, self.accuracy(predict(test.patterns), test)
        yield "Plain CNN", *self.run(plain_cnn, parts, cpu_seconds=ours[1])
        for name in LIBRARY:
            yield name, *self.run(partial(library_network, name), parts, cpu_seconds=ours[1], method=ADAMW)
