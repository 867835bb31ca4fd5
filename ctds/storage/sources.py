"""The files that imports have read, so that an unchanged file is not read again."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ctds.storage.catalogue import Catalogue


class SourceRecord(NamedTuple):
    """One image that a file held when it had `signature`. Records of its earlier contents are kept."""

    signature: str
    image_id: str
    frame_index: int | None = None
    frame_time: float | None = None


class SourceRepository:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def get_records(self, paths: Iterable[str]) -> dict[str, list[SourceRecord]]:
        """Map each of the absolute `paths` that has been read to its records, in frame order."""
        sql = (
            "SELECT path, stamp, image, frame_index, frame_time FROM sources "
            "WHERE path IN (SELECT value FROM json_each(?)) ORDER BY path, frame_index"
        )
        records = defaultdict(list)
        for path, *values in self._catalogue.connection.execute(sql, (json.dumps(list(paths)),)):
            records[path].append(SourceRecord(*values))
        return dict(records)

    def filter_known_paths(self, paths: Iterable[str]) -> set[str]:
        """Return those of the absolute `paths` that have been read."""
        sql = "SELECT path FROM sources WHERE path IN (SELECT value FROM json_each(?))"
        return {path for (path,) in self._catalogue.rows(sql, json.dumps(list(paths)))}

    def get_paths(self, image_id: str) -> list[str]:
        """Return the absolute path of each file that has held the image."""
        return [path for (path,) in self._catalogue.rows("SELECT path FROM sources WHERE image = ?", image_id)]

    def add(self, path: str, records: Iterable[SourceRecord]) -> None:
        sql = "INSERT OR REPLACE INTO sources (path, stamp, image, frame_index, frame_time) VALUES (?, ?, ?, ?, ?)"
        self._catalogue.write_many(sql, ((path, *record) for record in records))
