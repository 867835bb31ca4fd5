"""Generated boards with a trace of known area, seen through a camera that can zoom, shift and crop."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import ctds
from builders import write
from ctds.io.images import encode_png
from ctds.io.masks import encode_mask

WIDTH, HEIGHT = 320, 256
BAR_LEFT, BAR_TOP, BAR_HEIGHT = 110, 118, 20


def render_scene(seed, bar_length, *, zoom=1.0, shift=(0, 0), size=(WIDTH, HEIGHT), texture=8):
    """Return (image, mask) of board `seed` with a dark bar of `bar_length` by `BAR_HEIGHT` pixels before the zoom.

    The board's centre appears at the centre of the image plus `shift`. `texture=0` gives a board with only noise.
    """
    rng = np.random.default_rng(seed)
    board = np.full((HEIGHT, WIDTH), 170.0)
    for sigma in (1.5, 4, 14):
        noise = cv2.GaussianBlur(rng.normal(0, 1, board.shape), (0, 0), sigma)
        board += texture * noise / noise.std()
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[BAR_TOP : BAR_TOP + BAR_HEIGHT, BAR_LEFT : BAR_LEFT + bar_length] = 1
    board[mask > 0] = 40
    offset = np.subtract(size, 1) / 2 + shift - zoom * np.subtract((WIDTH, HEIGHT), 1) / 2
    matrix = np.column_stack([zoom * np.eye(2), offset])
    image = cv2.warpAffine(board, matrix, size, borderMode=cv2.BORDER_REFLECT)
    image += np.random.default_rng([seed, bar_length, *size]).normal(0, 2, image.shape)
    return image.clip(0, 255).astype(np.uint8), cv2.warpAffine(mask, matrix, size, flags=cv2.INTER_NEAREST)


def write_scene(relative_path, image, mask, root="photos"):
    """Write an image below `root` in the working directory, and its mask, if any, below `root`-masks."""
    write(Path(root, relative_path), encode_png(image))
    if mask is not None:
        write(Path(f"{root}-masks", relative_path), encode_mask(mask))


def ingest_scenes(project, root="photos", time_pattern="t%ss", **options):
    """Ingest `root` with a group for each name such as S1, and times from names such as t10s."""
    return ctds.ingest(project, root, labels=f"{root}-masks", group_by=r"(S\d+)", time_pattern=time_pattern, **options)


@pytest.fixture
def empty_project(tmp_path, monkeypatch):
    """A project with one class in `project`, below the working directory."""
    monkeypatch.chdir(tmp_path)
    with ctds.init("project", classes=["trace"]) as project:
        yield project
