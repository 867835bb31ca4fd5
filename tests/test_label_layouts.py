"""Data sets as their publishers and tools lay them out, with renamed uploads, stacks and video frames."""

import cv2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from ctds.errors import InputError
from ctds.io.frames import MEDIA_SUFFIXES
from ctds.io.walk import find_files
from ctds.label_formats.detection.pairing import mask_files
from ctds.label_formats.reading import LabelOptions, LabelSet
from label_files import CLASSES, HEIGHT, WIDTH, block, get_notes, photos, read, reasons, save, write
from label_samples import BRUSH, CENTRES, RLE, SQUARES, coco, labelme, studio

PHOTO, MASK, OTHER_MASK, INDEX_MASK = object(), block(255), block(255, 20), block(1)
YOLO_LINE = "0" + SQUARES["yolo"][1][1:]
ROBOFLOW_CLASSES = "Pixel Value, Class\n0, background\n1, clustered"
CITYSCAPES_POLYGONS = {"imgWidth": WIDTH, "imgHeight": HEIGHT, "objects": [{"label": "clustered", "polygon": CENTRES}]}


def repeat_for(names, files):
    return {path.format(name): content for name in names for path, content in files.items()}


LAYOUTS = {
    "roboflow masks": repeat_for(
        ["train", "valid"],
        {"{}/a_jpg.rf.0f.jpg": PHOTO, "{}/a_jpg.rf.0f_mask.png": INDEX_MASK, "{}/_classes.csv": ROBOFLOW_CLASSES},
    ),
    "roboflow coco": repeat_for(
        ["train", "valid"],
        {"{}/a_jpg.rf.0f.jpg": PHOTO, "{}/_annotations.coco.json": coco(RLE, name="a_jpg.rf.0f.jpg")},
    ),
    "roboflow yolo": repeat_for(
        ["train", "valid"],
        {"{}/images/a.rf.0f.jpg": PHOTO, "{}/labels/a.rf.0f.txt": YOLO_LINE, "data.yaml": "names: [clustered]"},
    )
    | {"README.roboflow.txt": "1 image"},
    "ultralytics": repeat_for(
        ["train", "val"], {"images/{}/a.jpg": PHOTO, "labels/{}/a.txt": YOLO_LINE, "x.yaml": "names: {0: clustered}"}
    ),
    "cvat yolo": {"obj_train_data/a.jpg": PHOTO, "obj_train_data/a.txt": YOLO_LINE, "obj.names": "clustered"},
    "cvat masks": {
        "JPEGImages/a.jpg": PHOTO,
        "SegmentationClass/a.png": np.dstack([MASK, MASK // 2, MASK // 4]),
        "SegmentationObject/a.png": block(1, 20),
        "ImageSets/Segmentation/val.txt": "",
        "labelmap.txt": "background:0,0,0::\nclustered:255,127,63::",
    },
    "mmseg": repeat_for(["train", "val"], {"img_dir/{}/a.jpg": PHOTO, "ann_dir/{}/a.png": INDEX_MASK}),
    "split spelled two ways": {"images/val/a.jpg": PHOTO, "annotations/validation/a.png": MASK},
    "mvtec": repeat_for(["tile", "wood"], {"{}/test/crack/000.png": PHOTO, "{}/ground_truth/crack/000_mask.png": MASK}),
    "drive": {
        "test/images/01_test.tif": PHOTO,
        "test/1st_manual/01_manual1.gif": MASK,
        "test/2nd_manual/01_manual2.gif": OTHER_MASK,
        "test/mask/01_test_mask.gif": 255 - OTHER_MASK,
    },
    "chase_db1": {"Image_01L.jpg": PHOTO, "Image_01L_1stHO.png": MASK, "Image_01L_2ndHO.png": OTHER_MASK},
    "deepcrack": repeat_for(["train", "test"], {"{}_img/11111.jpg": PHOTO, "{}_lab/11111.png": MASK}),
    "camvid": repeat_for(["train", "test"], {"{}/a.png": PHOTO, "{}annot/a.png": INDEX_MASK}),
    "camvid colours": repeat_for(["train", "val"], {"{}/a.png": PHOTO, "{}_labels/a_L.png": MASK}),
    "kolektorsdd": repeat_for(["kos01", "kos02"], {"{}/Part0.jpg": PHOTO, "{}/Part0_label.bmp": MASK}),
    "kolektorsdd2": {"train/10000.png": PHOTO, "train/10000_GT.png": MASK},
    "cityscapes masks": {
        "leftImg8bit/train/ulm/ulm_01_leftImg8bit.png": PHOTO,
        "gtFine/train/ulm/ulm_01_gtFine_labelIds.png": INDEX_MASK,
        "gtFine/train/ulm/ulm_01_gtFine_instanceIds.png": OTHER_MASK.astype(np.uint16) * 100,
        "gtFine/train/ulm/ulm_01_gtFine_color.png": np.dstack([MASK, MASK // 2, MASK // 4]),
    },
    "cityscapes polygons": {
        "leftImg8bit/val/ulm/ulm_01_leftImg8bit.png": PHOTO,
        "gtFine/val/ulm/ulm_01_gtFine_labelIds.png": OTHER_MASK,
        "gtFine/val/ulm/ulm_01_gtFine_polygons.json": CITYSCAPES_POLYGONS,
    },
    "supervisely masks": {
        "ds/img/a.jpg": PHOTO,
        "ds/masks_machine/a.png": np.dstack([INDEX_MASK] * 3),
        "ds/masks_human/a.png": np.dstack([OTHER_MASK] * 3),
        "obj_class_to_machine_color.json": {"clustered": [1, 1, 1]},
    },
    "masks beside boxes": {"images/a.jpg": PHOTO, "masks/a.png": MASK, "labels/a.txt": "0 0.5 0.5 0.1 0.1"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_published_layout_labels_every_image(tmp_path, layout):
    for path, content in LAYOUTS[layout].items():
        if content is PHOTO:
            photos(tmp_path, path)
        else:
            (save if isinstance(content, np.ndarray) else write)(tmp_path / path, content)
    labels, masks = read(tmp_path, tmp_path, ("clustered",))
    assert not labels.refusals
    assert masks.keys() == {path for path, content in LAYOUTS[layout].items() if content is PHOTO}
    assert_array_equal(list(masks.values()), [block()] * len(masks))


def test_mvtec_good_images_take_no_mask_of_another_directory(tmp_path):
    photos(tmp_path, "tile/train/good/000.png", "tile/test/good/000.png", "tile/test/crack/000.png")
    save(tmp_path / "tile/ground_truth/crack/000_mask.png", MASK)
    labels, masks = read(tmp_path, tmp_path, ("crack", "oil"))
    assert [path for path, mask in masks.items() if mask is not None] == ["tile/test/crack/000.png"]
    assert "2 file(s) have no entry in the labels. If they show no trace, add --missing empty" in get_notes(labels)


@pytest.mark.parametrize(
    ("images", "labels", "expected_paths"),
    [
        ("photos", "labels", ["1.5kV.jpg", "b.jpg"]),
        ("labels", "labels", ["1_5kV_json/img.png", "b/img.png"]),
        (".", ".", ["photos/1.5kV.jpg", "photos/b.jpg"]),
    ],
)
def test_labelme_export_directories_have_their_own_class_lists(tmp_path, images, labels, expected_paths):
    photos(tmp_path / "photos", "1.5kV.jpg", "b.jpg")
    for directory, class_name in ("1_5kV_json", "clustered"), ("b", "dendritic"):
        photos(tmp_path / "labels" / directory, "img.png", "label_viz.png")
        save(tmp_path / "labels" / directory / "label.png", block(), [0, 0, 0, 128, 0, 0])
        write(tmp_path / "labels" / directory / "label_names.txt", f"_background_\n{class_name}\n")
    label_set, masks = read(tmp_path / images, tmp_path / labels)
    assert list(masks) == expected_paths and not label_set.refusals
    assert_array_equal(list(masks.values()), [block(2), block(1)])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.json", studio(BRUSH, image="/data/upload/1/2a1b2c3d-%E8%AF%95%E6%A0%B7_1.5kV_2.jpg")),
        ("x.json", studio(BRUSH, image="/data/upload/1/20240101-试样_1.5kV_2.jpg")),
        ("x.json", coco(RLE, name="/data/upload/1/2a1b2c3d-试样_1.5kV_2.jpg")),
        ("x.json", coco(RLE, name="images\\2a1b2c3d-试样_1.5kV_2.jpg")),
        ("x.json", coco(RLE, name="../../label-studio/media/upload/1/2a1b2c3d-试样_1.5kV_2.jpg")),
        ("x.json", coco(RLE, name="images/0f0f0f0f__2a1b2c3d-试样_1.5kV_2.jpg")),
        ("x.json", coco(RLE, name="/data/local-files/?d=shots/试样%201.5kV%20(2).jpg")),
        ("2a1b2c3d-试样_1.5kV_2.txt", SQUARES["yolo"][1]),
        ("0f0f0f0f__试样%201.5kV%20(2).txt", SQUARES["yolo"][1]),
    ],
)
def test_upload_name_matches_its_original(tmp_path, name, content):
    photos(tmp_path / "images", "试样 1.5kV (2).jpg", "试样 1.5kV (3).jpg")
    write(tmp_path / "labels" / name, content)
    _, masks = read(tmp_path / "images", tmp_path / "labels")
    assert_array_equal(masks["试样 1.5kV (2).jpg"], block(2))
    assert masks["试样 1.5kV (3).jpg"] is None


def test_date_prefix_is_not_an_upload_prefix(tmp_path):
    photos(tmp_path / "images", "a.jpg")
    save(tmp_path / "masks/20240101-a.png", MASK)
    with pytest.raises(InputError, match="None of the"):
        read(tmp_path / "images", tmp_path / "masks")


def test_two_uploads_of_one_name_are_refused(tmp_path):
    photos(tmp_path / "images", "a.jpg")
    write(tmp_path / "x.json", studio(BRUSH) + studio(image="/data/upload/1/ffff0000-a.jpg"))
    labels, masks = read(tmp_path / "images", tmp_path / "x.json")
    assert masks["a.jpg"] is None and "is not the only label" in reasons(labels)


def write_sequence(path, frame_count):
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = np.random.default_rng(0).integers(60, 200, (frame_count, HEIGHT, WIDTH), np.uint8)
    if path.suffix == ".tif":
        tifffile.imwrite(path, frames, photometric="minisblack")
        return
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"MJPG"), 5, (WIDTH, HEIGHT), isColor=False)
    for frame in frames:
        writer.write(frame)
    writer.release()


def read_sequence(root, labels, frame_count, **options):
    """Return the label set for the one sequence below `root`, and each frame's label."""
    found = find_files([root], MEDIA_SUFFIXES)
    label_set = LabelSet(labels, found, LabelOptions(CLASSES, "clustered", **options))
    [sequence] = [file for file in found if file.path not in label_set.own_files]
    imported = [label_set.read_label(sequence, WIDTH, HEIGHT, frame_index=index) for index in range(frame_count)]
    assert label_set.get_frame_indices(sequence) == {
        index for index, label in enumerate(imported) if label and not label.is_assumed_empty
    }
    return label_set, imported


@pytest.mark.parametrize(
    ("sequence", "stack"), [("photos/S1.tif", "masks/S1.tif"), ("S1.tif", "S1_mask.tif"), ("S1.avi", "masks/S1.tif")]
)
def test_mask_stack_labels_each_frame(tmp_path, sequence, stack):
    masks = np.stack([block(0), block(1), block(1, 5), block(1, 9)])
    write_sequence(tmp_path / sequence, 4)
    (tmp_path / stack).parent.mkdir(exist_ok=True)
    tifffile.imwrite(tmp_path / stack, 255 * masks, imagej=True)
    assert_array_equal([label.mask for label in read_sequence(tmp_path, tmp_path, 4)[1]], 2 * masks)


@pytest.mark.parametrize(("page_count", "message"), [(2, "has 2 pages, but"), (1, "labels a single image")])
def test_mask_stack_of_another_length_is_refused(tmp_path, page_count, message):
    write_sequence(tmp_path / "S1.tif", 4)
    tifffile.imwrite(tmp_path / "S1_mask.tif", np.stack([MASK] * page_count))
    labels, imported = read_sequence(tmp_path, tmp_path, 4, missing_empty=True)
    assert imported == [None] * 4 and len(labels.refusals) == 1 and message in reasons(labels)


def test_mask_stack_for_a_single_image_is_refused(tmp_path):
    photos(tmp_path, "a.jpg")
    tifffile.imwrite(tmp_path / "a_mask.tif", np.stack([MASK, OTHER_MASK]))
    labels, masks = read(tmp_path, tmp_path, ("trace",))
    assert masks["a.jpg"] is None and "is a single image" in reasons(labels)


@pytest.mark.parametrize(
    ("sequence", "path", "content", "labels"),
    [
        ("photos/A/S1.avi", "masks/A/S1/000002.png", MASK, "masks"),
        ("photos/S1.avi", "masks/S1/000002.png", MASK, "masks/S1"),
        ("photos/S1.avi", "predictions/S1.avi/000002.png", MASK, "."),
        ("S1.tif", "masks/S1/000002.png", MASK, "."),
        ("S1.avi", "labels/S1/000002.json", labelme(("polygon", CENTRES, {})), "."),
        ("S1.avi", "x.json", coco(RLE, name="S1/frame_000002.png"), "x.json"),
    ],
)
def test_frame_label_is_named_after_its_frame(tmp_path, sequence, path, content, labels):
    write_sequence(tmp_path / sequence, 4)
    (save if content is MASK else write)(tmp_path / path, content)
    _, imported = read_sequence(tmp_path, tmp_path / labels, 4)
    assert [label is not None for label in imported] == [False, False, True, False]
    assert_array_equal(imported[2].mask, block(2))
    _, imported = read_sequence(tmp_path, tmp_path / labels, 4, missing_empty=True)
    assert [label.is_assumed_empty for label in imported] == [True, True, False, True]
    assert mask_files(find_files([tmp_path], MEDIA_SUFFIXES)) == ({tmp_path / path} if content is MASK else set())


def test_frame_label_past_the_end_is_reported(tmp_path):
    write_sequence(tmp_path / "photos/S1.avi", 4)
    save(tmp_path / "masks/S1/000009.png", MASK)
    labels = LabelSet(tmp_path / "masks", find_files([tmp_path / "photos"], MEDIA_SUFFIXES), LabelOptions(["trace"]))
    assert "000009.png" in get_notes(labels)
