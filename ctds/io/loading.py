"""The one way from stored files to the pixels that people and networks see."""

import hashlib
import math
from collections.abc import Sequence

import cv2
import numpy as np

from ctds.arrays import IGNORE, Image, Mask
from ctds.errors import InputError, reading
from ctds.imaging.ahe import enhance
from ctds.io.depth import BitDepth
from ctds.io.images import decode_raw_image
from ctds.io.masks import read_mask
from ctds.io.pixels import choose_image_depth, render_image
from ctds.records import Ahe, Example, Picture

_RELINK = "Run `ctds ingest --link` on the folder where it lies now, or drop it with `ctds remove`."


def read_picture(picture: Picture) -> bytes:
    """The picture's file. A linked one that has changed is refused."""
    with reading(picture.path, f"\nIt is linked, not copied. {_RELINK}" if picture.digest else ""):
        data = picture.path.read_bytes()
    if picture.digest and hashlib.sha256(data).hexdigest() != picture.digest:
        raise InputError(f"{picture.path} has changed since it was linked.\n{_RELINK}")
    return data


def load_image(picture: Picture, ahe: Ahe | None = None) -> Image:
    """The picture's pixels, enhanced if `ahe` is given and the file is not enhanced already."""
    raw = decode_raw_image(read_picture(picture), str(picture.path))
    depth = BitDepth(picture.bits) if picture.bits else choose_image_depth(raw, str(picture.path), None)
    image = render_image(raw, depth).image
    return image if ahe is None or picture.enhanced else enhance(image, ahe)


def same_shape(one: Sequence[int], other: Sequence[int]) -> bool:
    """Whether two (height, width) differ in scale only. An exclusion says nothing of another camera's frames."""
    return math.isclose(one[0] * other[1], one[1] * other[0], rel_tol=0.02)


def apply_exclusion(mask: Mask, picture: Picture) -> Mask:
    """The mask with `IGNORE` wherever the picture's exclusion is set. The mask that was passed stays as it is."""
    if picture.exclusion is None:
        return mask
    excluded = read_mask(picture.exclusion)
    if not same_shape(excluded.shape, mask.shape):
        return mask
    if excluded.shape != mask.shape:
        excluded = np.asarray(cv2.resize(excluded, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8)
    return np.where(excluded != 0, np.uint8(IGNORE), mask)


def load_label(example: Example) -> Mask:
    """The example's label, with its exclusion as `IGNORE`."""
    return apply_exclusion(read_mask(example.mask), example.picture)
