from typing import Any

import click

import ctds
from ctds_cli.options import COUNT, SEED, device_option, pass_project
from ctds_cli.output import plural, show, table

_SOME = click.IntRange(min=0)


@click.command("audit")
@click.option("--push", type=_SOME, metavar="N", default=0, help="Send the N worst training labels back for review.")
@click.option("--recheck", type=_SOME, metavar="N", default=0, help="Send N held-out images to be painted again blind.")
@click.option("--top", type=COUNT, metavar="N", default=20, show_default=True, help="Rows to show. --json has all.")
@click.option("--steps", type=COUNT, metavar="N", default=600, show_default=True, help="For each of three models.")
@click.option("--seed", type=SEED, metavar="S", default=0, show_default=True, help="Seeds their training.")
@device_option
@pass_project
def command(project: ctds.Project, /, top: int, **options: Any) -> None:
    """Rank the labels that are probably wrong.

    Each is judged by a model that did not train on it. Held-out labels are ranked and marked, but the ranking never
    chooses which of them are reviewed: --recheck takes those that fail a check with no model, then a random draw.

    Example: ctds audit --push 10
    """
    result = ctds.audit(project, **options)
    shown = result.suspects[:top]
    rows = [(s.source, f"{s.score:.2f}", f"{s.split}, held out" if s.held_out else s.split, s.reason) for s in shown]
    sending = options["push"] or options["recheck"]
    show(
        result,
        table(("source", "score", "split", "reason"), rows),
        f"The worst {len(shown)} of {plural(len(result.suspects), 'label')}.",
        "Correcting held-out labels by this list would flatter the model. Use --recheck for those."
        if any(each.held_out for each in shown)
        else None,
        f"Sent {plural(len(result.pushed), 'image')} for review." if sending else None,
        f"Open {result.url}" if result.url else None,
        next_step=None if sending else "send the worst back for review with `ctds audit --push 10`.",
    )
