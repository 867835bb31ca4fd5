"""Growth curves, as the report shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from ctds.morphometry.config import GROWTH_CONFIG
from ctds.morphometry.growth import compute_growth
from ctds.morphometry.growth_records import Curve, GrowthResult
from ctds.morphometry.notes import describe_growth
from ctds.reporting.charts import Line, Panel, line_chart
from ctds.reporting.wording import time_unit
from ctds.storage.project import Project

MAX_TIMELINE_COUNT = 6
MAX_SERIES_COUNT = 12


@dataclass(frozen=True, slots=True)
class ShownSeries:
    name: str
    time_unit: str
    seconds: float
    """In that unit."""
    curves: list[Curve]
    chart: bytes


@dataclass(frozen=True, slots=True)
class ShownGrowth:
    measured: GrowthResult
    series: list[ShownSeries]
    hidden_count: int
    """Series that are not drawn, counting each timeline that was not measured as one."""
    max_point_count: int
    notes: list[str]


def show_growth(project: Project) -> ShownGrowth | None:
    """Measure the same sample of each curve that `growth` fits, so that both give the same inception and rates."""
    result = compute_growth(project, GROWTH_CONFIG.max_fitted_count, MAX_TIMELINE_COUNT)
    if result is None:
        return None
    curves_by_series = [list(curves) for _, curves in groupby(result.curves, lambda curve: curve.series_index)]
    return ShownGrowth(
        measured=result,
        series=[_draw_series(curves, result.model) for curves in curves_by_series[:MAX_SERIES_COUNT]],
        hidden_count=result.left_out + len(curves_by_series[MAX_SERIES_COUNT:]),
        max_point_count=GROWTH_CONFIG.max_fitted_count,
        notes=list(describe_growth(result)),
    )


def _draw_series(curves: Sequence[Curve], model: str | None) -> ShownSeries:
    unit, seconds = time_unit(max(curve.points[-1].time for curve in curves))

    legends = {
        "label": ("labels", 2),
        "assumed_empty": ("assumed empty", 1),
        "imported_prediction": ("imported predictions", 4),
        "prediction": (f"model {model}" if model else "rough guess", 0),
    }

    def create_lines(quantity: str) -> list[Line]:
        lines = []
        for curve in reversed(curves):
            for basis, (legend, style) in legends.items():
                if points := [point for point in curve.points if point.basis == basis]:
                    x, y = [point.time / seconds for point in points], [getattr(point, quantity) for point in points]
                    lines.append(Line(legend, x, y, style=style, joined=len(curves) == 1 or curve is curves[-1]))
        return lines

    titles = {"area": f"Area ({curves[0].unit}²)", "length": f"Length ({curves[0].unit})"}
    panels = [Panel(f"Time ({unit})", title, create_lines(quantity)) for quantity, title in titles.items()]
    return ShownSeries(curves[0].name, unit, seconds, list(curves), line_chart(panels, (2.7, 2.1), legend=True))
