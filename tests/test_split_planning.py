"""Test conditions, pins, unresolved groups and model-made labels in the plan of a split."""

import logging
import random
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest

from builders import make_project, run_json, write, write_specimens
from ctds.errors import ProjectError
from ctds.splitting.assignment import fix, plan, settle
from ctds.splitting.conditions import ConditionGap, find_condition_gaps, select_conditions
from ctds.storage.config import Config
from ctds.storage.images import Entry
from ctds.storage.labels import Label


def create_group(index, *, frame_count=3, areas=(50, 0), origin="import", **fields):
    return [
        Entry(
            *(f"{index}-{frame}", ".png", "", "", 100, 100, 1, 8, 0.0, 0.5),
            group=f"S{index}",
            label=Label("", "", tuple(area * (frame + 1) for area in areas), origin, "", 0.0),
            **fields,
        )
        for frame in range(frame_count)
    ]


def create_groups(indices, **fields):
    return [image for index in indices for image in create_group(index, **fields)]


def apply_plan(images, stratify=()):
    planned = plan(SimpleNamespace(config=Config(stratify=stratify)), images, unlabelled=False)
    return [replace(image, role=image.role or planned[image.group]) for image in images]


def count_groups(images):
    return Counter(split for _, split in {(image.group, image.role) for image in images})


def create_campaign(seed):
    """Twenty specimens of two classes. A quarter are wet."""
    rng = random.Random(seed)
    images = []
    for index in range(20):
        attributes = {"moisture": "wet" if index % 8 < 2 else "dry", "voltage": rng.choice(["30", "35"])}
        area = rng.randint(10, 500)
        images += create_group(index, areas=(area, 0) if index % 2 else (0, area), attributes=attributes)
    return images


@pytest.mark.parametrize("seed", range(8))
def test_conditions_are_covered_by_default_without_changing_class_counts(seed):
    images = apply_plan(create_campaign(seed))
    for split, expected_count in ("train", 24), ("val", 3), ("test", 3):
        members = [image for image in images if image.role == split]
        assert Counter(bool(image.label.areas[0]) for image in members) == {True: expected_count, False: expected_count}
        assert {image.attributes["moisture"] for image in members} == {"wet", "dry"}


def test_only_test_conditions_are_selected():
    images = []
    for index in range(12):
        attributes = {
            "voltage (kv)": ["30", "30.0", "35 kV"][index % 3],
            "老化时间(h)": str(100 + 7 * index),
            "oil": ["Mineral", "mineral", "ester"][index % 3],
            "paper": "kraft",
            "operator notes": "ok" if index % 2 else "redo",
            "序号": str(index),
            "run id": str(index // 4),
            "test date": f"2024-03-0{1 + index % 2}",
            "made": f"2024-01-0{1 + index % 2}",
            "tag": f"T{index}",
        }
        for frame, image in enumerate(create_group(index)):
            images.append(replace(image, attributes=attributes | {"stage": str(frame)}))
    levels = {condition.column: set(condition.levels.values()) for condition in select_conditions(images)}
    assert levels == {
        "voltage (kv)": {"30", "35 kV"},
        "老化时间(h)": {"100 to 121", "128 to 149", "156 to 177"},
        "oil": {"Mineral", "ester"},
    }
    assert [condition.column for condition in select_conditions(images, ["Voltage", "stage"])] == [
        "voltage (kv)",
        "stage",
    ]


def test_an_unknown_stratify_column_is_rejected():
    with pytest.raises(ProjectError, match=r"'moisure'.*moisture, voltage"):
        apply_plan(create_campaign(0), ("moisure",))


def test_a_level_that_cannot_be_held_out_is_trained_on_and_reported():
    images = apply_plan(create_groups(range(9), attributes={"oil": "new"}) + create_group(9, attributes={"oil": "old"}))
    assert images[-1].role == "train"
    gaps = find_condition_gaps(images)
    assert gaps == [
        ConditionGap(column="oil", split=split, present=["new"], missing=["old"]) for split in ("val", "test")
    ]
    assert "test split has no group with oil = old" in gaps[1].describe()


def test_unresolved_groups_are_trained_on():
    unresolved = create_groups(range(10), group_evidence="unresolved")
    assert count_groups(apply_plan(unresolved + create_groups([10, 11]))) == {"train": 12}
    images = apply_plan(unresolved + create_groups(range(10, 20)))
    assert count_groups(images[:30]) == {"train": 10}
    assert count_groups(images) == {"train": 16, "val": 2, "test": 2}


@pytest.mark.parametrize("origin", ["model", "edited_model"])
def test_labels_from_a_model_count_towards_no_held_out_fraction(origin):
    images = apply_plan(create_groups(range(30), origin=origin) + create_groups(range(30, 40)))
    assert count_groups(images[:90]) == {"train": 30}
    assert count_groups(images[90:]) == {"train": 8, "val": 1, "test": 1}


@pytest.mark.parametrize(
    ("pinned_splits", "expected"),
    [
        (["test"], {"train": 16, "val": 2}),
        (["val"], {"train": 16, "test": 2}),
        (["val", "test"], {"train": 18}),
        (["train", "val", "test"], {"train": 18}),
    ],
)
def test_no_group_joins_a_published_held_out_split(pinned_splits, expected, caplog):
    caplog.set_level(logging.INFO, "ctds")
    pinned = [image for split in pinned_splits for image in create_group(split, role=split, pin=split)]
    images = apply_plan(pinned + create_groups(range(18)))
    assert images[: len(pinned)] == pinned
    assert count_groups(images[len(pinned) :]) == expected
    assert ("2 of the other groups are held out for validation" in caplog.text) == (pinned_splits == ["test"])


def test_a_held_out_group_that_becomes_unresolved_moves_to_training(tmp_path):
    with make_project(tmp_path, specimens=6, frames=2) as project:
        fix(project, plan(project, project.images.all(), unlabelled=False))
        test_ids = [image.id for image in project.images.all() if image.role == "test"]
        project.images.update(test_ids[:1], group_evidence="unresolved")
        assert settle(project) == []
        assert count_groups(project.images.all()) == {"train": 5, "val": 1}


def test_split_holds_out_both_moistures_and_reports_what_each_split_lacks(tmp_path):
    photos, masks = write_specimens(tmp_path, specimens=8, frames=2)
    rows = "".join(f"s{index:02},{'wet' if index < 2 else 'dry'}\n" for index in range(8))
    sheet = write(tmp_path / "sheet.csv", f"specimen,moisture\n{rows}".encode())
    run_json("-C", tmp_path / "project", "ingest", photos, "--labels", masks, "--sheet", sheet)
    gaps = run_json("-C", tmp_path / "project", "split")["condition_gaps"]
    assert sorted(gap["missing"] for gap in gaps) == [["dry"], ["wet"]]
