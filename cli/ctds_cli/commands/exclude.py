from pathlib import Path

import click

import ctds
from ctds_cli.options import EXISTING_FILE, pass_project
from ctds_cli.output import show, table


@click.command("exclude")
@click.argument("mask", type=EXISTING_FILE, required=False)
@click.option("--group", metavar="NAME", help="For this group only, in place of the project's mask.")
@click.option("--invert", is_flag=True, help="Ignore the dark pixels instead.")
@click.option("--clear", is_flag=True, help="Lift the exclusion.")
@pass_project
def command(project: ctds.Project, mask: Path | None, group: str | None, invert: bool, clear: bool) -> None:
    """Ignore electrodes and clamps everywhere.

    MASK has the shape of the images, and is white where they are to be ignored: in training, scores, the choice
    of images and measurement. With no MASK, lists the exclusions.

    Example: ctds exclude electrodes.png
    """
    if (mask and clear) or (not mask and (invert or (group and not clear))):
        raise click.UsageError("Give a MASK to set an exclusion, or --clear to lift one.")
    result = ctds.exclude(project, mask, group, invert=invert) if mask or clear else ctds.list_exclusions(project)
    rows = ((e.group or "(the project)", f"{e.share:.1%}", e.images) for e in result.exclusions)
    show(result, table(("group", "ignored", "images"), rows) if result.exclusions else "Nothing is excluded.")
