"""Composing the shapes of one image into its label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ctds.arrays import IGNORE, Mask
from ctds.errors import InputError
from ctds.label_formats.label import ClassIndices, Label, LabelStatus, LabelValue, ShapeType
from ctds.label_formats.shapes import Patch, dilate_patch


@dataclass(frozen=True, slots=True)
class LineConfig:
    """No label format records the width of a line or the size of a point."""

    radius_px: int = 1
    """Pixels this near to a line's centre take its class."""
    ignore_radius_px: int = 5
    """Pixels this near to a line or a point are not known to be background. LabelMe draws both to this radius."""


LINE_CONFIG = LineConfig()


class Shape(NamedTuple):
    type: ShapeType
    value: LabelValue
    rasterise: Callable[[int, int], Patch]
    """Takes the image's width and height. A line or a point is one pixel wide."""


def compose_mask(
    shapes: Sequence[Shape], width: int, height: int, indices: ClassIndices, config: LineConfig = LINE_CONFIG
) -> Mask:
    """Return the mask of `shapes`. Boxes and points lie below all outlines, and a later outline covers an earlier."""
    mask = np.zeros((height, width), np.uint8)
    for shape in shapes:
        if shape.type in (ShapeType.BOX, ShapeType.POINT, ShapeType.LINE) and indices.get(shape.value) != 0:
            patch = shape.rasterise(width, height)
            if shape.type is not ShapeType.BOX:
                patch = dilate_patch(patch, config.ignore_radius_px, width, height)
            patch.fill(mask, IGNORE)

    outlines = [shape for shape in shapes if shape.type.has_outline]
    is_inside = not outlines
    for shape in outlines:
        patch = shape.rasterise(width, height)
        is_inside = is_inside or shape.type is ShapeType.MASK or bool(patch.pixels.any())
        if shape.type is ShapeType.LINE:
            patch = dilate_patch(patch, config.radius_px, width, height)
        patch.fill(mask, indices[shape.value])
    if not is_inside:
        raise InputError(f"all its shapes lie outside the image of {width}x{height} pixels")
    return mask


def make_shape_label(
    file: Path,
    shapes: Sequence[Shape],
    *,
    image_paths: tuple[str, ...] = (),
    size: tuple[int, int] | None = None,
    is_per_image: bool,
    is_empty_stated: bool,
    is_prediction: bool = False,
) -> Label:
    """Return the label of `shapes`. `is_empty_stated` says that the format uses no shapes to mean no trace."""
    values = frozenset(shape.value for shape in shapes if shape.type.has_outline)
    if shapes:
        status = LabelStatus.ANNOTATED if values else LabelStatus.NO_OUTLINE
    else:
        status = LabelStatus.ANNOTATED if is_empty_stated else LabelStatus.UNANNOTATED
    return Label(
        file,
        status,
        image_paths,
        is_per_image,
        values,
        box_values=frozenset(shape.value for shape in shapes if not shape.type.has_outline),
        rasterise=partial(compose_mask, shapes) if status is LabelStatus.ANNOTATED else None,
        size=size,
        shape_types=tuple(shape.type for shape in shapes),
        is_prediction=is_prediction,
    )
