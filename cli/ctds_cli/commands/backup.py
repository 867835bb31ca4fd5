from pathlib import Path

import click

import ctds
from ctds_cli.options import NEW_FILE, overwrite_option, pass_project
from ctds_cli.output import plural, show


@click.command("backup")
@click.argument("file", type=NEW_FILE)
@overwrite_option
@pass_project
def command(project: ctds.Project, file: Path, overwrite: bool) -> None:
    """Write the whole project to one ZIP archive.

    To restore it, unpack the archive into an empty directory. Work in Label Studio is included once it has been pulled.

    Example: ctds backup traces.zip
    """
    result = ctds.backup(project, file, overwrite=overwrite)
    show(
        result,
        f"Wrote {result.file}: {plural(result.files, 'file')}, {result.bytes / 1e6:,.1f} MB. "
        "To restore the project, unpack it into an empty directory.",
    )
