from itertools import count
from pathlib import Path

import click

import ctds
from ctds_cli.options import FOLDER, device_option, json_option, named_folder, overwrite_option
from ctds_cli.output import show, table


@click.command("demo")
@click.argument("folder", metavar="[DIR]", type=FOLDER, required=False)
@overwrite_option
@device_option
@json_option
def command(folder: Path | None, overwrite: bool) -> None:
    """Run the whole loop on generated traces, with a simulated annotator.

    Makes a project in DIR, by default a new folder ctds-demo. Ends with the report. Needs no server and no network.

    Example: ctds demo
    """
    unused = (path for n in count(1) if not (path := Path("ctds-demo" + (f"-{n}" if n > 1 else ""))).exists())
    result = ctds.demo(folder or named_folder() or next(unused), overwrite=overwrite)
    show(
        result,
        table(("round", "labels", "model", "Dice"), ((r.round, r.labels, r.model, r.dice) for r in result.rounds)),
        "Dice is on every frame of the test specimens. The traces are generated, and the annotator is simulated.",
        f"Labelled wrongly on purpose afterwards, for the audit to find: {', '.join(result.slips) or 'none'}",
        f"Contact sheet: {result.contact_sheet}",
        f"Report: {result.report}",
        next_step="start on your own photographs, in a new folder, with `ctds ingest FOLDER`.",
    )
