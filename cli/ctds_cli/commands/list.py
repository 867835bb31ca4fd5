import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import show, table


@click.command("list")
@click.option("--removed", is_flag=True, help="List the removed images instead.")
@pass_project
def command(project: ctds.Project, removed: bool) -> None:
    """List the images with their groups, splits, labels and tasks.

    Example: ctds list --json
    """
    result = ctds.list_images(project, removed=removed)
    rows = (
        (i.id[:12], i.source, f"{i.width}x{i.height}", i.group, i.split, i.foreground, i.provenance, i.task)
        for i in result.images
    )
    show(result, table(("id", "source", "size", "group", "split", "labelled pixels", "label", "task"), rows))
