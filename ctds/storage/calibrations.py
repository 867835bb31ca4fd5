"""Stored calibrations, each bound to the images for which it was stated."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from ctds.storage.catalogue import Catalogue

type CalibrationPart = Literal["to_mm", "electrode"]
type CalibrationScope = Literal["project", "group", "images"]
type ImageSize = tuple[int, int]
"""Width and height in pixels."""

PARTS: tuple[CalibrationPart, ...] = ("to_mm", "electrode")
SCOPES: tuple[CalibrationScope, ...] = ("project", "group", "images")
"""In ascending precedence."""


@dataclass(frozen=True, slots=True)
class StoredCalibration:
    number: int
    part: CalibrationPart
    value: Any = field(compare=False)
    """A 3x3 homography or an (x, y) pixel, as lists."""
    scope: CalibrationScope
    size: ImageSize | None
    """None if format 1 stored it for images of several sizes."""
    image_ids: frozenset[str] = field(compare=False)

    @property
    def precedence(self) -> int:
        return SCOPES.index(self.scope)


def load_calibrations(catalogue: Catalogue) -> list[StoredCalibration]:
    """Return all calibrations by ascending precedence, then age."""
    image_ids = defaultdict(list)
    for number, image_id in catalogue.rows("SELECT calibration, image FROM calibrated_images"):
        image_ids[number].append(image_id)
    calibrations = [
        StoredCalibration(
            number, part, json.loads(value), scope, width and (width, height), frozenset(image_ids[number])
        )
        for number, part, value, scope, width, height in catalogue.rows(
            "SELECT number, part, value, scope, width, height FROM calibrations ORDER BY number"
        )
    ]
    return sorted(calibrations, key=lambda calibration: calibration.precedence)


def select_by_image(calibrations: Iterable[StoredCalibration], part: CalibrationPart) -> dict[str, StoredCalibration]:
    """Map each image id to the last of `calibrations` that states `part` for it."""
    return {
        image_id: calibration
        for calibration in calibrations
        if calibration.part == part
        for image_id in calibration.image_ids
    }


def add_calibration(
    catalogue: Catalogue,
    part: CalibrationPart,
    value: object,
    scope: CalibrationScope,
    size: ImageSize,
    image_ids: Collection[str],
) -> None:
    """Store a calibration in place of those that `remove_calibrations` removes."""
    with catalogue.transaction():
        remove_calibrations(catalogue, part, scope, image_ids)
        row = {"part": part, "value": json.dumps(value), "scope": scope, "width": size[0], "height": size[1]}
        number = catalogue.insert("calibrations", row)
        catalogue.write_many(
            "INSERT INTO calibrated_images VALUES (?, ?)", ((number, id_) for id_ in sorted(image_ids))
        )


def remove_calibrations(
    catalogue: Catalogue, part: CalibrationPart, scope: CalibrationScope, image_ids: Collection[str]
) -> None:
    """Unbind `image_ids` from calibrations of `scope` and from those of named images. Delete any left unused."""
    with catalogue.transaction():
        catalogue.write(
            "DELETE FROM calibrated_images WHERE image IN (SELECT value FROM json_each(?)) AND calibration IN "
            "(SELECT number FROM calibrations WHERE part = ? AND scope IN (?, 'images'))",
            json.dumps(list(image_ids)),
            part,
            scope,
        )
        catalogue.write(
            "DELETE FROM calibrations WHERE part = ? AND scope IN (?, 'images') "
            "AND NOT EXISTS (SELECT 1 FROM calibrated_images WHERE calibration = number)",
            part,
            scope,
        )
