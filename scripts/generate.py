"""Write the files that are made from the code: the JSON Schemas and the command reference."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from ctds.storage.config import Config
from ctds.storage.models import ModelCard
from ctds.storage.versions import Version
from ctds_cli.main import cli

ROOT = Path(__file__).parents[1]
SCHEMAS = {"config": Config, "version": Version, "model-card": ModelCard}
INTRODUCTION = """# Commands

<!-- Made by scripts/generate.py from each command's help. -->

Paths in arguments are relative to the working directory. With `--json`, a command prints one JSON object on stdout, and
progress and messages on stderr; a failure prints `{"error": ...}`. The exit status is 0 when done, 1 when it failed or
some files were refused (the rest were taken), and 2 for wrong usage.
"""


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    ctx = click.Context(command, parent, name, **command.context_settings, terminal_width=100)
    yield f"## {ctx.command_path}\n\n```text\n{command.get_help(ctx)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(ctx):
            yield from sections(command.get_command(ctx, child), child, ctx)


def generated() -> dict[Path, str]:
    files = {ROOT / "docs/cli.md": "\n".join([INTRODUCTION, *sections(cli, "ctds")])}
    for name, record in SCHEMAS.items():
        files[ROOT / f"schemas/{name}.schema.json"] = json.dumps(record.model_json_schema(), indent=2) + "\n"
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8", newline="\n")
