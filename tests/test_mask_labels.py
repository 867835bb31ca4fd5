"""Mask images as labels: what their values mean, and whose they are."""

from pathlib import PurePosixPath

import cv2
import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

from ctds.errors import InputError
from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.naming import class_in_path
from ctds.io.walk import find_files
from ctds.label_formats import mask_set
from ctds.label_formats.detection.pairing import mask_files
from ctds.label_formats.reading import LabelOptions, LabelSet
from label_files import HEIGHT, WIDTH, block, photos, read, read_set, reasons, save, tinted, write

ONE = ("trace",)
VOC_PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0] + [9, 9, 99] * 252 + [224, 224, 192]


BINARY = {
    "0 and 255": (block(255), "png", None),
    "0 and 1": (block(1), "png", None),
    "one grey": (block(128), "bmp", None),
    "1-bit": (block().astype(bool), "png", None),
    "16-bit": (block().astype(np.uint16) * 65535, "tif", None),
    "float": (block().astype(np.float32), "tif", None),
    "anti-aliased": (cv2.GaussianBlur(block(255), (3, 3), 0.6), "png", None),
    "jpeg": (block(255), "jpg", None),
    "webp": (block(255), "webp", None),
    "gif": (block(255), "gif", None),
    "white palette": (block(), "png", [0, 0, 0, 255, 255, 255]),
    "reversed palette": (1 - block(), "png", [255, 255, 255, 0, 0, 0]),
    "grey as rgb": (tinted(block(), (0, 0, 0), (255, 255, 255)), "png", None),
    "red": (tinted(block(), (0, 0, 0), (128, 0, 0)), "png", None),
    "red jpeg": (tinted(block(), (0, 0, 0), (255, 0, 0)), "jpg", None),
    "soft red": (cv2.GaussianBlur(tinted(block(), (0, 0, 0), (255, 0, 0)), (3, 3), 0.6), "png", None),
    "soft orange": (cv2.GaussianBlur(tinted(block(), (0, 0, 0), (255, 99, 3)), (3, 3), 0.6), "png", None),
    "red on white": (tinted(block(), (255, 255, 255), (255, 0, 0)), "png", None),
    "black on clear": (tinted(block(), (255, 255, 255, 0), (0, 0, 0, 255)), "png", None),
    "white on clear": (tinted(block(), (255, 255, 255, 0), (255, 255, 255, 255)), "png", None),
    "faint overlay": (tinted(block(), (0, 0, 0, 0), (255, 0, 0, 100)), "png", None),
}


@pytest.mark.parametrize("kind", BINARY)
def test_every_way_to_save_a_binary_mask_gives_the_same_label(tmp_path, kind):
    pixels, suffix, palette = BINARY[kind]
    _, [mask] = read_set(tmp_path, [pixels], suffix=suffix, palette=palette, default_class="Clustered")
    assert_array_equal(mask, block(2))


@pytest.mark.parametrize("palette", [None, VOC_PALETTE])
def test_the_kind_is_decided_for_the_whole_set(tmp_path, palette):
    masks = [block(2), block(1) + block(255, 10), block(255), block(0)]
    assert_array_equal(read_set(tmp_path, masks, palette=palette)[1], masks)


def test_a_white_mask_among_indices_is_refused_rather_than_ignored(tmp_path):
    labels, masks = read_set(tmp_path, [block(2), block(255)])
    assert masks[1] is None and "1.png" in reasons(labels)


def test_masks_that_were_not_kept_in_memory_are_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(mask_set, "_MAX_CACHED_RUNS", 20)
    assert_array_equal(read_set(tmp_path, [block(1), block(2)])[1], [block(1), block(2)])


def test_colours_and_grey_levels_take_a_map(tmp_path):
    both = block(1) + block(2, 10)
    for name, pixels, rename in [
        (
            "#0000ff",
            tinted(both, (0, 0, 0), (255, 0, 0), (0, 0, 255)),
            {"#FF0000": "dendritic", "#0000ff": "clustered"},
        ),
        ("128", tinted(both, 0, 128, 255), {"128": "dendritic", "255": "clustered"}),
    ]:
        with pytest.raises(InputError, match=f"{name}.*--map"):
            read_set(tmp_path, [pixels])
        assert_array_equal(read_set(tmp_path, [pixels], rename=rename)[1], [both])


def test_voc_colours_and_label_maps_need_no_map(tmp_path):
    both = block(1) + block(2, 10)
    assert_array_equal(read_set(tmp_path, [tinted(both, (0, 0, 0), (128, 0, 0), (0, 128, 0))])[1], [both])
    write(tmp_path / "labelmap.txt", "# label:rgb\nbackground:0,0,0::\nClustered:9,8,7::\ndendritic:1,2,250::\n")
    assert_array_equal(read_set(tmp_path, [tinted(both, (0, 0, 0), (1, 2, 250), (9, 8, 7))])[1], [both])


def test_the_class_of_a_binary_mask_comes_from_the_sheet_then_the_path(tmp_path):
    root = tmp_path / "dendritic study"
    photos(root / "images", "Clustered/a.jpg", "Clustered/b.jpg", "c.jpg")
    for name in ("Clustered/a", "Clustered/b", "c"):
        save(root / f"masks/{name}.png", block(255))
    _, masks = read(root / "images", root / "masks", hints={root / "images/Clustered/b.jpg": "dendritic"})
    assert {name: mask.max() for name, mask in masks.items()} == {
        "Clustered/a.jpg": 2,
        "Clustered/b.jpg": 1,
        "c.jpg": 1,
    }


def test_a_binary_mask_asks_for_a_class_unless_it_is_empty(tmp_path):
    assert not read_set(tmp_path, [block(0)])[1][0].any()
    with pytest.raises(InputError, match=r"1\.png.*--class"):
        read_set(tmp_path, [block(0), block(255)])


def test_a_mask_for_each_class_makes_one_label(tmp_path):
    photos(tmp_path / "images", "a.jpg", "b.jpg")
    for name, at in [("a_dendritic", 0), ("a_clustered", 10), ("dendritic/b", 0), ("clustered/b", 10)]:
        save(tmp_path / f"masks/{name}.png", block(255, at))
    _, masks = read(tmp_path / "images", tmp_path / "masks")
    assert_array_equal(list(masks.values()), [block(1) + block(2, 10)] * 2)


def test_an_inverted_set_is_refused_until_the_user_says_which_way(tmp_path):
    inverted = [255 - block(255), 255 - block(0)]
    with pytest.raises(InputError, match="add --invert"):
        read_set(tmp_path, inverted, ONE)
    assert_array_equal(read_set(tmp_path, inverted, ONE, invert=True)[1], [block(), block(0)])
    assert_array_equal(read_set(tmp_path, inverted, ONE, rename={"255": "trace"})[1][0], 1 - block())
    with pytest.raises(InputError, match="Leave out --invert"):
        read_set(tmp_path, [block(255)] * 2, ONE, invert=True)


def test_a_bad_file_costs_only_its_own_label_and_never_counts_as_empty(tmp_path):
    read_set(tmp_path, [block(1), block(2), block(1), block(7), block(1), block(1), block(1)])
    (tmp_path / "masks/4.png").write_bytes(b"\x89PNG damaged")
    photos(tmp_path / "masks", "5.png", "stray.png")
    (tmp_path / "masks/6.png").rename(tmp_path / "masks/orphan.png")
    labels, masks = read(tmp_path / "images", tmp_path / "masks", missing_empty=True)
    assert [None if mask is None else mask.max() for mask in masks.values()] == [1, 2, 1, None, None, None, 0]
    for said in ("3.png uses a class", "4.png cannot be used", "5.png cannot be used", "orphan.png has no image"):
        assert said in reasons(labels)


@pytest.mark.parametrize(
    ("image", "mask", "labels"),
    [
        ("images/A/1.jpg", "masks/A/1.png", "masks"),
        ("images/A/1.jpg", "masks/A/1.png", "."),
        ("images/A/1.jpg", "masks/1.png", "masks"),
        ("jpg/1.jpg", "masks_png/1.png", "."),
        ("images/21_training.tif", "1st_manual/21_manual1.gif", "."),
        ("A/Imgs/1.JPG", "A/GT/1.PNG", "."),
        ("train_images/1.jpg", "train_masks/1_label.png", "."),
        ("images/photo 2/1.jpg", "masks/photo 2/1.png", "."),
        ("图片/试样 1.jpg", "标注/试样 1.png", "."),
        ("x/Image_01L.jpg", "drawn/Image_01L_1stHO.png", "drawn"),
        ("x/1.jpg", "drawn/1_outline.png", "drawn"),
        ("x/1.5kV.jpg", "drawn/1.5kV.jpg.png", "drawn"),
        ("x/1.jpg", "drawn/any.png", "drawn/any.png"),
        ("001_image.png", "001_mask.png", "."),
        ("img001.png", "mask001.png", "."),
        ("A/x.jpg", "A/x.png", "."),
        ("A/x.tif", "A/x.png", "."),
        ("old labels/x.jpg", "old labels/x.png", "."),
        ("A/x.png", "A/x-mask.jpg", "."),
        ("JPEGImages/x.jpg", "SegmentationClass/x.png", "."),
    ],
)
def test_masks_find_their_images_and_are_no_images_themselves(tmp_path, image, mask, labels):
    photos(tmp_path, image)
    save(tmp_path / mask, block(255))
    label_set, masks = read(tmp_path, tmp_path / labels, ONE)
    assert list(masks) == [image] and not label_set.refusals
    assert_array_equal(masks[image], block())
    if labels == ".":
        assert mask_files(find_files([tmp_path], IMAGE_SUFFIXES)) == {tmp_path / mask}


def test_photographs_are_never_taken_for_masks(tmp_path):
    photos(tmp_path, "a.jpg", "a.png", "b.png", "b_mask.png", "to_label/a.png")
    assert not mask_files(find_files([tmp_path], IMAGE_SUFFIXES))


def test_the_same_stem_in_another_folder_is_never_taken(tmp_path):
    photos(tmp_path / "images", "A/1.jpg", "A/2.jpg", "B/1.jpg", "B/3.jpg")
    for name, at in [("A/1", 0), ("B/1", 5), ("B/2", 0), ("C/3", 0)]:
        save(tmp_path / f"masks/{name}.png", block(255, at))
    labels, masks = read(tmp_path / "images", tmp_path / "masks", ONE)
    assert_array_equal([masks["A/1.jpg"], masks["B/1.jpg"]], [block(), block(1, 5)])
    assert masks["A/2.jpg"] is masks["B/3.jpg"] is None and len(labels.refusals) == 2
    for images, named in [("images/A", "masks"), ("images", "masks/B")]:
        _, masks = read(tmp_path / images, tmp_path / named, ONE)
        assert sum(mask is not None for mask in masks.values()) == 1


def test_an_ambiguity_is_refused_by_name(tmp_path):
    photos(tmp_path / "images", "A/1.jpg", "B/1.jpg", "A/2.jpg")
    for name in ("1.png", "2_mask.png", "2_gt.png"):
        save(tmp_path / "masks" / name, block(255))
    labels, masks = read(tmp_path / "images", tmp_path / "masks", ONE, missing_empty=True)
    assert all(mask is None for mask in masks.values())
    assert all(name in reasons(labels) for name in ("A/1.jpg", "B/1.jpg", "2_mask.png", "2_gt.png"))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_a_mask_is_turned_with_its_image(tmp_path, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    save(tmp_path / "own.png", block(255), exif=exif)
    with PIL.Image.open(tmp_path / "own.png") as file:
        upright = np.array(PIL.ImageOps.exif_transpose(file))
    save(tmp_path / "stored.png", block(255))
    save(tmp_path / "upright.png", upright)
    photos(tmp_path, "x.jpg")
    [image] = find_files([tmp_path / "x.jpg"], IMAGE_SUFFIXES)
    for name in ("own", "stored", "upright"):
        labels = LabelSet(tmp_path / f"{name}.png", [image], LabelOptions(ONE))
        assert_array_equal(labels.read_label(image, HEIGHT, WIDTH, orientation).mask, upright // 255)
    with pytest.raises(InputError, match=r"upright\.png is 32x48 pixels, but its image .*x\.jpg is 48x32"):
        labels.read_label(image, WIDTH, HEIGHT, 1)


@pytest.mark.parametrize(
    ("path", "index"),
    [
        ("MT_Crack/Imgs/1.jpg", 1),
        ("crack/DeepCrack_2.jpg", 2),
        ("crackforest/1.jpg", None),
        ("树枝状/crack and 树枝状/1.jpg", 3),
        ("试样树枝状1/x.png", 3),
    ],
)
def test_a_class_is_named_in_whole_words_by_the_deepest_part(path, index):
    assert class_in_path(PurePosixPath(path), ["crack", "deep crack", "树枝状"]) == index


def test_magnetic_tile_masks_lie_beside_their_images(shared):
    folder = shared / "data/magnetic-tile/MT_Fray"
    labels, masks = read(folder, folder, ("blowhole", "crack", "fray"))
    assert len(masks) == len(labels.own_files) == 32
    for name, mask in masks.items():
        assert_array_equal(mask, 3 * (np.array(PIL.Image.open((folder / name).with_suffix(".png"))) > 127))
