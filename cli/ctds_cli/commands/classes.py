import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import show, table


@click.command("classes")
@click.option("--add", metavar="NAME", multiple=True, help="Add a class at the end.")
@click.option("--rename", metavar="OLD NEW", nargs=2, multiple=True, help="Rename a class. Its labels follow.")
@pass_project
def command(project: ctds.Project, add: tuple[str, ...], rename: tuple[tuple[str, str], ...]) -> None:
    """List, rename or add classes.

    Earlier versions and models keep the names that they were made with.

    Example: ctds classes --rename clustered spot --add puncture
    """
    result = ctds.edit_classes(project, add, dict(rename))
    rows = ((index, *row) for index, row in enumerate(zip(result.classes, result.images, strict=True), 1))
    show(result, table(("index", "class", "labelled images"), rows))
