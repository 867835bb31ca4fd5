import click

import ctds
from ctds_cli.options import COUNT, device_option, pass_project
from ctds_cli.output import plural, show, table


@click.command("prelabel")
@click.option("--count", type=COUNT, metavar="N", default=20, show_default=True, help="Images, held-out ones included.")
@click.option("--no-push", is_flag=True, help="Only show the choice.")
@click.option(
    "--strategy",
    metavar="NAME",
    default="default",
    help="How to pick training images: default, random, foreground, entropy, disagreement or coverage.",
)
@click.option(
    "--blind", is_flag=True, help="Send no pre-labels. With --strategy random, `evaluate --folds` can score them."
)
@click.option(
    "--overlap",
    type=click.FloatRange(0, 1),
    metavar="F",
    default=0.0,
    help="The share of the batch that two people paint blind. `status` then shows how well they agree.",
)
@click.option("--skipped", is_flag=True, help="Send only images that were skipped in Label Studio.")
@device_option
@pass_project
def command(
    project: ctds.Project, count: int, no_push: bool, strategy: str, blind: bool, overlap: float, skipped: bool
) -> None:
    """Pre-label the most useful images and send them to Label Studio.

    Starts a private Label Studio unless LABEL_STUDIO_URL names one. Validation and test images are drawn at random
    and go without a pre-label.

    Example: ctds prelabel --count 20
    """
    result = ctds.prelabel(
        project, count, push=not no_push, strategy=strategy, blind=blind, overlap=overlap, skipped=skipped
    )
    guided = sum(not image.blind for image in result.selected)
    summary = (
        f"{'Sent' if result.pushed else 'Would send'} {plural(len(result.selected), 'image')}: {guided} pre-labelled "
        f"by {f'model {result.model}' if result.model else 'threshold'}, and {len(result.selected) - guided} blind."
    )
    if twice := sum(image.twice for image in result.selected):
        summary += f" {twice} of them twice, for two annotators."
    rows = [(image.source, image.split, image.reason) for image in result.selected]
    next_step = "send them with `ctds prelabel`." if no_push and rows else None
    if not (rows or skipped) and "`ctds prelabel`" in ctds.next_step(project):
        next_step = "add specimens with `ctds ingest`, or send the repeats with `ctds prelabel --strategy random`."
    show(
        result,
        *((table(("source", "split", "reason"), rows), summary) if rows else ()),
        f"Open {result.url}" if result.url else None,
        next_step=next_step,
    )
