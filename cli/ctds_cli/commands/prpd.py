from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import ctds
from ctds_cli.options import (
    COUNT,
    EXISTING,
    EXISTING_FILE,
    FOLDER,
    NEW_FILE,
    POSITIVE,
    SEED,
    device_option,
    json_option,
    overwrite_option,
)
from ctds_cli.output import cell, plural, show, table


def _size(ctx: click.Context, param: click.Parameter, value: str) -> tuple[int, ...]:
    sides = value.lower().replace("×", "x").split("x")
    if len(sides) > 2 or not all(side.isdecimal() for side in sides):
        raise click.BadParameter("give one number, or amplitude by phase as in 100x150.")
    return int(sides[0]), int(sides[-1])


def _crop(ctx: click.Context, param: click.Parameter, value: str | None) -> str | tuple[float, ...] | None:
    if value in (None, "auto"):
        return value
    try:
        left, top, right, bottom = map(float, str(value).split(","))
    except ValueError:
        raise click.BadParameter("give auto, or left, top, right and bottom as in 0.1,0.05,0.95,0.9.") from None
    return left, top, right, bottom


paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=EXISTING)
encoding_option = click.option("--encoding", metavar="NAME", help="Of CSV files that are not UTF-8, such as gbk.")
crop_option = click.option(
    "--crop",
    metavar="auto|L,T,R,B",
    callback=_crop,
    help="Keep only a chart's plot: found by its axes, or by its edges as shares of the image.",
)


def pattern_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        overwrite_option,
        encoding_option,
        click.option("--raw", is_flag=True, help="Keep the grey levels, and apply no threshold."),
        click.option(
            "--sensitivity",
            metavar="T",
            type=float,
            default=0.4,
            show_default=True,
            help="How much darker than its surroundings a pixel must be. Higher keeps less.",
        ),
        click.option(
            "--size", metavar="HxW", default="100x100", show_default=True, callback=_size, help="Amplitude by phase."
        ),
        crop_option,
    ):
        function = option(function)
    return function


@click.group("prpd")
def command() -> None:
    """Classify partial-discharge patterns. Needs no project.

    Reads images, phase-by-amplitude matrices and pulse lists. Files whose names differ only in uhf, optical or
    ultrasonic are one sample.

    Example: ctds prpd train patterns --out defects.safetensors
    """


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", metavar="MODEL", required=True, type=NEW_FILE, help="The model file to write.")
@click.option("--minutes", type=POSITIVE, metavar="M", help="The most time to take.  [default: 2]")
@click.option("--steps", type=COUNT, metavar="N", help="Train for this many steps. With --seed, it is repeatable.")
@click.option("--seed", type=SEED, metavar="S", default=0, show_default=True, help="Seeds the split and the weights.")
@click.option(
    "--group-by",
    metavar="dir|likeness|REGEX",
    help="Samples to keep in one split: each folder below a class, only near copies, or a match such as '(cell\\d+)'.  "
    "[default: inferred from folders, names and patterns]",
)
@click.option(
    "--width", type=click.FloatRange(0.1, 2), metavar="F", default=0.35, show_default=True, help="The width factor."
)
@device_option
@pattern_options
def train(folder: Path, out: Path, **options: Any) -> None:
    """Train on DIR, which has a folder for each class.

    The scores are on test cells that were held out, or on a published test folder. Ctrl-C keeps the weights so far.

    Example: ctds prpd train patterns --out defects.safetensors
    """
    result = ctds.prpd_train(folder, out, **options)
    score_line, confusion_table = "No held-out score.", None
    if test := result.test:
        classes = result.spec.classes
        rows = [(name, *counts, test.recall[name]) for name, counts in zip(classes, test.confusion, strict=True)]
        score_line = (
            f"Accuracy {cell(test.accuracy)} (95% interval {' to '.join(map(cell, test.interval))}) "
            f"on {plural(test.samples, 'test sample')} in {plural(test.groups, 'group')}."
        )
        confusion_table = table(("true \\ predicted", *classes, "recall"), rows)
    show(
        result,
        f"Trained {out} on {plural(len(result.splits['train']), 'sample')} ({', '.join(result.spec.sources)}): "
        f"{plural(result.steps, 'step')} in {result.seconds:.0f} s.",
        score_line,
        confusion_table,
        next_step=f"`ctds prpd predict {out} PATH...`",
    )


@command.command()
@click.argument("model", type=EXISTING_FILE)
@paths_argument
@click.option("--least-certain", is_flag=True, help="List first the samples that are most worth labelling.")
@click.option("--out", metavar="FILE", type=NEW_FILE, help="Write a CSV or XLSX table, in place of the list.")
@crop_option
@encoding_option
@overwrite_option
@device_option
@json_option
def predict(model: Path, paths: tuple[Path, ...], out: Path | None, **options: Any) -> None:
    """Name the defect of each sample, with a calibrated confidence.

    A sample that is unlike those that the model was trained on is marked as unfamiliar. Patterns are prepared as
    they were in training.

    Example: ctds prpd predict defects.safetensors new --least-certain
    """
    result = ctds.prpd_predict(model, paths, out=out, **options)
    found = result.predictions
    rows = (
        (
            one.class_name,
            one.confidence,
            one.source,
            " ".join(["UNFAMILIAR"] * one.unfamiliar + [f"(no {source})" for source in one.missing]),
        )
        for one in found
    )
    show(
        result,
        None if out else table(("class", "confidence", "source", ""), rows),
        f"Classified {plural(len(found), 'sample')}{f' into {out}' if out else ''}; "
        f"{sum(one.unfamiliar for one in found):,} unfamiliar.",
    )


@command.command()
@paths_argument
@click.option("--out", metavar="DIR", required=True, type=FOLDER, help="Where the pictures go.")
@pattern_options
def preview(paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Draw each step from a file to the pattern that the network sees.

    Example: ctds prpd preview charts --crop auto --out previews
    """
    result = ctds.prpd_preview(paths, out, **options)
    show(result, f"Wrote {plural(len(result.files), 'preview')} to {out}.")


@command.command()
@click.argument("model", type=EXISTING_FILE)
@click.argument("file", type=NEW_FILE)
@overwrite_option
@json_option
def export(model: Path, file: Path, overwrite: bool) -> None:
    """Write a pattern model as ONNX, with its settings in FILE.json.

    Example: ctds prpd export defects.safetensors defects.onnx
    """
    result = ctds.prpd_export(model, file, overwrite=overwrite)
    show(result, f"Wrote {result.onnx}, and its settings to {result.sidecar}.")


@command.command()
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--samples", type=COUNT, metavar="N", default=400, show_default=True, help="Of all four defects.")
@click.option(
    "--noise",
    type=click.FloatRange(0, 10),
    metavar="F",
    default=1.0,
    show_default=True,
    help="Scales interference too.",
)
@click.option("--seed", type=SEED, metavar="S", default=0, show_default=True, help="Another seed gives other samples.")
@overwrite_option
@json_option
def simulate(folder: Path, **options: Any) -> None:
    """Write synthetic recordings of four defects by three sensors.

    Example: ctds prpd simulate patterns
    """
    result = ctds.prpd_simulate(folder, **options)
    step = f"`ctds prpd train {folder} --out defects.safetensors`"
    show(result, f"Wrote {plural(result.samples, 'synthetic sample')} to {folder}.", next_step=step)
