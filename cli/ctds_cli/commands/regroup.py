import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show


@click.command("regroup")
@click.argument("images", nargs=-1)
@click.option("--group", "groups", metavar="NAME", multiple=True, help="All images of this group.")
@click.option("--to", metavar="NAME", required=True, help="The group that they join, new or not.")
@pass_project
def command(project: ctds.Project, images: tuple[str, ...], groups: tuple[str, ...], to: str) -> None:
    """Merge, divide or rename groups.

    IMAGES are named as for `ctds remove`. A merged group takes the most exposed role, for good: training, then
    validation, then test. The parts of a divided group keep its role.

    Example: ctds regroup --group S03-retake --to S03
    """
    result = ctds.move_images(project, to, images, groups)
    role = f", in {result.split}" if result.split else ""
    show(result, f"Moved {plural(result.moved, 'image')}. {result.group} now has {result.images:,}{role}.")
