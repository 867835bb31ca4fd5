"""`manifest.csv`, with which an export says where each of its images came from."""

import csv
import io
from pathlib import Path
from typing import Literal

from ctds.errors import InputError
from ctds.io.output_records import MANIFEST_FILE
from ctds.io.tables import unescape
from ctds.label_formats.documents import Foreign, read_text, validate
from ctds.records import Split

MANIFEST = MANIFEST_FILE

_OPTIONAL_COLUMNS = ("provenance", "independent")


class ManifestRow(Foreign, frozen=True):
    file: str
    """Below the export's folder, with forward slashes."""
    source: str
    group: str
    split: Split
    augmentation: str
    """Empty for an original."""
    original: str
    """The id of the image in the project, which is the hash of the file that was ingested."""
    enhanced: bool
    sha256: str
    """Of the exported file."""
    label: str
    """The hash of the label in the project."""
    provenance: Literal["imported", "assumed_empty", "model", "corrected", "blind"] | None = None
    """Who or what made the label. None in a format 1 export."""
    independent: bool | None = None
    """No model chose the image or shaped its label. None in a format 1 export."""


def find_manifest(folder: Path) -> Path | None:
    """That of an export at or above `folder`."""
    folder = folder.resolve()
    files = (root / MANIFEST for root in (folder, *folder.parents[:3]))
    return next((file for file in files if file.is_file() and _is_ours(file)), None)


def read_manifest(folder: Path) -> dict[Path, ManifestRow] | None:
    """The rows of an export at or above `folder`, by each image's resolved path."""
    if (file := find_manifest(folder)) is None:
        return None
    try:
        return {file.parent / row.file: row for row in parse_manifest(read_text(file))}
    except InputError as error:
        raise InputError(f"{file} cannot be used: {error}.") from None


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.readline(4096)
    return all(column.encode() in header for column in ("augmentation", "original", "enhanced"))


def parse_manifest(text: str) -> list[ManifestRow]:
    try:
        cells = list(csv.DictReader(io.StringIO(text, newline=""), restval=""))
    except csv.Error as error:
        raise InputError(str(error)) from None
    return [validate(ManifestRow, _unescape_row(row)) for row in cells]


def _unescape_row(row: dict[str, str]) -> dict[str, str]:
    return {name: unescape(cell) for name, cell in row.items() if name and (cell or name not in _OPTIONAL_COLUMNS)}
