import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import show, table


@click.command("history")
@click.argument("image")
@pass_project
def command(project: ctds.Project, image: str) -> None:
    """List every label that an image has had.

    A star marks the current one. `ctds revert` returns to another.

    Example: ctds history photos/S03/0120.png
    """
    result = ctds.history(project, image)
    rows = (
        (
            f"{r.revision}{'*' * r.current}",
            f"{r.time.astimezone():%Y-%m-%d %H:%M}",
            r.annotator or r.origin,
            r.foreground,
            r.mask,
        )
        for r in result.revisions
    )
    listing = table(("revision", "time", "by", "labelled pixels", "mask"), rows)
    show(result, listing if result.revisions else f"{result.source} has no label yet.")
