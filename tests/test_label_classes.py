"""Class lists, --class, --map and --invert, for every encoding of masks."""

import json

import cv2
import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal

from ctds.arrays import IGNORE
from ctds.errors import InputError
from label_files import (
    HEIGHT,
    WIDTH,
    block,
    get_mappings,
    get_notes,
    photos,
    read,
    read_file,
    read_set,
    save,
    tinted,
    write,
)
from label_samples import RLE, SQUARES, coco

EXPECTED = block(1) + block(2, 16)
SWAPPED = block(2) + block(1, 16)
"""`EXPECTED` as a set stores it whose first class is clustered."""
BLACK, WHITE, RED, GREEN = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0)

INDEX_LISTS = [
    ("_classes.csv", "Pixel Value, Class\n0, background\n1, clustered\n2, dendritic"),
    ("_classes.csv", "\ufeffSet A;;\r\n\r\nClass;Pixel Value\r\ndendritic;2\r\n;;\r\nclustered;1.0\r\n"),
    ("classes.csv", "0,unlabeled\n1,clustered\n2,dendritic\n"),
    ("classes.csv", "name\nclustered\ndendritic\n"),
    ("label_names.txt", "_background_\nclustered\ndendritic\n"),
    ("class_names.txt", "paper\nclustered\ndendritic\n"),
    ("labels.txt", "__ignore__\n_background_\nclustered\ndendritic\n"),
    ("classes.txt", "clustered\ndendritic\n"),
    ("Classes.TXT", "背景\nClustered \n\nDendritic"),
    ("classes.txt", "2 dendritic\n1 clustered\n"),
    ("classes.txt", "0: background\n1: clustered\n2: dendritic\n"),
    ("classes.txt", "background, clustered, dendritic"),
    ("obj.names", "clustered\ndendritic\n"),
    ("data.yaml", "names:\n  0: clustered\n  1: dendritic\n"),
    ("labelmap.txt", "# label:color_rgb:parts:actions\nbackground:::\nclustered:::\ndendritic:::\n"),
    ("class_dict.csv", "name,r,g,b\nbackground,0,0,0\nclustered,255,0,0\ndendritic,0,255,0\n"),
    ("id2label.json", {"0": "unlabeled", "1": "clustered", "2": "dendritic"}),
    ("dataset.json", {"labels": {"background": 0, "dendritic": 2, "clustered": 1}}),
    ("dataset_meta.json", {"label_map": {"0": "background", "1": "clustered", "2": "dendritic"}}),
    ("metainfo.json", {"classes": ["background", "clustered", "dendritic"], "palette": [BLACK, RED, GREEN]}),
    ("obj_class_to_machine_color.json", {"dendritic": [2, 2, 2], "clustered": [1, 1, 1]}),
]
COLOUR_LISTS = [
    ("label_colors.txt", "0 0 0 background\n255 0 0\tclustered\n0 255 0 dendritic\n"),
    ("class_dict.csv", "name,b,g,r\ndendritic,0,255,0\nclustered,0,0,255\nunknown,0,0,0\n"),
    ("labelmap.txt", "background:::\ndendritic:0,255,0::\nclustered:255,0,0::\n"),
    ("classes.csv", "dendritic,#00FF00\nclustered,#ff0000\n"),
    (
        "meta.json",
        {"classes": [{"title": "clustered", "color": "#FF0000"}, {"title": "dendritic", "color": "#00FF00"}]},
    ),
]


@pytest.mark.parametrize(("name", "content"), INDEX_LISTS)
def test_class_list_names_the_indices(tmp_path, name, content):
    write(tmp_path / name, content)
    labels, masks = read_set(tmp_path, [SWAPPED, block(1)])
    assert_array_equal(masks, [EXPECTED, block(2)])
    assert {evidence for _, evidence in get_mappings(labels).values()} == {"class list"}
    assert "position" not in get_notes(labels)


@pytest.mark.parametrize(("name", "content"), COLOUR_LISTS)
@pytest.mark.parametrize("suffix", ["png", "gif", "jpg"])
def test_class_list_names_the_colours(tmp_path, name, content, suffix):
    write(tmp_path / "masks" / name, content)
    assert_array_equal(read_set(tmp_path, [tinted(SWAPPED, BLACK, RED, GREEN)], suffix=suffix)[1], [EXPECTED])


def test_class_list_names_grey_levels_and_binary_masks(tmp_path):
    write(tmp_path / "levels/_classes.csv", "Pixel Value,Class\n0,background\n128,clustered\n255,dendritic")
    assert_array_equal(read_set(tmp_path / "levels", [tinted(SWAPPED, 0, 128, 255)])[1], [EXPECTED])
    write(tmp_path / "binary/classes.txt", "clustered")
    assert_array_equal(read_set(tmp_path / "binary", [block(255)])[1], [block(2)])
    assert_array_equal(read_set(tmp_path / "binary", [block(1)], ("trace",))[1], [block(1)])


def test_each_directory_has_its_own_class_list(tmp_path):
    for split, names, mask in ("train", "dendritic\nclustered", EXPECTED), ("test", "clustered\ndendritic", SWAPPED):
        photos(tmp_path / split, "a.jpg")
        save(tmp_path / split / "a_mask.png", mask)
        write(tmp_path / split / "classes.txt", names)
    assert_array_equal(list(read(tmp_path, tmp_path)[1].values()), [EXPECTED, EXPECTED])


def test_list_that_may_omit_the_background_is_refused_until_map_settles_it(tmp_path):
    write(tmp_path / "classes.txt", "paper\ndendritic\nclustered")
    with pytest.raises(InputError, match="whether 'paper' is the mask value 0 or 1"):
        read_set(tmp_path, [EXPECTED])
    assert_array_equal(read_set(tmp_path, [EXPECTED], rename={"paper": "background"})[1], [EXPECTED])
    assert_array_equal(read_set(tmp_path, [EXPECTED], rename={"paper": "ignore"})[1], [block(IGNORE) + block(1, 16)])


@pytest.mark.parametrize(
    ("content", "message"),
    [("id,name\n1,a\n1,b\n", "number 1 to both"), ("id,name\n1,a\nx,b\n", "'x, b' lacks"), ("1,a\nb\n", "one form")],
)
def test_malformed_class_list_is_refused(tmp_path, content, message):
    write(tmp_path / "classes.csv", content)
    with pytest.raises(InputError, match=rf"classes\.csv.*{message}"):
        read_set(tmp_path, [EXPECTED])


def test_unrelated_files_are_not_class_lists(tmp_path):
    write(tmp_path / "labels.csv", "0.jpg,1\n1.jpg,0\n")
    write(tmp_path / "config.yaml", "a: [")
    write(tmp_path / "meta.json", json.dumps({"camera": "A"}))
    assert_array_equal(read_set(tmp_path, [EXPECTED])[1], [EXPECTED])


def test_numbering_by_position_is_reported(tmp_path):
    labels, _ = read_set(tmp_path / "masks only", [EXPECTED])
    assert get_mappings(labels) == {"1": ("dendritic", "position"), "2": ("clustered", "position")}
    assert "1 as dendritic, 2 as clustered" in get_notes(labels) and "--map" in get_notes(labels)
    labels, _ = read_file(tmp_path, *SQUARES["yolo"])
    assert get_mappings(labels) == {"1": ("clustered", "position")} and "--map" in get_notes(labels)


def test_position_never_merges_with_a_mapped_value(tmp_path):
    with pytest.raises(InputError, match="lacks: '1'"):
        read_set(tmp_path, [EXPECTED], rename={"2": "dendritic"})
    masks = read_set(tmp_path, [EXPECTED], rename={"2": "dendritic", "*": "background"})[1]
    assert_array_equal(masks, [block(1, 16)])


TWO_VALUE_MASKS = {
    "indices": (SWAPPED, "png", "2", "1"),
    "indices in a GIF": (tinted(EXPECTED, 0, 7, 3), "gif", "7", "3"),
    "index 255": (tinted(EXPECTED, 0, 255, 1), "png", "255", "1"),
    "grey levels": (tinted(EXPECTED, 0, 255, 100), "png", "255", "100"),
    "anti-aliased levels": (cv2.GaussianBlur(tinted(EXPECTED, 0, 255, 100), (3, 3), 0.6), "png", "255", "100"),
    "jpeg levels": (tinted(EXPECTED, 0, 255, 100), "jpg", "255", "100"),
    "16-bit": (np.array([0, 3, 1000], np.uint16)[EXPECTED], "png", "3", "1000"),
    "16-bit levels": (np.array([0, 65535, 30000], np.uint16)[EXPECTED], "tif", "65535", "30000"),
    "32-bit": (np.array([0, 70000, 70001], np.int32)[EXPECTED], "tif", "70000", "70001"),
    "colours": (tinted(EXPECTED, BLACK, RED, GREEN), "png", "#FF0000", "#00ff00"),
    "colours on white": (tinted(EXPECTED, WHITE, RED, GREEN), "bmp", "#ff0000", "#00ff00"),
    "jpeg colours": (tinted(EXPECTED, BLACK, RED, GREEN), "jpg", "#ff0000", "#00ff00"),
    "jpeg colours on white": (tinted(EXPECTED, WHITE, RED, GREEN), "jpg", "#ff0000", "#00ff00"),
    "VOC colours": (tinted(SWAPPED, BLACK, (128, 0, 0), (0, 128, 0)), "png", "#008000", "#800000"),
}


@pytest.mark.parametrize("encoding", TWO_VALUE_MASKS)
def test_map_applies_to_every_encoding(tmp_path, encoding):
    pixels, suffix, first, second = TWO_VALUE_MASKS[encoding]
    rename = {first: "dendritic", second: "clustered", "Typo": "ignore"}
    labels, masks = read_set(tmp_path, [pixels], suffix=suffix, rename=rename)
    assert_array_equal(masks, [EXPECTED])
    assert labels.summarise().unused_renames == ["Typo"]


@pytest.mark.parametrize("encoding", [name for name in TWO_VALUE_MASKS if name != "index 255"])
def test_class_applies_to_every_encoding_and_invert_is_refused(tmp_path, encoding):
    pixels, suffix, *_ = TWO_VALUE_MASKS[encoding]
    assert_array_equal(read_set(tmp_path, [pixels], suffix=suffix, default_class="clustered")[1], [2 * (EXPECTED > 0)])
    with pytest.raises(InputError, match="--invert is for binary masks"):
        read_set(tmp_path, [pixels], suffix=suffix, invert=True)


def test_jpeg_with_two_levels_is_not_cut_to_one(tmp_path):
    with pytest.raises(InputError, match=r"lacks: '100', '255'.*--map"):
        read_set(tmp_path, [tinted(EXPECTED, 0, 255, 100)], suffix="jpg")


@pytest.mark.parametrize(
    ("pixels", "old"), [(block(1), "1"), (block(128), "128"), (tinted(block(), BLACK, RED), "#ff0000")]
)
def test_map_applies_to_a_binary_mask_by_its_own_value(tmp_path, pixels, old):
    assert_array_equal(read_set(tmp_path, [pixels], rename={old: "clustered"})[1], [block(2)])


def test_map_applies_to_the_background_value(tmp_path):
    rename = {"0": "clustered", "255": "background"}
    assert_array_equal(read_set(tmp_path, [255 - block(255)], rename=rename)[1], [block(2)])
    assert_array_equal(read_set(tmp_path, [255 - block(255)], rename={"0": "clustered"}, invert=True)[1], [block(2)])


def test_background_other_than_zero_is_refused_until_mapped(tmp_path):
    with pytest.raises(InputError, match="mostly foreground"):
        read_set(tmp_path, [block() + 1], default_class="clustered")
    masks = read_set(tmp_path, [block() + 1], default_class="clustered", rename={"1": "background"})[1]
    assert_array_equal(masks, [block(2)])


def test_palettes_that_differ_between_files_go_by_colour(tmp_path):
    photos(tmp_path / "images", "0.jpg", "1.jpg")
    save(tmp_path / "masks/0.png", EXPECTED, [*BLACK, *RED, *GREEN])
    save(tmp_path / "masks/1.png", block(), [*BLACK, *GREEN])
    with pytest.raises(InputError, match="lacks: '#00ff00', '#ff0000'"):
        read(tmp_path / "images", tmp_path / "masks")
    _, masks = read(tmp_path / "images", tmp_path / "masks", rename={"#ff0000": "dendritic", "#00ff00": "clustered"})
    assert_array_equal(list(masks.values()), [EXPECTED, block(2)])


@pytest.mark.parametrize(("dtype", "instance_count"), [(np.uint8, 60), (np.uint16, 300)])
def test_class_takes_every_instance(tmp_path, dtype, instance_count):
    instances = np.zeros((HEIGHT, WIDTH), dtype)
    instances[::2, ::2].flat[:instance_count] = np.arange(1, instance_count + 1)
    labels, masks = read_set(tmp_path, [instances], default_class="clustered")
    assert_array_equal(masks, [2 * (instances > 0)])
    assert get_mappings(labels) == {f"1 to {instance_count} ({instance_count} values)": ("clustered", "option")}
    with pytest.raises(InputError, match="one class with --class"):
        read_set(tmp_path, [instances])


def test_16_bit_void_is_ignored(tmp_path):
    masks = read_set(tmp_path, [np.array([0, 2, 65535], np.uint16)[EXPECTED]])[1]
    assert_array_equal(masks, [block(2) + block(IGNORE, 16)])


def test_thin_jpeg_lines_stay_one_class(tmp_path):
    lines = cv2.polylines(np.zeros((HEIGHT, WIDTH), np.uint8), [np.array([[2, 3], [40, 9], [9, 28]])], False, 1, 2)
    for colour in WHITE, RED:
        photos(tmp_path / "images", "0.jpg")
        (tmp_path / "masks").mkdir(exist_ok=True)
        PIL.Image.fromarray(tinted(lines, BLACK, colour)).save(tmp_path / "masks/0.jpg", quality=90)
        labels, masks = read(tmp_path / "images", tmp_path / "masks", ("trace",))
        assert labels.summarise().label_format == "binary masks" and (masks["0.jpg"] == lines).mean() > 0.97


def test_class_option_is_honoured_or_refused_for_named_labels(tmp_path):
    document = coco(RLE)
    assert_array_equal(read_file(tmp_path, "x.json", document, default_class="dendritic")[1]["a.jpg"], block(1))
    document["categories"].append({"id": 1, "name": "dendritic"})
    document["annotations"].append({"image_id": 7, "category_id": 1, "segmentation": [[0, 0, 4, 0, 4, 4]]})
    with pytest.raises(InputError, match="--class is dendritic, but 'Clustered'"):
        read_file(tmp_path, "x.json", document, default_class="dendritic")
    with pytest.raises(InputError, match="--invert is for binary masks"):
        read_file(tmp_path, "x.json", document, invert=True)


def test_map_takes_a_number_that_a_list_names(tmp_path):
    write(tmp_path / "classes.txt", "tree\nblob\n")
    labels, masks = read_file(tmp_path, *SQUARES["yolo"], rename={"1": "dendritic"})
    assert_array_equal(masks["a.jpg"], block(1))
    assert get_mappings(labels) == {"1 (blob)": ("dendritic", "option")}
