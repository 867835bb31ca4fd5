import re
from typing import Any

import click

import ctds
from ctds_cli.error_bars import format_figure
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show, table


def _parse_pair(text: str) -> tuple[float, float]:
    try:
        # PowerShell may pass 3,4 as "3 4".
        first, second = map(float, re.split(r"[,xX× ]+", text.strip()))
    except ValueError:
        raise ValueError(f"{text!r} is not two numbers, such as 312,540.") from None
    return first, second


def _parse_size(text: str) -> tuple[int, int]:
    width, height = _parse_pair(text)
    if not (width.is_integer() and height.is_integer()):
        raise ValueError(f"{text!r} is not a size in pixels, such as 1280x1024.")
    return int(width), int(height)


@click.command("calibrate")
@click.option("--scale", type=float, metavar="MM", help="Millimetres a pixel, for a camera that faces the board.")
@click.option("--points", type=_parse_pair, nargs=2, metavar="X,Y X,Y", help="Two pixels that lie --distance apart.")
@click.option("--distance", type=float, metavar="MM", help="Millimetres between the two --points.")
@click.option(
    "--corners",
    type=_parse_pair,
    nargs=4,
    metavar="X,Y X,Y X,Y X,Y",
    help="The board's top left, top right, bottom right and bottom left. Corrects a tilt.",
)
@click.option(
    "--board",
    type=_parse_pair,
    metavar="WxH",
    help="The board's width and height in millimetres, for --corners.  [default: 250x150]",
)
@click.option("--electrode", type=_parse_pair, metavar="X,Y", help="The electrode's tip, from which reach is measured.")
@click.option("--group", help="Calibrate this group alone, instead of the project.")
@click.option(
    "--image",
    "images",
    metavar="NAME",
    multiple=True,
    help="Calibrate this image, directory or video alone, and the images of its group that align with it.",
)
@click.option(
    "--size", type=_parse_size, metavar="WxH", help="The image size on which you measured, if there are several."
)
@click.option("--clear", is_flag=True, help="Forget the calibration of the project, or of the selected images.")
@click.option("--overwrite", is_flag=True, help="Also replace the calibration of images that already have one.")
@pass_project
def command(project: ctds.Project, /, **options: Any) -> None:
    """Give measurements millimetres, and an electrode to measure from.

    Pixels count from the top left of the image. A calibration belongs to images of one size and view. After a later
    ingest, a new one is for the new images. With no options, shows the calibrations.

    Example: ctds calibrate --corners 102,88 1190,95 1251,860 40,851 --electrode 312,470
    """
    from ctds.morphometry.calibrate import DEFAULT_BOARD_MM

    result = ctds.calibrate(project, **options)
    rows = [
        (
            summary.group or f"({summary.scope})",
            "{}x{}".format(*summary.size) if summary.size else "unknown, so unused",
            summary.image_count,
            format_figure(summary.mm_per_pixel),
            summary.electrode and "{:g},{:g}".format(*summary.electrode),
        )
        for summary in result.calibrations
    ]
    board = options["board"] or DEFAULT_BOARD_MM
    headings = ("group", "image size", "images", "mm a pixel, mid-frame", "electrode")
    show(
        result,
        "The corners span a board of {:g} x {:g} mm.".format(*board) if options["corners"] else None,
        f"Calibrated {plural(result.calibrated_count, 'image')}." if result.calibrated_count else None,
        f"Kept the earlier calibration of {plural(result.kept_count, 'image')}; --overwrite replaces it."
        if result.kept_count
        else None,
        table(headings, rows) if rows else "Nothing is calibrated.",
        next_step="measure the traces with `ctds measure --out traces.xlsx`." if rows else None,
    )
