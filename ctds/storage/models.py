"""Trained models: a folder each, with a card that says where it came from."""

import json
import shutil
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

from pydantic import Field

from ctds.errors import ProjectError
from ctds.io import atomic
from ctds.metrics.scores import Scores
from ctds.records import Ahe, Record, Split
from ctds.storage.catalogue import Catalogue
from ctds.storage.store import file_digest

CARD = "card.json"


class ModelCard(Record):
    """Where a ctds model came from, and how well it did."""

    name: str
    created: datetime
    software: str = Field(description="The version of ctds that trained it.")
    version: int = Field(description="The dataset version that it was trained on.")
    parent: str | None = Field(description="The model whose weights it started from.")
    starter: bool = Field(description="It began from the weights that ctds ships, trained on generated traces.")
    arch: str
    recipe: str
    seed: int
    steps: int
    seconds: float = Field(description="For the whole command.")
    training_seconds: float
    device: str
    parameters: int
    classes: tuple[str, ...]
    ahe: Ahe = Field(description="The AHE that the network sees.")
    scale: float = Field(description="The size at which the network sees an image, as a share of its own.")
    threshold: float
    counts: dict[Split, int] = Field(description="Labelled images in each split.")
    annotation_seconds: float = Field(description="Time spent annotating in the project up to then.")
    promoted: bool
    gated: bool = Field(description="It was compared with the current model on validation images.")
    verdict: str = Field(description="Why it was promoted, or why not.")
    val: Scores | None
    test: Scores | None


class Models:
    def __init__(self, root: Path, catalogue: Catalogue) -> None:
        self._root = root / "models"
        self._catalogue = catalogue

    def names(self) -> list[str]:
        """Oldest first."""
        return [name for (name,) in self._catalogue.rows("SELECT name FROM models ORDER BY number")]

    def current(self) -> str | None:
        return self._catalogue.setting("model")

    def resolve(self, name: str | None = None) -> str:
        """The name itself if there is such a model, and by default the current one."""
        name = name or self.current()
        if name is None:
            raise ProjectError("no model yet.\nRun `ctds split`, then `ctds retrain`.")
        if name not in self.names():
            raise ProjectError(f"there is no model {name!r}. `ctds models` lists them.")
        return name

    def folder(self, name: str) -> Path:
        return self._root / name

    def card(self, name: str | None = None) -> ModelCard:
        path = self.folder(self.resolve(name)) / CARD
        try:
            return ModelCard.model_validate_json(path.read_bytes())
        except FileNotFoundError, ValueError:
            raise ProjectError(f"{path} is missing or damaged. Restore it from a backup.") from None

    def use(self, name: str) -> None:
        self._catalogue.set_setting("model", self.resolve(name))

    def add(self, card: ModelCard, save: Callable[[Path], object]) -> ModelCard:
        """Store a model under the next free name. `save` writes its files into a folder, before any lock is taken."""
        with atomic.scratch_folder(self._root) as scratch:
            draft = scratch / "model"
            draft.mkdir()
            save(draft)
            with self._catalogue.transaction():
                card = card.model_copy(update={"name": f"m{len(self.names()) + 1}"})
                atomic.write_bytes(draft / CARD, card.model_dump_json(indent=1).encode(), durable=True)
                digests = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
                # A folder that the catalogue does not know was left by a run that was killed at this point.
                shutil.rmtree(self.folder(card.name), ignore_errors=True)
                atomic.replace_path(draft, self.folder(card.name))
                self._catalogue.insert("models", {"name": card.name, "digests": json.dumps(digests)})
                if card.promoted:
                    self.use(card.name)
        return card

    def files(self, name: str) -> dict[Path, str]:
        """Each file that the model was stored with, and its hash."""
        digests = json.loads(self._catalogue.value("SELECT digests FROM models WHERE name = ?", name))
        return {self.folder(name) / file: value for file, value in digests.items()}

    def spoiled(self, name: str) -> list[Split]:
        """The splits whose scores on the card no longer count, since a link to more exposed images came to light."""
        splits: list[Split] = json.loads(self._catalogue.value("SELECT spoiled FROM models WHERE name = ?", name))
        return splits

    def set_spoiled(self, name: str, splits: Iterable[Split]) -> None:
        self._catalogue.write("UPDATE models SET spoiled = ? WHERE name = ?", json.dumps(list(splits)), name)
