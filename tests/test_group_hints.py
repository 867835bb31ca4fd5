"""Directories, videos and file names are hints, which the images confirm or refute."""

from dataclasses import replace

import numpy as np
import pytest

import ctds
from builders import write, write_specimens
from ctds.grouping.config import GroupingConfig
from ctds.grouping.registration import register_images
from ctds.io.images import decode_image, encode_png
from likeness_pools import (
    LAYOUTS,
    TRANSFORMS,
    arrange_photos,
    count_errors,
    crop,
    import_in_batches,
    make_sequences,
)

SIZE = (160, 128)


@pytest.fixture(scope="module")
def sequences():
    return make_sequences(np.random.default_rng(0), 4, 6, SIZE)


@pytest.fixture(scope="module")
def unrelated():
    return make_sequences(np.random.default_rng(1), 9, 1, SIZE)


def group_paths(photos, paths):
    return import_in_batches([[replace(photo, path=path) for photo, path in zip(photos, paths, strict=True)]])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_specimen_is_one_group_in_any_layout_and_import_order(sequences, layout):
    photos = arrange_photos(sequences, LAYOUTS[layout])
    entries = sorted({photo.path.split("/")[0] for photo in photos}, reverse=True)
    batches = [[photo for photo in photos if photo.path.split("/")[0] in entries[start::2]] for start in (0, 1)]
    assert count_errors(import_in_batches([photos])) == (0, 0)
    assert count_errors(import_in_batches(batches)) == (0, 0)


@pytest.mark.parametrize("layout", ["specimen", "video", "specimen/unexplained directory", "video in unrelated files"])
def test_specimens_on_one_board_keep_their_own_groups(layout):
    photos = make_sequences(np.random.default_rng(2), 4, 6, SIZE, background="same")
    assert count_errors(import_in_batches([arrange_photos(photos, LAYOUTS[layout])])) == (0, 0)


@pytest.mark.parametrize(
    ("template", "group", "evidence"),
    [
        ("q{specimen}q/{view}.png", "q1q", "folder"),
        ("q{specimen}q/images/IMG_000{view}.png", "q1q", "folder"),
        ("q{specimen}q/sample_{view}.png", "q1q", "folder"),
        ("q{specimen}q/{view}0kV/1.png", "q1q", "folder"),
        ("T{specimen}/{view}.png", "T1", "folder"),
        ("2026-03-0{specimen}_30kV/{view}.png", "2026-03-01_30kV", "folder"),
        ("day{view}/q{specimen}q/1.png", "q1q", "folder"),
        ("dendritic/{specimen}/{view}.png", "1", "folder"),
        ("第{view}天/试样{specimen}/1.png", "试样1", "folder"),
        ("nikon{view}/S0{specimen}.png", "S01", "name"),
        ("cam{view}/boardX{specimen}.png", "boardX1", "name"),
        ("{specimen}号试样_{view}.png", "1号试样", "name"),
        ("A{specimen}_frame{view}.png", "A1", "name"),
        ("{split}/images/{specimen}_jpg.rf.{view}f3a.jpg", "1", "name"),
        ("IMG_{specimen}_aug{view}.png", "IMG_1", "name"),
        ("IMG_{specimen}_x{view}00_y0.png", "IMG_1", "name"),
        ("plate{specimen}_0_{view}.png", "plate1", "name"),
        ("q{specimen}_part{view}.avi", "q1", "video"),
    ],
)
def test_a_path_joins_unrelated_views_of_a_specimen(unrelated, template, group, evidence):
    splits = ("train", "valid", "test")
    paths = [template.format(specimen=i // 3, view=1 + i % 3, split=splits[i % 3]) for i in range(9)]
    grouped = group_paths(unrelated, paths)
    assert [(photo.group, photo.evidence) for photo in grouped[3:6]] == [(group, evidence)] * 3
    assert len({photo.group for photo in grouped}) == 3


@pytest.mark.parametrize(
    "template",
    [
        "day{outer}/IMG_000{inner}.png",
        "2026-03-0{outer}/frame00{inner}.png",
        "2026030{outer}_00{inner}.png",
        "day{outer}/{inner}/1.png",
        "batch{outer}/S0{inner}/1.png",
        "run{outer}/S{outer}{inner}.png",
        "run{outer}/{inner}.avi",
        "{split}/images/00{inner}.png",
        "{category}/{inner}.png",
        "crack_patch_{outer}{inner}.png",
    ],
)
def test_a_counter_or_a_category_joins_nothing(unrelated, template):
    splits, categories = ("train2017", "val", "test"), ("Dendritic", "clustered traces", "empty")
    paths = [
        template.format(outer=1 + i // 3, inner=1 + i % 3, split=splits[i // 3], category=categories[i // 3])
        for i in range(9)
    ]
    assert len({photo.group for photo in group_paths(unrelated, paths)}) == 9


def test_a_directory_of_selected_copies_does_not_merge_the_specimens(unrelated):
    photos = [replace(x, path=f"q{i // 3}q/{i}.png", specimen=str(i // 3)) for i, x in enumerate(unrelated)]
    copies = [
        replace(x, name=f"{x.name}+", path=f"paper/{i}.png", image=x.image[:, ::-1]) for i, x in enumerate(photos)
    ]
    assert count_errors(import_in_batches([[*copies[::3], *photos]])) == (0, 0)


def test_empty_frames_of_one_board_that_are_imported_first_merge_nothing():
    sequences = make_sequences(np.random.default_rng(2), 4, 6, SIZE, background="same")
    photos = arrange_photos(sequences, LAYOUTS["day/specimen"])
    assert count_errors(import_in_batches([photos[:8], photos[8:]])) == (0, 0)


def test_a_directory_beside_named_specimens_may_be_a_collection(unrelated):
    paths = [f"S{i}/1.png" if i < 6 else f"paper/{i}.png" for i in range(9)]
    assert len({photo.group for photo in group_paths(unrelated, paths)}) == 9


def test_overlapping_tiles_join_without_their_image():
    tiles = [
        replace(photo, name=f"{photo.name} {x} {y}", image=crop(photo.image, x, y, x + 0.6, y + 0.6))
        for photo in make_sequences(np.random.default_rng(3), 3, 1)
        for x in (0, 0.4)
        for y in (0, 0.4)
    ]
    assert count_errors(import_in_batches([tiles])) == (0, 0)


def test_registration_maps_pixels_between_resolutions(unrelated):
    image = unrelated[0].image
    registration = register_images(image, TRANSFORMS["rotation 90°"](np.kron(image, np.ones((2, 2, 1), np.uint8))))
    assert registration.matrix @ [10, 20, 1] == pytest.approx([40.5, 298.5, 1], abs=0.5)
    assert register_images(image, unrelated[1].image) is None
    assert register_images(image, np.zeros((1, 1), np.uint8)) is None


def test_a_file_added_to_a_sampled_project_finds_its_group(tmp_path, monkeypatch):
    photos, _ = write_specimens(tmp_path, 4, 6)
    with ctds.init(tmp_path / "project") as project:
        ctds.ingest(project, photos)
        defaults = ctds.grouping.assignment.plan_groups.__kwdefaults__
        monkeypatch.setitem(defaults, "config", GroupingConfig(max_stored_image_count=8, min_sample_size=8))
        image = decode_image((photos / "s02/f005.png").read_bytes(), "").image
        ctds.ingest(project, write(tmp_path / "late.png", encode_png(TRANSFORMS["rotation 90°"](image))))
        assert project.images.find("late.png").group == "s02"


def test_a_regrouped_image_stays_when_its_directory_grows(tmp_path):
    photos, _ = write_specimens(tmp_path, 3, 4)
    late_path = photos / "s01/f002.png"
    late_data = late_path.read_bytes()
    late_path.unlink()
    with ctds.init(tmp_path / "project") as project:
        ctds.ingest(project, photos)
        ctds.move_images(project, "other", ["s01/f003.png"])
        ctds.ingest(project, write(late_path, late_data).parents[1])
        assert [project.images.find(f"s01/f00{index}.png").group for index in (1, 2, 3)] == ["s01", "s01", "other"]
