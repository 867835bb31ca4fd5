"""Showing measurements, and how far to trust the predicted ones."""

from typing import TYPE_CHECKING

from ctds_cli.output import plural, table

if TYPE_CHECKING:
    from rich.table import Table

    from ctds.morphometry.error_bar import ErrorBar


def format_figure(value: float | None) -> str | None:
    """Return four significant digits, or all of a large whole number."""
    return None if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def format_error_bar(error: ErrorBar | None) -> list[str | Table | None]:
    if error is None:
        return []
    images = plural(error.images, f"{' and '.join(error.splits) or 'labelled'} image")
    rows = (
        (
            name,
            deviation.images,
            f"{deviation.typical:.0%}",
            f"{deviation.bias:+.0%}",
            f"{deviation.low:+.0%} to {deviation.high:+.0%}",
        )
        for name, deviation in error.deviations.items()
    )
    return [
        f"Predictions against labels, on {images} from {plural(error.groups, 'group')}:",
        table(("", "images", "typical error", "bias", "5th to 95th percentile"), rows),
        f"False alarms: {error.false_alarms} of {plural(error.empty_images, 'empty image')}."
        if error.empty_images
        else None,
    ]
