from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ctds
from ctds_cli.options import (
    EXISTING,
    FOLDER,
    NEW_FILE,
    bit_depth_option,
    device_option,
    json_option,
    keep,
    overwrite_option,
    pass_project,
    project_folder,
)
from ctds_cli.output import cell, plural, show, table
from ctds_cli.scores import METRICS, false_alarms, interval, metrics

if TYPE_CHECKING:
    from ctds.evaluation.model_registry import Listed
    from ctds.records import Split

model_option = click.option("--model", metavar="NAME", help="Another model than the current one.")


@click.group("models", invoke_without_command=True)
@json_option
@click.pass_context
def command(ctx: click.Context) -> None:
    """List, compare, roll back and export models.

    With no subcommand, lists them. The current one is starred. Each is scored on the version that it was trained
    on; `compare` scores them on the same images.

    Example: ctds models
    """
    if ctx.invoked_subcommand:
        return
    result = ctds.list_models(keep(ctds.Project(project_folder())))
    rows = [
        (
            f"{'*' if model.name == result.current else ' '} {model.name}",
            f"{model.created.astimezone():%Y-%m-%d %H:%M}",
            model.arch,
            model.recipe,
            model.version,
            model.counts["train"],
            model.parent,
            _dice(model, "val"),
            _dice(model, "test"),
            "yes" if model.promoted else "no",
        )
        for model in result.models
    ]
    header = (
        "  model",
        "trained",
        "arch",
        "recipe",
        "version",
        "images",
        "parent",
        "val Dice",
        "test Dice",
        "promoted",
    )
    show(result, table(header, rows) if rows else "No model yet.")


def _dice(model: Listed, split: Split) -> str:
    scores = model.val if split == "val" else model.test
    return cell(scores and scores.dice) + (" (spoiled)" if split in model.spoiled else "")


@command.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--split", type=click.Choice(["val", "test"]), default="val", show_default=True, help="The images.")
@device_option
@pass_project
def compare(project: ctds.Project, names: tuple[str, ...], split: Split) -> None:
    """Score models on the same images of the newest version.

    Choose between them on the validation images. A model that was chosen by its test score no longer has a fair one.

    Example: ctds models compare m1 m2
    """
    result = ctds.compare_models(project, names, split=split)
    rows = [
        (m.model, *metrics(m.scores), false_alarms(m.scores), interval(m.gain_interval, "+")) for m in result.models
    ]
    first = result.models[0]
    show(
        result,
        f"On {plural(first.scores.images, f'{split} image')} of version {result.version}"
        + (" (SPOILED)" if result.spoiled else ""),
        table(("model", *METRICS, "false alarms", f"Dice over {first.model}, 95%"), rows),
    )


@command.command()
@click.argument("name")
@pass_project
def use(project: ctds.Project, name: str) -> None:
    """Make a model the current one, such as to roll back.

    Example: ctds models use m1
    """
    result = ctds.use_model(project, name)
    before = f", in place of {result.previous}" if result.previous not in (None, name) else ""
    show(result, f"The current model is {name}{before}.")


@command.command()
@click.argument("file", type=NEW_FILE)
@model_option
@overwrite_option
@device_option
@pass_project
def export(project: ctds.Project, file: Path, model: str | None, overwrite: bool) -> None:
    """Write a model as ONNX, with its settings in FILE.json.

    Example: ctds models export robot.onnx
    """
    result = ctds.export_model(project, file, model, overwrite=overwrite)
    step = f"run it without ctds: `python examples/predict_onnx.py {result.onnx} IMAGE MASK.png`."
    show(result, f"Wrote model {result.model} to {result.onnx}, and its settings to {result.sidecar}.", next_step=step)


@command.command("grad-cam")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=EXISTING)
@click.option("--out", metavar="DIR", required=True, type=FOLDER, help="The pictures go in DIR/grad-cam.")
@model_option
@bit_depth_option
@overwrite_option
@device_option
@pass_project
def grad_cam(project: ctds.Project, /, paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Draw where a model finds its evidence for a trace.

    Example: ctds models grad-cam photos --out figures
    """
    result = ctds.grad_cam(project, paths, out, **options)
    show(result, f"Wrote {plural(len(result.files), 'heat map')} of model {result.model} to {out / 'grad-cam'}.")
