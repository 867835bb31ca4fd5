"""The input and the result of planning an import's groups."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from ctds.storage.images import Entry

type Evidence = Literal["explicit", "folder", "video", "name", "likeness", "unresolved"]
"""Why an image is in its group. "unresolved" means that its specimen cannot be told from the others."""


@dataclass(frozen=True, slots=True)
class GroupingInput:
    """One occurrence of an image in an import."""

    image: Entry
    """With the label that it will have. Its group is "" if it is new to the project."""
    path: Path
    """The absolute path of the source file."""
    relative_path: PurePosixPath
    frame_index: int | None
    explicit_group: str | None
    is_reassigned: bool
    """True for a stored image that the user now regroups."""


@dataclass(frozen=True, slots=True)
class GroupAssignment:
    group: str
    evidence: Evidence


@dataclass(frozen=True, slots=True)
class GroupingPlan:
    assignments: dict[str, GroupAssignment]
    """By image id: each new or reassigned image, and each stored one whose group or evidence changes."""
    notes: list[str]
