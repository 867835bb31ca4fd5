"""Label files as annotation tools write them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pycocotools.coco import COCO

from ctds.arrays import IGNORE
from ctds.errors import InputError
from ctds.label_formats import documents
from label_files import block, photos, read, read_file, reasons, write
from label_samples import BRUSH, CENTRES, RLE, SQUARES, coco, cvat, labelme, studio

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("kind", SQUARES)
def test_each_format_is_recognised_and_draws_the_same_square(tmp_path, kind):
    labels, masks = read_file(tmp_path, *SQUARES[kind])
    assert_array_equal(masks["a.jpg"], block(2))
    assert masks["b.jpg"] is None and not labels.refusals
    assert not read_file(tmp_path, *SQUARES[kind], missing_empty=True)[1]["b.jpg"].any()


def test_yolo_names_come_from_the_dataset_above_the_labels(tmp_path):
    write(tmp_path / "data.yaml", "names:\n  0: 007\n  1: Dendritic  # 树枝\n")
    write(tmp_path / "labels/b.txt", "")
    _, masks = read_file(tmp_path, *SQUARES["yolo"])
    assert_array_equal([masks["a.jpg"], masks["b.jpg"]], [block(1), block(0)])


def test_circles_and_ellipses_are_regions_and_cvat_layers_keep_their_order(tmp_path):
    _, masks = read_file(tmp_path / "1", "a.json", labelme(("circle", [(20, 16), (26, 24)], {})))
    assert np.count_nonzero(masks["a.jpg"]) == pytest.approx(np.pi * 10.5**2, rel=0.03)
    ellipse = '<ellipse label="dendritic" cx="24" cy="16" rx="14" ry="4" rotation="45" z_order="1"/>'
    _, masks = read_file(
        tmp_path / "2", "x.xml", cvat(ellipse, '<polygon label="clustered" points="0,0;48,0;48,32;0,32"/>')
    )
    assert np.count_nonzero(masks["a.jpg"] == 1) == pytest.approx(np.pi * 14 * 4, rel=0.05)
    assert (masks["a.jpg"][24, 32], masks["a.jpg"][8, 32]) == (1, 2)


def test_an_unknown_class_names_the_fix_and_a_map_renames_it(tmp_path):
    document = coco(RLE, label="Pit")
    with pytest.raises(InputError, match=r"x\.json.*'Pit'.*--map"):
        read_file(tmp_path, "x.json", document)
    for options, value in [
        ({"rename": {"pit": "Dendritic"}}, 1),
        ({"rename": {"*": "ignore"}}, IGNORE),
        ({"rename": {"Pit": "background"}}, 0),
        ({"default_class": "clustered"}, 2),
    ]:
        assert_array_equal(read_file(tmp_path, "x.json", document, **options)[1]["a.jpg"], block(value))


def test_shapes_that_are_no_regions_are_counted_and_never_make_an_empty_label(tmp_path):
    write(tmp_path / "labels/b.json", labelme(("rectangle", CENTRES[::2], {})))
    document = labelme(("polygon", CENTRES, {}), ("point", [(1, 1)], {}), ("point", [(2, 2)], {}))
    labels, masks = read_file(tmp_path, "a.json", document, missing_empty=True)
    assert masks["b.jpg"] is None and "1 box(es) and 2 point(s)" in labels.summarise().notes[0]
    with pytest.raises(InputError, match="only 1 box"):
        read_file(tmp_path / "boxes", "a.txt", "0 0.5 0.5 0.1 0.1")


def test_label_studio_takes_the_latest_annotation_and_no_skip_or_prediction(tmp_path):
    [task] = studio(BRUSH, updated_at="2025-02-01")
    task["annotations"] += [{"result": [], "updated_at": "2025-01-01"}, {"was_cancelled": True, "updated_at": "2026"}]
    other = {"data": {"image": "b.jpg"}, "annotations": [], "predictions": [{"result": [BRUSH]}]}
    _, masks = read_file(tmp_path, "x.json", [task, other])
    assert masks["a.jpg"].any() and masks["b.jpg"] is None


def test_split_files_label_their_own_folders(tmp_path):
    photos(tmp_path, "train/a.jpg", "val/a.jpg")
    write(tmp_path / "annotations/instances_train.json", coco(RLE))
    write(tmp_path / "annotations/instances_val.json", coco())
    _, masks = read(tmp_path, tmp_path, missing_empty=True)
    assert_array_equal([masks["train/a.jpg"], masks["val/a.jpg"]], [block(2), block(0)])
    (tmp_path / "annotations/instances_train.json").unlink()
    write(tmp_path / "annotations/instances_val.json", coco(RLE, name="val/a.jpg"))
    with pytest.raises(InputError, match="None of the"):
        read(tmp_path / "train", tmp_path / "annotations")


def test_a_name_in_a_label_file_is_never_opened(tmp_path):
    photos(tmp_path, "private.jpg")
    document = coco(RLE)
    for number, name in enumerate(["../private.jpg", str(tmp_path / "private.jpg"), "\0"]):
        document["images"].append({"id": number, "file_name": name})
        document["annotations"].append({"image_id": number, "category_id": 40, "segmentation": RLE})
    labels, masks = read_file(tmp_path, "x.json", document)
    assert list(masks) == ["a.jpg", "b.jpg"] and "3 image(s) that were not given" in labels.summarise().notes[-1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.json", '{"images": [', "not valid JSON"),
        ("x.json", "[" * 100_000, "nested over 200"),
        ("x.xml", "<a>" * 100_000, "nested over 200"),
        ("x.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ("x.xml", "<annotations><track/></annotations>", "CVAT for images"),
        ("x.json", [{"image": "a.jpg", "annotation_id": 1}], "JSON-MIN"),
        ("x.json", {"other": 1}, "No labels were recognised"),
        ("x.json", coco(RLE | {"counts": RLE["counts"][:-3]}), "damaged"),
        ("x.json", coco(RLE | {"counts": [10**12, 5]}), "damaged"),
        ("x.json", coco(RLE | {"size": [10**6, 10**6]}), "but the image is 48x32"),
        ("x.json", coco([[0, 0, 1e12, 0, 5, 5]]), "far outside"),
        ("x.json", coco([[0, 0, 400, 400] * 7000]), "limit"),
        ("a.txt", "0" + " 0.1 0.1 0.2 0.9" * 20_000, "limit"),
        ("x.xml", cvat('<polygon label="clustered" points="nan,1;2,2;3,1"/>'), "far outside"),
        (
            "x.xml",
            cvat('<mask label="clustered" rle="1" left="0" top="0" width="99999" height="99999"/>'),
            "far outside",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_by_name(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        read_file(tmp_path, name, content)
    assert "labels" in str(error.value)


def test_a_file_past_the_size_limit_is_not_read(tmp_path):
    write(tmp_path / "x.json", " " * (2**20 + 1))
    with pytest.raises(InputError, match="limit of 1 MB"):
        documents.read_text(tmp_path / "x.json", 2**20)


def test_a_damaged_file_costs_only_its_own_label(tmp_path):
    write(tmp_path / "labels/b.json", '{"shapes": [')
    labels, masks = read_file(tmp_path, *SQUARES["labelme polygon"], missing_empty=True)
    assert masks["a.jpg"].any() and masks["b.jpg"] is None and "b.json" in reasons(labels)
    write(tmp_path / "labels/val.json", '{"images": [')
    with pytest.raises(InputError, match=r"val\.json.*--missing empty"):
        read(tmp_path / "images", tmp_path / "labels", missing_empty=True)


@pytest.mark.parametrize(
    "file",
    [
        "coco-train-sample/instances_train2017_small.json",
        "coco-panoptic-sample/panoptic_coco_detection_format.json",
        "cvat-coco-polygon/annotations/instances_default.json",
    ],
)
def test_real_coco_agrees_with_pycocotools(shared, file):
    path = shared / "data/annotation-exports" / file
    folder = shared / "data/annotation-exports" / file.split("/")[0]
    reference = COCO(path)
    classes = [category["name"] for category in reference.cats.values()]
    masks = {name.split("/")[-1]: mask for name, mask in read(folder, folder, classes)[1].items()}
    for key, image in reference.imgs.items():
        expected = np.zeros((image["height"], image["width"]), np.uint8)
        for one in reference.imgToAnns[key]:
            expected[reference.annToMask(one) > 0] = classes.index(reference.cats[one["category_id"]]["name"]) + 1
        assert np.array_equal(masks[image["file_name"]], expected)


def test_three_real_forms_of_the_same_labels_agree(shared):
    root = shared / "data/annotation-exports/labelme-voc-coco"
    classes = (root / "labels.txt").read_text(encoding="utf-8").splitlines()[:1:-1]
    forms = ("data_annotated", "data_dataset_voc", "data_dataset_coco")
    first, *others = (read(root / forms[0], root / form, classes)[1] for form in forms)
    assert len(first) == 3
    for name, mask in first.items():
        for other in others:
            either = ((mask > 0) | (other[name] > 0)) & (mask != IGNORE)
            assert (mask == other[name])[either].mean() >= 0.97


@pytest.mark.parametrize(("folder", "count"), [("labelstudio-brush", 10), ("cvat-xml-mask", 1), ("yolo-seg", 3)])
def test_other_real_exports_import(shared, folder, count):
    root = shared / "data/annotation-exports" / folder
    _, masks = read(root / "images", root, ("trace",), rename={"*": "trace"})
    assert sum(mask.any() for mask in masks.values()) == count
