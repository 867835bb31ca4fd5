from pathlib import Path
from typing import Any

import click

import ctds
from ctds_cli.options import COUNT, FOLDER, overwrite_option, pass_project
from ctds_cli.output import plural, show


@click.command("export")
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option(
    "--format",
    type=click.Choice(["masks", "coco", "yolo", "labelme"], case_sensitive=False),
    default="masks",
    show_default=True,
    help="The label files to write. Masks come with each.",
)
@click.option("--no-augment", is_flag=True, help="Leave out the five augmented copies of each training image.")
@click.option("--raw", is_flag=True, help="Leave the images without AHE. This is the default.")
@click.option("--ahe", is_flag=True, help="Apply the project's AHE to the images.")
@click.option("--keep-ignored", is_flag=True, help="For YOLO, do not fill ignored regions with the background colour.")
@click.option("--version", type=COUNT, metavar="N", help="An earlier version, as it was frozen.")
@overwrite_option
@pass_project
def command(project: ctds.Project, /, folder: Path, no_augment: bool, raw: bool, ahe: bool, **options: Any) -> None:
    """Write a dataset version for other tools.

    DIR gets train, val and test directories, manifest.csv and a data card. An earlier export of this project there is
    replaced; other files are left alone.

    Example: ctds export dataset --format coco
    """
    if raw and ahe:
        raise click.UsageError("--raw and --ahe cannot be combined.")
    result = ctds.export(project, folder, augment=not no_augment, raw=not ahe, **options)
    splits = ", ".join(f"{count:,} {split}" for split, count in result.counts.items())
    show(
        result,
        f"Exported version {result.version} to {folder} as {result.format}: {splits}.",
        f"The training images include {plural(result.augmented, 'augmented file')}." if result.augmented else None,
        f"YOLO cannot mark ignored regions, so in {plural(result.filled, 'image')} they have the background colour."
        if result.filled
        else None,
        f"Read back, the polygons match the masks at IoU {result.iou:.4f} (worst image {result.worst_iou:.4f})."
        if result.iou is not None
        else None,
    )
