"""From a raw image to a network's input: resize, equalise, then normalise. Training and prediction share each step."""

from pathlib import Path
from typing import cast

import cv2
import numpy as np
from pydantic import Field, ValidationError

from ctds.arrays import Floats, Image
from ctds.errors import ProjectError
from ctds.imaging.ahe import enhance
from ctds.records import Ahe, Record

SPEC_FILE = "segmenter.json"
CHANNELS = 3
"""Every network takes RGB. A grey image is repeated."""

DARK = 0.1
"""Added to the relative brightness before its logarithm, so that the noise in black regions stays small."""


class SegmenterSpec(Record):
    """All that decides a segmenter's masks, beside its weights."""

    arch: str = "hsp-unet"
    classes: tuple[str, ...]
    ahe: Ahe = Field(default=Ahe(), description="The equalisation that the network sees, at the working size.")
    scale: float = Field(default=1.0, gt=0, description="The working size, as a share of the image's size.")
    resize: int | None = Field(default=None, ge=1, description="A square working size, in place of `scale`.")
    threshold: float = Field(default=0.5, gt=0, lt=1, description="The probability above which a pixel is trace.")
    min_peak: float = Field(default=0.0, ge=0, lt=1, description="A component must reach this probability somewhere.")
    min_area: int = Field(default=0, ge=0, description="A component must cover this many of the image's pixels.")


def read_spec(folder: Path) -> SegmenterSpec:
    try:
        return SegmenterSpec.model_validate_json((folder / SPEC_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise ProjectError(f"{folder / SPEC_FILE} is missing or damaged. Run `ctds retrain`.") from error


def working_size(width: int, height: int, spec: SegmenterSpec) -> tuple[int, int]:
    """The (width, height) at which the network sees an image of this size."""
    if spec.resize is not None:
        return spec.resize, spec.resize
    return max(1, round(width * spec.scale)), max(1, round(height * spec.scale))


def working_image(image: Image, spec: SegmenterSpec, *, enhanced: bool = False) -> Image:
    """Resize to the working size, then equalise unless the file already went through AHE."""
    height, width = image.shape[:2]
    size = working_size(width, height, spec)
    if size != (width, height):
        image = cast(Image, cv2.resize(image, size, interpolation=cv2.INTER_AREA))
    return image if enhanced else enhance(image, spec.ahe)


def exposure(image: Image) -> Floats:
    """The mean of each colour of a whole working image, (3,). Its tiles and crops are all normalised by this."""
    means = cv2.mean(image)
    return np.maximum(np.array(means[:1] * CHANNELS if image.ndim == 2 else means[:CHANNELS], np.float32), 1)


def normalise(image: Image, means: Floats) -> Floats:
    """The network's input, (3, H, W): log(pixel / mean + DARK).

    Exposure and white balance cancel, uneven light becomes an offset, and faint texture stays faint.
    """
    tables = np.log(np.arange(256, dtype=np.float32) / means[:, None] + np.float32(DARK))
    planes = [image] * CHANNELS if image.ndim == 2 else cv2.split(image)
    result = np.empty((CHANNELS, *image.shape[:2]), np.float32)
    for plane, table, out in zip(planes, tables, result, strict=True):
        cv2.LUT(plane, table, out)
    return result
