"""The labelled projects on which selection and the audit are measured."""

from pathlib import Path

import numpy as np

import ctds
from ctds.io import atomic
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask
from ctds.synthetic.specimens import KINDS, grow_specimen

POOLS = ("generated", "bsdata", "magnetic-tile", "crackforest")


def generate(folder: Path, seed: int, specimens: int, frames: int, size: tuple[int, int], empty: float) -> None:
    """Films in `folder`/images and their masks in `folder`/masks. Each begins with about the `empty` share empty."""
    for number in range(specimens):
        rng, kind = np.random.default_rng([seed, number]), number % len(KINDS)
        film = grow_specimen(rng, KINDS[kind], frames, size, empty_share=empty * rng.uniform(0.6, 1.4))
        for frame, (image, trace) in enumerate(film):
            name = f"s{number:02d}/f{frame:03d}.png"
            atomic.write_bytes(folder / "images" / name, encode_png(image))
            atomic.write_bytes(folder / "masks" / name, encode_mask(trace * np.uint8(kind + 1)))


def open_pool(name: str, data: Path, work: Path) -> ctds.Project:
    """The pool as a project in `work`, made on first use. The public sets have one class, so no path gives a hint."""
    root = work / name
    if ctds.Project.locate(root) == root.resolve():
        project = ctds.Project(root)
        if project.images.labelled():
            return project
    else:
        project = ctds.init(root) if name == "generated" else ctds.init(root, classes=["defect"])
    source = data / name
    if name == "generated":
        generate(root, seed=1, specimens=24, frames=16, size=(320, 256), empty=0.6)
        ctds.ingest(project, root / "images", labels=root / "masks", group_by="dir")
    elif name == "bsdata":
        options = {"rename": {"*": "defect"}, "missing_empty": True, "group_by": r"_(\d{6}_\d{3})_crop"}
        ctds.ingest(project, source / "images", labels=source / "labelme", **options)
    elif name == "magnetic-tile":
        rows = (line.split(",") for line in (source / "sheet.csv").read_text(encoding="utf-8").splitlines())
        atomic.write_bytes(root / "groups.csv", "\n".join(f"{row[0]},{row[2]}" for row in rows).encode())
        ctds.ingest(project, source, labels=source, sheet=root / "groups.csv")
    else:
        for part in ("train", "test"):
            ctds.ingest(project, source / part / "images", labels=source / part / "masks")
    return project
