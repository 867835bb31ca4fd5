"""The SQLite catalogue: its connection, format version, lock and settings."""

import logging
import os
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctds.errors import ProjectError

if TYPE_CHECKING:
    from filelock import BaseFileLock

FILE = "catalogue.sqlite"
FORMAT = 2

log = logging.getLogger(__name__)


class Catalogue:
    """One connection, for one thread. Every write goes inside `transaction`."""

    def __init__(self, root: Path, *, create: bool = False) -> None:
        self.path = root / FILE
        if not (create or self.path.is_file()):
            raise ProjectError(f"{self.path} is missing. Restore the project from a backup.")
        self.is_read_only = not create and not (os.access(root, os.W_OK) and os.access(self.path, os.W_OK))
        # The default rollback journal, unlike WAL, works on a network drive and leaves one file to copy.
        self.connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
        try:
            self._open(create)
        except BaseException:
            self.close()
            raise

    def _open(self, create: bool) -> None:
        try:
            self.connection.execute("PRAGMA foreign_keys = ON")
            format_version = self.value("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise ProjectError(f"{self.path} cannot be read: {error}.") from None
        if format_version > FORMAT:
            raise ProjectError(
                f"this project was made by a newer ctds (format {format_version}). Upgrade ctds to open it."
            )
        if format_version < 1 and not create:
            raise ProjectError(f"{self.path} is not a ctds catalogue. Restore the project from a backup.")
        if format_version < FORMAT and self.is_read_only:
            with closing(self.connection) as stored:
                self.connection = sqlite3.connect(":memory:", isolation_level=None)
                stored.backup(self.connection)
            self._migrate()
        elif format_version < FORMAT:
            with self._lock:
                self._migrate()
        self.connection.execute(f"PRAGMA query_only = {self.is_read_only}")

    def _migrate(self) -> None:
        """Run each script `migrations/N_*.sql` whose N exceeds the stored format, all in one transaction."""
        format_version = self.value("PRAGMA user_version")
        scripts = {
            (int(script.name.partition("_")[0]), script.name): script
            for script in resources.files("ctds.storage").joinpath("migrations").iterdir()
            if script.name[0].isdecimal() and script.name.endswith(".sql")
        }
        statements = [scripts[key].read_text(encoding="utf-8") for key in sorted(scripts) if key[0] > format_version]
        statements.append(f"INSERT OR IGNORE INTO settings VALUES ('id', '', '{uuid.uuid4().hex}');")
        self.connection.executescript(f"BEGIN; {'\n'.join(statements)} PRAGMA user_version = {FORMAT}; COMMIT;")

    def copy_to(self, directory: Path) -> None:
        """Write a consistent copy of the catalogue into `directory`. Call it outside a transaction."""
        with closing(sqlite3.connect(directory / FILE)) as copy:
            self.connection.backup(copy)

    def close(self) -> None:
        self.connection.close()

    @cached_property
    def _lock(self) -> BaseFileLock:
        from filelock import FileLock

        return FileLock(self.path.with_name("catalogue.lock"))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit whole or not at all, while other commands wait. A nested one joins the outer."""
        if self.connection.in_transaction or self.is_read_only:
            yield
            return
        try:
            held = self._lock.acquire(timeout=2)
        except TimeoutError:
            log.info("Waiting for another ctds command in this project.")
            held = self._lock.acquire()
        with held, self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield

    def get_change_token(self) -> tuple[int, int]:
        """Return a value that differs after any connection has changed a row."""
        return self.value("PRAGMA data_version"), self.connection.total_changes

    def require_writable(self) -> None:
        if self.is_read_only:
            raise ProjectError(f"{self.path.parent} is read-only. Copy the project to a writable disk to change it.")

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self.connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def write(self, sql: str, *values: object) -> None:
        self.write_many(sql, [values])

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.require_writable()
        with self.transaction():
            self.connection.executemany(sql, rows)

    def insert(self, table: str, row: Mapping[str, object]) -> int | None:
        """Add a row unless its key is there already, and return its number if it is new."""
        sql = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))}) ON CONFLICT DO NOTHING"
        self.require_writable()
        with self.transaction():
            cursor = self.connection.execute(sql, tuple(row.values()))
        return cursor.lastrowid if cursor.rowcount else None

    def setting(self, name: str, group: str = "") -> str | None:
        value: str | None = self.value("SELECT value FROM settings WHERE name = ? AND grp = ?", name, group)
        return value

    def settings(self, name: str) -> dict[str, str]:
        """A setting's value for each group that has one. The key "" holds the whole project's."""
        return dict(self.rows("SELECT grp, value FROM settings WHERE name = ?", name))

    def set_setting(self, name: str, value: str | None, group: str = "") -> None:
        """Store a value for the project or for one group. None removes it."""
        if value is None:
            self.write("DELETE FROM settings WHERE name = ? AND grp = ?", name, group)
        else:
            self.write("INSERT OR REPLACE INTO settings VALUES (?, ?, ?)", name, group, value)

    def copy_group_settings(self, group_pairs: Iterable[tuple[str, str]]) -> None:
        """For each (source, target) pair, give the target group the source's settings that it lacks."""
        self.write_many(
            "INSERT OR IGNORE INTO settings SELECT name, ?2, value FROM settings WHERE grp = ?1", group_pairs
        )

    def delete_group_settings(self, group: str) -> None:
        self.write("DELETE FROM settings WHERE grp = ?", group)

    def touch(self) -> None:
        """Note a change that makes the newest version stale. Changes to labelled images note themselves."""
        self.write("UPDATE settings SET value = value + 1 WHERE name = 'revision'")
