"""The time of each plane of a TIFF stack, from its ImageJ or OME metadata."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from defusedxml import ElementTree

from ctds.io.times import SECONDS_IN

_SECONDS_PER_UNIT = SECONDS_IN | {
    "msec": 1e-3,
    "\N{MICRO SIGN}s": 1e-6,
    "us": 1e-6,
    "ns": 1e-9,
    "hr": 3600.0,
    "d": 86400.0,
}


def read_imagej_times(metadata: Mapping[str, Any], plane_count: int, fps: float | None) -> list[float] | None:
    """Return seconds from the start for each plane, or None if neither `fps` nor the frame interval is known."""
    interval = 1 / fps if fps else _convert_to_seconds(metadata.get("finterval"), metadata.get("tunit", "s"))
    if not interval:
        return None
    # A plain stack calls its frames slices or channels.
    stride = metadata.get("channels", 1) * metadata.get("slices", 1) if metadata.get("frames", 1) > 1 else 1
    return [index // stride * interval for index in range(plane_count)]


def read_ome_times(description: str, plane_count: int, fps: float | None) -> list[float] | None:
    """Return seconds from the start for each plane, or None unless `description` is OME-XML that gives them."""
    with suppress(ElementTree.ParseError, ValueError, KeyError):
        (pixels,) = ElementTree.fromstring(description).iterfind("{*}Image/{*}Pixels")
        sizes = {axis: int(pixels.attrib[f"Size{axis}"]) for axis in "ZT"}
        sizes["C"] = len(pixels.findall("{*}Channel")) or int(pixels.attrib["SizeC"])  # RGB is one channel
        if sizes["T"] < 2 or min(sizes.values()) < 1 or math.prod(sizes.values()) < plane_count:
            return None
        stride = math.prod(sizes[axis] for axis in pixels.attrib["DimensionOrder"][2:].partition("T")[0])
        time_indices = [index // stride % sizes["T"] for index in range(plane_count)]
        plane_times = {
            int(plane.attrib["TheT"]): seconds
            for plane in reversed(pixels.findall("{*}Plane"))
            if (seconds := _convert_to_seconds(plane.get("DeltaT"), plane.get("DeltaTUnit", "s"))) is not None
        }
        if not fps and plane_times.keys() >= set(time_indices):
            return [plane_times[index] - plane_times[0] for index in time_indices]
        increment = _convert_to_seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s"))
        if interval := 1 / fps if fps else increment:
            return [index * interval for index in time_indices]
    return None


def _convert_to_seconds(value: Any, unit: str) -> float | None:
    if value is None or unit not in _SECONDS_PER_UNIT or not math.isfinite(float(value)):
        return None
    return float(value) * _SECONDS_PER_UNIT[unit]
