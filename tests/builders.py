"""Generated folders and projects for tests."""

import json
from pathlib import Path

import numpy as np
from click.testing import CliRunner

import ctds
from ctds.annotation.oracle import Oracle
from ctds.inference.prepare import exposure, normalise, working_image
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask, read_mask
from ctds.synthetic.specimens import KINDS, grow_specimen
from ctds_cli.main import cli

SIZE = (160, 128)


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_specimens(root, specimens=6, frames=4, size=SIZE, seed=0, empty_share=0.25):
    """`root`/photos/sNN/fNNN.png, and their class-index masks under `root`/masks. Returns the two folders."""
    for number in range(specimens):
        kind = number % len(KINDS)
        film = grow_specimen(np.random.default_rng([seed, number]), KINDS[kind], frames, size, empty_share=empty_share)
        for frame, (image, trace) in enumerate(film):
            name = f"s{number:02d}/f{frame:03d}.png"
            write(root / "photos" / name, encode_png(image))
            write(root / "masks" / name, encode_mask(trace.astype(np.uint8) * (kind + 1)))
    return root / "photos", root / "masks"


def make_project(root, *, labelled=True, **specimens):
    """A project in `root`/project that holds `write_specimens(root, ...)`, a group for each specimen."""
    photos, masks = write_specimens(root, **specimens)
    project = ctds.init(root / "project")
    ctds.ingest(project, photos, labels=masks if labelled else None, group_by="dir")
    return project


def oracle(root):
    """An annotator that answers with the masks of `write_specimens(root)`."""
    return Oracle(lambda task: read_mask(root / "masks" / Path(*Path(task.source).parts[-2:]).with_suffix(".png")))


def prepare(image, spec):
    """A network's input, by the plain steps."""
    working = working_image(image, spec)
    return normalise(working, exposure(working))


def run(*arguments, status=0):
    """Run a command, check its exit status and that it did not crash, and return Click's result."""
    result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_json(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)
