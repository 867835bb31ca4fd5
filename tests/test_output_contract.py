"""No command bypasses `OutputWriter`. An import-linter contract guards `ctds.io.atomic`; these guard the rest."""

import ast
import re
from pathlib import Path

import click

import ctds
import ctds_cli
from ctds_cli.main import cli

DIRECT_WRITE = re.compile(
    r"(?<!atomic)(?<!writer)\.write_(bytes|text)\(|shutil\.(copy\w*|move)\(|\.(to_csv|to_excel|tofile)\("
    r"|\bopen\((.*, )?(mode=)?'[wax]b?\+?'"
)
DIRECT_WRITERS = {
    "ctds/io/atomic.py",
    "ctds/io/output_records.py",
    "ctds/annotation/label_studio/server.py",  # the server's log
    "ctds/pipeline/replay.py",  # a scratch project in the cache
}


def walk_commands(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield prefix + name, command
        if isinstance(command, click.Group):
            yield from walk_commands(command, f"{prefix}{name} ")


def test_every_command_with_an_output_path_has_overwrite():
    writing_commands = {
        name: {parameter.name for parameter in command.params}
        for name, command in walk_commands(cli)
        if any(isinstance(parameter.type, click.Path) and not parameter.type.exists for parameter in command.params)
    }
    assert {"export", "predict", "measure", "models export", "prpd train"} <= writing_commands.keys()
    assert [name for name, parameters in writing_commands.items() if "overwrite" not in parameters] == []


def test_only_the_listed_modules_write_files_directly():
    writers = {
        path.relative_to(package.parent).as_posix()
        for package in (Path(ctds.__file__).parent, Path(ctds_cli.__file__).parent)
        for path in package.rglob("*.py")
        if DIRECT_WRITE.search(ast.unparse(ast.parse(path.read_bytes())))
    }
    assert writers == DIRECT_WRITERS
