"""The `result` list of a Label Studio annotation, as a mask."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import PIL.Image
from pydantic import AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from ctds.arrays import Binary, Mask
from ctds.errors import InputError
from ctds.label_formats.brush import OPAQUE, decode_brush
from ctds.label_formats.shapes import rasterise_polygon

REGION_TYPES = ("brushlabels", "bitmasklabels", "polygonlabels")
"""Results of any other `type`, such as choices, boxes and key points, paint nothing."""

# A vertex may lie outside the image, but rasterising takes memory in proportion to the outline's length.
_Percent = Annotated[float, Field(ge=-100, le=200)]
_MAX_VERTICES = 100_000


class _Region(BaseModel):
    original_width: int | None = None
    original_height: int | None = None
    origin: str | None = None


class _Brush(_Region):
    type: Literal["brushlabels"]
    names: list[str] = Field(min_length=1, validation_alias=AliasPath("value", "brushlabels"))
    rle: list[Any] = Field(validation_alias=AliasPath("value", "rle"))

    def pixels(self, width: int, height: int) -> Binary:
        return decode_brush(self.rle, width, height)


class _Bitmask(_Region):
    type: Literal["bitmasklabels"]
    names: list[str] = Field(min_length=1, validation_alias=AliasPath("value", "bitmasklabels"))
    url: str = Field(validation_alias=AliasPath("value", "imageDataURL"))

    def pixels(self, width: int, height: int) -> Binary:
        try:
            with PIL.Image.open(io.BytesIO(base64.b64decode(self.url.partition(",")[2])), formats=["PNG"]) as file:
                _check_size(file.size, width, height)
                return np.asarray(file.convert("RGBA").getchannel("A")) >= OPAQUE
        except OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError:
            raise InputError("a bitmask region is damaged: it does not hold a PNG") from None


class _Polygon(_Region):
    type: Literal["polygonlabels"]
    names: list[str] = Field(min_length=1, validation_alias=AliasPath("value", "polygonlabels"))
    points: list[tuple[_Percent, _Percent]] = Field(
        max_length=_MAX_VERTICES, validation_alias=AliasPath("value", "points")
    )

    def pixels(self, width: int, height: int) -> Binary:
        pixels = np.zeros((height, width), bool)
        vertices = np.reshape(self.points, (-1, 2)) * (width / 100, height / 100)
        rasterise_polygon(vertices, width, height).fill(pixels, True)
        return pixels


_REGIONS = TypeAdapter(list[Annotated[_Brush | _Bitmask | _Polygon, Field(discriminator="type")]])


def read_regions(results: Sequence[Any], width: int, height: int) -> Iterator[tuple[str, Binary]]:
    """Each region's class name and pixels, in the order to paint them.

    Where regions overlap, one that a person drew or changed covers an untouched pre-label, and a later one an earlier.
    """
    try:
        regions = _REGIONS.validate_python(
            [result for result in results if not isinstance(result, dict) or result.get("type") in REGION_TYPES]
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"a region is damaged ({'.'.join(map(str, first['loc'][1:]))}: {first['msg']})") from None
    for region in sorted(regions, key=lambda region: region.origin != "prediction"):
        # Polygons are in percent, so they fit a resized copy as well. Pixels do not.
        if not isinstance(region, _Polygon):
            _check_size((region.original_width or width, region.original_height or height), width, height)
        yield region.names[0], region.pixels(width, height)


def results_to_mask(results: Sequence[Any], classes: Sequence[str], width: int, height: int) -> Mask:
    """Paint the regions with their 1-based index in `classes`, whose names match in any letter case."""
    indices = {name.casefold(): index for index, name in enumerate(classes, 1)}
    mask = np.zeros((height, width), np.uint8)
    for name, pixels in read_regions(results, width, height):
        if name.casefold() not in indices:
            raise InputError(f"a region has the class {name!r}, which is none of {', '.join(classes)}")
        np.copyto(mask, indices[name.casefold()], where=pixels)
    return mask


def _check_size(drawn: tuple[int, int], width: int, height: int) -> None:
    if drawn != (width, height):
        raise InputError(f"a region was drawn at {drawn[0]}x{drawn[1]} pixels, but the image is {width}x{height}")
