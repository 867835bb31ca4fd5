import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import plural, show


@click.command("check")
@pass_project
def command(project: ctds.Project) -> None:
    """Verify the catalogue, the files and the splits.

    Checks every hash, that no group spans two splits in any version, and that no held-out image has a copy or
    another frame of its specimen in training. Exit status 0 when all is whole.

    Example: ctds check
    """
    result = ctds.check(project)
    if result.ok:
        show(result, f"The project is whole: {plural(result.files, 'file')} checked, and no group spans two splits.")
        return
    repair = "restore damaged files from a backup, or ingest their sources again. For a leak, run `ctds split`."
    show(result, f"{plural(len(result.problems), 'problem')}:", *result.problems, next_step=repair)
    raise click.exceptions.Exit(1)
