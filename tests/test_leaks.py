"""No sequence of commands lets a held-out score see what shaped its model."""

import re
import tempfile
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import ctds
from builders import oracle, run, write, write_specimens
from ctds.io.images import decode_image, encode_jpeg
from ctds.records import SPLITS

SPECIMENS, FRAMES = 7, 3


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("leaks")
    photos, masks = write_specimens(root, SPECIMENS, FRAMES, empty_share=0.1)
    # Each specimen's last frame, saved again among the files of the next: a link that may come to light late.
    for number in range(SPECIMENS):
        original, copy = f"s{number:02d}/f{FRAMES - 1:03d}.png", f"s{(number + 1) % SPECIMENS:02d}/copy.jpg"
        write(photos / copy, encode_jpeg(decode_image((photos / original).read_bytes(), "").image, 90))
        write(masks / copy, (masks / original).read_bytes())
        (masks / copy).rename((masks / copy).with_suffix(".png"))
    return root


def add(project, root, specimens, frames, labelled=True, pin=None):
    files = [file for s in specimens for file in sorted((root / f"photos/s{s:02d}").iterdir()) if file.stem in frames]
    return ctds.ingest(project, files, labels=root / "masks" if labelled else None, group_by="dir", split=pin)


def split_despite_pins(project, root):
    """Split, and follow the advice of each error that a relative of a pinned image causes."""
    while True:
        try:
            return ctds.split(project, oracle(root))
        except ctds.CtdsError as error:
            group, target = re.search(r'regroup --group "(.+)" --to "(.+)"', str(error)).groups()
            assert ctds.move_images(project, target, groups=[group]).moved


ORIGINALS = ["f000", "f001", "f002"]
ingests = st.tuples(
    st.sets(st.integers(0, SPECIMENS - 1), min_size=1, max_size=4).map(sorted),
    st.sets(st.sampled_from([*ORIGINALS, "copy"]), min_size=1),
    st.booleans(),
    st.sampled_from([None, None, *SPLITS]),
)


@settings(max_examples=12, phases=[Phase.generate])  # shrinking would take minutes
@given(st.lists(st.one_of(ingests, st.just("label"), st.just("split")), min_size=5, max_size=12))
def test_no_group_spans_splits_and_nothing_trained_on_is_held_out(root, steps):
    with tempfile.TemporaryDirectory() as folder, ctds.init(folder) as project:
        for step in [([0], ORIGINALS), *steps, "split"]:
            if step == "split":
                split_despite_pins(project, root)
            elif step != "label":
                add(project, root, *step)
            elif any(image.label is None for image in project.images.all()):
                ctds.prelabel(project, 4, annotator=oracle(root))
                ctds.pull(project, oracle(root))
        assert project.versions.numbers()
        used = {split: set() for split in SPLITS}
        for number in project.versions.numbers():
            version, splits = project.versions.get(number), defaultdict(set)
            for item in version.items:
                splits[item.group].add(item.split)
                used[item.split].add(item.image)
            assert all(len(found) == 1 for found in splits.values())
            groups = {split: {item.group for item in version.items if item.image in used[split]} for split in SPLITS}
            assert not groups["train"] & {item.group for item in version.items if item.split != "train"}
            assert not groups["val"] & {item.group for item in version.of("test")}
        assert all(entry.role == "train" for entry in project.images.labelled() if not entry.label.independent)
        assert ctds.check(project).problems == []


def test_a_pin_against_exposure_is_refused(root, tmp_path):
    with ctds.init(tmp_path) as project:
        add(project, root, range(SPECIMENS), ORIGINALS)
        ctds.split(project)
        trained = project.versions.get().of("train")[0]
    result = run("-C", tmp_path, "ingest", trained.source, "--split", "test", status=1)
    assert "cannot be pinned to test" in result.stderr
    with ctds.Project(tmp_path) as project:
        assert project.images.get(trained.image).role == "train"


def test_a_late_link_marks_the_score_that_it_spoils(root, tmp_path, caplog):
    with ctds.init(tmp_path) as project:
        add(project, root, [1], ORIGINALS, pin="test")
        add(project, root, [3], ORIGINALS, pin="val")
        add(project, root, [0, 5], ORIGINALS, pin="train")
        ctds.split(project)
        name = ctds.retrain(project, steps=1).name
        add(project, root, [1], ["copy"])
        assert project.models.spoiled(name) == ["test"]
        assert f"test score of model {name} is spoiled" in caplog.text
        assert {entry.role for entry in project.images.all() if Path(entry.source).parent.name == "s01"} == {"train"}
        with pytest.raises(ctds.CtdsError, match="ctds split"):
            ctds.retrain(project, steps=1)
