import time
from typing import Any

import click

import ctds
from ctds_cli.options import COUNT, POSITIVE, SEED, device_option, pass_project
from ctds_cli.output import cell, plural, show, table

# Python starts before the command, and unloads torch after it.
_START_AND_EXIT_SECONDS = 1.5


@click.command("retrain")
@click.option("--minutes", type=POSITIVE, metavar="M", help="Time for the whole command.  [default: 2]")
@click.option("--steps", type=COUNT, metavar="N", help="Train for this many steps. With --seed, it is repeatable.")
@click.option("--seed", type=SEED, metavar="S", default=0, show_default=True, help="Seeds the weights and the crops.")
@click.option("--arch", metavar="NAME", default="hsp-unet", show_default=True, help="The network.")
@click.option("--recipe", type=click.Choice(["default", "paper"]), default="default", help="Ours, or the paper's.")
@click.option("--from-scratch", is_flag=True, help="Do not start from the current model.")
@device_option
@pass_project
def command(project: ctds.Project, /, **options: Any) -> None:
    """Train on the newest version, and promote the model if it is better.

    Validation images decide; the test score is only reported. Ctrl-C keeps the best weights so far.

    Example: ctds retrain --minutes 2
    """
    started = time.monotonic() - _START_AND_EXIT_SECONDS
    card = ctds.retrain(project, started=started, **options)
    scores = {"val": card.val, "test": card.test}
    rows = [
        (split, s.images, s.dice, " to ".join(map(cell, s.interval)) if s.interval else None, s.iou, s.recall, s.cpa)
        for split, s in scores.items()
        if s
    ]
    warm = f", starting from {card.parent}" if card.parent else ""
    show(
        card,
        f"Trained {card.name} on {plural(card.counts['train'], 'image')} of version {card.version}: "
        f"{plural(card.steps, 'step')} in {card.seconds:.0f} s{warm}.",
        table(("", "images", "Dice", "95% interval", "IoU", "recall", "precision"), rows) if rows else None,
        f"{'Promoted' if card.promoted else 'Not promoted'} ({card.verdict}).",
        extra={split: {"dice": None} for split, s in scores.items() if s is None},
    )
