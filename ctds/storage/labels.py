"""Labels: the only thing that cannot be recomputed, so they are never changed or deleted."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

from ctds.storage.catalogue import Catalogue

type Origin = Literal["import", "assumed_empty", "model", "edited_model", "annotator", "simulated"]
"""How a label arrived. `model` is an imported prediction, and `edited_model` one that was edited outside ctds."""

type Provenance = Literal["imported", "assumed_empty", "model", "corrected", "blind"]
"""Who or what made a label's pixels, as data cards and the methods paragraph count it."""

MODEL_ORIGINS: tuple[Origin, ...] = ("model", "edited_model")


@dataclass(frozen=True, slots=True)
class Label:
    """One revision of an image's mask."""

    image: str
    mask: str
    """The hash of the stored mask."""
    areas: tuple[int, ...]
    """Pixels of each class that the project had at the time."""
    origin: Origin
    reference: str
    """Identifies it at its origin, so that it is never taken twice."""
    time: float
    task: str | None = None
    picked: str | None = None
    """The strategy that chose the image. None for an imported label."""
    prelabel: str | None = None
    """The hash of the mask that the annotator started from."""
    corrected: int | None = None
    """Pixels that differ from that mask."""
    annotator: str | None = None
    seconds: float | None = None
    number: int | None = None
    import_number: int | None = None
    source_file: str | None = None
    """For an imported label, the absolute path of its file."""
    source_time: float | None = None
    """For an imported label, its modification time at the source, in POSIX seconds."""

    @property
    def foreground(self) -> int:
        return sum(self.areas)

    @property
    def independent(self) -> bool:
        """No model chose the image or shaped its mask, so it may be used to score one."""
        return self.prelabel is None and self.picked in (None, "random") and self.origin not in MODEL_ORIGINS

    @property
    def provenance(self) -> Provenance:
        match self.origin:
            case "import":
                return "imported"
            case "assumed_empty" | "model":
                return self.origin
            case _:
                return "corrected" if self.prelabel or self.origin == "edited_model" else "blind"


COLUMNS = ", ".join(f"labels.{field.name}" for field in fields(Label))


def to_label(row: Sequence[Any]) -> Label:
    return Label(row[0], row[1], tuple(json.loads(row[2])), *row[3:])


class Labels:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def add(self, label: Label) -> Label | None:
        """Append a revision and return it with its number, or None if it was taken before. See `use`."""
        number = self._catalogue.insert("labels", asdict(label) | {"areas": json.dumps(label.areas)})
        return None if number is None else replace(label, number=number)

    def use(self, label: Label) -> None:
        """Make a stored revision its image's current label."""
        self._catalogue.write("UPDATE images SET label = ? WHERE id = ?", label.number, label.image)

    def clear(self, image_id: str) -> None:
        """Leave the image without a current label. Its revisions stay in the history."""
        self._catalogue.write("UPDATE images SET label = NULL WHERE id = ?", image_id)

    def history(self, image: str | None = None) -> list[Label]:
        """Every revision of one image, or of all, oldest first."""
        where, values = ("WHERE image = ?", [image]) if image else ("", [])
        rows = self._catalogue.rows(f"SELECT {COLUMNS} FROM labels {where} ORDER BY number", *values)
        return [to_label(row) for row in rows]

    def get_histories(self, image_ids: Iterable[str]) -> dict[str, list[Label]]:
        """Map each of `image_ids` that has revisions to them, oldest first."""
        sql = f"SELECT {COLUMNS} FROM labels WHERE image IN (SELECT value FROM json_each(?)) ORDER BY number"
        histories: dict[str, list[Label]] = {}
        for label in map(to_label, self._catalogue.rows(sql, json.dumps(list(image_ids)))):
            histories.setdefault(label.image, []).append(label)
        return histories

    def get_current_masks(self) -> list[tuple[str, int, str]]:
        """Return the image id, revision number and mask hash of every current label."""
        return self._catalogue.rows("SELECT id, label, mask FROM images JOIN labels ON labels.number = label")

    def seconds(self) -> float:
        """Time spent annotating. An edit's time includes that of the revision before it."""
        each = "SELECT max(seconds) AS seconds FROM labels WHERE task IS NOT NULL GROUP BY task, annotator"
        return float(self._catalogue.value(f"SELECT total(seconds) FROM ({each})"))
