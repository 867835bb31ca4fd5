"""The revisions of an image's label."""

from datetime import UTC, datetime
from pathlib import Path

from ctds.errors import InputError
from ctds.records import Record
from ctds.storage.labels import Origin, Provenance
from ctds.storage.project import Project


class Revision(Record):
    revision: int
    """From 1, oldest first."""
    current: bool
    time: datetime
    origin: Origin
    provenance: Provenance
    annotator: str | None
    foreground: int
    mask: Path


class History(Record):
    source: str
    revisions: list[Revision]


def history(project: Project, image: str) -> History:
    """Every label that the image has had."""
    entry = project.images.find(image)
    revisions = [
        Revision(
            revision=revision,
            current=label == entry.label,
            time=datetime.fromtimestamp(label.time, UTC),
            origin=label.origin,
            provenance=label.provenance,
            annotator=label.annotator,
            foreground=label.foreground,
            mask=project.store.mask(label.mask),
        )
        for revision, label in enumerate(project.labels.history(entry.id), 1)
    ]
    return History(source=entry.source, revisions=revisions)


def revert(project: Project, image: str, to: int | None = None) -> History:
    """Make revision `to` the image's label, by default the one before the current. No revision is lost."""
    with project.transaction():
        entry = project.images.find(image)
        labels = project.labels.history(entry.id)
        if to is None:
            undone_imports = project.imports.get_undone_numbers()
            earlier = labels[: labels.index(entry.label)] if entry.label else labels
            to = max((n for n, label in enumerate(earlier, 1) if label.import_number not in undone_imports), default=0)
            if not to:
                raise InputError(f"{entry.source} has no earlier label. `ctds remove` takes the image out of use.")
        if not 1 <= to <= len(labels):
            raise InputError(f"{entry.source} has no revision {to}. `ctds history` lists its {len(labels)}.")
        project.labels.use(labels[to - 1])
        project.tasks.record_revert(entry.id)
    return history(project, entry.id)
