"""Dataset versions: immutable manifests of images, labels, groups and splits."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import Field

from ctds.errors import ProjectError
from ctds.io import atomic
from ctds.records import SPLITS, Ahe, Record, Split
from ctds.storage.catalogue import Catalogue
from ctds.storage.labels import Labels, Provenance
from ctds.storage.store import digest


class Item(Record):
    """A labelled image, with all that shapes its pixels."""

    image: str = Field(description="SHA-256 of the image file.")
    suffix: str
    label: str = Field(description="SHA-256 of the mask file.")
    group: str
    split: Split
    source: str
    relative: str
    width: int
    height: int
    bits: int
    enhanced: bool = Field(description="The file had been through AHE before it was ingested.")
    original: str | None = Field(description="For an image from an export, SHA-256 of the file that it came from.")
    exclusion: str | None = Field(description="SHA-256 of the mask of ignored pixels.")
    areas: tuple[int, ...] = Field(description="Labelled pixels of each class.")
    independent: bool = Field(description="No model chose the image or shaped its label.")
    provenance: Provenance = Field(
        default="imported", description="Who or what made the label. Format 1 has it in the catalogue only."
    )


class Version(Record):
    """The manifest of a ctds dataset version."""

    number: int
    created: datetime
    classes: tuple[str, ...]
    ahe: Ahe
    items: tuple[Item, ...]

    def of(self, split: Split) -> list[Item]:
        return [item for item in self.items if item.split == split]

    def counts(self) -> dict[Split, int]:
        found = Counter(item.split for item in self.items)
        return {split: found[split] for split in SPLITS}

    def traced_groups(self) -> int:
        """How many groups show a trace."""
        return len({item.group for item in self.items if any(item.areas)})


class Versions:
    def __init__(self, root: Path, catalogue: Catalogue) -> None:
        self._root = root
        self._catalogue = catalogue

    def path(self, number: int) -> Path:
        return self._root / "versions" / f"v{number}.json"

    def numbers(self) -> list[int]:
        return [number for (number,) in self._catalogue.rows("SELECT number FROM versions ORDER BY number")]

    def get(self, number: int | None = None) -> Version:
        """A version, by default the newest."""
        numbers = self.numbers()
        if not numbers:
            raise ProjectError("no dataset version yet.\nRun `ctds split` to freeze the labelled images as one.")
        number = numbers[-1] if number is None else number
        if number not in numbers:
            raise ProjectError(f"there is no version {number}. The newest is {numbers[-1]}.")
        path = self.path(number)
        data = path.read_bytes() if path.is_file() else b""
        if digest(data) != self._catalogue.value("SELECT digest FROM versions WHERE number = ?", number):
            raise ProjectError(f"{path} is missing or was changed. Restore it from a backup.")
        version = Version.model_validate_json(data)
        return self._add_provenance(version) if self.is_format_1(number) else version

    def is_format_1(self, number: int) -> bool:
        """Return True if the manifest predates label provenance and the leak search."""
        return b'"provenance": ' not in self.path(number).read_bytes()

    def _add_provenance(self, version: Version) -> Version:
        """Take each item's provenance from the first label revision with its mask."""
        provenances = {
            (label.image, label.mask, label.independent): label.provenance
            for label in reversed(Labels(self._catalogue).history())
        }
        items = tuple(
            item.model_copy(update={"provenance": provenances[item.image, item.label, item.independent]})
            for item in version.items
        )
        return version.model_copy(update={"items": items})

    def stale(self) -> bool:
        """Whether labels, groups or exclusions have changed since the newest version."""
        state = self._catalogue.value("SELECT state FROM versions ORDER BY number DESC LIMIT 1")
        return bool(state != self._catalogue.setting("revision"))

    def freeze(self, items: Sequence[Item], classes: tuple[str, ...], ahe: Ahe) -> tuple[Version, bool]:
        """The version with this content, and whether it is new: an unchanged dataset keeps its number."""
        with self._catalogue.transaction():
            numbers = self.numbers()
            state = self._catalogue.setting("revision")
            if numbers and ((last := self.get()).items, last.classes, last.ahe) == (tuple(items), classes, ahe):
                self._catalogue.write("UPDATE versions SET state = ? WHERE number = ?", state, last.number)
                return last, False
            version = Version(
                number=len(numbers) + 1, created=datetime.now(UTC), classes=classes, ahe=ahe, items=tuple(items)
            )
            data = version.model_dump_json(indent=1).encode()
            atomic.write_bytes(self.path(version.number), data, durable=True)
            self._catalogue.insert("versions", {"number": version.number, "digest": digest(data), "state": state})
            return version, True
