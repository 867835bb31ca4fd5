from pathlib import Path
from typing import TYPE_CHECKING

import click

import ctds
from ctds_cli.error_bars import format_error_bar, format_figure
from ctds_cli.options import NEW_FILE, device_option, overwrite_option, pass_project
from ctds_cli.output import plural, show, table

if TYPE_CHECKING:
    from ctds.morphometry.growth_records import Curve


@click.command("growth")
@click.option("--out", type=NEW_FILE, help="A CSV or XLSX file, with a row for each point of each curve.")
@click.option("--points", type=click.IntRange(min=2), help="Measure only about this many images of each curve.")
@overwrite_option
@device_option
@pass_project
def command(project: ctds.Project, out: Path | None, points: int | None, overwrite: bool) -> None:
    """Find when each trace began, and how fast it grew.

    A series is one specimen in one view on one clock: a video, or a group's timed stills. Images of another size or
    zoom are rescaled if they align, and otherwise form another series. A curve holds labels or predictions, never
    both. `ctds report` draws them.

    Example: ctds growth --out growth.xlsx
    """
    from ctds.morphometry.notes import describe_growth

    result = ctds.growth(project, out, points=points, overwrite=overwrite)
    headings = ("series", "basis", "images", "inception, s", "last area", "area rate", "length rate")
    show(
        result,
        table(headings, map(_format_curve, result.curves)) if result.curves else "No series gives a curve.",
        f"Left out {plural(result.untimed, 'image')} in no timed series." if result.untimed else None,
        *describe_growth(result),
        *format_error_bar(result.error),
        f"Wrote {out}." if out else None,
    )


def _format_curve(curve: Curve) -> tuple[object, ...]:
    inception = "never" if curve.inception is None else f"by {format_figure(curve.inception)}"
    if curve.last_empty is not None:
        inception = f"{format_figure(curve.last_empty)} to {format_figure(curve.inception)}"
    area_unit = "px" if curve.unit == "px" else "mm2"
    rates = ((curve.area_rate, area_unit), (curve.length_rate, curve.unit))
    return (
        *(curve.name, curve.basis, len(curve.points), inception),
        f"{format_figure(curve.points[-1].area)} {area_unit}",
        *(None if rate is None else f"{format_figure(rate)} {unit}/s" for rate, unit in rates),
    )
