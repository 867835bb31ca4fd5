"""Exports: what they hold, what they replace, and the way back in."""

import csv
import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import yaml
from click.testing import CliRunner
from numpy.testing import assert_array_equal
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import ctds
from builders import make_project
from ctds.arrays import IGNORE
from ctds.errors import InputError
from ctds.imaging.augment import AUGMENTATIONS
from ctds.imaging.ignored_regions import fill_ignored_regions
from ctds.io.images import encode_png
from ctds.io.loading import load_image, load_label
from ctds.io.masks import PALETTE, read_mask
from ctds.io.output_records import RECORD_FILE
from ctds.io.outputs import find_own_outputs, get_prediction_origin
from ctds.storage.config import Config
from ctds.storage.project import Project
from ctds_cli.main import cli
from label_files import CLASSES, save

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

NAMES = ["S1/a", "S2/a", "S2/a_hflip", "S3/=1+1", "=S4/试样 1", "007/b_mask", "S6/empty"]


def branching(rng):
    """Thin branches that cross and enclose holes, a blob, and an ignored corner."""
    mask = np.zeros((64, 80), np.uint8)
    cv2.polylines(mask, [rng.integers(0, 64, (12, 2), np.int32)], False, 1)
    cv2.circle(mask, (68, 40), 7, 2, 4)
    mask[:5, 70:] = IGNORE
    return mask


def new_project(root):
    return Project.create(root, Config(classes=CLASSES))


def build(root):
    rng = np.random.default_rng(0)
    for name in NAMES:
        save(root / f"images/{name}.png", rng.integers(60, 200, (64, 80, 3), np.uint8))
        save(root / f"masks/{name}.png", branching(rng) * ("empty" not in name), np.ravel(PALETTE).tolist())
    project = new_project(root / "project")
    assert not ctds.ingest(project, root / "images", labels=root / "masks").refused
    ctds.split(project)
    return project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with build(tmp_path_factory.mktemp("source")) as project:
        yield project


def manifest(folder):
    with (folder / "manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def dataset(project):
    """By original: the group, the split, the pixels that a network sees, and the label."""
    version = project.versions.get()
    return {
        item.original or item.image: (
            item.group,
            item.split,
            load_image(example.picture, version.ahe).tobytes(),
            load_label(example).tobytes(),
        )
        for item, example in zip(version.items, project.examples(version.items), strict=True)
    }


def test_training_images_alone_come_with_five_augmentations(project, tmp_path):
    result = ctds.export(project, tmp_path)
    rows = manifest(tmp_path)
    assert {row["file"] for row in rows} == {name for name in contents(tmp_path) if "/images/" in name}
    assert len({row["file"].split("/")[-1].casefold() for row in rows}) == len(rows) == sum(result.counts.values())
    for item in project.versions.get().items:
        own = {row["augmentation"]: row for row in rows if row["original"] == item.image}
        assert list(own) == ["", *(AUGMENTATIONS if item.split == "train" else ())]
        masks = {name: read_mask(tmp_path / row["file"].replace("/images/", "/masks/")) for name, row in own.items()}
        if item.split == "train":
            assert_array_equal(masks["hflip"], masks[""][:, ::-1])
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    card = (tmp_path / "datacard.md").read_text(encoding="utf-8")
    assert "No AHE was applied." in card and "| 2 | clustered |" in card


@pytest.mark.parametrize(("format", "raw"), [("masks", False), ("masks", True), ("coco", False), ("labelme", False)])
def test_an_export_comes_back_exactly(project, tmp_path, format, raw):
    ctds.export(project, tmp_path / "out", format=format, raw=raw)
    with new_project(tmp_path / "again") as again:
        result = ctds.ingest(again, tmp_path / "out", labels=tmp_path / "out")
        assert (result.added, result.refused) == (len(NAMES), [])
        ctds.split(again)
        assert dataset(again) == dataset(project)


def test_pycocotools_loads_and_evaluates_the_coco_export(project, tmp_path):
    ctds.export(project, tmp_path, format="coco", augment=False)
    truth = COCO(tmp_path / "train/annotations.json")
    for one in truth.anns.values():
        mask = read_mask(tmp_path / "train/masks" / truth.imgs[one["image_id"]]["file_name"])
        assert_array_equal(truth.annToMask(one), mask == (IGNORE if one["iscrowd"] else one["category_id"]))
    answers = truth.loadRes([one | {"score": 1.0} for one in truth.anns.values() if not one["iscrowd"]])
    evaluation = COCOeval(truth, answers, "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("to_pixel", [np.floor, np.rint])
def test_yolo_polygons_give_the_masks_to_another_reader(project, tmp_path, to_pixel):
    assert ctds.export(project, tmp_path, format="yolo").worst_iou == 1
    data = yaml.safe_load((tmp_path / "data.yaml").read_bytes())
    assert data["names"] == dict(enumerate(CLASSES)) and (tmp_path / data["val"]).is_dir()
    for row in manifest(tmp_path):
        mask = read_mask(tmp_path / row["file"].replace("/images/", "/masks/"))
        drawn = PIL.Image.new("L", mask.shape[::-1])
        for line in (
            (tmp_path / row["file"].replace("/images/", "/labels/")).with_suffix(".txt").read_bytes().splitlines()
        ):
            index, *fractions = map(float, line.split())
            corners = to_pixel(np.reshape(fractions, (-1, 2)) * drawn.size).ravel().tolist()
            PIL.ImageDraw.Draw(drawn).polygon(corners, fill=int(index) + 1)
        assert_array_equal(drawn, np.where(mask == IGNORE, 0, mask))


def test_an_export_replaces_an_earlier_one_with_the_same_bytes_as_a_fresh_one(project, tmp_path):
    ctds.export(project, tmp_path / "fresh", format="coco")
    ctds.export(project, tmp_path / "used", format="yolo", raw=True)
    (tmp_path / "used/train/notes.txt").write_bytes(b"mine")
    ctds.export(project, tmp_path / "used", format="coco")
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh") | {"train/notes.txt": b"mine"}


def test_an_interrupted_export_has_no_manifest_and_leaves_nothing_behind(project, tmp_path, monkeypatch):
    ctds.export(project, tmp_path, augment=False)
    whole = contents(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("ctds.datasets.exporting.render_data_card", lambda *_: 1 / 0)
        ctds.export(project, tmp_path, format="labelme")
    assert not (tmp_path / "manifest.csv").exists()
    ctds.export(project, tmp_path, augment=False)
    assert contents(tmp_path) == whole


@pytest.mark.parametrize("name", ["val/images/mine.jpg", "data.yaml", "train/annotations.json"])
def test_the_users_files_and_edits_are_never_lost(project, tmp_path, name):
    ctds.export(project, tmp_path, format="coco", augment=False)
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name.split("/")[-1]):
        ctds.export(project, tmp_path, format="yolo")
    assert contents(tmp_path) == before


def test_a_changed_ledger_removes_nothing_outside_the_folder(project, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "precious.txt").write_bytes(b"mine")
    (tmp_path / "out/.ctds-export").write_text('{"files": {"../precious.txt": ""}}', encoding="utf-8")
    ctds.export(project, tmp_path / "out", augment=False)
    assert (tmp_path / "precious.txt").exists()


def test_an_old_version_exports_as_it_was(tmp_path):
    with build(tmp_path) as project:
        ctds.export(project, tmp_path / "then")
        project.configure(project.config.changed(classes=("tree", "blob", "new")))
        save(tmp_path / "masks/S1/a.png", np.zeros((64, 80), np.uint8))
        ctds.ingest(project, tmp_path / "images", labels=tmp_path / "masks")
        assert ctds.split(project).version == 2
    arguments = ["-C", str(tmp_path / "project"), "export", str(tmp_path / "now"), "--version", "1", "--json"]
    assert json.loads(CliRunner().invoke(cli, arguments).stdout)["version"] == 1
    assert contents(tmp_path / "now") == contents(tmp_path / "then")


def read_exported_pairs(project, directory):
    """Yield each item's exported image and mask, with the stored example."""
    version, rows = project.versions.get(), {row["original"]: row for row in manifest(directory)}
    for item, example in zip(version.items, project.examples(version.items), strict=True):
        name = rows[item.image]["file"]
        yield (
            np.array(PIL.Image.open(directory / name)),
            read_mask(directory / name.replace("/images/", "/masks/")),
            example,
        )


@pytest.mark.parametrize(("flags", "is_enhanced"), [((), False), (("--raw",), False), (("--ahe",), True)])
def test_the_pixels_are_what_the_data_card_says(project, tmp_path, flags, is_enhanced):
    arguments = ["-C", str(project.root), "export", str(tmp_path), "--no-augment", *flags]
    assert CliRunner().invoke(cli, arguments).exit_code == 0
    for image, _, example in read_exported_pairs(project, tmp_path):
        assert_array_equal(image, load_image(example.picture, project.config.ahe if is_enhanced else None))
    card = (tmp_path / "datacard.md").read_text(encoding="utf-8")
    assert ("clip 2, 8×8 tiles" in card, "No AHE was applied" in card) == (is_enhanced, not is_enhanced)
    assert {row["enhanced"].lower() for row in manifest(tmp_path)} == {str(is_enhanced).lower()}
    assert CliRunner().invoke(cli, [*arguments, "--raw", "--ahe"]).exit_code == 2


@pytest.mark.parametrize("keep_ignored", [False, True])
def test_yolo_images_do_not_show_what_is_ignored(project, tmp_path, keep_ignored):
    result = ctds.export(project, tmp_path, format="yolo", augment=False, keep_ignored=keep_ignored)
    assert result.filled == (0 if keep_ignored else len(NAMES) - 1)
    for image, mask, example in read_exported_pairs(project, tmp_path):
        expected = load_image(example.picture).copy()
        if not keep_ignored:
            expected[mask == IGNORE] = np.median(expected[mask == 0], axis=0)
        assert_array_equal(image, expected)
    assert ("In 6 images, the ignored" in (tmp_path / "datacard.md").read_text(encoding="utf-8")) != keep_ignored


def test_an_ignored_outline_is_not_drawn_into_the_image():
    image = np.random.default_rng(0).integers(0, 256, (30, 30), np.uint8)
    mask = np.pad(np.pad(np.ones((10, 10), np.uint8), 5, constant_values=IGNORE), 5)
    assert_array_equal(fill_ignored_regions(image, mask), image)


def test_labels_keep_their_provenance_in_the_card_and_in_another_project(tmp_path):
    changes = [{"origin": "model"}, {"origin": "annotator"}, {"origin": "edited_model"}]
    with build(tmp_path) as project:
        images = project.images.labelled()
        train = [image for image in images if image.role == "train" and image.trace_share]
        (empty,) = (image for image in images if not image.trace_share)
        for image, fields in (*zip(train, changes, strict=False), (empty, {"origin": "assumed_empty"})):
            project.labels.use(project.labels.add(replace(image.label, number=None, reference="new", **fields)))
        ctds.split(project)
        ctds.export(project, tmp_path / "out", augment=False)
    rows = manifest(tmp_path / "out")
    card = (tmp_path / "out/datacard.md").read_text(encoding="utf-8")
    for provenance in "model", "blind", "corrected":
        assert f"| `{provenance}` | 1 | 0 | 0 |" in card
    assert "| `assumed_empty` |" in card
    origins = {
        r["provenance"]: get_prediction_origin(tmp_path / "out" / r["file"].replace("images", "masks")) for r in rows
    }
    assert (origins["model"], origins["imported"]) == ("model", None)
    with new_project(tmp_path / "again") as again:
        ctds.ingest(again, tmp_path / "out", labels=tmp_path / "out")
        provenances = {image.original: image.label.provenance for image in again.images.labelled()}
    assert provenances == {row["original"]: row["provenance"].replace("blind", "imported") for row in rows}


def test_an_edited_image_or_another_projects_export_needs_overwrite(project, tmp_path):
    ctds.export(project, tmp_path / "out", augment=False)
    expected = contents(tmp_path / "out")
    with build(tmp_path / "other") as other:
        with pytest.raises(InputError, match="another project"):
            ctds.export(other, tmp_path / "out", format="yolo")
        assert contents(tmp_path / "out") == expected
        ctds.export(other, tmp_path / "out", format="yolo", overwrite=True)
    ctds.export(project, tmp_path / "out", augment=False, overwrite=True)
    assert contents(tmp_path / "out") == expected
    (tmp_path / "out" / manifest(tmp_path / "out")[0]["file"]).write_bytes(encode_png(np.zeros((4, 4), np.uint8)))
    with pytest.raises(InputError, match="has been changed"):
        ctds.export(project, tmp_path / "out")


def convert_to_format_1(directory):
    """Replace the record with `.ctds-export`, which has no digest for an image."""
    (directory / RECORD_FILE).unlink()
    digests = {
        name: "" if "/images/" in name else hashlib.sha256(data).hexdigest()
        for name, data in contents(directory).items()
    }
    (directory / ".ctds-export").write_text(json.dumps({"files": digests}), encoding="utf-8")


def test_a_format_1_export_is_replaced_by_its_own_project_only(project, tmp_path):
    ctds.export(project, tmp_path / "fresh", augment=False)
    ctds.export(project, tmp_path / "old", format="yolo", raw=False)
    convert_to_format_1(tmp_path / "old")
    with make_project(tmp_path / "other", specimens=2, frames=1, size=(96, 80)) as other:
        ctds.split(other)
        with pytest.raises(InputError, match="another project"):
            ctds.export(other, tmp_path / "old")
    edited = shutil.copytree(tmp_path / "old", tmp_path / "edited")
    (edited / manifest(edited)[0]["file"]).write_bytes(b"edited")
    with pytest.raises(InputError, match="has been changed"):
        ctds.export(project, edited)
    ctds.export(project, tmp_path / "old", augment=False)
    assert contents(tmp_path / "old") == contents(tmp_path / "fresh")


@pytest.mark.parametrize("change_record", [lambda _: None, convert_to_format_1, lambda d: (d / RECORD_FILE).unlink()])
def test_exported_images_are_inputs_only_where_the_export_is_named(project, tmp_path, change_record):
    ctds.export(project, tmp_path / "out", augment=False)
    change_record(tmp_path / "out")
    images = {tmp_path / "out" / row["file"] for row in manifest(tmp_path / "out")}
    assert find_own_outputs(images, [tmp_path]) == images
    assert find_own_outputs(images, [tmp_path / "out"]) == find_own_outputs(images, [tmp_path / "out/test"]) == set()


def test_two_exports_at_once_are_not_mixed(project, tmp_path):
    def export_as(format, name):
        with Project(project.root) as opened:
            ctds.export(opened, tmp_path / name, format=format, augment=False)
        return tmp_path / name

    formats = ["yolo", "labelme"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(export_as, formats, ["shared"] * 2))
    assert contents(tmp_path / "shared") in [contents(export_as(format, format)) for format in formats]
