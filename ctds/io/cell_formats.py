"""The text of a spreadsheet cell: number formats of workbooks, and regional spellings of numbers."""

import re
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from decimal import Decimal

# One token of an ECMA-376 number format: quoted or escaped text, a colour or locale, spacing, or a single character.
_FORMAT_TOKEN = re.compile(r'"[^"]*"|\\.|\[[^]]*]|[_*].|General|.', re.IGNORECASE)
_UNIT = r"((?:[eE][+-]?\d+)?(?: ?[^\d\s,;.]{1,4})?)"
_DECIMAL_COMMA = re.compile(r"([+-]?(?:\d+|\d{1,3}(?:[. ']\d{3})+)),(\d+)" + _UNIT)
_DECIMAL_POINT = re.compile(r"([+-]?\d{1,3}(?:[, ']\d{3})+)\.(\d+)" + _UNIT)
_SPACED_INTEGER = re.compile(r"[+-]?[1-9]\d{0,2}(?:[\xa0\u202f]\d{3})+")
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?" + _UNIT)
_THOUSANDS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}(?!\d)")
# Full-width digits and points, the typographic minus and no-break spaces.
_TO_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF0D, 0xFF1A)} | {0x2212: "-", 0xA0: " ", 0x202F: " "}


def format_cell(value: object, number_format: str | None) -> str:
    """Return an openpyxl cell value as Excel shows it, except that nothing is rounded and dates are ISO 8601."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _format_number(value, number_format or "General")
        case datetime() if value.time() == time() and "h" not in (number_format or "").lower():
            return str(value.date())
        case timedelta() if value >= timedelta():
            minutes, seconds = divmod(value.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").removesuffix(".")
        case _:
            return str(value)


def _format_number(value: float, number_format: str) -> str:
    """Apply the zero padding, percent sign and literal text of the first section of `number_format`."""
    plain_text = f"{value:.15g}"
    tokens = _FORMAT_TOKEN.findall(number_format)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    if number_format == "General" or not {"E", "e", "/", "@"}.isdisjoint(tokens):
        return plain_text
    digits = f"{Decimal(plain_text).scaleb(2 * tokens.count('%')).copy_abs().normalize():f}"
    integer_digits, _, fraction_digits = digits.partition(".")
    placeholders = [index for index, token in enumerate(tokens) if token.lower() in ("0", "#", "?", ".", "general")]
    if not placeholders:
        return plain_text
    point_index = tokens.index(".") if "." in tokens else len(tokens)
    integer_digits = integer_digits.zfill(tokens[:point_index].count("0"))
    fraction_digits = fraction_digits.ljust(tokens[point_index:].count("0"), "0")

    pieces = ["" if index in placeholders else _get_literal(token) for index, token in enumerate(tokens)]
    # Digits fill the placeholders from the right, as in `00-000`, and the first takes the remainder.
    for index in reversed([index for index in placeholders[1:] if index < point_index]):
        integer_digits, pieces[index] = integer_digits[:-1], integer_digits[-1:]
    pieces[placeholders[0]] = integer_digits
    pieces[placeholders[-1]] += f".{fraction_digits}" if fraction_digits else ""
    return ("-" if value < 0 else "") + "".join(pieces).strip()


def _get_literal(token: str) -> str:
    """Return the text that a token of a number format adds. Thousands separators are dropped."""
    if token[0] in "[_*,":
        return ""
    return token[1:-1] if token[0] == '"' else token.removeprefix("\\")


def normalise_numbers(cells: Sequence[str]) -> list[str]:
    """Return one column with `12,5` and `1,250.5` as `12.5` and `1250.5`. Cells that are not numbers are unchanged.

    If every comma of the column could be a thousands separator, as in `1,250`, those cells are unchanged too.
    """
    ascii_cells = [cell.translate(_TO_ASCII) for cell in cells]
    has_decimal_comma = any(_DECIMAL_COMMA.fullmatch(cell) and not _THOUSANDS_COMMA.match(cell) for cell in ascii_cells)
    normalised = []
    for original, cell in zip(cells, ascii_cells, strict=True):
        if number := _DECIMAL_POINT.fullmatch(cell) or (has_decimal_comma and _DECIMAL_COMMA.fullmatch(cell)):
            integer_part, fraction_part, unit = number.groups()
            normalised.append(f"{re.sub(r'[^0-9+-]', '', integer_part)}.{fraction_part}{unit}")
        elif _SPACED_INTEGER.fullmatch(original):
            normalised.append(cell.replace(" ", ""))
        else:
            normalised.append(cell if cell.isascii() and _PLAIN_NUMBER.fullmatch(cell) else original)
    return normalised
