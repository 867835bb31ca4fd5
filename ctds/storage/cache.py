"""Results that are kept on disk, and computed anew when their file is missing or damaged."""

from collections.abc import Callable
from pathlib import Path

from ctds.io import atomic
from ctds.records import Record
from ctds.storage.store import digest


def cache_path(folder: Path, *key: object) -> Path:
    """The place, less a suffix, of the result that the `repr` of `key` decides."""
    name = digest(repr(key).encode())
    return folder.joinpath(name[:2], name[:32])


def remembered[R: Record](path: Path, kind: type[R], compute: Callable[[], R]) -> R:
    file = path.with_suffix(".json")
    try:
        return kind.model_validate_json(file.read_bytes())
    except FileNotFoundError, ValueError:
        result = compute()
        atomic.write_bytes(file, result.model_dump_json().encode())
        return result
