"""Times from the date and time columns of a metadata table."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta

from ctds.io.sheet_headings import SECONDS_PER_UNIT
from ctds.io.times import CaptureTime, align_times, parse_cell_time, time_in_cell, time_in_name

_DURATION = re.compile(r"(-?\d{1,12}(?:\.\d+)?) ?([^\W\d]*)")
_COMPOUND_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([^\W\d]+) ?")
_EXCEL_SERIAL_DATE = re.compile(r"[45]\d{4}\.\d{5,}")
_EXCEL_SERIAL_DAY = re.compile(r"[45]\d{4}")
_EXCEL_EPOCH = date(1899, 12, 30)
_DATE_AND_CLOCK = re.compile(
    r"(?:(?P<date>.+?)(?:(?<=日) *|[ ,]+|(?<=\d)t))??(?P<prefix>上午|下午)? ?"
    r"(?P<hour>\d{1,6})[:时点](?P<minute>\d\d?)(?:[:分](?P<second>\d\d?(?:[.,]\d+)?)?秒?)? ?"
    r"(?P<suffix>[ap]\.?m\.?|上午|下午)? ?(?P<zone>z|utc|[+-]\d\d:?\d\d)?"
)
_NUMERIC_DATE = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)")
_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y:%m:%d", "%Y年%m月%d日", "%Y%m%d", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)


def parse_times(time_cells: Mapping[int, str], date_cells: Mapping[int, str], unit: str) -> dict[int, float]:
    """Return seconds for each row of `time_cells` that is unambiguous. Both mappings are by row number.

    A time of day takes its date from its own cell, or else from the nearest entry of `date_cells` at or above its
    row. `unit` is the heading's: the unit of bare numbers, or a format such as `mm:ss`.
    """
    texts = {row_number: _normalise_text(cell) for row_number, cell in time_cells.items()}
    clocks = {row_number: match for row_number, text in texts.items() if (match := _DATE_AND_CLOCK.fullmatch(text))}
    date_texts, current_date = {}, ""
    for row_number in sorted(texts.keys() | date_cells.keys()):
        current_date = date_cells.get(row_number, current_date).removesuffix(" 00:00:00")
        if row_number in clocks:
            date_texts[row_number] = clocks[row_number]["date"] or current_date
        elif row_number in texts and not _DURATION.fullmatch(texts[row_number]):
            date_texts[row_number] = texts[row_number]
    dates = parse_dates(date_texts)

    times: dict[int, float | None] = {}
    clock_times: dict[int, CaptureTime] = {}
    for row_number, text in texts.items():
        day = dates.get(row_number)
        if row_number in clocks and (day or not date_texts[row_number]):
            if clock_time := _convert_clock(clocks[row_number], day, unit):
                clock_times[row_number] = clock_time
        elif day:
            times[row_number] = convert_date(day)
        else:  # a timestamp as cameras and EXIF write it, or else a duration
            timestamp = None if unit in SECONDS_PER_UNIT else time_in_name(text.upper())
            times[row_number] = timestamp or _parse_duration(text, unit)
    times.update(zip(clock_times, align_times(list(clock_times.values())), strict=True))
    return {row_number: seconds for row_number in texts if (seconds := times.get(row_number)) is not None}


def parse_dates(cells: Mapping[int, str]) -> dict[int, date]:
    """Return the date in each cell that has one. `3/5/2024` is read only if another cell shows which is the day."""
    texts = {row_number: _normalise_text(cell) for row_number, cell in cells.items()}
    distinct_texts = set(texts.values())
    fields = [match.groups() for text in distinct_texts if (match := _NUMERIC_DATE.fullmatch(text))]
    is_day_first, is_month_first = (any(int(parts[index]) > 12 for parts in fields) for index in (0, 1))

    def parse_date(text: str) -> date | None:
        if _EXCEL_SERIAL_DAY.fullmatch(text):  # a date that lost its format
            return _EXCEL_EPOCH + timedelta(days=int(text))
        formats = list(_DATE_FORMATS)
        if (match := _NUMERIC_DATE.fullmatch(text)) and len(match[3]) == 4:
            separator = text[len(match[1])]
            if is_day_first != is_month_first or int(match[1]) == int(match[2]):
                formats.insert(0, separator.join(("%m", "%d", "%Y") if is_month_first else ("%d", "%m", "%Y")))
        for date_format in formats:
            with suppress(ValueError):
                return date.strptime(text, date_format)
        return None

    dates = {text: parse_date(text) for text in distinct_texts}
    return {row_number: day for row_number, text in texts.items() if (day := dates.get(text))}


def convert_date(day: date) -> float | None:
    """Return the start of `day` in POSIX seconds."""
    return time_in_cell(f"{day} 00:00:00")


def _normalise_text(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).lower().split())


def _convert_clock(clock: re.Match[str], day: date | None, unit: str) -> CaptureTime | None:
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), clock["second"]
    if half_day := clock["prefix"] or clock["suffix"]:
        hour = hour % 12 + (12 if half_day[0] in "p下" else 0)
    elif second is None and re.fullmatch(r"(?:m+|min|分):(?:s+|sec|秒)", unit):
        return CaptureTime(hour * 60.0 + minute)
    elif second is None and day is None and not re.fullmatch(r"(?:h+|时):(?:m+|min|分)", unit):
        return None  # either hours and minutes, or minutes and seconds
    whole_second, _, fraction = (second or "0").replace(",", ".").partition(".")
    clock_text = f"{hour}:{minute:02}:{int(whole_second):02}.{fraction or 0}"
    zone = (clock["zone"] or "").replace("utc", "z").upper()
    return parse_cell_time(f"{day} {clock_text}{zone}" if day else clock_text)


def _parse_duration(text: str, unit: str) -> float | None:
    """Return the seconds in `90`, `90 min` or `1h30min`. A bare number is in `unit`, or in seconds if that is empty."""
    if not unit and _EXCEL_SERIAL_DATE.fullmatch(text):  # either a date that lost its format, or seconds
        return None
    if match := _DURATION.fullmatch(text):
        parts = [(match[1], match[2] or unit or "s")]
    elif not _COMPOUND_DURATION.sub("", text):
        parts = _COMPOUND_DURATION.findall(text)
    else:
        return None
    if any(part_unit not in SECONDS_PER_UNIT for _, part_unit in parts):
        return None
    return sum(float(amount) * SECONDS_PER_UNIT[part_unit] for amount, part_unit in parts)
