"""Results go to stdout; notices and progress go to stderr."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import click

import ctds
from ctds.execution import progress
from ctds_cli.bars import Bars

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.table import Table

MOST_REFUSALS = 20
MOST_WRAPPED = 200
"""Rows of a table that is fitted to the terminal, which takes about a millisecond for each."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A live progress bar replaces sys.stderr, so that text lands above it.
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)  # noqa: T201
        if hasattr(record, "on_screen") and sys.stderr.isatty():
            print(record.on_screen, file=sys.stderr)  # noqa: T201


@contextmanager
def reporting() -> Iterator[None]:
    """Show the library's notices and progress within the block."""
    logger, handler = logging.getLogger("ctds"), _Notices()
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a dependency may give the root logger a handler, which would repeat each notice
    logger.addHandler(handler)
    try:
        with progress.listening(Bars().stage):
            yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def print_json(values: Mapping[str, Any]) -> None:
    click.echo(json.dumps(values))


def show(
    result: BaseModel, *text: str | Table | None, next_step: str | None = None, extra: Mapping[str, Any] | None = None
) -> None:
    """End a command: print `text`, or `result` under --json, and the next step. `result.refused` gives status 1."""
    ctx = click.get_current_context()
    if next_step is None and "project" in ctx.meta:
        next_step = ctds.next_step(ctx.meta["project"])
    if wants_json():
        print_json(result.model_dump(mode="json", by_alias=True) | dict(extra or {}) | {"next": next_step})
    else:
        for part in text:
            _print(part)
    refused = getattr(result, "refused", ())
    for refusal in refused[:MOST_REFUSALS]:
        named = refusal.reason if refusal.source in refusal.reason else f"{refusal.source}: {refusal.reason}"
        click.echo(f"Refused: {named}", err=True)
    if len(refused) > MOST_REFUSALS:
        click.echo(f"... and {len(refused) - MOST_REFUSALS} more; --json lists them all.", err=True)
    if next_step and not wants_json():
        click.echo(f"Next: {next_step}")
    if refused:
        ctx.exit(1)


def _print(part: str | Table | None) -> None:
    if isinstance(part, str):
        click.echo(part)
    elif part is not None:
        from rich.console import Console

        Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000).print(part)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Table | str | None:
    """Aligned columns, or nothing under --json. Cells are shown as by `cell`."""
    if wants_json():
        return None
    rows = iter(rows)
    first = list(islice(rows, MOST_WRAPPED + 1))
    if len(first) > MOST_WRAPPED:
        return _aligned([tuple(map(cell, row)) for row in chain([header], first, rows)])
    from rich.table import Table

    result = Table(box=None, pad_edge=False)
    for title in header:
        result.add_column(title, overflow="fold")
    for row in first:
        result.add_row(*map(cell, row))
    return result


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = ((text + " " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)) for row in rows)
    return "\n".join("  ".join(row).rstrip() for row in padded)


def cell(value: object) -> str:
    """Three decimals for a float, and a dash for what is undefined."""
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
