from pathlib import Path

import click

import ctds
from ctds_cli.options import NEW_FILE, device_option, overwrite_option, pass_project
from ctds_cli.output import show


@click.command("report")
@click.option("--out", type=NEW_FILE, help="The HTML file to write. By default report.html in the project directory.")
@overwrite_option
@device_option
@pass_project
def command(project: ctds.Project, out: Path | None, overwrite: bool) -> None:
    """Write one HTML page with the project's state, scores, figures and methods.

    The page needs no network and no other file, so it can be sent by mail. It holds some of your photographs.

    Example: ctds report --out for-review.html
    """
    result = ctds.write_report(project, out, overwrite=overwrite)
    show(result, f"Wrote {result.out} ({result.bytes / 1000:,.0f} kB). Open it in a browser.")
