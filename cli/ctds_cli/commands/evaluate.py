from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import click

import ctds
from ctds_cli.options import COUNT, POSITIVE, SEED, device_option, pass_project
from ctds_cli.output import cell, plural, show, table
from ctds_cli.scores import METRICS, false_alarms, interval, metrics, scores_table

if TYPE_CHECKING:
    from rich.table import Table

    from ctds.metrics.scores import Scores

MOST_GROUPS = 12


@click.command("evaluate")
@click.option("--model", metavar="NAME", help="Another model than the current one.")
@click.option("--split", type=click.Choice(["train", "val", "test"]), help="The images to score. [default: test]")
@click.option("--by", metavar="COLUMN", multiple=True, help="Also break the scores down by a column of the sheet.")
@click.option("--folds", metavar="K", type=click.IntRange(min=2), help="Cross-validate a recipe from scratch instead.")
@click.option("--arch", "archs", metavar="NAME", multiple=True, help="With --folds. Repeat it to compare.")
@click.option("--recipe", type=click.Choice(["default", "paper"]), help="With --folds.")
@click.option("--minutes", metavar="M", type=POSITIVE, help="With --folds: time for each training run. [default: 1]")
@click.option("--steps", metavar="N", type=COUNT, help="With --folds: steps for each training run.")
@click.option("--seed", metavar="S", type=SEED, help="With --folds. [default: 0]")
@device_option
@pass_project
def command(
    project: ctds.Project, /, model: str | None, split: Any, by: tuple[str, ...], folds: int | None, **training: Any
) -> None:
    """Score a model on the test images, or a recipe by cross-validation.

    Scores are pooled over pixels, and broken down by class, group, brightness and trace size. With a dozen specimens
    a test set holds only one or two, so use --folds: it scores every group in turn, on the labels that were imported,
    or drawn at random and painted blind.

    Example: ctds evaluate --folds 4 --arch hsp-unet --arch ege-unet
    """
    training = {name: value for name, value in training.items() if value not in (None, ())}
    if folds is not None:
        if model or split:
            raise click.UsageError("--folds trains new models on all labels, so it takes no --model or --split.")
        _cross_validate(project, folds, by, training)
        return
    if training:
        raise click.UsageError("--arch, --recipe, --minutes, --steps and --seed go with --folds.")
    result = ctds.evaluate(project, model, split=split or "test", by=by)
    images = f"{plural(result.scores.images, f'{result.split} image')} in {plural(result.scores.groups, 'group')}"
    title = f"Model {result.model} on {images} of version {result.version}{' (SPOILED)' if result.spoiled else ''}"
    show(result, title, *_details(result.scores, result.by))


def _cross_validate(project: ctds.Project, folds: int, by: tuple[str, ...], training: dict[str, Any]) -> None:
    result = ctds.cross_validate(project, folds, by=by, **training)
    parts: list[str | Table | None] = [f"{folds}-fold cross-validation on {plural(result.scored, 'image')}."]
    if result.unscored:
        labels = plural(result.unscored, "label")
        parts.append(f"{labels} served for training only: shaped by a model, or of no known specimen.")
    for contender in result.results:
        each = ", ".join(cell(fold.dice) for fold in contender.folds)
        parts += ["", f"{contender.arch}; Dice by fold: {each}", *_details(contender.scores, contender.by)]
    if len(result.results) > 1:
        rows = [
            (r.arch, f"{r.parameters:,}", *metrics(r.scores), interval(r.gain_interval, "+")) for r in result.results
        ]
        parts += ["", table(("", "parameters", *METRICS, f"Dice over {result.results[0].arch}, 95%"), rows)]
    show(result, *parts)


def _details(scores: Scores, by: Mapping[str, Mapping[str, Scores]]) -> Iterator[str | Table | None]:
    classes = scores.by_class if len(scores.by_class) > 1 else {}
    yield table(("", *METRICS), [(name, *metrics(part)) for name, part in [("any trace", scores), *classes.items()]])
    yield f"Dice, 95% interval: {interval(scores.interval) or 'none, with under eight groups that show a trace'}."
    yield f"False alarms: {alarms} images." if (alarms := false_alarms(scores)) else None
    for title, parts in by.items():
        if title == "group" and len(parts) > MOST_GROUPS:
            worst = sorted(parts, key=lambda name: 1 if (dice := parts[name].dice) is None else dice)[:MOST_GROUPS]
            title, parts = f"worst of {len(parts)} groups", {name: parts[name] for name in worst}
        yield ""
        yield scores_table(title, parts)
