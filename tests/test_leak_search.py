"""`split` and `check` search held-out images for relatives, and hold out no specimen that they cannot identify."""

import re
from collections import defaultdict

import cv2
import numpy as np
import pytest

import ctds
from builders import write
from ctds.errors import ProjectError
from ctds.grouping.pattern_suggestion import suggest_pattern
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.splitting.leaks import has_seen_held_out_images
from ctds.synthetic.specimens import grow_specimen

SIZE = (160, 128)


def grow_frames(specimen, frame_count=3):
    return list(grow_specimen(np.random.default_rng([5, specimen]), "dendritic", frame_count, SIZE, empty_share=0))


def write_pair(root, name, image, mask):
    write(root / "photos" / f"{name}.png", encode_png(np.ascontiguousarray(image)))
    write(root / "masks" / f"{name}.png", encode_mask(np.ascontiguousarray(mask, np.uint8)))


def ingest_pairs(project, root, **options):
    return ctds.ingest(project, root / "photos", labels=root / "masks", class_name="dendritic", **options)


def get_splits(project):
    splits = defaultdict(set)
    for item in project.versions.get().items:
        splits[re.search(r"x\d+", item.relative)[0]].add(item.split)
    return splits


@pytest.fixture
def project(tmp_path):
    with ctds.init(tmp_path / "project") as project:
        yield project


@pytest.fixture(params=["later frame", "rotated later frame"])
def relative(request, project, tmp_path):
    """A project whose test split has a frame of a training specimen, in an explicit group of its own."""
    for specimen in range(6):
        write_pair(tmp_path, f"x{specimen}/0", *grow_frames(specimen)[1])
    turn_count = request.param.count("rotated")
    write_pair(tmp_path, "stray/x0", *(np.rot90(array, turn_count) for array in grow_frames(0)[2]))
    ingest_pairs(project, tmp_path, group_by="dir")
    roles = {"stray": "test", "x1": "test", "x2": "val"}
    for image in project.images.all():
        project.images.update([image.id], role=roles.get(image.group, "train"))
    return project.images.find("stray/x0.png")


def test_check_reports_a_relative_and_split_moves_it_to_training(project, relative, caplog):
    (problem,) = ctds.check(project).problems
    assert re.search(r"stray/x0.png \(test\) shows the same specimen as .*x0/0.png \(train\)", problem)
    assert ctds.split(project).counts == {"train": 5, "val": 1, "test": 1}
    assert "groups 'stray' and 'x0' now share a split" in caplog.text
    assert project.images.get(relative.id).group == "stray"
    assert ctds.check(project).problems == []


def test_split_merges_a_relative_that_is_not_explicit(project, relative):
    project.images.update([relative.id], declared=None, group_evidence="likeness")
    ctds.split(project)
    merged = project.images.get(relative.id)
    assert (merged.group, merged.role) == ("x0", "train")


def test_split_stops_at_a_pinned_relative(project, relative, tmp_path):
    project.images.update([relative.id], pin="test")
    with pytest.raises(ProjectError, match=r'ctds regroup --group "stray" --to "x0"'):
        ctds.split(project)
    assert project.versions.numbers() == []
    assert ctds.backup(project, tmp_path / "backup.zip")


def test_split_stops_when_days_were_declared_as_groups(project, tmp_path):
    for specimen in range(4):
        for day, pair in enumerate(grow_frames(specimen, 4)):
            write_pair(tmp_path, f"day{day}/x{specimen}", *pair)
    ingest_pairs(project, tmp_path, group_by="dir")
    with pytest.raises(ProjectError, match="--group-by"):
        ctds.split(project)
    ingest_pairs(project, tmp_path, group_by=r"(x\d)")
    assert ctds.split(project).groups == {"train": 2, "val": 1, "test": 1}


def test_explicit_specimens_on_one_board_are_no_leak(project, tmp_path, caplog):
    board = next(grow_specimen(np.random.default_rng(0), "dendritic", 1, SIZE, empty_share=1))[0]
    for specimen in range(8):
        for frame, (_, mask) in enumerate(grow_frames(specimen)):
            write_pair(tmp_path, f"x{specimen}/{frame}", np.where(mask[..., None], board // 4, board), mask)
    ingest_pairs(project, tmp_path, group_by="dir")
    assert ctds.split(project).groups == {"train": 6, "val": 1, "test": 1}
    assert "same specimen" not in caplog.text
    assert ctds.check(project).problems == []


def write_rig_photos(root):
    """Eight positions on one machined part, whose pits are too faint to tell them apart."""
    rng = np.random.default_rng(0)

    def make_noise(sigma):
        noise = cv2.GaussianBlur(rng.normal(0, 1, SIZE[::-1]), (0, 0), sigma)
        return noise / noise.std()

    rig = 150 + 8 * make_noise(1.5)
    for time in range(4):
        for position in range(8):
            mask = cv2.circle(np.zeros(SIZE[::-1], np.uint8), (15 + 18 * position, 60), 2 + time, 1, -1)
            image = rig + 4.5 * make_noise(1.5) + 4 * make_noise(5) - 3 * mask
            write_pair(root, f"01_{1000 + 8 * time + position}_x{position}_end", image.astype(np.uint8), mask)


def test_specimens_that_cannot_be_told_apart_are_not_held_out_until_declared(project, tmp_path, caplog):
    write_rig_photos(tmp_path)
    ingest_pairs(project, tmp_path)
    assert {image.group_evidence for image in project.images.all()} == {"unresolved"}
    result = ctds.split(project)
    assert (result.counts, result.unresolved) == ({"train": 32, "val": 0, "test": 0}, 32)
    model = ctds.retrain(project, steps=1)
    assert model.test is None

    ingest_pairs(project, tmp_path, group_by=re.search(r'--group-by "(.*)" gives 8 groups', caplog.text)[1])
    assert ctds.split(project).groups == {"train": 6, "val": 1, "test": 1}
    assert all(len(splits) == 1 for splits in get_splits(project).values())
    assert ctds.check(project).problems == []
    assert has_seen_held_out_images(project, model.name, project.versions.get())


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("01_{unique}_{specimen}00_{half}_crop_2.jpg", "000_0"),
        ("A{specimen}-{frame}.png", "A0"),
        ("{unique}.png", None),
    ],
)
def test_a_pattern_is_suggested_from_the_fields_that_repeat(template, expected):
    names = [
        template.format(unique=100 + 10 * specimen + frame, specimen=specimen, half=specimen % 2, frame=frame)
        for specimen in range(5)
        for frame in range(9)
    ]
    suggestion = suggest_pattern(names)
    assert (suggestion and re.search(suggestion.pattern, names[0])[1]) == expected
