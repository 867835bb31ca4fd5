"""Refusal of an import that would fill the project's disk."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ctds.datasets.ingestion.metadata import InputFile
from ctds.errors import InputError, ProjectError
from ctds.io.frames import estimate_frame_bytes
from ctds.io.video import VIDEO_SUFFIXES

_RESERVED_BYTES = 50e6  # for the catalogue, labels and a model


def check_disk_space(directory: Path, files: Sequence[InputFile], every: int | None) -> None:
    """Raise `ProjectError` unless the disk of `directory` has room for `files`."""
    required_bytes = sum(_estimate_stored_bytes(file.absolute_path, every) for file in files) + _RESERVED_BYTES
    free_bytes = shutil.disk_usage(directory).free
    if files and required_bytes > free_bytes:
        raise ProjectError(
            f"these files need about {required_bytes / 1e9:.2f} GB, and the disk of {directory} has "
            f"{free_bytes / 1e9:.2f} GB free. Make room, or move the project to a larger disk."
        )


def _estimate_stored_bytes(path: Path, every: int | None) -> float:
    """Without `every`, a video gives too few frames to count."""
    with suppress(OSError, InputError):  # reading the file reports the fault
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            return path.stat().st_size
        if every:
            return estimate_frame_bytes(path, every)
    return 0
