"""One ZIP archive of all in a project that cannot be recomputed. Unpacked anywhere, it is the project again."""

import json
import logging
import sqlite3
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from ctds.datasets.maintenance.check import check
from ctds.errors import OutputError
from ctds.execution.progress import track
from ctds.io import atomic
from ctds.io.outputs import OutputWriter
from ctds.records import CONFIG_FILE, DATA_DIRECTORY, Record, Refusal
from ctds.storage import catalogue, snapshots
from ctds.storage.project import PathLike, Project
from ctds.storage.store import digest

log = logging.getLogger(__name__)

_KIND = "backup"
_CATALOGUE_MEMBER = f"{DATA_DIRECTORY}/{catalogue.FILE}"
_COMPRESSED_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".avif", ".heic", ".safetensors")
_ADVICE = "Choose another file name, or pass --overwrite to replace it."


class BackupResult(Record):
    file: Path
    files: int
    bytes: int
    refused: list[Refusal]
    """What was already missing or corrupt in the project."""


def backup(project: Project, file: PathLike, *, overwrite: bool = False) -> BackupResult:
    """Write the archive while other commands go on. The project may be read-only.

    Without `overwrite`, it replaces only a backup of this project, and only if that loses no label or intact file.
    """
    path = Path(file)
    linked_files = [Path(image.link) for image in project.images.linked() if image.link and not image.removed]
    # A backup identifies its project and its contents, so it needs no record, and may be moved or renamed.
    with OutputWriter(_KIND, project.id, overwrite=True, inputs=linked_files) as writer:
        writer.check(path)
        if not overwrite:
            _check_replaceable(project, path)
        problems = check(project, links=False).problems
        if problems and path.exists() and not overwrite:
            raise OutputError(f"{problems[0]}.\n{path} may hold the last good copy. {_ADVICE}")
        if linked_files:
            log.info("The files of %d linked images are not in the backup. None is labelled.", len(linked_files))
        with writer.open_draft(path, record=False) as draft_path:
            with zipfile.ZipFile(draft_path, "w", strict_timestamps=False) as archive:
                _add_project(archive, project, draft_path.with_name(f"{draft_path.name}.snapshot"))
                archive.comment = _compute_comment(archive)
            if not overwrite:
                _check_replaceable(project, path)  # another command may have written it meanwhile
    refused = [Refusal(source=project.root.name, reason=problem) for problem in problems]
    return BackupResult(file=path, files=len(archive.filelist), bytes=path.stat().st_size, refused=refused)


def _add_project(archive: zipfile.ZipFile, project: Project, snapshot_directory: Path) -> None:
    """The catalogue is copied first: the configuration and each stored file are written before it refers to them."""
    snapshot_directory.mkdir()
    project.catalogue.copy_to(snapshot_directory)
    archive.write(project.root / CONFIG_FILE, CONFIG_FILE)
    archive.write(snapshot_directory / catalogue.FILE, _CATALOGUE_MEMBER, zipfile.ZIP_DEFLATED)
    paths = sorted(_list_stored_files(project.root))
    for path in track(paths, "Backing up", len(paths)):
        if (project.root / path).is_file():
            compression = zipfile.ZIP_STORED if path.suffix.lower() in _COMPRESSED_SUFFIXES else zipfile.ZIP_DEFLATED
            archive.write(project.root / path, path, compression, 1)


def _list_stored_files(root: Path) -> Iterator[Path]:
    """Yield, relative to `root`, all of `.ctds` but the cache, the catalogue, locks and drafts."""
    for top_level in (root / DATA_DIRECTORY).iterdir():
        name = top_level.name
        if name != "cache" and not name.startswith(catalogue.FILE) and not name.endswith(".lock"):
            paths = (path.relative_to(root) for path in (top_level, *top_level.rglob("*")))
            yield from (path for path in paths if not any(part.endswith(atomic.PARTIAL) for part in path.parts))


def _compute_comment(archive: zipfile.ZipFile) -> bytes:
    """Return the archive's comment: a digest of its members' names and checksums."""
    members = sorted((member.filename, member.CRC) for member in archive.infolist())
    return f"ctds backup {digest(json.dumps(members).encode())}".encode()


def _check_replaceable(project: Project, path: Path) -> None:
    """Raise `OutputError` unless `path` is absent, or an unchanged backup of `project` with no label that it lacks."""
    if not path.exists():
        return
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as directory:
            snapshot_path = Path(archive.extract(_CATALOGUE_MEMBER, directory))
            if not snapshots.is_same_project(project.catalogue, snapshot_path):
                raise OutputError(f"{path} is the backup of another project. {_ADVICE}")
            if label_count := snapshots.count_missing_labels(project.catalogue, snapshot_path):
                raise OutputError(f"{path} holds {label_count:,} labels that this copy of the project lacks. {_ADVICE}")
            # A format 1 backup has no comment.
            has_other_files = any(
                name.split("/")[0] not in (CONFIG_FILE, DATA_DIRECTORY) for name in archive.namelist()
            )
            if has_other_files or archive.comment not in (b"", _compute_comment(archive)):
                raise OutputError(f"{path} has been changed since ctds wrote it. {_ADVICE}")
    except KeyError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error, sqlite3.DatabaseError:
        raise OutputError(f"{path} exists, and is not a ctds backup. {_ADVICE}") from None
