import base64
import html
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from defusedxml import ElementTree

import ctds
from browser import open_page
from builders import make_project, oracle, run, run_json, write, write_specimens
from ctds.annotation.oracle import Oracle
from ctds.evaluation.fold_planning import check_fold_count
from ctds.inference.segmenter import Segmenter
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask, read_mask
from ctds.reporting import census, tiles
from ctds.reporting.charts import Bar, bar_chart
from ctds.reporting.curves import show_growth
from ctds.reporting.wording import duration, listed, rounded, time_unit
from trained_project import SIZE
from trained_project import project as project

SCRIPT = "<script>window.hit=1</script>"


def sections(project):
    """The words of each section of a fresh report."""
    page = Path(ctds.write_report(project).out).read_text(encoding="utf-8")
    found = re.findall(r'<(?:section|header) id="(\w+)">(.*?)</(?:section|header)>', page, re.DOTALL)
    return {name: " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split()) for name, body in found}


def colours(layer):
    return np.array(PIL.Image.open(io.BytesIO(layer)).convert("RGB"))


def test_an_empty_project_gets_its_next_step(tmp_path):
    run("-C", tmp_path, "init")
    out = tmp_path / "新 folder/page.html"
    assert run_json("-C", tmp_path, "report", "--out", out)["bytes"] == out.stat().st_size
    assert "add photographs with <code>ctds ingest FOLDER</code>" in out.read_text(encoding="utf-8")
    assert "must end in .html" in run("-C", tmp_path, "report", "--out", tmp_path / "ctds.toml", status=1).output


def test_imported_labels_are_counted_and_never_called_blind(tmp_path):
    with make_project(tmp_path) as project:
        assert "ctds split" in sections(project)["methods"]
        frozen = ctds.split(project)
        text = sections(project)
    assert f"Labelled images {' '.join(map(str, frozen.counts.values()))} 24" in text["dataset"]
    assert f"no trace {' '.join(map(str, frozen.empty.values()))} 6" in text["dataset"]
    assert "Leak check passed" in text["dataset"] and "no model yet" in text["scores"]
    assert "24 images of 160 × 128 pixels" in text["methods"] and "Every mask was imported" in text["methods"]
    assert not re.search("painted|annotator|at random|trained", text["methods"])


@pytest.mark.parametrize("simulated", [True, False])
def test_only_people_are_said_to_paint(tmp_path, simulated):
    annotator = oracle(tmp_path)
    annotator.simulated = simulated
    with make_project(tmp_path, labelled=False) as project:
        assert "Images 24" in sections(project)["dataset"]
        ctds.prelabel(project, 10, annotator=annotator)
        ctds.split(project, annotator)
        text = sections(project)
    assert ("simulated annotator" in text["methods"]) == ("simulated label" in text["state"]) == simulated
    assert ("Every test image was drawn at random" in text["methods"]) != simulated
    assert ("began from a pre-label" in text["methods"]) != simulated


def test_a_leak_is_shown(tmp_path):
    with make_project(tmp_path) as project:
        ctds.split(project)
        trained = next(entry for entry in project.images.all() if entry.role == "train")
        project.images.update([trained.id], role="test")
        text = sections(project)
    assert "Failed" in text["state"] and f"group '{trained.group}' spans test and train" in text["dataset"]


def test_the_scores_are_the_models_until_they_are_spoiled(project):
    text, card = sections(project), project.models.card()
    dice = f"{card.test.dice:.3f}"
    assert dice in text["state"] and f"Test {card.test.images} {card.test.groups} {dice}" in text["scores"]
    assert f"Dice was {dice}" in text["methods"] and f"{card.parameters:,} parameters" in text["methods"]
    assert "No interval is given" in text["methods"] and "pre-trained on generated traces" in text["methods"]
    spec = Segmenter.load(project.models.folder(card.name)).spec
    untuned = (spec.threshold, spec.min_peak, spec.min_area) == (0.5, 0, 0)
    assert ("chosen on the validation" not in text["methods"]) == untuned
    by_image = sorted(image.dice for image in ctds.evaluate(project).images)
    best, worst = text["predictions"].split("Worst")
    assert f"Dice {by_image[-1]:.3f}" in best and f"Dice {by_image[0]:.3f}" in worst

    test, train = (next(e for e in project.images.all() if e.role == role) for role in ("test", "train"))
    run("regroup", test.source, "--to", train.group)
    text = sections(project)
    assert all("spoiled" in text[name] for name in ("state", "scores", "rounds"))
    assert "No test score is given" in text["methods"] and dice not in text["methods"]
    assert "Publish the test row" not in text["scores"] and "no row can be published" in text["scores"]


def test_best_and_worst_agree_with_evaluate_after_an_exclusion(project):
    excluded = np.zeros(SIZE[::-1], np.uint8)
    excluded[:, : SIZE[0] // 2 - 8] = 255
    ctds.exclude(project, write(Path("clamp.png"), encode_png(excluded)))
    for _ in ("before the exclusion is in a version", "after"):
        shown = set(re.findall(r"Dice (\d\.\d+) .*? \S*(photos/\S+)", sections(project)["predictions"]))
        scores = {
            (f"{image.dice:.3f}", image.source[-19:]) for image in ctds.evaluate(project).images if image.labelled
        }
        assert shown and shown <= scores
        ctds.split(project)


def test_only_a_fold_count_that_works_is_recommended(project):
    groups = sorted({image.group for image in project.images.all()})
    run("remove", *(f"--group={group}" for group in groups[4:]))
    assert "evaluate --folds 4" in sections(project)["scores"]
    check_fold_count(4, project.images.all())

    project.images.update([image.id for image in project.images.everything()], group_evidence="unresolved")
    run("restore", *(f"--group={group}" for group in groups[4:]))
    text, dice = sections(project), f"{project.models.card().test.dice:.3f}"
    assert "--folds" not in text["scores"] and "cannot be told apart" in text["scores"]
    assert "Passed" not in text["state"] and "No test score is given" in text["methods"]
    assert all(dice not in text[name] for name in ("state", "scores", "methods"))


def test_assumed_empty_masks_are_not_called_imported(tmp_path):
    photos, masks = write_specimens(tmp_path)
    for path in masks.rglob("f000.png"):
        path.unlink()
    with ctds.init(tmp_path / "project") as project:
        ctds.ingest(project, photos, labels=masks, group_by="dir", missing_empty=True)
        ctds.split(project)
        text = sections(project)
    assert "18 were imported from existing files and 6 were assumed empty" in text["methods"]
    assert "6 groups, declared by the user" in text["methods"] and "6 assumed empty" in text["state"]


@pytest.mark.parametrize("frame_count", [90, 230])
def test_the_growth_rate_is_that_of_the_command(tmp_path, frame_count):
    for index in range(frame_count):
        mask = np.zeros((16, 400), np.uint8)
        mask[4:9, : round(399 * (max(index - 30, 0) / (frame_count - 30)) ** 2)] = 1
        write(tmp_path / f"photos/s1/t{60 * index}s.png", encode_png(np.full_like(mask, 20 + index)))
        write(tmp_path / f"masks/s1/t{60 * index}s.png", encode_mask(mask))
    with ctds.init(tmp_path / "project") as project:
        ctds.ingest(project, tmp_path / "photos", labels=tmp_path / "masks", group_by="dir", time_pattern="t%ss")
        (curve,) = ctds.growth(project).curves
        (shown,) = show_growth(project).measured.curves
        unit, seconds = time_unit(curve.points[-1].time)
        assert f"{rounded(curve.area_rate * seconds)} px²/{unit}" in sections(project)["growth"]
    assert len(curve.points) == frame_count
    assert (shown.area_rate, shown.length_rate, shown.inception) == (
        curve.area_rate,
        curve.length_rate,
        curve.inception,
    )


def test_rounds_are_compared_on_the_same_images_and_against_time(project):
    class Timed(Oracle):
        def pull(self, tasks, cursor):
            changes = super().pull(tasks, cursor)
            return replace(changes, answers=[[replace(one, seconds=120)] for (one,) in changes.answers])

    photos, masks = write_specimens(Path("more"), specimens=3, frames=2, size=(96, 80), seed=1, empty_share=0)
    ctds.ingest(project, photos, group_by="(s0.)/")
    annotator = Timed(lambda task: read_mask(masks.joinpath(*Path(task.source).parts[-2:])))
    ctds.prelabel(project, 3, annotator=annotator)
    ctds.split(project, annotator)
    ctds.retrain(project, steps=2)
    ctds.use_model(project, "m2")
    text = sections(project)
    afresh = ctds.evaluate(project, "m1").scores
    assert f"the same {afresh.images} test images" in text["rounds"] and f"{afresh.dice:.3f} m2" in text["rounds"]
    assert "continuing from 40 steps in 1 earlier run" in text["methods"]
    charts = re.findall(r"svg\+xml;base64,([^\"]+)", (project.root / "report.html").read_text(encoding="utf-8"))
    assert any(b"Annotation time (min)" in base64.b64decode(chart) for chart in charts)


def test_many_groups_are_counted_in_full_and_drawn_in_part(tmp_path):
    with make_project(tmp_path, specimens=1, frames=1) as project:
        (entry,) = project.images.all()
    taken = census.take_census([replace(entry, group=f"g{number}") for number in range(2000)], ["trace"])
    assert taken.rows[0] == ("Groups", [2000])
    assert (taken.charted, len(taken.groups)) == (census.MOST_BARS, census.MOST_ROWS)


def test_any_name_is_text_in_a_chart():
    names = ["<script>", "$x^2$ \\frac", "=1+1", "试样\x07一"]
    chart = ElementTree.fromstring(bar_chart([Bar(name, "a", 2, 1) for name in names], {"a": 0}, "Images"))
    assert {*names[:3], "试样 一"} <= {text.text for text in chart.findall(".//{*}text")}


def test_errors_get_their_colours_and_a_hairline_survives_shrinking():
    label, predicted = np.zeros((2, 3000, 4000), np.uint8)
    label[1001], label[2000], predicted[1001], predicted[2500] = 1, 1, 2, 1
    column = colours(tiles.error_layer(label, predicted))[:, 100]
    for colour, row in zip(tiles.ERROR_COLOURS.values(), (1001, 2000, 2500), strict=True):
        assert np.flatnonzero((column == colour).all(axis=1)) == pytest.approx(row * tiles.SIDE / 4000, abs=1)
        assert colour in map(tuple, column)


def test_a_crop_holds_the_whole_trace():
    mask = np.zeros((600, 800), np.uint8)
    assert mask[tiles.window(mask)].shape == mask.shape
    mask[500:, 0] = 1
    assert mask[tiles.window(mask)].shape == (120, 160) and mask[tiles.window(mask)].sum() == 100


def test_wording():
    assert [rounded(value) for value in (None, 0, 0.01234, -5.678, 12345.6)] == ["–", "0", "0.0123", "-5.68", "12,346"]
    assert [duration(seconds) for seconds in (53, 600, 12600, 360000)] == ["53 s", "10 min", "3.5 h", "100.0 h"]
    assert [listed(parts) for parts in (["a"], ["a", "b"], ["a", "b", "c"])] == ["a", "a and b", "a, b and c"]


def test_the_page_works_in_a_browser_with_no_network(project, tmp_path):
    ctds.edit_classes(project, rename={"dendritic": SCRIPT, "clustered": "=1+1"})
    entries = project.images.all()
    project.images.update([e.id for e in entries if e.group == entries[0].group], group=f'"{SCRIPT}')
    for number, entry in enumerate(entries):
        project.images.update([entry.id], source=f'"><img src=x onerror="window.hit=1">{number}', time=number)
    with ctds.init(tmp_path / "empty") as empty, make_project(tmp_path / "new", labelled=False) as new:
        pages = [Path(ctds.write_report(each).out).as_uri() for each in (empty, new, project)]
    with open_page(tuple(pages)) as page:
        problems = []
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        for address in pages:
            page.goto(address)
            assert page.locator(".next").bounding_box()["y"] < 400
            assert page.evaluate("document.documentElement.scrollWidth") <= 1366
            assert page.evaluate("[...document.images].every(image => image.naturalWidth) && !window.hit")
        assert all(text in page.inner_text("#dataset") for text in (SCRIPT, "=1+1"))
        assert page.locator("#growth figure").count() == 6 and "6 of 10 series" in page.inner_text("#growth")

        def saved(name):
            with page.expect_download() as download:
                page.click(f"[data-name={name}] .save")
            assert download.value.suggested_filename == f"{name}.svg"
            return ElementTree.parse(download.value.path())

        assert "Images" in {text.text for text in saved("groups").findall(".//{*}text")}
        assert len(saved("augmentations").findall("{*}image")) == 12
        layer = page.locator("#predictions .layer").first
        assert layer.is_visible()
        page.uncheck("#overlay")
        assert not layer.is_visible() and len(saved("augmentations").findall("{*}image")) == 6
        page.keyboard.press("o")
        layer.click()
        assert layer.bounding_box()["height"] == 768
        page.keyboard.press("Escape")
        page.click("#copy")
        assert "The dataset (version 1)" in page.evaluate("getSelection().toString()")
    assert not problems
