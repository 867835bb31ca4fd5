from typing import Any

import click

import ctds
from ctds_cli.options import COUNT, POSITIVE, device_option, pass_project
from ctds_cli.output import show

_PREDICT = "segment new images with `ctds predict FOLDER --out MASKS`"
_ENDINGS = {
    "levelled off": ("More labels no longer help.", f"{_PREDICT}, or label on with `ctds loop --keep-going`."),
    "all labelled": ("Nothing useful is left to label.", None),
    "rounds done": ("The rounds are done.", f"go on with `ctds loop`, or {_PREDICT}."),
    "interrupted": ("Stopped.", "`ctds loop` goes on from here."),
}


@click.command("loop")
@click.option("--count", type=COUNT, metavar="N", default=10, show_default=True, help="Images in a batch.")
@click.option("--minutes", type=POSITIVE, metavar="M", help="Time for each retraining.  [default: 2]")
@click.option("--steps", type=COUNT, metavar="N", help="Steps for each retraining.")
@click.option("--rounds", type=COUNT, metavar="N", help="End after training this many models.")
@click.option("--keep-going", is_flag=True, help="Go on when more labels have stopped helping.")
@device_option
@pass_project
def command(project: ctds.Project, /, **options: Any) -> None:
    """Pre-label, pull, split and retrain while you paint.

    Keeps Label Studio's queue supplied, and retrains in the background after each batch of labels. Ends when more
    labels no longer help, when none are left to make, or on Ctrl-C. Run it again to go on.

    Example: ctds loop
    """
    result = ctds.loop(project, **options)
    text, next_step = _ENDINGS[result.ended]
    show(result, text, str(result), next_step=next_step)
