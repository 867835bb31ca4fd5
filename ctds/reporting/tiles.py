"""Photographs at a size for the page, with a mask as a layer that can be switched off."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
import PIL.Image

from ctds.arrays import IGNORE, Image, Mask, foreground
from ctds.io.images import encode_jpeg
from ctds.io.masks import PALETTE

SIDE = 720
ERROR_COLOURS = {"found": (86, 180, 233), "missed": (240, 228, 66), "false alarm": (213, 94, 0)}
_VEIL = (40, 40, 40, 130)  # mutes the paper, whose browns lie near the colours of the errors
_IGNORED = (*PALETTE[IGNORE], 200)
_LEAST_WINDOW = 96  # pixels of height


@dataclass(frozen=True, slots=True)
class Tile:
    title: str
    photo: bytes
    """JPEG."""
    layer: bytes | None = None
    """A PNG of the same size, to lie on top."""
    source: str = ""
    note: str = ""


def photo(image: Image) -> bytes:
    size = _fitted(image.shape)
    blend = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    return encode_jpeg(cast(Image, cv2.resize(image, size, interpolation=blend)), 85)


def label_layer(label: Mask) -> bytes:
    return _layer(label, [(0, 0, 0, 0), *((*colour, 230) for colour in PALETTE[1:IGNORE])])


def error_layer(label: Mask, predicted: Mask) -> bytes:
    """Trace of any class against background, in `ERROR_COLOURS`."""
    truth, seen = foreground(label), foreground(predicted)
    kinds = np.select([label == IGNORE, truth & seen, truth, seen], np.array([IGNORE, 1, 2, 3], np.uint8))
    return _layer(kinds.astype(np.uint8), [_VEIL, *((*colour, 255) for colour in ERROR_COLOURS.values())])


def window(*masks: Mask) -> tuple[slice, slice]:
    """A part of the image, 4:3 where it fits, that holds every trace of the masks."""
    left, top, width, height = cv2.boundingRect(np.any([foreground(mask) for mask in masks], axis=0).astype(np.uint8))
    if not width:
        return slice(None), slice(None)
    tall = max(1.2 * height, 0.9 * width, _LEAST_WINDOW)

    def span(centre: float, length: float, limit: int) -> slice:
        start = round(max(min(centre - length / 2, limit - length), 0))
        return slice(start, start + round(length))

    rows, columns = masks[0].shape
    return span(top + height / 2, tall, rows), span(left + width / 2, tall * 4 / 3, columns)


def _fitted(shape: Sequence[int]) -> tuple[int, int]:
    scale = SIDE / max(shape[:2])
    return max(round(shape[1] * scale), 1), max(round(shape[0] * scale), 1)


def _layer(mask: Mask, colours: Sequence[tuple[int, int, int, int]]) -> bytes:
    size = _fitted(mask.shape)
    scale = size[0] / mask.shape[1]
    if scale >= 1:
        fitted = np.asarray(cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    else:
        # An index takes a pixel with as little of it as a hairline covers, so that no thin branch vanishes.
        fitted, best = np.zeros(size[::-1], np.uint8), np.full(size[::-1], 255 * scale / 2)
        for index in np.unique(mask[mask != 0]):
            cover = cv2.resize((mask == index) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
            fitted[cover >= best] = index
            best = np.maximum(best, cover)
    palette = np.zeros((256, 4), np.uint8)
    palette[: len(colours)], palette[IGNORE] = colours, _IGNORED
    picture, file = PIL.Image.fromarray(fitted), io.BytesIO()
    picture.putpalette(palette.tobytes(), "RGBA")
    picture.save(file, "PNG")
    return file.getvalue()
