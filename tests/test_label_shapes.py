"""Lines, boxes, points and entries without shapes, in each format."""

import base64
import io
import json
import zlib
from datetime import UTC, datetime

import numpy as np
import PIL.Image
import pytest
from numpy.testing import assert_array_equal
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ctds.arrays import IGNORE
from ctds.errors import InputError
from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.walk import find_files
from ctds.label_formats import coco as coco_format
from label_files import CLASSES, HEIGHT, WIDTH, block, get_notes, photos, read, read_file, write
from label_samples import BRUSH, CENTRES, EDGES, PERCENT, RLE, SQUARES, coco, cvat, labelme, studio

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

CVAT_SQUARE = '<polygon label="Clustered" points="8,8;16,8;16,16;8,16"/>'


def make_supervisely(*objects):
    records = [
        {"classTitle": "Clustered", "geometryType": geometry, "points": {"exterior": points, "interior": []}}
        for geometry, points in objects
    ]
    return {"size": {"width": WIDTH, "height": HEIGHT}, "tags": [], "objects": records}


def make_result(result_type, x=0, y=0, **fields):
    return {
        "type": result_type,
        "value": {result_type: ["Clustered"], "x": 100 * x / WIDTH, "y": 100 * y / HEIGHT, **fields},
    }


def make_choice(name):
    return {"type": "choices", "value": {"choices": [name]}}


def add_annotation(document, **fields):
    document["annotations"].append({"image_id": 7, "category_id": 0, **fields})
    return document


def read_imported(root, label_set):
    [image] = find_files([root / "images/a.jpg"], IMAGE_SUFFIXES)
    return label_set.read_label(image, WIDTH, HEIGHT)


VERTICES = [{"x": 100 * x / WIDTH, "y": 100 * 20.5 / HEIGHT} for x in (10.5, 40.5)]
LINES = {
    "labelme linestrip": ("a.json", labelme(("linestrip", [(10, 20), (25, 20), (40, 20)], {}))),
    "labelme line": ("a.json", labelme(("line", [(10, 20), (40, 20)], {}))),
    "cvat": ("x.xml", cvat('<polyline label="Clustered" points="10,20;25,20;40,20"/>')),
    "coco": ("x.json", coco([[10, 20, 40, 20]])),
    "studio": ("x.json", studio(make_result("vectorlabels", vertices=VERTICES, closed=False))),
    "supervisely": ("a.jpg.json", make_supervisely(("line", [(10, 20), (40, 20)]))),
}


@pytest.mark.parametrize("label_format", LINES)
def test_line_is_drawn_with_an_ignored_margin(tmp_path, label_format):
    labels, masks = read_file(tmp_path, *LINES[label_format])
    assert masks["a.jpg"][14:27, 25].tolist() == [0, *[IGNORE] * 4, 2, 2, 2, *[IGNORE] * 4, 0]
    assert np.count_nonzero(masks["a.jpg"] == 2) == 31 * 3 + 2 and "1 line(s) 3 pixels wide" in get_notes(labels)


def test_label_studio_vector_branches(tmp_path):
    points = [("a", None, 10, 10), ("b", "a", 90, 10), ("c", "a", 10, 90)]
    vertices = [{"id": key, "prevPointId": previous, "x": x, "y": y} for key, previous, x, y in points]
    mask = read_file(tmp_path, "x.json", studio(make_result("vectorlabels", vertices=vertices)))[1]["a.jpg"]
    assert (mask[3, 24], mask[16, 4], mask[16, 24]) == (2, 2, 0)


BOXES = {
    "coco": ("x.json", add_annotation(coco(RLE), segmentation=[], bbox=[12, 4, 24, 16])),
    "labelme": ("a.json", labelme(("polygon", CENTRES, {}), ("rectangle", [(35, 4), (12, 19)], {"label": "other"}))),
    "cvat": ("x.xml", cvat(CVAT_SQUARE, '<box label="other" xtl="12" ytl="4" xbr="36" ybr="20" z_order="1"/>')),
    "cvat rotated": ("x.xml", cvat(CVAT_SQUARE, '<box label="x" xtl="16" ytl="0" xbr="32" ybr="24" rotation="90"/>')),
    "studio": ("x.json", studio(BRUSH, make_result("rectanglelabels", 12, 4, width=50, height=50))),
    "studio rotated": (
        "x.json",
        studio(BRUSH, make_result("rectanglelabels", 36, 4, width=100 / 3, height=75, rotation=90)),
    ),
    "supervisely": ("a.json", make_supervisely(("polygon", CENTRES), ("rectangle", [(12, 4), (35, 19)]))),
    "yolo": ("a.txt", SQUARES["yolo"][1] + "0 0.5 0.375 0.5 0.5"),
}


@pytest.mark.parametrize("label_format", BOXES)
def test_box_is_ignored_and_covers_no_outline(tmp_path, label_format):
    expected = np.zeros((HEIGHT, WIDTH), np.uint8)
    expected[4:20, 12:36] = IGNORE
    expected[8:16, 8:16] = 2
    assert_array_equal(read_file(tmp_path, *BOXES[label_format])[1]["a.jpg"], expected)


def test_box_of_a_dropped_class_is_background(tmp_path):
    labels, masks = read_file(tmp_path, *BOXES["cvat"], rename={"other": "background"})
    assert_array_equal(masks["a.jpg"], block(2))
    assert not labels.summarise().unused_renames


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", labelme(("polygon", CENTRES, {}), ("point", [(18, 12)], {}))),
        ("x.xml", cvat(CVAT_SQUARE, '<points label="x" points="18,12;40,20"/>')),
        ("x.json", add_annotation(coco(RLE), keypoints=[18, 12, 2, 0, 0, 0])),
        ("x.json", studio(BRUSH, make_result("keypointlabels", 18.5, 12.5))),
    ],
)
def test_point_is_ignored_and_covers_no_outline(tmp_path, name, content):
    mask = read_file(tmp_path, name, content)[1]["a.jpg"]
    assert mask[12, 14:25].tolist() == [2, 2, *[IGNORE] * 8, 0] and mask[0, 0] == 0


def test_label_studio_ellipse_is_a_region(tmp_path):
    result = make_result("ellipselabels", 24, 16, radiusX=25, radiusY=25)
    mask = read_file(tmp_path, "x.json", studio(result))[1]["a.jpg"]
    assert np.count_nonzero(mask == 2) == pytest.approx(np.pi * 12 * 8, rel=0.03) and mask[16, 13] == 2


def test_supervisely_bitmap_and_hole(tmp_path):
    png = io.BytesIO()
    bitmap = PIL.Image.fromarray(np.ones((8, 8), np.uint8))
    bitmap.putpalette([0, 0, 0, 255, 255, 255])
    bitmap.save(png, "PNG", transparency=0)
    document = make_supervisely(("polygon", [(24, 8), (31, 8), (31, 15), (24, 15)]))
    document["objects"][0]["points"]["interior"] = [[(26, 10), (27, 10), (27, 11), (26, 11)]]
    data = base64.b64encode(zlib.compress(png.getvalue())).decode()
    document["objects"].append({"classTitle": "dendritic", "bitmap": {"data": data, "origin": [8, 8]}})
    expected = block(1) + block(2, 16)
    expected[10:12, 26:28] = 0
    assert_array_equal(read_file(tmp_path, "a.jpg.json", document)[1]["a.jpg"], expected)


@pytest.mark.parametrize("ending", ["", " 0.91", " 0.91 7", " 0.91 1", " 12", " 0.910000 7.000000"])
def test_yolo_confidence_and_track_id_are_not_a_vertex(tmp_path, ending):
    text = f"{SQUARES['yolo'][1].strip()}{ending}\n0 0.75 0.75 0.125 0.125{ending}\n"
    labels, masks = read_file(tmp_path, "a.txt", text)
    assert_array_equal(masks["a.jpg"] == 2, block())
    assert np.count_nonzero(masks["a.jpg"] == IGNORE) == 24
    assert read_imported(tmp_path, labels).is_prediction == ("0.91" in ending)


def test_yolo_vertex_on_the_bottom_edge_is_not_a_track_id(tmp_path):
    assert np.count_nonzero(read_file(tmp_path, "a.txt", "0 0 0.5 0.5 0.5 0.5 1 0 1")[1]["a.jpg"]) == 24 * 16


def test_polygon_gives_the_same_pixels_from_coco_and_yolo(tmp_path):
    rng = np.random.default_rng(0)
    polygons = [np.array([(5, 9), (35, 9), (35, 12), (5, 12)]), *(rng.integers(0, 320, (9, 5, 2)) / 10)]
    areas = []
    for polygon in polygons:
        from_coco = read_file(tmp_path / "coco", "x.json", coco([polygon.ravel().tolist()]))[1]["a.jpg"]
        line = "1 " + " ".join(f"{fraction:.6f}" for fraction in (polygon / (WIDTH, HEIGHT)).ravel())
        assert_array_equal(read_file(tmp_path / "yolo", "a.txt", line)[1]["a.jpg"], from_coco)
        areas.append(np.count_nonzero(from_coco))
    assert areas[0] == 30 * 3


def test_polygon_without_area_keeps_its_outline(tmp_path):
    assert np.count_nonzero(read_file(tmp_path, "x.json", coco([[5, 9, 20, 9, 34, 9]]))[1]["a.jpg"]) == 30


def test_shapes_outside_the_image_make_no_empty_label(tmp_path):
    with pytest.raises(InputError, match="all its shapes lie outside"):
        read_file(tmp_path, "x.json", coco([(np.ravel(EDGES) + 100).tolist()]))


UNANNOTATED = {
    "coco": {"x.json": coco()},
    "label studio coco": {
        "result.json": coco(name="images/0123abcd-a.jpg") | {"info": {"contributor": "Label Studio"}}
    },
    "cvat": {"x.xml": cvat()},
    "studio": {"x.json": studio()},
    "studio prediction": {
        "x.json": [{"data": {"image": "a.jpg"}, "annotations": [], "predictions": [{"result": [BRUSH]}]}]
    },
    "supervisely": {"a.jpg.json": make_supervisely()},
    "label studio yolo": {"0123abcd-a.txt": "", "classes.txt": "clustered"},
    "cvat yolo": {"a.txt": "", "data.yaml": "names: [clustered]\ntrain: train.txt"},
}
STATED_EMPTY = {
    "labelme": {"a.json": labelme()},
    "roboflow coco": {"_annotations.coco.json": coco()},
    "ultralytics": {"a.txt": "", "data.yaml": "names: [clustered]\ntrain: images"},
    "studio": {"x.json": studio(make_choice("No trace"))},
    "cvat": {"x.xml": cvat('<tag label="no trace"/>')},
}


def read_files(root, files, **options):
    for name, content in files.items():
        write(root / "labels" / name, content)
    photos(root / "images", "a.jpg")
    labels, _ = read(root / "images", root / "labels", **options)
    return labels, read_imported(root, labels)


@pytest.mark.parametrize("label_format", UNANNOTATED)
def test_entry_without_shapes_is_unlabelled_unless_assumed_empty(tmp_path, label_format):
    labels, imported = read_files(tmp_path, UNANNOTATED[label_format])
    assert imported is None and "1 image(s) are listed with no shapes" in get_notes(labels)
    assert "--missing empty" in get_notes(labels)
    _, imported = read_files(tmp_path, UNANNOTATED[label_format], missing_empty=True)
    assert imported.is_assumed_empty and not imported.mask.any()


@pytest.mark.parametrize("label_format", STATED_EMPTY)
def test_entry_that_states_no_trace_is_an_empty_label(tmp_path, label_format):
    _, imported = read_files(tmp_path, STATED_EMPTY[label_format])
    assert not imported.is_assumed_empty and not imported.mask.any()


@pytest.mark.parametrize(
    "files",
    [
        {"x.json": studio(BRUSH, make_choice("unusable"))},
        {"x.json": studio(BRUSH, was_cancelled=True)},
        {"x.xml": cvat(CVAT_SQUARE, '<tag label="Unusable"/>')},
        {"a.json": labelme(("polygon", CENTRES, {})) | {"flags": {"unusable": True}}},
    ],
)
def test_unusable_image_is_never_labelled(tmp_path, files):
    labels, imported = read_files(tmp_path, files, missing_empty=True)
    assert imported is None and "unusable" in get_notes(labels)


def test_label_studio_contradiction_is_refused(tmp_path):
    polygon = {"type": "polygonlabels", "value": {"points": PERCENT, "polygonlabels": ["Clustered"]}}
    with pytest.raises(InputError, match="a region is painted too"):
        read_files(tmp_path, {"x.json": studio(polygon, make_choice("no trace"))})


def test_label_studio_annotation_has_its_own_time_and_origin(tmp_path):
    _, imported = read_files(
        tmp_path, {"x.json": studio(BRUSH, updated_at="2025-02-01T10:00:00Z", parent_prediction=3)}
    )
    assert imported.modified_time == datetime(2025, 2, 1, 10, tzinfo=UTC).timestamp() and imported.is_prediction


def test_half_finished_exports_add_up(tmp_path):
    for name, annotated, listed in ("first", "a.jpg", "b.jpg"), ("second", "b.jpg", "a.jpg"):
        document = coco(RLE, name=annotated)
        document["images"].append({"id": 8, "file_name": listed})
        labels, masks = read_file(tmp_path, f"{name}.json", document)
    assert_array_equal(list(masks.values()), [block(2), block(2)])
    assert not labels.refusals


def test_coco_with_orphan_annotations_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"x\.json.*1 image id\(s\) that `images` does not list, such as 5"):
        read_file(tmp_path, "x.json", add_annotation(coco(RLE), image_id=5, segmentation=RLE))


def test_exported_crowd_is_ignored_by_cocoeval_and_comes_back(tmp_path):
    mask = block(1) + block(2, 10) + block(IGNORE, 20)
    images = [
        ("a.jpg", WIDTH, HEIGHT, coco_format.encode_annotations(mask, len(CLASSES))),
        ("b.jpg", WIDTH, HEIGHT, []),
    ]
    _, masks = read_file(tmp_path, "x.json", json.loads(coco_format.format_document(images, CLASSES, "")))
    assert_array_equal(list(masks.values()), [mask, block(0)])

    truth = COCO(tmp_path / "labels/x.json")
    detections = [
        annotation | {"image_id": 1, "score": score}
        for pixels, score in [(block(1) + block(2, 10), 0.5), (block(1, 20), 0.9), (block(2, 20), 0.9)]
        for annotation in coco_format.encode_annotations(pixels, len(CLASSES))
    ]
    evaluation = COCOeval(truth, truth.loadRes(detections), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
