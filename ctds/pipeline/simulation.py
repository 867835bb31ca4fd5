"""Replaying the loop on labelled images, to measure what a strategy saves."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import metadata
from itertools import product
from pathlib import Path

from ctds.active_learning.strategies import find_strategy
from ctds.errors import InputError, ProjectError
from ctds.execution.cluster import executor
from ctds.execution.parallel import in_turn
from ctds.io import atomic
from ctds.io.outputs import OutputWriter
from ctds.pipeline.curves import Run, Summary, summarise
from ctds.records import SPLITS, Record, Split
from ctds.splitting.assignment import to_unit
from ctds.splitting.stratification import FEWEST_GROUPS, assign_roles
from ctds.storage.images import Entry
from ctds.storage.labels import MODEL_ORIGINS
from ctds.storage.project import PathLike, Project
from ctds.storage.store import digest

log = logging.getLogger(__name__)

STRATEGIES = ("default", "random")
BUDGET, BATCH, SEEDS, STEPS = 80, 20, 3, 600

_SPLIT_FRACTIONS: dict[Split, float] = {"train": 0.63, "val": 0.11, "test": 0.26}
_MIN_TEST_FRACTION = 0.25
_MAX_SCORED_IMAGES: dict[Split, int] = {"val": 60, "test": 300}
"""Images, drawn at random from their groups. More would slow each round, and add little but repeats."""


class SimulationResult(Record):
    budget: int
    batch: int
    steps: int
    runs: list[Run]
    summaries: list[Summary]
    plot: Path


def simulate(
    project: Project,
    strategies: Sequence[str] = STRATEGIES,
    *,
    budget: int | None = None,
    batch: int = BATCH,
    seeds: int = SEEDS,
    steps: int = STEPS,
    plot: PathLike | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
) -> SimulationResult:
    """Run each strategy once for each seed, up to `budget` training labels, with `steps` of training in each round.

    By default the budget is 80, or all that a smaller project has. Only the project's cache and `plot` are written.
    Rounds that were finished before, with the same labels and settings, are taken from the cache.
    """
    strategies = list(dict.fromkeys(strategies))
    for name in strategies:
        find_strategy(name)
    if min(len(strategies), batch, seeds, steps, 1 if budget is None else budget) < 1:
        raise InputError("a simulation needs a strategy, and its budget, batch, seeds and steps must be 1 or more.")
    plot_path = Path(plot) if plot else project.cache / "simulation.png"
    if plot_path.suffix.lower() != ".png":
        raise InputError(f"the plot is a PNG, so name it {plot_path.stem}.png.")
    writer = OutputWriter("simulate", project.id, overwrite=overwrite)
    if plot:
        writer.check(plot_path)
    elif project.catalogue.is_read_only:
        raise InputError("the project is read-only, so name a file for the curves with --plot.")
    images = _select_ground_truth(project)
    draws = [_draw_splits(images, random.Random(seed)) for seed in range(seeds)]
    pool = min(len(draw["train"]) for draw in draws)
    budget = min(BUDGET, pool) if budget is None else budget
    if budget > pool:
        raise InputError(
            f"a budget of {budget} is above the pool: of {len(images)} labelled images, {pool} are left for training "
            f"once groups are held out. Use --budget {pool} or less."
        )

    from ctds.pipeline.learning_curves import plot_curves
    from ctds.pipeline.replay import Trial, replay

    directory = project.cache / "simulations" / _compute_cache_key(project, images, budget, batch, steps)
    trials = [
        Trial(seed, draw["train"], draw["val"], draw["test"], budget, batch, steps, directory / str(seed))
        for seed, draw in enumerate(draws)
    ]
    with executor(scheduler, [project.data], in_turn) as run:
        runs = list(run(partial(replay, project.root), list(product(trials, strategies)), "Simulating"))
    summaries = [summarise(runs, name) for name in strategies]
    plot_data = plot_curves({"Simulated annotator: mean and range of the seeds": summaries})
    with writer:
        (writer.write_bytes if plot else atomic.write_bytes)(plot_path, plot_data)
    return SimulationResult(budget=budget, batch=batch, steps=steps, runs=runs, summaries=summaries, plot=plot_path)


def _select_ground_truth(project: Project) -> list[Entry]:
    """Return the labelled images, less those whose label is an imported prediction, edited or not."""
    labelled = project.images.labelled()
    images = [image for image in labelled if image.label and image.label.origin not in MODEL_ORIGINS]
    if not images:
        cause = "only predictions of a model" if labelled else "none"
        raise ProjectError(
            f"a simulation hides labels and reveals them, and this project has {cause}.\n"
            "Import some with `ctds ingest IMAGES --labels MASKS`."
        )
    if len(images) < len(labelled):
        log.info("Left out %d labels that a model made.", len(labelled) - len(images))
    unresolved_groups = _find_unresolved_groups(images)
    group_count = len({image.group for image in images if image.trace_share} - unresolved_groups)
    if group_count < FEWEST_GROUPS:
        advice = (
            "The specimens cannot be told apart: declare them with `ctds ingest IMAGES --sheet FILE` or --group-by."
            if unresolved_groups
            else "Label more specimens, or divide a group with `ctds regroup`."
        )
        raise ProjectError(
            f"too few groups to hold any out: a simulation needs {FEWEST_GROUPS} whose labels show a trace, and this "
            f"project has {group_count}.\n{advice}"
        )
    return images


def _find_unresolved_groups(images: Sequence[Entry]) -> set[str]:
    """Return the groups that may share a specimen with another, and so are never held out."""
    return {image.group for image in images if image.group_evidence == "unresolved"}


def _draw_splits(images: Sequence[Entry], rng: random.Random) -> dict[Split, list[Entry]]:
    """Split by the label-free estimate alone. Only the test groups' labels are read, until one shows a trace."""
    fixed: dict[str, Split] = dict.fromkeys(_find_unresolved_groups(images), "train")
    units = [to_unit(replace(image, label=None)) for image in images]
    splits = assign_roles(units, fixed, rng, _SPLIT_FRACTIONS) | fixed

    def get_images(split: Split) -> list[Entry]:
        return [image for image in images if splits[image.group] == split]

    def get_movable_groups(split: Split) -> list[str]:
        return sorted({image.group for image in get_images(split)} - fixed.keys())

    min_test_count = _MIN_TEST_FRACTION * sum(image.group not in fixed for image in images)
    while len(test := get_images("test")) < min_test_count or not any(image.trace_share for image in test):
        candidates = get_movable_groups("train")
        candidates = candidates if len(candidates) > 1 else get_movable_groups("val")
        if not candidates:
            raise ProjectError("one group holds most of the labelled images, so too few are left to hold out.")
        splits[rng.choice(candidates)] = "test"
    draw = {split: get_images(split) for split in SPLITS}
    for split, max_count in _MAX_SCORED_IMAGES.items():
        shuffled = rng.sample(draw[split], len(draw[split]))
        kept_ids = {image.id for image in (*shuffled[:max_count], *[i for i in shuffled if i.trace_share][:1])}
        draw[split] = [image for image in draw[split] if image.id in kept_ids]
    return draw


def _compute_cache_key(project: Project, images: Sequence[Entry], *settings: int) -> str:
    """Return a digest of all that decides a run's curve."""
    rows = [
        (i.id, i.label and i.label.mask, i.group, i.group_evidence, i.bits, i.time, i.class_hint, i.trace)
        for i in images
    ]
    state = rows, project.exclusions(images), project.config, settings, metadata.version("carbon-ctds")
    return digest(repr(state).encode())[:16]
