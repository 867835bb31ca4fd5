import click

import ctds
from ctds_cli.options import COUNT, pass_project
from ctds_cli.output import plural, show


@click.command("revert")
@click.argument("image")
@click.option("--to", metavar="REVISION", type=COUNT, help="As `ctds history` numbers it. By default, the one before.")
@pass_project
def command(project: ctds.Project, image: str, to: int | None) -> None:
    """Return an image to an earlier label.

    The later ones are kept, and --to brings any of them back.

    Example: ctds revert photos/S03/0120.png --to 1
    """
    result = ctds.revert(project, image, to)
    now = next(revision for revision in result.revisions if revision.current)
    show(result, f"{result.source} now has revision {now.revision}, with {plural(now.foreground, 'labelled pixel')}.")
