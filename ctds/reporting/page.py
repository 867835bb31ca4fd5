"""Filling in the page's template."""

import base64
import re
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ctds.io.masks import PALETTE
from ctds.metrics.scores import MIN_GROUPS
from ctds.reporting import wording
from ctds.reporting.tiles import ERROR_COLOURS


def render(content: Mapping[str, object]) -> bytes:
    """One HTML file that needs no other. Every value is escaped."""
    environment = Environment(
        loader=PackageLoader("ctds.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": wording.counted,
        "decimals": wording.decimals,
        "duration": wording.duration,
        "rounded": wording.rounded,
        "thousands": "{:,}".format,
        "percent": "{:+.1%}".format,
        "exact": "{:.6g}".format,
        "split_name": wording.SPLIT_NAMES.get,
        "commands": _commands,
        "embed": _embed,
    }
    environment.globals |= {
        "SPLIT_NAMES": wording.SPLIT_NAMES,
        "ERROR_COLOURS": ERROR_COLOURS,
        "PALETTE": PALETTE,
        "MIN_GROUPS": MIN_GROUPS,
    }
    # A file name that is not valid Unicode reaches Python with lone surrogates.
    return environment.get_template("page.html").render(content).encode(errors="replace")


def _commands(text: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _embed(data: bytes, kind: str) -> Markup:
    return Markup(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
