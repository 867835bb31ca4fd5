from pathlib import Path

import pytest

import ctds
from builders import write
from ctds.io.images import decode_image
from ctds.io.masks import read_mask


def test_the_demo_runs_three_rounds_and_reports_them(tmp_path):
    result = ctds.demo(tmp_path, minutes=0.02, frames=6, size=(160, 128))
    labels = [each.labels for each in result.rounds]
    assert len(labels) == 3 and labels[0] < labels[1] < labels[2]
    assert decode_image((tmp_path / "contact-sheet.png").read_bytes(), "").image.shape[1] > 5 * 160
    page = Path(result.report).read_text(encoding="utf-8")
    assert all(words in page for words in ("generated data", "simulated annotator", "Chart: growth", "The audit of"))
    with ctds.Project(tmp_path) as project:
        for source in result.slips:
            entry = project.images.find(source)
            truth = read_mask((tmp_path / "true-masks" / entry.relative).with_suffix(".png"))
            assert (read_mask(project.store.mask(entry.label.mask)) != truth).any()
        assert result.slips and not {project.images.find(source).id for source in result.slips} & {
            item.image for item in project.versions.get().items
        }
        assert {label.origin for label in project.labels.history()} == {"simulated"}
        assert ctds.check(project).ok
    with pytest.raises(ctds.CtdsError, match="not empty"):
        ctds.demo(tmp_path, overwrite=True)


@pytest.mark.parametrize(("overwrite", "message"), [(False, "--overwrite"), (True, "would be mixed")])
def test_the_demo_keeps_clear_of_a_users_photographs(tmp_path, overwrite, message):
    photograph = write(tmp_path / "photos/mine.jpg", b"mine")
    with pytest.raises(ctds.CtdsError, match=message):
        ctds.demo(tmp_path, overwrite=overwrite)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [photograph]
