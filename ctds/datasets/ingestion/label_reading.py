"""Rasterisation of an import's labels into the store."""

import time
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from ctds.arrays import IGNORE, Mask
from ctds.datasets.ingestion.label_rules import IncomingLabel
from ctds.datasets.ingestion.staging import Occurrence
from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.io.masks import read_mask
from ctds.io.outputs import get_prediction_origin
from ctds.label_formats.reading import LabelSet
from ctds.records import Refusal
from ctds.storage.images import Entry
from ctds.storage.labels import Label, Origin, Provenance
from ctds.storage.masks import store_mask
from ctds.storage.project import Project

_ORIGIN_BY_PROVENANCE: dict[Provenance | None, Origin] = {
    "assumed_empty": "assumed_empty",
    "model": "model",
    "corrected": "edited_model",
}


def read_labels(
    project: Project, label_set: LabelSet, occurrences: Sequence[Occurrence], images: Mapping[str, Entry]
) -> tuple[list[IncomingLabel], list[Refusal]]:
    """Store the mask of each occurrence that has a label. Return the labels, and those that were rejected."""
    store, class_count = project.store, len(project.config.classes)
    get_file_origin, resolve_path = cache(get_prediction_origin), cache(Path.resolve)

    def read_label(occurrence: Occurrence) -> IncomingLabel | Refusal | None:
        image, file, row = images[occurrence.image_id], occurrence.file.found, occurrence.file.manifest_row
        try:
            imported = label_set.read_label(file, image.width, image.height, image.orientation, occurrence.frame_index)
        except InputError as error:
            return Refusal(source=file.source, reason=str(error))
        if imported is None:
            return None
        mask, exported_mask = imported.mask, None
        origin: Origin = "assumed_empty" if imported.is_assumed_empty else "import"
        if imported.file and not imported.is_assumed_empty:
            origin = "model" if imported.is_prediction else get_file_origin(imported.file) or origin
        if row and origin == "import":
            exported_mask, origin = row.label, _ORIGIN_BY_PROVENANCE.get(row.provenance, origin)
            mask = _restore_exported_mask(mask, store.mask(row.label))
            if origin == "assumed_empty" and mask[mask != IGNORE].any():
                origin = "import"
        mask_hash, areas = store_mask(store, mask, class_count, durable=False)
        label = Label(
            image.id,
            mask_hash,
            areas,
            origin,
            reference=mask_hash,
            time=time.time(),
            picked="export" if row and row.independent is False else None,
            source_file=str(resolve_path(imported.file)) if imported.file else None,
            source_time=imported.modified_time,
        )
        return IncomingLabel(label, occurrence.source, exported_mask)

    labelled = [occurrence for occurrence in occurrences if label_set.has_label(occurrence.file.found)]
    results = list(imap(read_label, labelled, "Reading labels"))
    return [r for r in results if isinstance(r, IncomingLabel)], [r for r in results if isinstance(r, Refusal)]


def _restore_exported_mask(mask: Mask, stored_path: Path) -> Mask:
    """Return the stored mask if `mask` differs from it only where an export adds or drops ignored pixels."""
    if not stored_path.is_file() or (stored := read_mask(stored_path)).shape != mask.shape:
        return mask
    return stored if np.all((mask == stored) | (mask == IGNORE) | (stored == IGNORE)) else mask
