from typing import TYPE_CHECKING, Any

import click

import ctds
from ctds_cli.options import COUNT, NEW_FILE, device_option, overwrite_option, pass_project, scheduler_option
from ctds_cli.output import plural, show, table

if TYPE_CHECKING:
    from ctds.pipeline.curves import Spread, Summary


@click.command("simulate")
@click.option(
    "--strategy",
    "strategies",
    metavar="NAME",
    multiple=True,
    default=("default", "random"),
    show_default=True,
    help="default, random, foreground, entropy, disagreement or coverage. Repeat it to compare several.",
)
@click.option("--budget", type=COUNT, metavar="N", help="Training labels in all.  [default: 80, or all there are]")
@click.option("--batch", type=COUNT, metavar="N", default=20, show_default=True, help="Labels in each round.")
@click.option("--seeds", type=COUNT, metavar="K", default=3, show_default=True, help="Each holds out its own groups.")
@click.option("--steps", type=COUNT, metavar="N", default=600, show_default=True, help="Of training, in each round.")
@click.option("--plot", type=NEW_FILE, metavar="FILE", help="A PNG of the curves.  [default: in the project's cache]")
@overwrite_option
@scheduler_option
@device_option
@pass_project
def command(project: ctds.Project, /, strategies: tuple[str, ...], **options: Any) -> None:
    """Replay the loop on labelled images, to see how many labels a strategy saves.

    The labels are hidden, and a simulated annotator reveals them on request. The project's labels, versions and models
    stay as they are. Run it again to go on after an interruption.

    Example: ctds simulate --strategy default --strategy random --budget 80
    """
    result = ctds.simulate(project, strategies, **options)
    rows = [
        (summary.strategy, f"{step.labels:.0f}", _spread(step.dice), step.gain and _spread(step.gain, "+"))
        for summary in result.summaries
        for step in summary.rounds
    ]
    held_out = round(sum(run.val_images + run.test_images for run in result.runs) / len(result.runs))
    show(
        result,
        table(("strategy", "labels", "test Dice (range of seeds)", "against random, seed by seed"), rows),
        f"Beside these labels, each run had about {plural(held_out, 'held-out label')}.",
        *(_verdict(summary, result.summaries) for summary in result.summaries),
        f"Curves: {result.plot}",
    )


def _spread(values: Spread, sign: str = "") -> str:
    return f"{values.mean:{sign}.3f} ({values.least:{sign}.3f} to {values.most:{sign}.3f})"


def _verdict(summary: Summary, summaries: list[Summary]) -> str:
    parts = []
    base = next((other for other in summaries if other.strategy == summary.baseline), None)
    if base and base.labels_to_match is None:
        parts.append("the model has not learned the task" if summary is base else "no saving can be told")
    elif base:
        goal = f"the Dice of random at {base.rounds[-1].labels:.0f} labels"
        match = summary.labels_to_match
        parts.append(f"never reaches {goal}" if match is None else f"reaches {goal} with {match:.0f}")
    if summary.corrected_share is not None:
        parts.append(f"correcting its pre-labels took {summary.corrected_share:.0%} of the pixels of painting afresh")
    return f"{summary.strategy}: {'; '.join(parts) or 'no label showed a trace'}."
