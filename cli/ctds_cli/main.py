"""The `ctds` group: finds commands by name, and turns failures into a message and an exit status."""

import importlib
import io
import pkgutil
import sqlite3
import sys
from pathlib import Path
from typing import Any

import click

from ctds.errors import CtdsError
from ctds_cli import commands, output
from ctds_cli.options import device_option

THE_LOOP = ("ingest", "prelabel", "split", "retrain")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        others = sorted(
            module.name for module in pkgutil.iter_modules(commands.__path__) if module.name not in THE_LOOP
        )
        return [*THE_LOOP, *others]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (CtdsError, OSError, sqlite3.DatabaseError) as error:
            message = _explain(error)
            if output.wants_json():
                output.print_json({"error": message})
            raise click.ClickException(message) from None


def _explain(error: Exception) -> str:
    if isinstance(error, sqlite3.DatabaseError):
        return f"the project's catalogue: {error}."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


@click.group("ctds", cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "-C",
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The project. By default, the nearest folder at or above this one with a ctds.toml.",
)
@device_option
@click.version_option(package_name="carbon-ctds")
@click.pass_context
def cli(ctx: click.Context, folder: Path | None) -> None:
    """Turn photographs of carbon traces into a labelled dataset and a trained segmenter.

    \b
    The loop:
      ctds ingest photos/
      ctds prelabel          then correct the batch in Label Studio
      ctds split
      ctds retrain           then prelabel again
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a Windows code page cannot print every file name
    ctx.obj = folder
    ctx.with_resource(output.reporting())
