import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show


@click.command("restore")
@click.argument("images", nargs=-1)
@click.option("--group", "groups", metavar="NAME", multiple=True, help="All images of this group.")
@pass_project
def command(project: ctds.Project, images: tuple[str, ...], groups: tuple[str, ...]) -> None:
    """Bring removed images back, with their labels.

    `ctds list --removed` shows them. To restore a whole project, unpack the archive that `ctds backup` wrote.

    Example: ctds restore photos/S03/blurred.png
    """
    result = ctds.restore(project, images, groups)
    already = f" {result.unchanged:,} had not been removed." if result.unchanged else ""
    show(result, f"Restored {plural(len(result.sources), 'image')}.{already}")
