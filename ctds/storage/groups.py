"""The queries behind grouping, which stay quick on a large catalogue."""

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ctds.storage.catalogue import Catalogue


class GroupedImage(NamedTuple):
    number: int
    id: str
    group: str
    explicit_group: str | None
    evidence: str | None


def list_grouped_images(catalogue: Catalogue) -> list[GroupedImage]:
    """Return every image that has a group, removed or not, in the order of ingest."""
    sql = "SELECT number, id, grp, declared, group_evidence FROM images WHERE +grp IS NOT NULL ORDER BY number"
    return list(map(GroupedImage._make, catalogue.connection.execute(sql)))


def find_images_in_directory(catalogue: Catalogue, directory: Path, limit: int) -> list[str]:
    """Return the ids of up to `limit` grouped images whose source files are below the absolute `directory`."""
    prefix = str(directory).rstrip(os.sep)
    sql = "SELECT image FROM sources JOIN images ON id = image WHERE path > ? AND path < ? AND grp IS NOT NULL LIMIT ?"
    return [image for (image,) in catalogue.rows(sql, prefix + os.sep, prefix + chr(ord(os.sep) + 1), limit)]


def get_source_paths(catalogue: Catalogue, image_ids: Collection[str]) -> dict[str, list[str]]:
    """Map each of `image_ids` to the absolute paths of the files that it was read from."""
    paths: dict[str, list[str]] = {}
    sql = "SELECT image, path FROM sources WHERE image IN (SELECT value FROM json_each(?)) ORDER BY path"
    for image_id, path in catalogue.rows(sql, json.dumps(list(image_ids))):
        paths.setdefault(image_id, []).append(path)
    return paths


def merge_groups(catalogue: Catalogue, new_names: Mapping[str, str]) -> None:
    """Move each group among the keys into its value's, which gains the settings that it lacks."""
    with catalogue.transaction():
        pairs = list(new_names.items())
        catalogue.write_many("UPDATE images SET grp = ?2 WHERE grp = ?1", pairs)
        catalogue.write_many(
            "INSERT OR IGNORE INTO settings SELECT name, ?2, value FROM settings WHERE grp = ?1", pairs
        )
