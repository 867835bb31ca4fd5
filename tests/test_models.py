import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import ctds
from builders import run, run_json
from ctds.inference.gradcam import grad_cam
from ctds.inference.segmenter import Segmenter
from ctds.io.images import encode_jpeg, encode_png
from ctds.io.masks import read_mask
from ctds.models.registry import build
from ctds.records import Ahe
from ctds.synthetic.specimens import grow_specimen
from trained_project import project as project

EXAMPLE = Path(__file__).parents[1] / "examples" / "predict_onnx.py"


def add_model(project, network=None, **settings):
    """The trained model again, with other settings or another network."""
    trained = Segmenter.load(project.models.folder("m1"))
    changed = Segmenter(trained.spec.model_copy(update=settings), network or trained.network)
    return project.models.add(project.models.card("m1"), changed.save)


def specimen(kind, size, colour=True):
    return list(grow_specimen(np.random.default_rng(99), kind, 1, size, colour))[-1]


def test_a_worse_model_shows_in_the_comparison_and_is_rolled_back(project):
    add_model(project, build("hsp-unet", 2))
    assert run_json("models")["current"] == "m2"
    first, second = run_json("models", "compare")["models"]
    assert first["scores"]["dice"] == pytest.approx(project.models.card("m1").val.dice)
    assert first["scores"]["dice"] > second["scores"]["dice"]
    assert "m2" in run("models", "compare", "m2", "m1").output
    assert run_json("models", "use", "m1")["previous"] == "m2"
    assert "* m1" in run("models").output
    assert run_json("predict", "photos/s00/f000.png", "--out", "out")["model"] == "m1"
    assert "ctds models" in run("models", "use", "m3", status=1).output


def test_listing_models_does_not_load_torch(project):
    code = "import ctds, sys; ctds.list_models(ctds.Project('.')); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "settings", [{}, {"ahe": Ahe(), "scale": 0.7, "threshold": 0.3, "min_peak": 0.6, "min_area": 30}, {"resize": 128}]
)
def test_the_onnx_example_agrees_with_predict(project, settings):
    add_model(project, **settings)
    run_json("models", "export", "robot/模型.onnx")
    Path("colour.jpg").write_bytes(encode_jpeg(specimen("clustered", (203, 157))[0], 90))
    Path("grey.png").write_bytes(encode_png(specimen("dendritic", (161, 230), colour=False)[0]))
    run_json("predict", "colour.jpg", "grey.png", "--out", "out")
    for name in "colour.jpg", "grey.png":
        runpy.run_path(str(EXAMPLE))["main"]("robot/模型.onnx", name, "example.png")
        ours, theirs = read_mask(Path("out", name).with_suffix(".png")), read_mask(Path("example.png"))
        assert (ours > 0).mean() > 0.002
        assert (ours == theirs).mean() >= 0.999


def test_an_export_needs_the_onnx_suffix(project):
    assert "m1.onnx" in run("models", "export", "ctds.toml", status=1).output


def test_grad_cam_is_hot_on_the_trace(project):
    image, trace = specimen("clustered", (150, 111))
    heat = grad_cam(Segmenter.load(project.models.folder("m1")), image)
    assert heat.shape == trace.shape
    assert 0 <= heat.min() < heat.max() <= 1
    assert heat[trace].mean() > 3 * heat[~trace].mean()
    (file,) = ctds.grad_cam(project, "photos/s01/f002.png", "figures").files
    with PIL.Image.open(file) as picture:
        assert (file, picture.size) == ("figures/grad-cam/f002.jpg", (96, 80))


def test_a_foreign_sidecar_stops_the_export_before_the_graph_is_written(project):
    Path("robot.onnx.json").write_bytes(b"mine")
    assert "--overwrite" in run("models", "export", "robot.onnx", status=1).output
    assert not Path("robot.onnx").exists()
    assert Path("robot.onnx.json").read_bytes() == b"mine"
