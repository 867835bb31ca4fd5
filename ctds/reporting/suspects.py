"""The last audit's suspects, as the report shows them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ctds.execution.parallel import imap
from ctds.io.loading import load_image, load_label
from ctds.label_quality.audit import Suspect, last_audit
from ctds.records import Example
from ctds.reporting.tiles import Tile, label_layer, photo
from ctds.storage.images import Entry
from ctds.storage.project import Project

MOST_SUSPECTS = 6
LEAST_SCORE = 0.25


@dataclass(frozen=True, slots=True)
class ShownAudit:
    created: datetime
    judged: int
    least_score: float
    suspects: int
    tiles: list[Tile]


def show_audit(project: Project, entries: Sequence[Entry]) -> ShownAudit | None:
    """A held-out label appears only for a fault that needs no model: mending what a model dislikes flatters it."""
    audit = last_audit(project)
    if audit is None:
        return None
    by_id = {entry.id: entry for entry in entries}
    suspects = [s for s in audit.suspects if s.score >= LEAST_SCORE and (s.model_free or not s.held_out)]
    shown = suspects[:MOST_SUSPECTS]
    pictures = project.pictures(by_id[suspect.id] for suspect in shown)
    examples = [Example(p, project.store.mask(s.mask), by_id[s.id].group) for s, p in zip(shown, pictures, strict=True)]
    tiles = list(imap(lambda pair: _tile(*pair), zip(shown, examples, strict=True)))
    return ShownAudit(audit.created.astimezone(), len(audit.suspects), LEAST_SCORE, len(suspects), tiles)


def _tile(suspect: Suspect, example: Example) -> Tile:
    image, label = load_image(example.picture), load_label(example)
    note = suspect.reason[:1].upper() + suspect.reason[1:]
    return Tile(f"Suspicion {suspect.score:.2f}", photo(image), label_layer(label), suspect.source, note)
