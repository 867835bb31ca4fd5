"""The journal of imports, from which the last one can be reverted."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ctds.storage.catalogue import Catalogue

_JOURNALLED_COLUMNS = (
    *("label", "grp", "group_evidence", "declared", "role", "pin", "removed", "removed_by"),
    *("attributes", "time", "class_hint", "bits", "trace", "brightness"),
)
_SPOILED = "SELECT name, spoiled FROM models"
_GROUP_SETTINGS = "SELECT name, grp FROM settings WHERE grp != ''"


@dataclass(frozen=True, slots=True)
class RevertedImport:
    time: float
    paths: list[str]
    removed_image_count: int
    reverted_label_count: int
    regrouped_image_count: int


class ImportJournal:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    @contextmanager
    def record_import(self, paths: Sequence[str]) -> Iterator[int]:
        """Yield the number of a new import, and journal each change to a grouped image within the block.

        The block first sets `import_number` on the images that it adds.
        """
        catalogue = self._catalogue
        with catalogue.transaction():
            previous_settings = set(catalogue.rows(_GROUP_SETTINGS))
            previous_spoiled = dict(catalogue.rows(_SPOILED))
            row = {
                "time": time.time(),
                "paths": json.dumps(list(paths)),
                "version_count": catalogue.value("SELECT count(*) FROM versions"),
                "added_settings": "[]",
                "spoiled_changes": "[]",
                "is_undone": False,
            }
            number = catalogue.insert("imports", row)
            assert number is not None
            # Triggers also see the splits that change as a consequence of a merge. A rollback drops them.
            for column in _JOURNALLED_COLUMNS:
                catalogue.connection.execute(
                    f"CREATE TEMP TRIGGER journal_{column} AFTER UPDATE OF {column} ON main.images "
                    f"WHEN old.grp IS NOT NULL AND old.import_number IS NOT {number} "
                    f"AND old.{column} IS NOT new.{column} BEGIN "
                    f"INSERT INTO import_changes VALUES ({number}, '{column}', old.number, old.{column}, new.{column}) "
                    "ON CONFLICT DO UPDATE SET new_value = excluded.new_value; END"
                )
            yield number
            for column in _JOURNALLED_COLUMNS:
                catalogue.connection.execute(f"DROP TRIGGER journal_{column}")
            added_settings = json.dumps(sorted(set(catalogue.rows(_GROUP_SETTINGS)) - previous_settings))
            spoiled = catalogue.rows(_SPOILED)
            changes = [(name, previous_spoiled[name], new) for name, new in spoiled if new != previous_spoiled[name]]
            sql = "UPDATE imports SET added_settings = ?, spoiled_changes = ? WHERE number = ?"
            catalogue.write(sql, added_settings, json.dumps(changes), number)

    def get_undone_numbers(self) -> set[int]:
        return {number for (number,) in self._catalogue.rows("SELECT number FROM imports WHERE is_undone")}

    def revert_last_import(self) -> RevertedImport | None:
        """Revert the newest import that is not undone, or return None. The caller then settles the splits.

        A value that has changed again since the import stays as it is.
        """
        catalogue = self._catalogue
        with catalogue.transaction():
            rows = catalogue.rows(
                "SELECT number, time, paths, version_count, added_settings, spoiled_changes FROM imports "
                "WHERE NOT is_undone ORDER BY number DESC LIMIT 1"
            )
            if not rows:
                return None
            number, import_time, paths, version_count, added_settings, spoiled_changes = rows[0]
            image_count = catalogue.value("SELECT count(*) FROM images WHERE import_number = ?", number)
            imported_label = "label IN (SELECT number FROM labels WHERE import_number = ?)"
            label_count = catalogue.value(f"SELECT count(*) FROM images WHERE {imported_label}", number)
            restored_counts = {column: self._restore_column(number, column) for column in _JOURNALLED_COLUMNS}
            catalogue.write(f"UPDATE images SET label = NULL WHERE {imported_label}", number)
            self._remove_added_images(number, version_count)
            catalogue.write(  # a restored split never falls below the image's exposure
                "UPDATE images SET role = exposure WHERE role IS NOT exposure "
                "AND (exposure = 'train' OR (exposure IS NOT NULL AND coalesce(role, 'test') = 'test'))"
            )
            catalogue.write_many("DELETE FROM settings WHERE name = ? AND grp = ?", json.loads(added_settings))
            sql = "UPDATE models SET spoiled = ?2 WHERE name = ?1 AND spoiled = ?3"
            catalogue.write_many(sql, json.loads(spoiled_changes))
            catalogue.write("UPDATE imports SET is_undone = TRUE WHERE number = ?", number)
        return RevertedImport(import_time, json.loads(paths), image_count, label_count, restored_counts["grp"])

    def _restore_column(self, import_number: int, column: str) -> int:
        """Return the number of images whose `column` was restored."""
        sql = (
            f"UPDATE images SET {column} = previous_value FROM import_changes WHERE import_changes.import_number = ? "
            f"AND column_name = ? AND image = images.number AND images.{column} IS new_value"
        )
        return self._catalogue.connection.execute(sql, (import_number, column)).rowcount

    def _remove_added_images(self, import_number: int, version_count: int) -> None:
        """An image that has been in a task or a version keeps its group, which it binds to its split."""
        catalogue = self._catalogue
        catalogue.write(
            "UPDATE images SET removed = TRUE, removed_by = 'undo', pin = NULL WHERE import_number = ?", import_number
        )
        catalogue.write(
            "UPDATE images SET grp = NULL, role = NULL, exposure = NULL WHERE import_number = ? "
            "AND id NOT IN (SELECT image FROM tasks) AND (exposure IS NULL OR ? = (SELECT count(*) FROM versions))",
            import_number,
            version_count,
        )
        catalogue.write(
            "DELETE FROM sources WHERE image IN (SELECT id FROM images WHERE import_number = ?)", import_number
        )
