"""From labelled examples to a segmenter."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from ctds.errors import InputError, ProjectError
from ctds.inference.prepare import SegmenterSpec
from ctds.inference.segmenter import Segmenter
from ctds.models.device import select_device
from ctds.models.registry import build
from ctds.records import Ahe, Example
from ctds.training import paper
from ctds.training.crops import crop_batches
from ctds.training.fit import Budget, Fitted, Method, fit
from ctds.training.frames import survey
from ctds.training.loss_weights import choose_miss_weight
from ctds.training.pool import Pool
from ctds.training.samples import segmentation_loss
from ctds.training.starter import has_starter, load_starter
from ctds.training.validation import Validation

RECIPES = ("default", "paper")
METHOD = Method(shards=2, checks=(0.25, 0.65))

STEPS_A_SECOND = 20
"""A guess, to plan a run that is given in seconds."""

COMPARE_FROM = 800
"""Steps. A shorter run cannot spare any to try AHE."""

VALIDATION_PIXELS = 1e4
MOST_VALIDATION_PIXELS = 30e6
"""For each step, so that a check takes about a hundredth of the run; and in all, to bound memory."""


@dataclass(frozen=True, slots=True)
class Trained:
    """A segmenter, and how its run went."""

    segmenter: Segmenter
    fitted: Fitted


def train_segmenter(
    train: Sequence[Example],
    val: Sequence[Example],
    classes: Sequence[str],
    *,
    ahe: Ahe,
    budget: Budget,
    seed: int,
    arch: str = "hsp-unet",
    recipe: str = "default",
    parent: Segmenter | None = None,
) -> Trained:
    """Train a segmenter, from the weights of `parent` if it is given, which has the same `arch` and `classes`.

    With no parent, the default network and recipe begin from the starter, and all others from random weights.
    `budget.seconds` covers loading and tuning too. Under the paper's recipe, an empty budget means 300 epochs.
    With no `val`, nothing is tuned and the threshold is 0.5.
    """
    started = time.monotonic()
    select_device()  # reject an unavailable device before loading any image
    if recipe not in RECIPES:
        raise InputError(f"There is no recipe {recipe!r}. Choose from {', '.join(RECIPES)}.")
    if not train:
        raise ProjectError("There is no labelled image to train on. Label some, then run `ctds split`.")
    if budget == Budget() and recipe == "paper":
        budget = paper.paper_budget(len(train))
    steps = min(budget.steps or math.inf, math.inf if budget.seconds is None else STEPS_A_SECOND * budget.seconds)
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = build(arch, len(classes))
    if parent:
        network.load_state_dict(parent.network.state_dict())
    elif has_starter(arch, recipe):
        load_starter(network)
    labels = survey(train, rng)
    spec = SegmenterSpec(arch=arch, classes=tuple(classes), ahe=ahe)
    pool, miss = None, choose_miss_weight(recipe, len(train), has_empty_label=labels.has_empty)
    if recipe == "paper":
        specs = [spec.model_copy(update={"resize": paper.SIDE})]
        batches, method = paper.paper_batches(labels.order, specs[0], rng), paper.METHOD
    else:
        strengths = _strengths(ahe, parent, compare=bool(val) and steps >= COMPARE_FROM)
        specs = [spec.model_copy(update={"scale": labels.scale, "ahe": strength}) for strength in strengths]
        pool = Pool(labels.order, specs)
        batches, method = crop_batches(pool, network, rng), METHOD
    validation = Validation(survey(val, rng).order, specs, min(VALIDATION_PIXELS * steps, MOST_VALIDATION_PIXELS))

    def validate(averaged: nn.Module) -> float | None:
        score = validation.score(averaged, [slot.frame for slot in pool.slots] if pool else ())
        if pool and validation.tunings:
            pool.keep(validation.tunings[-1].spec.ahe)
        return score

    if budget.seconds is not None:
        budget = replace(budget, seconds=budget.seconds - (time.monotonic() - started))
    fitted = fit(network, batches, partial(segmentation_loss, miss=miss), validate, budget, method)
    tuned = [tuning.spec for tuning in validation.tunings if tuning.score == fitted.score and recipe != "paper"]
    return Trained(Segmenter(tuned[-1] if tuned else specs[0], network), fitted)


def _strengths(ahe: Ahe, parent: Segmenter | None, *, compare: bool) -> list[Ahe]:
    """The AHE settings that the run begins with. Its first check keeps one."""
    none = Ahe(clip=0, tiles=ahe.tiles)
    if compare:
        return list(dict.fromkeys([none, ahe]))
    return [ahe if parent and parent.spec.ahe.clip else none]
