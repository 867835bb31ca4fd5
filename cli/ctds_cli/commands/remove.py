import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show


@click.command("remove")
@click.argument("images", nargs=-1)
@click.option("--group", "groups", metavar="NAME", multiple=True, help="All images of this group.")
@pass_project
def command(project: ctds.Project, images: tuple[str, ...], groups: tuple[str, ...]) -> None:
    """Take images out of use, until `ctds restore`.

    IMAGES are sources or ids as `ctds list` shows them, folders, videos, or patterns with *. No file or label is
    deleted, and earlier versions keep the images.

    Example: ctds remove photos/S03/blurred.png
    """
    result = ctds.remove(project, images, groups)
    already = f" {result.unchanged:,} had been removed before." if result.unchanged else ""
    show(result, f"Removed {plural(len(result.sources), 'image')}.{already} `ctds restore` undoes it.")
