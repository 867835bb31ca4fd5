"""Reversal of the last import."""

from datetime import UTC, datetime

from ctds.errors import ProjectError
from ctds.records import Record, Refusal
from ctds.splitting.assignment import settle
from ctds.storage.project import Project


class UndoResult(Record):
    time: datetime
    """When the import ran."""
    paths: list[str]
    removed_images: int
    reverted_labels: int
    regrouped_images: int
    refused: list[Refusal]
    """Restored pins that the splits no longer allow."""


def undo(project: Project) -> UndoResult:
    """Revert the last import that changed the project: its images, labels, groups and metadata.

    Each call goes one import further back. Label history and dataset versions keep what the import added, and later
    work, such as an annotator's label, stays.
    """
    with project.transaction():
        reverted = project.imports.revert_last_import()
        if reverted is None:
            raise ProjectError("there is no import to undo. `ctds remove` and `ctds revert` correct single images.")
        rejected_pins = settle(project)
    return UndoResult(
        time=datetime.fromtimestamp(reverted.time, UTC),
        paths=reverted.paths,
        removed_images=reverted.removed_image_count,
        reverted_labels=reverted.reverted_label_count,
        regrouped_images=reverted.regrouped_image_count,
        refused=rejected_pins,
    )
