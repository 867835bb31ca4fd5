"""Upkeep of the files behind an import's images: copied into the store, or linked where they lie."""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path

from ctds.datasets.ingestion.staging import StagedFiles
from ctds.execution.parallel import imap
from ctds.storage.images import Entry
from ctds.storage.links import copy_in
from ctds.storage.project import Project


def update_image_files(
    project: Project, staged: StagedFiles, images: Mapping[str, Entry], labelled_ids: Container[str], *, link: bool
) -> None:
    """Follow each linked file that has moved. Copy in what is labelled, or everything without `link`.

    A stored file that is missing or corrupt is copied in again.
    """
    paths_by_image = defaultdict(list)
    for occurrence in staged.occurrences:
        image = images[occurrence.image_id]
        is_same_file = not (occurrence.file.is_sequence or occurrence.file.manifest_row or image.original)
        if is_same_file and (image.link or image.id in staged.reread_ids):
            paths_by_image[image.id].append(str(occurrence.file.absolute_path))
    to_copy = []
    for image_id, paths in paths_by_image.items():
        image = images[image_id]
        if not (link and image.link) or image_id in labelled_ids:
            to_copy.append(replace(image, link=paths[0]))
        elif image.link not in paths and (image.link in staged.previous_ids or not Path(image.link).is_file()):
            project.images.update([image_id], link=paths[0])
    if to_copy:
        project.images.unlink([image.id for image in imap(lambda image: copy_in(project.store, image), to_copy)])
