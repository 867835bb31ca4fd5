"""Listing a project's images."""

from dataclasses import dataclass

from ctds.records import Record, Split
from ctds.storage.labels import Provenance
from ctds.storage.project import Project
from ctds.storage.tasks import State


@dataclass(frozen=True, slots=True)
class ListedImage:
    id: str
    source: str
    width: int
    height: int
    group: str
    group_evidence: str | None
    split: Split | None
    labelled: bool
    foreground: int | None
    """Labelled pixels of any class."""
    provenance: Provenance | None
    task: State | None
    """The state of its open task, else of its latest. None if it was never sent."""
    time: float | None
    attributes: dict[str, str]


class Listing(Record):
    images: list[ListedImage]


def list_images(project: Project, *, removed: bool = False) -> Listing:
    """Every image in the order of ingest, or else those that were removed."""
    task_states = project.tasks.get_image_states()
    return Listing(
        images=[
            ListedImage(
                id=image.id,
                source=image.source,
                width=image.width,
                height=image.height,
                group=image.group,
                group_evidence=image.group_evidence,
                split=image.role,
                labelled=image.label is not None,
                foreground=image.label.foreground if image.label else None,
                provenance=image.label.provenance if image.label else None,
                task=task_states.get(image.id),
                time=image.time,
                attributes=dict(image.attributes),
            )
            for image in project.images.each(removed=removed)
        ]
    )
