"""What an import of labels read and inferred. This module must not import NumPy."""

from typing import Literal

from ctds.records import Record

type Evidence = Literal["name", "class list", "option", "sheet", "path", "only class", "position", "convention"]
"""What decided a class: the label's own class name, a class list, --class or --map, the sheet's `class` column, a
class name in a path, the project having one class, the value's position among the project's classes, or the
convention that 255 among class indices means ignore."""


class ClassMapping(Record):
    value: str
    """The name, mask value or #rrggbb colour in the label files."""
    class_name: str
    """A class of the project, "background" or "ignore"."""
    evidence: Evidence


class LabelSummary(Record):
    label_format: str
    class_mappings: list[ClassMapping]
    unused_renames: list[str]
    """Each OLD of --map OLD=NEW that matched nothing."""
    notes: list[str]
