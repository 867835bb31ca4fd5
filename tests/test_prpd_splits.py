"""Test cells stay in one split, however the recordings are filed."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

from builders import write
from ctds.errors import InputError
from ctds.prpd.dataset import load_dataset
from ctds.prpd.grabcut import Preparation
from ctds.prpd.grouping import find_groups
from ctds.prpd.holding_out import split_samples

CLASS_PHASES = {"tip": 270, "surface": 45}


def write_recordings(directory, get_name, *, cell_count=7, recording_count=4, cell_spread=15):
    """Write pulse lists whose phase depends on the cell. Returns the (class, cell) of each path."""
    rng, cell_by_path = np.random.default_rng(0), {}
    for (class_name, phase), cell in itertools.product(CLASS_PHASES.items(), range(cell_count)):
        cell_phase = phase + rng.normal(0, cell_spread)
        for index in range(recording_count):
            pulses = np.column_stack([rng.normal(cell_phase, 20, 150) % 360, rng.gamma(2, 20, 150)])
            name = get_name(cell, index) if callable(get_name) else get_name
            name = name.format(c=class_name, cell=cell, index=index, serial=cell * recording_count + index)
            text = "".join(f"{angle:.1f},{charge:.1f}\n" for angle, charge in pulses)
            cell_by_path[write(directory / f"{name}.csv", text.encode())] = class_name, cell
    return cell_by_path


def split_paths(directory, group_by=None):
    dataset = load_dataset(directory, Preparation())
    splits = split_samples(dataset, find_groups(dataset, group_by), 0)
    return {split: {Path(dataset.samples[index].source) for index in rows} for split, rows in splits.indices.items()}


def assert_split_by_cell(paths_by_split, cell_by_path):
    cells = [{cell_by_path[path] for path in paths} for paths in paths_by_split.values()]
    assert sum(map(len, cells)) == len(set(cell_by_path.values()))
    assert all({class_name for class_name, _ in split_cells} == CLASS_PHASES.keys() for split_cells in cells)


@pytest.mark.parametrize(
    "layout",
    [
        "{c}/cell{cell}/{index}",
        "{c}/试样{cell}/{index}",
        "{c}/exp {cell}/run{index}_001",
        "{c}/csv/K{cell}/2{index}kV/rec",
        "{c}/2{index}kV/K{cell}/rec",
        "{c}/day{index}/cell_{cell}",
        "{c}/2024-03-0{index}/K{cell}_001",
        "{c}/day{index}/S{cell}",
        "{c}/{c}_K{cell}_{index}",
        "{c}/K{cell}_2{index}kV",
        "{c}/rec{serial}_Cell{cell}",
        "{c}/K{cell}_png.rf.{index}f3a",
        "{c}/2024031{cell}_100{index}00",
        "{c}/{serial}",
        "uhf/{c}/K{cell}/{index}",
    ],
)
def test_each_cell_is_in_one_split_and_each_class_in_all(tmp_path, layout):
    cell_by_path = write_recordings(tmp_path, layout, cell_count=10)
    assert_split_by_cell(split_paths(tmp_path), cell_by_path)


@pytest.mark.parametrize("copy_name", ["{cell} - Copy ({index})", "aug{index}_{cell}", "{cell}_flip{index}"])
def test_copies_are_recognised_by_name(tmp_path, copy_name):
    cell_by_path = write_recordings(tmp_path, lambda cell, index: "{c}/" + (copy_name if index else "{cell}"))
    assert_split_by_cell(split_paths(tmp_path), cell_by_path)


def test_three_cells_of_each_class_fill_three_splits(tmp_path):
    cell_by_path = write_recordings(tmp_path, "{c}/cell{cell}/{index}", cell_count=3)
    assert_split_by_cell(split_paths(tmp_path), cell_by_path)


@pytest.mark.parametrize(
    ("layout", "cell_count"), [("{c}/day{index}/{cell}", 7), ("{c}/2{index}kV_{cell}", 7), ("{c}/K{cell}/{index}", 2)]
)
def test_nothing_is_held_out_without_three_distinguishable_cells(tmp_path, layout, cell_count):
    cell_by_path = write_recordings(tmp_path, layout, cell_count=cell_count)
    assert split_paths(tmp_path) == {"train": set(cell_by_path), "val": set(), "test": set()}


def test_a_declaration_resolves_the_cells(tmp_path):
    cell_by_path = write_recordings(tmp_path, "{c}/day{index}/{cell}")
    assert_split_by_cell(split_paths(tmp_path, r"(\d)\.csv"), cell_by_path)
    assert len(split_paths(tmp_path, "likeness")["test"]) == 8


@pytest.mark.parametrize("layout", ["{split}/{{c}}/{number}", "{{c}}/{split}/{number}"])
def test_published_splits_are_kept(tmp_path, layout):
    directories = ["train"] * 3 + ["valid"] * 2 + ["test"] * 3
    cell_by_path = write_recordings(
        tmp_path,
        lambda cell, _: layout.format(split=directories[cell], number=cell % 3),
        cell_count=8,
        recording_count=1,
    )
    assert split_paths(tmp_path) == {
        split: {path for path, (_, cell) in cell_by_path.items() if directories[cell].startswith(split)}
        for split in ("train", "val", "test")
    }


def test_validation_comes_from_training_and_a_leaked_test_file_leaves_the_test_split(tmp_path, caplog):
    cell_by_path = write_recordings(tmp_path, lambda cell, _: ("train", "test")[cell > 4] + "/{c}/cell{cell}/{index}")
    published_test = {path for path, (_, cell) in cell_by_path.items() if cell > 4}
    paths_by_split = split_paths(tmp_path)
    assert paths_by_split["test"] == published_test
    assert_split_by_cell(paths_by_split, cell_by_path)

    shutil.copy(tmp_path / "train/tip/cell0/0.csv", tmp_path / "test/tip/x.csv")
    assert split_paths(tmp_path)["test"] == published_test
    assert "x.csv joins train" in caplog.text


def test_a_class_that_is_only_published_for_test_is_rejected(tmp_path):
    write_recordings(tmp_path, "test/{c}/{serial}", cell_count=1)
    with pytest.raises(InputError, match="surface has no training sample"):
        split_paths(tmp_path)
