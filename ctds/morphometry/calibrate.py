"""Stating how pixels map to millimetres, and where the electrode is."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from ctds.errors import InputError
from ctds.morphometry.calibration import (
    Calibration,
    Homography,
    Point,
    from_corners,
    from_points,
    from_scale,
    pixel_size,
)
from ctds.records import Record
from ctds.storage.calibrations import (
    PARTS,
    CalibrationScope,
    ImageSize,
    StoredCalibration,
    add_calibration,
    load_calibrations,
    remove_calibrations,
    select_by_image,
)
from ctds.storage.image_lookup import members, named_images
from ctds.storage.images import Entry
from ctds.storage.project import Project

log = logging.getLogger(__name__)

DEFAULT_BOARD_MM = (250.0, 150.0)
"""The paper's specimen."""
_MAX_STRETCH = 1.8  # a board this much out of proportion would be tilted by over 55 degrees
_MAX_LISTED_SIZES = 4


class CalibrationSummary(Calibration):
    """The scale and electrode that were stated for some images."""

    group: str | None
    """None unless they were stated for one group, or for named images of one group."""
    scope: CalibrationScope
    size: ImageSize | None
    """None if format 1 stored them for images of several sizes. They then apply to none."""
    image_count: int
    mm_per_pixel: float | None
    """At the centre of the image."""


class CalibrationResult(Record):
    calibrations: list[CalibrationSummary]
    calibrated_count: int = 0
    """Images for which this call stated a value."""
    kept_count: int = 0
    """Images of the project or group that keep an earlier value, for lack of `overwrite`."""


def calibrate(
    project: Project,
    *,
    scale: float | None = None,
    points: tuple[Point, Point] | None = None,
    distance: float | None = None,
    corners: Sequence[Point] | None = None,
    board: tuple[float, float] | None = None,
    electrode: Point | None = None,
    group: str | None = None,
    images: Sequence[str] = (),
    size: ImageSize | None = None,
    clear: bool = False,
    overwrite: bool = False,
) -> CalibrationResult:
    """State a scale or an electrode position for images of one size, and return all calibrations.

    Millimetres come from one of: `scale`, in mm per pixel; two `points` that lie `distance` mm apart; or the `corners`
    of a `board` of (width, height) mm, from the top left and in order around it.

    The values are for the project, for `group`, or for the images, directories and videos named in `images`. `size`
    selects among several image sizes. If only some images of the project or group have a value, they keep it unless
    `overwrite` is set. `clear` first removes the earlier values.
    """
    if electrode and not all(map(math.isfinite, electrode)):
        raise InputError(f"electrode must be a pixel X,Y, got {electrode}.")
    if board and corners is None:
        raise InputError("--board goes with --corners.")
    to_mm = _build_homography(scale, points, distance, corners, board or DEFAULT_BOARD_MM)
    values = {part: value for part, value in zip(PARTS, (to_mm, electrode), strict=True) if value}
    if not values and not clear:
        if images or size or overwrite:
            raise InputError("--image, --size and --overwrite go with a scale, an electrode or --clear.")
        if group is not None:
            members(project.images.all(), group)
        return CalibrationResult(calibrations=_summarise_calibrations(project))
    scope: CalibrationScope = "images" if images else "project" if group is None else "group"
    pixels = [*(points or ()), *(corners or ()), *([electrode] if electrode else ())]
    with project.transaction():
        selected = _select_images(project, group, images, size)
        for part in PARTS if clear else ():
            remove_calibrations(project.catalogue, part, scope, [image.id for image in selected])
        if not values:
            return CalibrationResult(calibrations=_summarise_calibrations(project))
        earlier = [c for c in load_calibrations(project.catalogue) if c.part in values and c.size]
        pending = selected if overwrite or images else _select_uncalibrated(selected, earlier, scope)
        target_size = _choose_size(pending, pixels)
        image_ids = [image.id for image in pending if (image.width, image.height) == target_size]
        for part, value in values.items():
            add_calibration(project.catalogue, part, value, scope, target_size, image_ids)
    return CalibrationResult(
        calibrations=_summarise_calibrations(project),
        calibrated_count=len(image_ids),
        kept_count=len(selected) - len(pending),
    )


def _select_images(project: Project, group: str | None, names: Sequence[str], size: ImageSize | None) -> list[Entry]:
    """Return the images that all given selectors match. Removed ones count, since they can be restored."""
    project.images.require()
    images = named_images(project, names) if names else [image for image in project.images.everything() if image.group]
    if group is not None:
        images = members(images, group)
    matches = [image for image in images if size is None or (image.width, image.height) == tuple(size)]
    if size and not matches:
        raise InputError(f"no selected image has size {size[0]}x{size[1]}. They have {_describe_sizes(images)}.")
    return matches


def _select_uncalibrated(
    images: list[Entry], earlier: Sequence[StoredCalibration], scope: CalibrationScope
) -> list[Entry]:
    """Return the images with no earlier value of `scope` or narrower, or all of them if that leaves none in use."""
    own_ids = set[str]().union(*(c.image_ids for c in earlier if c.scope in (scope, "images")))
    pending = [image for image in images if image.id not in own_ids]
    if all(image.removed for image in pending):
        pending = images
    if scope == "project" and len(_count_sizes(pending)) > 1:
        group_ids = set[str]().union(*(c.image_ids for c in earlier if c.scope == "group"))
        return [image for image in pending if image.id not in group_ids] or pending
    return pending


def _choose_size(images: Sequence[Entry], pixels: Sequence[Point]) -> ImageSize:
    """Return the only size among `images` that contains all `pixels`, or raise InputError."""
    sizes = list(_count_sizes(images))
    for x, y in pixels:
        sizes = [(width, height) for width, height in sizes if 0 <= x <= width and 0 <= y <= height]
        if not sizes:
            raise InputError(
                f"the point {x:g},{y:g} lies outside the images to calibrate, which have {_describe_sizes(images)}. "
                "Pixels are X,Y from the top left."
            )
    if len(sizes) > 1:
        raise InputError(
            f"a calibration belongs to one image size, and these images have {_describe_sizes(images)}.\n"
            "Name the size on which you measured with --size WxH, or the image with --image NAME."
        )
    return sizes[0]


def _count_sizes(images: Sequence[Entry]) -> Counter[ImageSize]:
    return Counter((image.width, image.height) for image in [i for i in images if not i.removed] or images)


def _describe_sizes(images: Sequence[Entry]) -> str:
    counts = _count_sizes(images)
    listed = [f"{width}x{height}" for (width, height), _ in counts.most_common(_MAX_LISTED_SIZES)]
    return f"size{'s' * (len(counts) > 1)} {', '.join(listed)}{', ...' * (len(counts) > len(listed))}"


def _summarise_calibrations(project: Project) -> list[CalibrationSummary]:
    """Return a summary for each combination of a scale and an electrode that was stated for some image."""
    calibrations = load_calibrations(project.catalogue)
    scales, electrodes = (select_by_image(calibrations, part) for part in PARTS)
    combinations: defaultdict[tuple[StoredCalibration | None, ...], list[Entry]] = defaultdict(list)
    for image in project.images.each() if calibrations else ():
        combinations[scales.get(image.id), electrodes.get(image.id)].append(image)
    combinations.pop((None, None), None)
    used = {calibration for combination in combinations for calibration in combination}
    unused_parts = defaultdict[tuple[object, ...], list[StoredCalibration | None]](lambda: [None, None])
    for calibration in calibrations:
        if calibration not in used and calibration.scope == "project":
            unused_parts[calibration.size, calibration.image_ids][PARTS.index(calibration.part)] = calibration
    combinations |= {tuple(parts): [] for parts in unused_parts.values()}
    summaries = [
        _summarise_combination(scale, electrode, images) for (scale, electrode), images in combinations.items()
    ]
    return sorted(summaries, key=lambda summary: (summary.scope != "project", summary.group or ""))


def _summarise_combination(
    scale: StoredCalibration | None, electrode: StoredCalibration | None, images: Sequence[Entry]
) -> CalibrationSummary:
    narrowest = max(filter(None, (scale, electrode)), key=lambda calibration: calibration.precedence)
    size, groups = (scale or narrowest).size, {image.group for image in images}
    return CalibrationSummary(
        to_mm=scale.value if scale else None,
        electrode=electrode.value if electrode else None,
        group=groups.pop() if narrowest.scope != "project" and len(groups) == 1 else None,
        scope=narrowest.scope,
        size=size,
        image_count=len(images),
        mm_per_pixel=pixel_size(scale.value, (size[0] / 2, size[1] / 2) if size else (0, 0)) if scale else None,
    )


def _build_homography(
    scale: float | None,
    points: tuple[Point, Point] | None,
    distance: float | None,
    corners: Sequence[Point] | None,
    board: tuple[float, float],
) -> Homography | None:
    if sum(option is not None for option in (scale, points, corners)) > 1:
        raise InputError("give only one of --scale, --points and --corners.")
    if (points is None) != (distance is None):
        raise InputError("--points and --distance go together: two pixels, and the millimetres between them.")
    if points is not None and distance is not None:
        return from_points(*points, distance)
    if corners is None:
        return None if scale is None else from_scale(scale)
    to_mm = from_corners(corners, *board)
    stretch = math.dist(*corners[:2]) / math.dist(*corners[1:3]) * board[1] / board[0]
    if max(stretch, 1 / stretch) > _MAX_STRETCH:
        log.warning(
            "These corners do not look like a board %g mm from the first to the second, and %g mm from there to the "
            "third. Check their order, and --board.",
            *board,
        )
    return to_mm
