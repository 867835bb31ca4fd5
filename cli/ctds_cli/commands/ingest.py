from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

import ctds
from ctds.records import CONFIG_FILE
from ctds_cli.import_summary import format_import
from ctds_cli.options import (
    COUNT,
    EXISTING,
    EXISTING_FILE,
    POSITIVE,
    bit_depth_option,
    json_option,
    keep,
    project_folder,
    scheduler_option,
)
from ctds_cli.output import show


def _pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.rpartition("=") for value in values]
    if not all(old and new for old, _, new in pairs):
        raise click.BadParameter("write it as OLD=NEW.")
    return {old: new for old, _, new in pairs}


@click.command("ingest")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=EXISTING)
@click.option("--labels", type=EXISTING, help="Masks, COCO, LabelMe, Label Studio, CVAT, YOLO or VOC labels.")
@click.option("--class", "class_name", metavar="NAME", help="The class of these traces, and of binary masks.")
@click.option(
    "--group-by",
    metavar="dir|likeness|REGEX",
    help="What makes a specimen. A REGEX's first group is searched in the path below PATH.",
)
@click.option("--sheet", type=EXISTING_FILE, help="CSV or XLSX with a row for each file, folder or specimen.")
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="Pin these images to a split.")
@click.option("--resplit", is_flag=True, help="Ignore the splits that directories, a sheet or an export state.")
@click.option("--map", "rename", metavar="OLD=NEW", multiple=True, callback=_pairs, help="Rename a label's class.")
@click.option("--invert", is_flag=True, help="The masks show the trace in black on white.")
@click.option(
    "--missing",
    type=click.Choice(["unlabelled", "empty"]),
    default="unlabelled",
    show_default=True,
    help="What an image with no label file is.",
)
@click.option(
    "--overwrite", is_flag=True, help="Let the imported labels and files replace those that they conflict with."
)
@click.option("--encoding", metavar="NAME", help="The sheet's text encoding, such as gbk.  [default: utf-8]")
@click.option("--time-pattern", metavar="PATTERN", help="Where a file's name holds its time, such as %d-%m-%Y_%H%M%S.")
@click.option("--every", type=COUNT, metavar="N", help="Keep each Nth frame of a video, not those that show change.")
@click.option("--fps", type=POSITIVE, metavar="RATE", help="The rate at which a video was really filmed.")
@bit_depth_option
@click.option("--link", is_flag=True, help="Leave image files where they are, until they are pushed or labelled.")
@click.option("--dry-run", is_flag=True, help="Print the plan, and store nothing.")
@scheduler_option
@json_option
def command(paths: tuple[Path, ...], missing: str, **options: Any) -> None:
    """Add images, folders and videos, with any labels.

    Files are copied into the project, which is made if need be. Running it again adds only what is new.
    It prints its plan, and `ctds undo` reverts it.

    Example: ctds ingest photos/ --labels masks/ --class dendritic
    """
    directory, dry_run = project_folder(), options["dry_run"]
    if dry_run and not (directory / CONFIG_FILE).exists():
        directory = Path(click.get_current_context().with_resource(TemporaryDirectory()))
    result = ctds.ingest(keep(ctds.init(directory)), paths, missing_empty=missing == "empty", **options)
    lines = format_import(result, has_depth_option=options["bit_depth"] is not None)
    show(
        result,
        *lines,
        next_step="nothing was stored. Run it without --dry-run to apply this plan." if dry_run else None,
    )
