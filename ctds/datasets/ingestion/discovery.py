"""Selection of the files that an import takes."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctds.io.frames import MEDIA_SUFFIXES
from ctds.io.outputs import find_own_outputs
from ctds.io.walk import Found, scan_files
from ctds.label_formats.manifest import ManifestRow, read_manifest
from ctds.records import Refusal
from ctds.storage.sources import SourceRepository


@dataclass(frozen=True, slots=True)
class Discovery:
    files: list[Found]
    """Images, videos and masks, in natural order."""
    manifest_rows: dict[Path, ManifestRow]
    """For each of `files` that is an image of a ctds export, by its `path`."""
    skipped_suffixes: Counter[str]
    own_outputs: list[Found]
    """Files that ctds wrote, other than the images of an export that was named."""
    rejected: list[Refusal]


def discover_files(roots: Sequence[Path], sources: SourceRepository) -> Discovery:
    """Scan `roots`. An export is imported only if it is a root or holds one, and without its augmented copies."""
    scan = scan_files(roots, MEDIA_SUFFIXES)
    manifest = {path: row for root in roots for path, row in (read_manifest(root) or {}).items()}
    # Recognising an output opens the file, which a repeated import must not do for every image.
    absolute_paths = [os.path.abspath(file.source) for file in scan.files]  # noqa: PTH100 - far quicker than a Path
    imported_paths = sources.filter_known_paths(absolute_paths)
    candidates = (
        file.path for file, path in zip(scan.files, absolute_paths, strict=True) if path not in imported_paths
    )
    output_paths = find_own_outputs(candidates, roots)
    discovery = Discovery([], {}, scan.skipped_suffixes, [], [])
    for file in scan.files:
        row = manifest.get(file.path.resolve()) if manifest else None
        if (printable_source := file.source.encode(errors="replace").decode()) != file.source:
            reason = "its name is not valid Unicode. Rename it."
            discovery.rejected.append(Refusal(source=printable_source, reason=reason))
        elif row.augmentation if row else (output_paths and file.path in output_paths):
            discovery.own_outputs.append(file)
        else:
            discovery.files.append(file)
            if row:
                discovery.manifest_rows[file.path] = row
    return discovery
