"""Comparing a catalogue with the snapshot in a backup."""

import sqlite3
from contextlib import closing
from pathlib import Path

from ctds.storage.catalogue import Catalogue

_PROJECT_ID = "SELECT value FROM settings WHERE name = 'id'"
_LABELS = "SELECT image, mask FROM labels"


def is_same_project(catalogue: Catalogue, snapshot_path: Path) -> bool:
    return _query_snapshot(snapshot_path, _PROJECT_ID) == set(catalogue.rows(_PROJECT_ID))


def count_missing_labels(catalogue: Catalogue, snapshot_path: Path) -> int:
    """Return how many of the snapshot's label revisions `catalogue` lacks."""
    return len(_query_snapshot(snapshot_path, _LABELS) - set(catalogue.rows(_LABELS)))


def _query_snapshot(path: Path, sql: str) -> set[tuple[str, ...]]:
    with closing(sqlite3.connect(path)) as connection:
        return set(connection.execute(sql))
