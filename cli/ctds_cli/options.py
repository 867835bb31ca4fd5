"""What the commands' signatures share."""

import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import click

import ctds

P = ParamSpec("P")

EXISTING = click.Path(exists=True, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
SEED = click.IntRange(0, 2**32 - 1)


class _Positive(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if math.isfinite(number) else self.fail(f"{value} is not a finite number.", param, ctx)


POSITIVE = _Positive(min=0, min_open=True)

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Do the work on a Dask cluster, such as tcp://127.0.0.1:8786."
)

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace files that ctds did not write, or that have been changed since."
)


def _set_device(ctx: click.Context, param: click.Parameter, device_name: str | None) -> None:
    """Set CTDS_DEVICE, which the library reads and child processes inherit, until the command ends."""
    if device_name is not None:
        previous = os.environ.get("CTDS_DEVICE")
        os.environ["CTDS_DEVICE"] = device_name
        # The root context is closed even if parsing this command's options fails.
        ctx.find_root().call_on_close(
            lambda: os.environ.pop("CTDS_DEVICE") if previous is None else os.environ.update(CTDS_DEVICE=previous)
        )
    if ctx.parent and os.environ.get("CTDS_DEVICE", "auto") not in ("auto", "cpu"):
        from ctds.models.device import select_device

        select_device()  # refuses an unavailable device before any work


device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda", "mps"]),
    expose_value=False,
    callback=_set_device,
    help="Where networks run.  [default: CTDS_DEVICE, else auto]",
)

bit_depth_option = click.option(
    "--bit-depth", type=click.IntRange(8, 16), metavar="BITS", help="The significant bits of 16-bit images and video."
)

json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,
    callback=lambda ctx, param, value: ctx.meta.update(json=value or ctx.meta.get("json")),
    help="Print one JSON object.",
)


def named_folder() -> Path | None:
    """The value of -C."""
    folder: Path | None = click.get_current_context().obj
    return folder


def project_folder() -> Path:
    return named_folder() or ctds.Project.locate() or Path()


def keep(project: ctds.Project) -> ctds.Project:
    """Make this the project whose next step is shown, and close it when the command ends."""
    ctx = click.get_current_context()
    ctx.meta["project"] = project
    return ctx.with_resource(project)


def pass_project[**P](function: Callable[Concatenate[ctds.Project, P], None]) -> Callable[P, None]:
    """Open the project as the first argument, and add --json."""

    @functools.wraps(function)
    def command(*args: P.args, **kwargs: P.kwargs) -> None:
        function(keep(ctds.Project(project_folder())), *args, **kwargs)

    return json_option(command)
