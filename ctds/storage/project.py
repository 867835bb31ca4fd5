"""The workspace object that every verb works on."""

import copy
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

from ctds.errors import ProjectError
from ctds.records import CONFIG_FILE, DATA_DIRECTORY, Example, Picture
from ctds.storage import config
from ctds.storage.catalogue import Catalogue
from ctds.storage.config import Config
from ctds.storage.images import Entry, Images
from ctds.storage.imports import ImportJournal
from ctds.storage.labels import Labels
from ctds.storage.models import Models
from ctds.storage.sources import SourceRepository
from ctds.storage.store import OverlayStore, Store
from ctds.storage.tasks import Tasks
from ctds.storage.versions import Item, Versions

type PathLike = str | os.PathLike[str]


class Project:
    """An open project folder. Use it from one thread, and `close` it or use it in a `with` block."""

    def __init__(self, root: PathLike) -> None:
        self.root = Path(root).resolve()
        if not (self.root / CONFIG_FILE).is_file():
            raise ProjectError(f"no project in {self.root}.\nStart one with `ctds ingest IMAGES`, or name one with -C.")
        # The catalogue goes first, so that a newer format is refused as such and not for its settings.
        self.data = self.root / DATA_DIRECTORY
        self._resources = ExitStack()
        self._attach(Catalogue(self.data), Store(self.data))
        try:
            self.config = config.read_config(self.root)
            self._follow_classes()
        except BaseException:
            self.close()
            raise

    def _attach(self, catalogue: Catalogue, store: Store) -> None:
        self.catalogue, self.store = catalogue, store
        self.images = Images(catalogue)
        self.labels = Labels(catalogue)
        self.sources = SourceRepository(catalogue)
        self.imports = ImportJournal(catalogue)
        self.tasks = Tasks(catalogue)
        self.versions = Versions(self.data, catalogue)
        self.models = Models(self.data, catalogue)
        self.transaction = catalogue.transaction
        self._resources.callback(catalogue.close)

    @contextmanager
    def open_scratch_copy(self) -> Iterator[Self]:
        """Yield a copy of the project whose changes to the catalogue, store and cache are discarded."""
        scratch = copy.copy(self)
        with ExitStack() as scratch._resources:
            directory = scratch._make_temporary_directory()
            self.catalogue.copy_to(directory)
            scratch._attach(Catalogue(directory), OverlayStore(directory, self.store))
            scratch.cache = directory / "cache"
            yield scratch

    def _make_temporary_directory(self) -> Path:
        return Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="ctds-")))

    @classmethod
    def create(cls, root: PathLike, settings: Config) -> Self:
        folder = Path(root)
        (folder / DATA_DIRECTORY).mkdir(parents=True, exist_ok=True)
        Catalogue(folder / DATA_DIRECTORY, create=True).close()
        config.write_config(folder, settings)
        return cls(folder)

    @staticmethod
    def locate(start: PathLike = ".") -> Path | None:
        """The nearest project folder at or above `start`."""
        folder = Path(start).resolve()
        return next((f for f in (folder, *folder.parents) if (f / CONFIG_FILE).is_file()), None)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def id(self) -> str:
        return str(self.catalogue.setting("id"))

    @cached_property
    def cache(self) -> Path:
        """A directory for what can be recomputed. It may be deleted, and is temporary in a read-only project."""
        return self._make_temporary_directory() if self.catalogue.is_read_only else self.data / "cache"

    def configure(self, settings: Config) -> None:
        """Replace `ctds.toml`."""
        with self.transaction():
            self._refuse_moved_classes(settings.classes)
            config.write_config(self.root, settings)
            self.config = settings
            self._follow_classes()

    def pictures(self, entries: Iterable[Entry]) -> list[Picture]:
        """What `load_image` needs for each image, as the project is now."""
        entries = list(entries)
        return [self._picture(e.id, e, mask) for e, mask in zip(entries, self.exclusions(entries), strict=True)]

    def exclusions(self, entries: Iterable[Entry]) -> list[str | None]:
        """The hash of each image's exclusion mask: its group's, else the project's."""
        masks = self.catalogue.settings("exclusion")
        return [masks.get(entry.group, masks.get("")) for entry in entries]

    def examples(self, items: Iterable[Item]) -> list[Example]:
        """The files of a version's items, as they were when it was frozen."""
        return [Example(self._picture(i.image, i, i.exclusion), self.store.mask(i.label), i.group) for i in items]

    def _picture(self, name: str, image: Entry | Item, exclusion: str | None) -> Picture:
        mask = self.store.mask(exclusion) if exclusion else None
        if isinstance(image, Entry) and image.link:
            return Picture(Path(image.link), image.bits, image.enhanced, mask, name)
        return Picture(self.store.image(name, image.suffix), image.bits, image.enhanced, mask)

    def _follow_classes(self) -> None:
        classes = json.dumps(self.config.classes)
        if classes != self.catalogue.setting("classes"):
            with self.transaction():
                self._refuse_moved_classes(self.config.classes)
                if not self.catalogue.is_read_only:
                    self.catalogue.set_setting("classes", classes)
                    self.catalogue.touch()

    def _refuse_moved_classes(self, classes: Sequence[str]) -> None:
        """Masks hold class indices, so once there are any, a class may be renamed or added but must keep its place."""
        before = json.loads(self.catalogue.setting("classes") or "[]")
        moved = len(classes) < len(before) or any(
            name in before and name not in before[i : i + 1] for i, name in enumerate(classes)
        )
        if moved and self.catalogue.value("SELECT EXISTS (SELECT 1 FROM labels) OR EXISTS (SELECT 1 FROM tasks)"):
            raise ProjectError(
                f"the classes in {self.root / CONFIG_FILE} cannot be reordered or removed, since masks refer to them "
                f"by position. Put them back as {json.dumps(before, ensure_ascii=False)}; new ones go at the end."
            )
        if moved:
            self.catalogue.write("UPDATE images SET class_hint = NULL")
