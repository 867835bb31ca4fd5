"""The rules that decide whether an imported label displaces the current one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ctds.storage.labels import Label

type LabelAction = Literal["new", "changed", "unchanged"]
type ConflictReason = Literal["empty", "model", "annotated", "superseded", "older", "duplicate"]
"""Why the current label stays: the incoming one shows no trace, is a model's, would replace an annotator's work, was
replaced or reverted before, is older at its source, or belongs to a second copy of the image in the same import."""

TIME_TOLERANCE_SECONDS = 60
"""Files that were unpacked or generated together differ in modification time by chance."""


@dataclass(frozen=True, slots=True)
class IncomingLabel:
    label: Label
    source: str
    """The image that it was matched with, as the user named it."""
    exported_mask: str | None = None
    """For a label of a ctds export, the hash of the mask that was exported."""


def decide_label(
    incoming: IncomingLabel, current: Label | None, history: Sequence[Label], *, overwrite: bool
) -> LabelAction | ConflictReason:
    """Decide what `incoming` does to an image. `history` is its revisions, oldest first, less the undone ones."""
    label = incoming.label
    if current is None:
        return "new"
    if label.origin == "assumed_empty":
        return "unchanged"
    if label.mask == current.mask:
        return "changed" if current.origin == "assumed_empty" and label.origin == "import" else "unchanged"
    if overwrite:
        return "changed"
    if current.foreground and not label.foreground:
        return "empty"
    if label.origin == "model" and current.origin != "model":
        return "model"
    if current.origin in ("annotator", "simulated"):
        return "annotated"
    return _compare_revisions(incoming, current, history)


def _compare_revisions(
    incoming: IncomingLabel, current: Label, history: Sequence[Label]
) -> Literal["changed"] | ConflictReason:
    label = incoming.label
    earlier_masks = {revision.mask for revision in history} - {current.mask}
    if incoming.exported_mask in earlier_masks:
        return "superseded"
    is_placeholder = current.origin in ("assumed_empty", "model") and label.origin != "model"
    age_seconds = current.source_time - label.source_time if current.source_time and label.source_time else 0
    if age_seconds > TIME_TOLERANCE_SECONDS and not is_placeholder:
        return "older"
    # The file that gave the newest revision has been edited, perhaps back to an earlier state.
    is_file_edited = current == history[-1] and label.source_file == current.source_file
    return "superseded" if label.mask in earlier_masks and not is_file_edited else "changed"


def rank_copies(labels: Sequence[IncomingLabel]) -> list[IncomingLabel]:
    """Order the labels of identical images: a person's before a model's, a trace before none, then by path."""
    return sorted(
        labels,
        key=lambda item: (
            item.label.origin == "assumed_empty",
            item.label.origin == "model",
            not item.label.foreground,
        ),
    )
