import shutil
from pathlib import Path, PurePosixPath

import numpy as np
import PIL.Image
import pytest

import ctds
from builders import run, run_json, write, write_specimens
from ctds.arrays import IGNORE
from ctds.imaging.overlay import overlay
from ctds.io.images import decode_image, encode_jpeg, encode_png
from ctds.io.masks import PALETTE, read_mask
from ctds.io.mirror import assign_output_names
from ctds.io.output_records import RECORD_FILE
from ctds.io.outputs import get_prediction_origin
from ctds.io.walk import Found
from films import write_video
from trained_project import FRAMES, SIZE, SPECIMENS
from trained_project import project as project


def pixels(path):
    return decode_image(Path(path).read_bytes(), str(path)).image


def files(folder):
    return sorted(
        path.relative_to(folder).as_posix()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name != RECORD_FILE
    )


def test_masks_mirror_the_folders_and_find_the_traces(project):
    result = run_json("predict", "photos", "--out", "结果 1")
    assert (result["model"], len(result["masks"])) == ("m1", SPECIMENS * FRAMES)
    assert files("结果 1") == files("photos")
    with PIL.Image.open("结果 1/s01/f002.png") as mask:
        assert (mask.mode, mask.size) == ("P", SIZE)
    found, drawn = ([read_mask(Path(folder, name)) > 0 for name in files("photos")] for folder in ("结果 1", "masks"))
    assert 2 * np.sum(np.logical_and(found, drawn)) / (np.sum(found) + np.sum(drawn)) > 0.5


def test_it_works_with_no_model_and_takes_the_class_from_the_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos, _ = write_specimens(tmp_path, specimens=1, frames=3, size=(320, 256))
    (photos / "s00").rename(photos / "clustered")
    run("init")
    result = run_json("predict", "photos", "--out", "out")
    assert result["model"] is None
    assert np.unique(read_mask(Path("out/clustered/f002.png"))).tolist() == [0, 2]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["a|x.png", "b|y.jpg"], ["x", "y"]),
        (["a|x.png", "a|sub/x.png"], ["x", "sub/x"]),
        (["lab/a|x.png", "lab/b|X.jpg", "lab/b|y.png"], ["a/x", "b/X", "b/y"]),
        (["one/a|x.png", "two/a|x.png"], ["one/a/x", "two/a/x"]),
        (["a|x.png", "a|x.jpg", "a|x.1.jpg"], ["x.png", "x.jpg", "x.1"]),
        (["a|x.png", "a|X.png", "a|x.png.bmp"], ["x.png", "X.png~", "x.png~~"]),
        (["a|clip.avi", "a|clip/000000.png", "a|other.avi"], ["clip.avi", "clip/000000", "other"]),
    ],
)
def test_no_two_results_share_a_name(given, expected):
    found = [Found(Path(root, below), PurePosixPath(below), "") for root, below in (g.split("|") for g in given)]
    assert assign_output_names(found, [file.path.suffix == ".avi" for file in found]) == expected


@pytest.mark.parametrize("out", ["photos/s00", "drawn"])
def test_neither_an_input_nor_somebodys_mask_is_overwritten(project, out):
    shutil.copytree("photos/s00", "drawn")
    before = [Path(out, name).read_bytes() for name in files(out)]
    result = run_json("predict", "photos/s00", "--out", out, status=1)
    assert len(result["refused"]) == FRAMES
    assert "another output path" in result["refused"][0]["reason"]
    assert [Path(out, name).read_bytes() for name in files(out)] == before


def test_a_second_run_does_not_take_its_own_results_for_images(project):
    for _ in range(2):
        assert len(run_json("predict", "photos/s00", "--out", "photos/s00/out", "--overlay")["masks"]) == FRAMES
    assert files("photos/s00/out") == [
        "f000.png",
        "f001.png",
        "f002.png",
        "overlays/f000.jpg",
        "overlays/f001.jpg",
        "overlays/f002.jpg",
    ]


def test_damaged_files_are_refused_and_the_rest_are_done(project):
    Path("photos/s00/f001.png").write_bytes(Path("photos/s00/f001.png").read_bytes()[:300])
    Path("photos/s00/film.avi").write_bytes(b"not a film")
    result = run_json("predict", "photos/s00", "--out", "out", status=1)
    assert [refusal["source"] for refusal in result["refused"]] == ["photos/s00/f001.png", "photos/s00/film.avi"]
    assert files("out") == ["f000.png", "f002.png"]


def test_wrong_arguments_name_the_fix(project):
    Path("nothing").mkdir()
    assert "no images" in run("predict", "nothing", "--out", "out", status=1).output
    assert "ctds models" in run("predict", "photos", "--out", "out", "--model", "m7", status=1).output


def test_frames_of_videos_and_stacks_get_a_folder_each(project):
    frames = [pixels(f"photos/s01/f00{index}.png") for index in range(FRAMES)]
    Path("films").mkdir()
    write_video(Path("films/clip.avi"), frames * 2, SIZE)
    first, *others = map(PIL.Image.fromarray, frames)
    first.save("films/stack.tif", save_all=True, append_images=others)
    result = run_json("predict", "films", "photos/s01/f002.png", "--out", "out", "--every", 2, "--fps", 100)
    names = ["clip/000000", "clip/000002", "clip/000004", "f002", "stack/000000", "stack/000002"]
    assert files("out") == [f"{name}.png" for name in names]
    assert {mask["source"]: mask["time"] for mask in result["masks"]}["films/clip.avi#4"] == 0.04
    assert Path("out/stack/000002.png").read_bytes() == Path("out/f002.png").read_bytes()


def test_what_is_excluded_comes_out_as_background(project):
    Path("new.jpg").write_bytes(encode_jpeg(pixels("photos/s01/f002.png"), 95))
    Path("all.png").write_bytes(encode_png(np.pad(np.full((78, 94), 255, np.uint8), 1)))

    def found():
        ctds.predict(project, ["photos/s01/f002.png", "new.jpg"], "out")
        return [read_mask(Path("out", name))[1:-1, 1:-1].any() for name in ("f002.png", "new.png")]

    assert found() == [True, True]
    ctds.exclude(project, "all.png", "s01")
    assert found() == [False, True]
    ctds.exclude(project, "all.png")
    assert found() == [False, False]


@pytest.mark.parametrize(
    ("ingest_options", "predict_options", "expected_bits"),
    [(None, (), 12), (None, ("--bit-depth", 14), 14), (("--bit-depth", 16), (), 16)],
)
def test_a_16_bit_file_takes_its_own_or_the_stated_depth(
    tmp_path, monkeypatch, ingest_options, predict_options, expected_bits
):
    monkeypatch.chdir(tmp_path)
    Path("bright.png").write_bytes(encode_png(np.full((48, 64), 60_001, np.uint16)))
    Path("dark.png").write_bytes(encode_png(np.full((48, 64), 3_001, np.uint16)))
    run("ingest", "bright.png")
    if ingest_options:
        run("ingest", "dark.png", *ingest_options)
    run("predict", "dark.png", "--out", "out", "--overlay", *predict_options)
    assert np.median(pixels("out/overlays/dark.jpg")) == pytest.approx(3_001 * 255 / (2**expected_bits - 1), abs=1)


def test_an_overlay_outlines_tints_and_leaves_the_rest():
    mask = np.pad(np.ones((3, 3), np.uint8), 1)
    picture = overlay(np.full((5, 5), 100, np.uint8), mask, PALETTE)
    assert picture[0, 0].tolist() == [100, 100, 100]
    assert picture[1, 1].tolist() == list(PALETTE[1])
    assert picture[2, 2].tolist() == [round(60 + 0.4 * value) for value in PALETTE[1]]


@pytest.mark.parametrize("export_options", [(), ("--ahe",), ("--format", "yolo")])
def test_scoring_predictions_on_an_export_agrees_with_evaluate(project, export_options):
    for name, columns, group in ("left.png", slice(0, 48), None), ("edge.png", slice(90, 96), "test"):
        exclusion = np.zeros(SIZE[::-1], np.uint8)
        exclusion[:, columns] = 255
        Path(name).write_bytes(encode_png(exclusion))
        for each in {image.group for image in project.images.all() if image.role == group} or [None]:
            ctds.exclude(project, name, each)
    ctds.split(project)
    run("export", "dataset", "--no-augment", *export_options)
    run("predict", "dataset/test/images", "--out", "out")
    labels, masks = (
        np.array([read_mask(Path(d, name)) for name in files("out")]) for d in ("dataset/test/masks", "out")
    )
    assert (labels == IGNORE).any()
    labelled, predicted = labels[labels != IGNORE] > 0, masks[labels != IGNORE] > 0
    dice = 2 * np.sum(labelled & predicted) / (labelled.sum() + predicted.sum())
    assert 0 < dice == pytest.approx(ctds.evaluate(project).scores.dice)


def test_exported_ground_truth_is_kept_and_nothing_is_written(project):
    run("export", "dataset", "--no-augment")
    expected = {name: Path("dataset", name).read_bytes() for name in files("dataset")}
    result = run_json("predict", "dataset/test/images", "photos/s00", "--out", "dataset/test/masks", status=1)
    assert "`export`" in result["refused"][0]["reason"]
    assert {name: Path("dataset", name).read_bytes() for name in files("dataset")} == expected


def test_an_edited_mask_is_kept_until_overwrite_and_the_rest_are_done(project):
    run("predict", "photos/s01/f000.png", "--out", "out")
    with PIL.Image.open("out/f000.png") as file:
        mask = file.copy()
    mask.paste(2, (0, 0, 9, 9))
    mask.save("out/f000.png")
    result = run_json("predict", "photos/s01", "--out", "out", status=1)
    assert (len(result["masks"]), [each["source"] for each in result["refused"]]) == (2, ["photos/s01/f000.png"])
    assert (read_mask(Path("out/f000.png")) == mask).all()
    assert get_prediction_origin(Path("out/f000.png")) == "edited_model"
    run("predict", "photos/s01", "--out", "out", "--overwrite")
    assert get_prediction_origin(Path("out/f000.png")) == "model"
    assert "is an input" in run("predict", "photos/s01", "--out", "photos/s01", "--overwrite", status=1).output


def test_a_foreign_frame_mask_stops_the_command_before_any_frame(project):
    write_video(Path("clip.avi"), [pixels("photos/s01/f000.png")] * 4, SIZE)
    write(Path("out/clip/000003.png"), b"drawn by hand")
    assert "000003.png" in run("predict", "clip.avi", "--out", "out", "--every", 1, status=1).output
    assert files("out") == ["clip/000003.png"]


def test_own_outputs_among_the_photographs_are_skipped(project):
    run("export", "photos/dataset")
    run("predict", "photos/s00", "--out", "photos/predicted", "--overlay")
    run("models", "grad-cam", "photos/s00", "--out", "photos")
    assert len(run_json("predict", "photos", "--out", "out")["masks"]) == SPECIMENS * FRAMES
    assert run_json("ingest", "photos")["added"] == 0
    assert "that ctds wrote" in run("predict", "photos/predicted", "--out", "out", status=1).output
