import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show


@click.command("pull")
@pass_project
def command(project: ctds.Project) -> None:
    """Fetch finished corrections from Label Studio.

    A skip or a draft is never a label. A later edit makes a new revision, and a deleted annotation
    withdraws its label. Deleting a finished task does not.

    Example: ctds pull
    """
    result = ctds.pull(project)
    others = {
        "revised": result.revised,
        "withdrawn": result.withdrawn,
        "skipped": result.skipped,
        "removed as unusable": result.unusable,
        "still waiting": result.waiting,
    }
    details = "".join(f"; {count} {what}" for what, count in others.items() if count)
    show(result, f"Pulled {plural(result.labels, 'new label')}{details}.")
