"""Capture times in file names, metadata and table cells.

A time is the reading of the local clock, in seconds since 1970-01-01 00:00 on that clock. A UTC offset is not applied,
because names and most cameras state none, and one series would be split by hours. Offsets count only relative to each
other, in `align_times`.
"""

import bisect
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from ctds.errors import InputError

if TYPE_CHECKING:
    from ctds.io.pixels import Decoded

_FRACTION = r"(?:[._-]?(?P<f>\d{3}|\d{6}))?"
_NAME_FORMATS = [
    # 2024-03-05 14.30.59, 2024_3_5-14h30m59s, 2024年3月5日14时30分59秒
    r"(?P<Y>(?:19|20)\d\d)[-_.年](?P<m>\d\d?)[-_.月](?P<d>\d\d?)(?:日? ?|[-_T]| at )"
    r"(?P<H>\d\d?)[-_.:h时](?P<M>\d\d)[-_.:m分](?P<S>\d\d)" + _FRACTION + r"(?:\s(?P<p>[AP]M)\b)?",
    # 20240305_143059, 20240305143059123, 2024-03-05_143059, 20240305_14_30_59
    r"(?P<Y>(?:19|20)\d\d)[-_]?(?P<m>\d\d)[-_]?(?P<d>\d\d)[-_T ]?(?P<H>\d\d)[-_]?(?P<M>\d\d)[-_]?(?P<S>\d\d)"
    + _FRACTION,
    # 240305143059
    r"(?P<y>[0-4]\d)(?P<m>\d\d)(?P<d>\d\d)[-_T]?(?P<H>\d\d)(?P<M>\d\d)(?P<S>\d\d)",
]
_NAME_PATTERNS = [re.compile(rf"(?<!\d){name_format}(?!\d)", re.ASCII) for name_format in _NAME_FORMATS]
_FIELDS = {"Y": r"\d{4}", "f": r"\d{1,6}", "s": r"\d{1,12}(?:\.\d+)?"} | dict.fromkeys("ymdHMS", r"\d\d?")
_DATETIME_PATTERNS = [
    re.compile(rf"{date}[ T]+(?P<H>\d\d?):(?P<M>\d\d)(?::(?P<S>\d\d)(?:[.,](?P<f>\d+))?)? ?(?P<z>Z|[+-]\d\d:?\d\d)?")
    for date in (
        r"(?P<Y>\d{4})[-/.:年](?P<m>\d\d?)[-/.:月](?P<d>\d\d?)日?",
        r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<Y>\d{4})",
    )
]
_CLOCK = re.compile(r"(\d{1,6}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
_DURATION = re.compile(r"(-?\d{1,12}(?:\.\d+)?) ?([a-z]*)")
SECONDS_IN = {
    "ms": 1e-3,
    "s": 1.0,
    "sec": 1.0,
    "seconds": 1.0,
    "min": 60.0,
    "minutes": 60.0,
    "h": 3600.0,
    "hours": 3600.0,
}


@dataclass(frozen=True, slots=True)
class CaptureTime:
    seconds: float
    """The reading of the local clock."""
    utc_offset: float | None = None
    """Seconds by which that clock is ahead of UTC, if stated."""


def get_earliest_offset(times: Sequence[CaptureTime]) -> float | None:
    """Return the UTC offset of the earliest of `times` that states one."""
    zoned = [(time.seconds - time.utc_offset, time.utc_offset) for time in times if time.utc_offset is not None]
    return min(zoned)[1] if zoned else None


def align_times(times: Sequence[CaptureTime], utc_offset: float | None = None) -> list[float]:
    """Return `times` on the clock with `utc_offset`, by default the earliest, so that differences are elapsed times.

    A time without an offset takes that of the nearest clock reading with one. If all offsets agree, nothing changes.
    """
    zoned = sorted((time.seconds, time.utc_offset) for time in times if time.utc_offset is not None)
    reference_offset = get_earliest_offset(times) if utc_offset is None else utc_offset
    if reference_offset is None or not zoned:
        return [time.seconds for time in times]

    def get_offset(time: CaptureTime) -> float:
        if time.utc_offset is not None:
            return time.utc_offset
        index = bisect.bisect(zoned, time.seconds, key=lambda pair: pair[0])
        return min(zoned[max(index - 1, 0) : index + 1], key=lambda pair: abs(pair[0] - time.seconds))[1]

    return [time.seconds - (get_offset(time) - reference_offset) for time in times]


def choose_capture_time(file_name: str, decoded: Decoded) -> float | None:
    """Return the seconds of `find_capture_time`."""
    time = find_capture_time(file_name, decoded)
    return time.seconds if time else None


def find_capture_time(file_name: str, decoded: Decoded) -> CaptureTime | None:
    """Return a still image's EXIF DateTimeOriginal, else the time in `file_name`, else its EXIF modification time."""
    if decoded.original_time:
        return decoded.original_time
    seconds = time_in_name(file_name)
    return decoded.modified_time if seconds is None else CaptureTime(seconds)


def time_in_name(name: str, pattern: str | None = None) -> float | None:
    """Return the time in the file name `name`, in seconds, or None.

    Without a `pattern`, the usual year-first formats are found. A pattern is searched anywhere in `name`; it takes
    strptime's %Y %y %m %d %H %M %S %f, and %s for a number of seconds. With no date it gives seconds since midnight.
    """
    if pattern is None:
        matches = (match for regex in _NAME_PATTERNS for match in regex.finditer(PurePosixPath(name).name))
    else:
        matches = (match for match in _compile_pattern(pattern).finditer(name))
    return next((time.seconds for match in matches if (time := _convert_match(match))), None)


def time_in_cell(text: str, unit: str = "s") -> float | None:
    """Return the seconds of `parse_cell_time`."""
    time = parse_cell_time(text, unit)
    return time.seconds if time else None


def parse_cell_time(text: str, unit: str = "s") -> CaptureTime | None:
    """Parse a date with its time, h:mm:ss, or a number of `unit`. Return None for any other `text`, such as 1/2/24."""
    if duration := _DURATION.fullmatch(text.lower()):
        scale = SECONDS_IN.get(duration[2] or unit)
        return None if scale is None else CaptureTime(float(duration[1]) * scale)
    if clock := _CLOCK.fullmatch(text):
        return CaptureTime(int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")))
    return _parse_datetime(text)


def parse_exif_time(timestamp: object, fraction: object, offset: object) -> CaptureTime | None:
    """Parse the three EXIF fields of a time, any of which a camera may omit or fill with blanks."""
    text, digits, zone = (part.strip("\0 ") if isinstance(part, str) else "" for part in (timestamp, fraction, offset))
    text = f"{text}.{digits if digits.isdecimal() else 0}"
    return _parse_datetime(text + zone) or _parse_datetime(text)


def _parse_datetime(text: str) -> CaptureTime | None:
    return next((_convert_match(match) for regex in _DATETIME_PATTERNS if (match := regex.fullmatch(text))), None)


@functools.cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"%(.?)", pattern)
    fields = parts[1::2]
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= set(_FIELDS):
        raise InputError(
            f"The time pattern {pattern!r} needs some of %Y %y %m %d %H %M %S %f %s, each once, as in %d-%m-%Y_%H%M%S."
        )
    body = "".join(f"(?P<{part}>{_FIELDS[part]})" if index % 2 else re.escape(part) for index, part in enumerate(parts))
    return re.compile(body if parts[0] else rf"(?<!\d){body}", re.ASCII)


def _convert_match(match: re.Match[str]) -> CaptureTime | None:
    """Return None if the digits are not a date, such as month 13."""
    fields = {name: text for name, text in match.groupdict().items() if text}
    if "s" in fields:
        return CaptureTime(float(fields["s"]))
    year = 2000 + int(fields["y"]) if "y" in fields else int(fields.get("Y", 1970))
    hour, minute, second = (int(fields.get(name, 0)) for name in "HMS")
    if "p" in fields:
        hour = hour % 12 + (12 if fields["p"] == "PM" else 0)
    try:
        offset = datetime.strptime(fields["z"], "%z").utcoffset() if "z" in fields else None
        reading = datetime(year, int(fields.get("m", 1)), int(fields.get("d", 1)), hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    seconds = reading.timestamp() + float(f"0.{fields.get('f', 0)}")
    return CaptureTime(seconds, offset.total_seconds() if isinstance(offset, timedelta) else None)
