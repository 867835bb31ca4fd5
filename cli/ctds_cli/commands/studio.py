import click

import ctds
from ctds_cli.options import json_option, keep, project_folder
from ctds_cli.output import show


@click.command("studio")
@click.option("--stop", is_flag=True, help="End the server. Its tasks and annotations stay on disk.")
@click.option("--move-here", is_flag=True, help="Make the project leave another server for the private one.")
@json_option
def command(stop: bool, move_here: bool) -> None:
    """Run a private Label Studio, and show how to log in.

    Installs it on first use. It listens on 127.0.0.1, reports to nobody, and keeps running after this command.
    `ctds prelabel` starts it too, unless LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY name another server.

    Example: ctds studio
    """
    if stop and move_here:
        raise click.UsageError("--stop and --move-here do not go together.")
    if stop:
        ended = ctds.stop_studio()
        text = "Stopped Label Studio." if ended.stopped else "Label Studio was not running."
        show(ended, text, next_step="`ctds studio` or `ctds prelabel` starts it again.")
        return
    started = ctds.start_studio(move=keep(ctds.Project(project_folder())) if move_here else None)
    show(
        started,
        f"Label Studio runs at {started.url} until `ctds studio --stop`.",
        f"  Email     {started.email}\n  Password  {started.password}",
        next_step="`ctds prelabel` sends it a batch to correct.",
    )
