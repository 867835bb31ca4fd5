import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show, table


@click.command("split")
@click.option("--no-pull", is_flag=True, help="Use the labels already here, without asking Label Studio.")
@pass_project
def command(project: ctds.Project, no_pull: bool) -> None:
    """Freeze the labelled images as a dataset version.

    Pulls first. Whole groups go to training, validation or test, 8:1:1 as near as they allow,
    and stay there. A held-out image with a relative in training moves there, with its group.

    Example: ctds split
    """
    result = ctds.freeze(project) if no_pull else ctds.split(project)
    total = sum(result.counts.values())
    rows = [
        ("images", *(f"{count} ({count / total:.0%})" for count in result.counts.values())),
        ("groups", *result.groups.values()),
        *((name, *counts.values()) for name, counts in result.classes.items()),
        ("empty", *result.empty.values()),
    ]
    show(
        result,
        f"Pulled {plural(result.pulled, 'label')}." if result.pulled else None,
        f"Froze version {result.version}." if result.new else f"Nothing has changed since version {result.version}.",
        table(("", *result.counts), rows),
    )
