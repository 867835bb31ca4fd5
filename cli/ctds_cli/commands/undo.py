import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show


@click.command("undo")
@pass_project
def command(project: ctds.Project) -> None:
    """Revert the last import: its images, labels and grouping.

    Run it again for the import before that. `ctds history` and earlier versions keep the labels.

    Example: ctds undo
    """
    result = ctds.undo(project)
    show(
        result,
        f"Reverted the import of {', '.join(result.paths[:3])}{' and more' * (len(result.paths) > 3)}, "
        f"made at {result.time.astimezone():%Y-%m-%d %H:%M}.",
        f"Removed {plural(result.removed_images, 'image')}, withdrew {plural(result.reverted_labels, 'label')}, "
        f"and returned {plural(result.regrouped_images, 'image')} to the previous group.",
    )
