from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

import ctds
from ctds_cli.error_bars import format_error_bar, format_figure
from ctds_cli.options import NEW_FILE, device_option, overwrite_option, pass_project
from ctds_cli.output import plural, show, table

if TYPE_CHECKING:
    from ctds.morphometry.measure import MeasuredImage

MAX_ROW_COUNT = 30
_BASIS_NOUNS = {
    "label": "label",
    "assumed_empty": "assumed-empty mask",
    "imported_prediction": "imported prediction",
    "prediction": "prediction",
}


@click.command("measure")
@click.option("--out", type=NEW_FILE, help="A CSV or XLSX file, with a row for each image and class.")
@overwrite_option
@device_option
@pass_project
def command(project: ctds.Project, out: Path | None, overwrite: bool) -> None:
    """Measure the area, length, branching and fractal dimension of each trace.

    Uses an image's label where it has one, and its prediction elsewhere. Run `ctds calibrate` first for millimetres
    and for the reach from the electrode.

    Example: ctds measure --out traces.xlsx
    """
    from ctds.morphometry.notes import describe_measurements

    result = ctds.measure(project, out, overwrite=overwrite)
    images = result.images
    is_metric = all(image.area_mm2 is not None for image in images)
    sizes = ("area_mm2", "length_mm") if is_metric else ("area_px", "length_px")
    columns = (*sizes, "tips", "branch_points", "fractal_dimension")
    rows = (_format_image(image, columns) for image in images[:MAX_ROW_COUNT])
    hidden_count = len(images) - MAX_ROW_COUNT
    counts = Counter[str](image.basis for image in images)
    show(
        result,
        None if out else table(("source", "basis", *columns), rows),
        f"... and {hidden_count:,} more." if hidden_count > 0 and not out else None,
        f"Measured {', '.join(plural(counts[basis], noun) for basis, noun in _BASIS_NOUNS.items() if counts[basis])}.",
        *describe_measurements(result),
        *format_error_bar(result.error),
        f"Wrote {out}." if out else "Add --out traces.xlsx for every measurement, by class.",
    )


def _format_image(image: MeasuredImage, columns: tuple[str, ...]) -> tuple[str | None, ...]:
    area, *others = (format_figure(getattr(image, name)) for name in columns)
    return image.source, image.basis, f"at least {area}" if image.ignored_px else area, *others
