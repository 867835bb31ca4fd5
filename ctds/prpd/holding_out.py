"""Dividing groups of samples among training, validation and test."""

import logging
import random
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctds.errors import InputError
from ctds.prpd.dataset import Dataset
from ctds.prpd.grouping import SampleGroups
from ctds.records import SPLITS, Split
from ctds.splitting.stratification import FEWEST_GROUPS, Unit, assign_roles, exclude_splits, most_exposed

log = logging.getLogger(__name__)

SPLIT_FRACTIONS: Mapping[Split, float] = {"train": 0.7, "val": 0.15, "test": 0.15}
_MAX_GROUPS_TO_PREASSIGN = 4  # `assign_roles` gives so small a class to only one of the held-out splits


@dataclass(frozen=True, slots=True)
class SampleSplits:
    indices: dict[Split, NDArray[np.intp]]
    """Validation and test may be empty."""
    untested_classes: list[str]


def split_samples(dataset: Dataset, groups: SampleGroups, seed: int) -> SampleSplits:
    """Return the samples of each split.

    Published validation and test samples stay there, unless a relative is in a more exposed split. A split that was
    not published is drawn from the other groups. Unresolved groups, and classes of too few groups, are only trained on.
    """
    fixed = _pin_published_groups(dataset, groups)
    published_splits = {sample.published_split for sample in dataset.samples}
    fractions = exclude_splits(SPLIT_FRACTIONS, published_splits)
    for group_id in groups.unresolved_ids:
        fixed.setdefault(str(group_id), "train")
    units = [
        Unit(str(group_id), int(label) + 1, 0.0)
        for group_id, label in zip(groups.group_ids, dataset.labels, strict=True)
    ]

    rng = random.Random(seed)
    groups_by_class: defaultdict[int, set[str]] = defaultdict(set)
    for unit in units:
        if unit.group not in fixed:
            groups_by_class[unit.kind].add(unit.group)
    for class_groups in sorted(groups_by_class.values(), key=len):
        free_groups = sorted(class_groups - fixed.keys())
        if len(class_groups) < FEWEST_GROUPS:
            fixed |= dict.fromkeys(free_groups, "train")
        elif len(class_groups) <= _MAX_GROUPS_TO_PREASSIGN:
            lacking = [split for split in fractions if split not in {fixed.get(group) for group in class_groups}]
            fixed |= dict(zip(rng.sample(free_groups, len(free_groups)), lacking, strict=False))
    split_by_group = fixed | assign_roles(units, fixed, rng, fractions)

    sample_splits = np.array([split_by_group[unit.group] for unit in units])
    if "test" not in published_splits and len(set(dataset.labels[sample_splits == "test"])) < 2:
        sample_splits[sample_splits == "test"] = "train"  # an accuracy on one class would mean nothing
    indices = {split: np.flatnonzero(sample_splits == split) for split in SPLITS}

    def get_absent_classes(split: Split) -> list[str]:
        return [name for label, name in enumerate(dataset.classes) if label not in dataset.labels[indices[split]]]

    if untrained_classes := get_absent_classes("train"):
        raise InputError(f"The class {untrained_classes[0]} has no training sample. Add some, or remove the class.")
    for split in SPLITS[1:]:
        if any(published_splits) and split not in published_splits and len(indices[split]):
            log.info(
                "No %s directory is published, so %d other samples are held out for it.", split, len(indices[split])
            )
    return SampleSplits(indices, get_absent_classes("test"))


def _pin_published_groups(dataset: Dataset, groups: SampleGroups) -> dict[str, Split]:
    """Return the split of each group that has a published validation or test sample."""
    published_splits: defaultdict[int, set[Split]] = defaultdict(set)
    for sample, group_id in zip(dataset.samples, groups.group_ids, strict=True):
        if sample.published_split:
            published_splits[group_id].add(sample.published_split)
    split_by_id = {
        group_id: most_exposed(splits) or "train"
        for group_id, splits in published_splits.items()
        if splits != {"train"}
    }
    moved = [
        (sample.source, split_by_id[group_id])
        for sample, group_id in zip(dataset.samples, groups.group_ids, strict=True)
        if sample.published_split and split_by_id.get(group_id, "train") != sample.published_split
    ]
    if moved:
        log.warning(
            "%d published held-out samples share a cell or a pattern with a more exposed split, and join it: "
            "for one, %s joins %s.",
            *(len(moved), *moved[0]),
        )
    return {str(group_id): split for group_id, split in split_by_id.items()}
