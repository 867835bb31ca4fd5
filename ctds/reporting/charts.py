"""Charts as SVG."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ctds.arrays import Image
from ctds.imaging.ahe import to_grey
from ctds.reporting.style import SETTINGS, STYLES

P = ParamSpec("P")

_NAME_LENGTH = 22


@dataclass(frozen=True, slots=True)
class Line:
    name: str
    x: Sequence[float]
    y: Sequence[float]
    style: int = 0
    """An index into `STYLES`."""
    joined: bool = True
    bounds: Sequence[tuple[float, float] | None] = ()
    """The interval of each point, where it has one."""


@dataclass(frozen=True, slots=True)
class Panel:
    x_title: str
    y_title: str
    lines: Sequence[Line]
    y_limits: tuple[float, float | None] = (0, None)


@dataclass(frozen=True, slots=True)
class Bar:
    name: str
    kind: str
    whole: int
    part: int


def _as_svg[**P](draw: Callable[P, Figure]) -> Callable[P, bytes]:
    @wraps(draw)
    def saved(*args: P.args, **kwargs: P.kwargs) -> bytes:
        with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
            # matplotlib only measures the text. The browser draws it, and has fonts for Chinese names.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            file = io.BytesIO()
            draw(*args, **kwargs).savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Type")))
        return file.getvalue()

    return saved


@_as_svg
def line_chart(panels: Sequence[Panel], size: tuple[float, float], *, legend: bool = False) -> Figure:
    """Panels side by side, each of `size` inches."""
    figure = Figure((size[0] * len(panels), size[1]))
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for line in panel.lines:
            colour, marker = STYLES[line.style]
            look = {"linestyle": "-" if line.joined else "", "markersize": 4 if line.joined else 6, "clip_on": False}
            axes.plot(line.x, line.y, color=colour, marker=marker, label=line.name, **look)
            for x, bounds in zip(line.x, line.bounds, strict=False):
                if bounds:
                    axes.vlines(x, *bounds, color=colour)
        axes.set(xlabel=panel.x_title, ylabel=panel.y_title, xlim=(0, None), ylim=panel.y_limits)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=axes.get_xlim()[1] > 3))
    if legend:
        figure.axes[0].legend(loc="upper left", fontsize="small", handletextpad=0.3, borderaxespad=0)
    return figure


@_as_svg
def bar_chart(bars: Sequence[Bar], kinds: Mapping[str, int], y_title: str) -> Figure:
    """Each bar's `part` solid within its pale `whole`. `kinds` gives each kind its index into `STYLES`."""
    figure = Figure((10, 2.9))
    axes = figure.subplots()
    places, colours = range(len(bars)), [STYLES[kinds[bar.kind]][0] for bar in bars]
    axes.bar(places, [bar.whole for bar in bars], color=colours, alpha=0.25)
    axes.bar(places, [bar.part for bar in bars], color=colours)
    names = [_short(bar.name) for bar in bars]
    axes.set_xticks(places, names, rotation=45, ha="right", rotation_mode="anchor", fontsize="small")
    axes.set(ylabel=y_title, xlim=(-0.7, max(len(bars), 12) - 0.3))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    present = [kind for kind in kinds if any(bar.kind == kind for bar in bars)]
    figure.legend([Patch(color=STYLES[kinds[kind]][0]) for kind in present], present, loc="outside right upper")
    return figure


@_as_svg
def histogram_chart(images: Mapping[str, Image]) -> Figure:
    """The luminance of each image."""
    figure = Figure((3.6, 2.7))
    axes = figure.subplots()
    for (name, image), (colour, _), fill in zip(images.items(), STYLES[1::-1], (True, False), strict=True):
        counts, edges = np.histogram(to_grey(image), 64, (0, 256))
        alpha, width = (0.35, 0) if fill else (1, 1.5)
        axes.stairs(100 * counts / counts.sum(), edges, color=colour, label=name, fill=fill, alpha=alpha, lw=width)
    axes.set(xlabel="Luminance", ylabel="Pixels (%)", xlim=(0, 256), xticks=(0, 64, 128, 192, 255))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def _short(name: str) -> str:
    """The end of a name tells more than its start. XML has no way to write a control character."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(printable) <= _NAME_LENGTH else "…" + printable[1 - _NAME_LENGTH :]
