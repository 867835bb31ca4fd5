import click

import ctds
from ctds_cli.options import pass_project
from ctds_cli.output import cell, plural, show

_MAX_REJECTED_ROWS = 10


@click.command("status")
@pass_project
def command(project: ctds.Project) -> None:
    """Show counts, scores and the next step.

    Example: ctds status
    """
    result = ctds.status(project)
    splits = ", ".join(f"{count} {split}" for split, count in result.counts.items())
    tasks = ", ".join(f"{count} {state}" for state, count in result.tasks.items())
    model, agreed = "none yet", result.agreement
    if current := result.model:
        model = f"{current.name}, from version {current.version}"
        for split, dice in (("val", current.val_dice), ("test", current.test_dice)):
            model += f"; {split} Dice {cell(dice)}{' (spoiled)' if split in current.spoiled else ''}"
    effort = f"in {plural(result.rounds, 'round')}; {result.annotation_minutes:.0f} min of annotation"
    hidden_count = len(result.rejected) - _MAX_REJECTED_ROWS
    show(
        result,
        f"Project   {result.folder} ({', '.join(result.classes)})",
        f"Images    {result.images:,} in {plural(result.groups, 'group')}",
        f"Labelled  {result.labelled:,}" + (f" ({splits})" if any(result.counts.values()) else ""),
        f"          {result.model_labelled:,} more with only a model's label" if result.model_labelled else None,
        f"Tasks     {tasks}, {effort}" if tasks else None,
        f"Queue     {result.url}" if result.url else None,
        *(
            f"Rejected  {answer.source}: {answer.reason or 'run `ctds pull` for the cause'}. {answer.url or ''}".strip()
            for answer in result.rejected[:_MAX_REJECTED_ROWS]
        ),
        f"          ... and {hidden_count:,} more; --json lists them all." if hidden_count > 0 else None,
        f"Agreement Dice {cell(agreed.dice)} between annotators, on {plural(agreed.images, 'image')}"
        if agreed
        else None,
        f"Version   {result.version or 'none yet'}",
        f"Model     {model}",
    )
