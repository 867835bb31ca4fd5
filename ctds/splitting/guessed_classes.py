"""A class for the specimens that nothing names, so that each class can be held out before any is labelled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ctds.execution.parallel import imap
from ctds.imaging.guess import guess_mask
from ctds.io.loading import load_image
from ctds.records import Picture
from ctds.storage.images import Entry
from ctds.storage.project import Project

MOST_GROUPS = 200
"""Among more groups than this, chance alone holds out every class."""


def with_guessed_classes(project: Project, entries: Sequence[Entry]) -> list[Entry]:
    """The entries, where each with no label or hint takes the class of its group's largest estimated trace."""
    classes = project.config.classes
    unknown = sorted((e for e in entries if e.trace and not e.label and not e.class_hint), key=lambda e: e.trace)
    largest = {entry.group: entry for entry in unknown}
    if len(largest) > MOST_GROUPS:
        return list(entries)

    def main_class(picture: Picture) -> int | None:
        mask = guess_mask(load_image(picture), classes, None)
        return int(np.bincount(mask[mask != 0], minlength=1).argmax()) or None

    guesses = dict(zip(largest, imap(main_class, project.pictures(largest.values())), strict=True))
    return [e if e.class_hint or e.group not in guesses else replace(e, class_hint=guesses[e.group]) for e in entries]
