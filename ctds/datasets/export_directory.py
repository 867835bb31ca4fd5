"""Replacing an earlier export, so that no file of it is mixed into the new one."""

import logging
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ctds.errors import OutputError
from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.locks import hold_lock
from ctds.io.output_records import EXPORT_KIND, FORMAT_1_RECORD_FILE
from ctds.io.outputs import OutputWriter
from ctds.io.walk import is_litter
from ctds.label_formats.manifest import MANIFEST, read_manifest
from ctds.records import SPLITS
from ctds.storage.project import Project

log = logging.getLogger(__name__)

_PARTS = ("images", "masks")


@contextmanager
def open_export_directory(
    project: Project, directory: Path, file_names: Collection[str], *, min_bytes: int, overwrite: bool
) -> Iterator[OutputWriter]:
    """Delete an earlier export, complete or interrupted, and yield the writer of `file_names`.

    Raises `OutputError` before anything is deleted. Another export to `directory` waits for this one.
    """
    linked_files = [Path(image.link) for image in project.images.linked() if image.link]
    writer = OutputWriter(
        EXPORT_KIND, project.id, overwrite=overwrite, directory=directory, inputs=linked_files, content="dataset"
    )
    writer.check_directory(directory)
    directory.mkdir(parents=True, exist_ok=True)
    with hold_lock(directory / f"{FORMAT_1_RECORD_FILE}.lock"), writer:
        if not overwrite:
            _check_format_1_owner(project, directory)
        obsolete_files = _find_obsolete_files(writer, directory, file_names, overwrite)
        for path in obsolete_files:
            writer.check(path)
        subdirectories = [directory / split / part for split in SPLITS for part in _PARTS]
        for subdirectory in subdirectories:
            writer.check_directory(subdirectory)
        _check_disk_space(directory, min_bytes, reclaimed_bytes=sum(path.lstat().st_size for path in obsolete_files))

        # The manifest goes first: a directory that has one holds a complete export.
        for path in sorted(obsolete_files, key=lambda path: path.name != MANIFEST):
            writer.remove_file(path)
        (directory / FORMAT_1_RECORD_FILE).unlink(missing_ok=True)
        for split in SPLITS:
            with suppress(OSError):
                (directory / split / "labels").rmdir()
        for subdirectory in subdirectories:
            subdirectory.mkdir(parents=True, exist_ok=True)
        yield writer


def _find_obsolete_files(writer: OutputWriter, directory: Path, names: Collection[str], overwrite: bool) -> list[Path]:
    """Return the files of an earlier export, and any others that have one of `names`."""
    obsolete_files, foreign_images = [], []
    for prefix in ("", *(f"{split}/{part}" for split in SPLITS for part in ("", "images/", "masks/", "labels/"))):
        for name in sorted(os.listdir(directory / prefix)) if (directory / prefix).is_dir() else ():  # noqa: PTH208
            path = directory / (prefix + name)
            if prefix + name in names or writer.is_recorded(path):
                obsolete_files.append(path)
            elif (
                path.parent.name in _PARTS and prefix and path.suffix.lower() in IMAGE_SUFFIXES and not is_litter(name)
            ):
                foreign_images.append(path)
    if foreign_images and not overwrite:
        raise OutputError(
            f"{foreign_images[0]} is not from an export, and would be mixed into this one. "
            "Move it away, choose another directory, or pass --overwrite to export beside it."
        )
    if foreign_images:
        log.warning(
            "Kept %d images that are not part of the export, such as %s.", len(foreign_images), foreign_images[0]
        )
    return obsolete_files


def _check_format_1_owner(project: Project, directory: Path) -> None:
    """A format 1 export does not record its project, but its manifest lists that project's images."""
    if (directory / FORMAT_1_RECORD_FILE).exists() and (directory / MANIFEST).exists():
        originals = {row.original for row in (read_manifest(directory) or {}).values()}
        if originals and not originals <= {image.original or image.id for image in project.images.everything()}:
            raise OutputError(
                f"{directory} holds the export of another project. "
                "Choose another directory, or pass --overwrite to replace it."
            )


def _check_disk_space(directory: Path, min_bytes: int, reclaimed_bytes: int) -> None:
    if min_bytes > (free_bytes := shutil.disk_usage(directory).free + reclaimed_bytes):
        raise OutputError(
            f"this export needs {min_bytes / 1e9:.2f} GB or more, and {directory} has {free_bytes / 1e9:.2f} GB free. "
            "Free some disk space, or leave out the augmented copies with --no-augment."
        )
