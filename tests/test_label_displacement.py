"""An import displaces a label only on purpose, and each label keeps its origin."""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import ctds
from builders import oracle, run, write, write_specimens
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask, read_mask

IMAGE = "s00/f002.png"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_specimens(Path(), specimens=6, frames=3)
    with ctds.init("project") as project:
        yield project


def get_masks(project):
    return {image.source: image.label.mask for image in project.images.labelled()}


def import_variant(project, directory, shift=5, **options):
    """Import the mask of `IMAGE`, moved by `shift` pixels, from `directory`."""
    write(Path(directory, IMAGE), encode_mask(np.roll(read_mask(Path("masks", IMAGE)), shift, axis=1)))
    return ctds.ingest(project, "photos", labels=directory, **options)


def get_reasons(result):
    return [conflict.reason for conflict in result.conflicts]


@pytest.mark.parametrize("overwrite", [False, True])
def test_missing_empty_never_replaces_a_label(project, overwrite):
    ctds.ingest(project, "photos", labels="masks")
    expected = get_masks(project)
    assert import_variant(project, "second", shift=0, missing_empty=True, overwrite=overwrite).labels == 0
    assert get_masks(project) == expected


def test_assumed_empty_gives_way_to_any_label(project):
    assert import_variant(project, "first", 0, missing_empty=True).label_provenances == {
        "assumed_empty": 17,
        "imported": 1,
    }
    assert ctds.ingest(project, "photos", labels="masks").labels == 17
    assert {image.label.provenance for image in project.images.all()} == {"imported"}


def test_empty_mask_replaces_a_label_only_with_overwrite(project):
    ctds.ingest(project, "photos", labels="masks")
    write(Path("masks", IMAGE), encode_mask(np.zeros((128, 160), np.uint8)))
    output = run("-C", "project", "ingest", "photos", "--labels", "masks").stdout
    assert IMAGE in output
    assert "--overwrite" in output
    assert project.images.find(IMAGE).label.foreground > 0
    run("-C", "project", "ingest", "photos", "--labels", "masks", "--overwrite")
    assert project.images.find(IMAGE).label.foreground == 0


def test_repeated_import_keeps_a_correction(project):
    ctds.ingest(project, "photos", labels="masks")
    assert import_variant(project, "corrected").changed_labels == 1
    expected = get_masks(project)
    for directory in "masks", shutil.copytree("masks", "copy", copy_function=shutil.copy):
        assert get_reasons(ctds.ingest(project, "photos", labels=directory)) == ["superseded"]
    assert get_masks(project) == expected


@pytest.mark.parametrize("directory", ["masks", "corrected"])
def test_repeated_import_keeps_a_revert(project, directory):
    ctds.ingest(project, "photos", labels="masks")
    expected = get_masks(project)
    import_variant(project, directory)
    ctds.revert(project, IMAGE)
    assert get_reasons(ctds.ingest(project, "photos", labels=directory)) == ["superseded"]
    assert get_masks(project) == expected


def test_older_file_goes_into_the_history_only(project):
    import_variant(project, "corrected")
    expected = get_masks(project)[f"photos/{IMAGE}"]
    os.utime(Path("masks", IMAGE), (1e9, 1e9))
    assert get_reasons(ctds.ingest(project, "photos", labels="masks")) == ["older"]
    assert get_masks(project)[f"photos/{IMAGE}"] == expected
    assert [revision.current for revision in ctds.history(project, IMAGE).revisions] == [True, False]


@pytest.mark.parametrize("label_format", ["masks", "coco", "labelme"])
def test_export_changes_no_label_although_it_holds_an_exclusion(project, label_format):
    ctds.ingest(project, "photos", labels="masks")
    ctds.exclude(project, write(Path("rig.png"), encode_png(np.uint8(255) * np.tri(128, 160, -90, np.uint8))))
    ctds.split(project)
    ctds.export(project, "dataset", format=label_format, augment=False)
    import_variant(project, "corrected")
    expected = get_masks(project)
    assert get_reasons(ctds.ingest(project, "dataset", labels="dataset")) == ["superseded"]
    assert get_masks(project) == expected


def test_annotators_label_is_replaced_only_with_overwrite(project):
    ctds.ingest(project, "photos")
    ctds.prelabel(project, 6, annotator=oracle(Path()))
    ctds.pull(project, oracle(Path()))
    traced = {image.source for image in project.images.labelled() if image.label.foreground}
    options = {"labels": "masks", "rename": {"1": "clustered", "2": "dendritic"}}
    assert traced
    assert {(c.source, c.reason) for c in ctds.ingest(project, "photos", **options).conflicts} == {
        (source, "annotated") for source in traced
    }
    assert ctds.ingest(project, "photos", **options, overwrite=True).changed_labels == len(traced)


def test_identical_images_with_different_masks_keep_both(project):
    shutil.copy(Path("photos", IMAGE), "photos/s00/twin.png")
    write(Path("masks/s00/twin.png"), encode_mask(np.roll(read_mask(Path("masks", IMAGE)), 5)))
    for _ in range(2):
        (rejection,) = ctds.ingest(project, "photos", labels="masks").refused
        assert "twin.png" in rejection.reason
        assert IMAGE in rejection.reason
    assert len(ctds.history(project, IMAGE).revisions) == 2
    assert np.array_equal(
        read_mask(project.store.mask(get_masks(project)[f"photos/{IMAGE}"])), read_mask(Path("masks", IMAGE))
    )


def test_predicted_masks_are_never_held_out_truth(project):
    ctds.ingest(project, "photos")
    ctds.predict(project, "photos", "predicted")
    assert ctds.ingest(project, "photos", labels="predicted").label_provenances == {"model": 18}
    ctds.split(project)
    assert {(item.split, item.provenance) for item in project.versions.get().items} == {("train", "model")}


def test_predicted_mask_never_replaces_a_persons_label(project):
    ctds.ingest(project, "photos", labels="masks")
    expected = get_masks(project)
    ctds.predict(project, "photos", "predicted")
    assert Counter(get_reasons(ctds.ingest(project, "photos", labels="predicted")))["model"] > 0
    assert get_masks(project) == expected


def test_export_keeps_origins_in_another_project(project):
    import_variant(project, "first", missing_empty=True)
    ctds.split(project)
    ctds.export(project, "dataset", augment=False)
    with ctds.init("other") as other:
        assert ctds.ingest(other, "dataset", labels="dataset").label_provenances == {"assumed_empty": 17, "imported": 1}


def test_label_with_a_confidence_is_a_models(project):
    write(Path("labels/s00/f002.txt"), b"0 0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5 0.93")
    assert ctds.ingest(project, "photos", labels="labels").label_provenances == {"model": 1}
