"""How well annotators agree on the images that two of them have labelled."""

import json

from ctds.records import Record
from ctds.storage.images import PRESENT
from ctds.storage.project import Project

_COUNTS = "agreement counts"

# Each person's latest annotation that still exists. Two corrections of one pre-label would overstate the agreement.
_LATEST = f"""
SELECT labels.image, mask, max(number) FROM tasks, json_each(answer_labels) JOIN labels ON number = value
WHERE annotator IS NOT NULL AND labels.prelabel IS NULL AND origin != 'edited_model'
    AND EXISTS (SELECT 1 FROM images WHERE images.id = labels.image AND {PRESENT})
GROUP BY labels.image, annotator ORDER BY labels.image, min(number)
"""


class AnnotatorAgreement(Record):
    images: int
    """Those that two people have each painted blind."""
    dice: float | None
    """Pooled, of trace against background, as a model's is. Null when neither saw a trace."""


def agreement(project: Project) -> AnnotatorAgreement | None:
    """Between the first two annotators of each image. None when no image has two.

    Each pair of masks is read once and its counts are kept, so that a later call is quick.
    """
    masks: dict[str, list[str]] = {}
    for image, mask, _ in project.catalogue.rows(_LATEST):
        masks.setdefault(image, []).append(mask)
    pairs = [" ".join(names[:2]) for names in masks.values() if len(names) > 1]
    if not pairs:
        return None
    known = json.loads(project.catalogue.setting(_COUNTS) or "{}")
    counts = {pair: known.get(pair) or _compare(project, *pair.split()) for pair in pairs}
    if counts != known and not project.catalogue.is_read_only:
        project.catalogue.set_setting(_COUNTS, json.dumps(counts))
    common, total = (sum(counts[pair][term] for pair in pairs) for term in (0, 1))
    return AnnotatorAgreement(images=len(pairs), dice=2 * common / total if total else None)


def _compare(project: Project, *names: str) -> list[int]:
    """The pixels of trace that the masks share, and the sum of their own."""
    from ctds.arrays import foreground
    from ctds.io.masks import read_mask

    one, other = (foreground(read_mask(project.store.mask(name))) for name in names)
    return [int((one & other).sum()), int(one.sum() + other.sum())]
