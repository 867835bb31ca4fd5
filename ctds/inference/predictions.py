"""The current model's view of the project's images, cached by image, model and software version."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctds.arrays import IGNORE, foreground
from ctds.execution.parallel import imap
from ctds.imaging.guess import guess_mask
from ctds.inference.evidence import Evidence, weigh
from ctds.inference.model_loading import load_project_model
from ctds.io import atomic
from ctds.io.loading import apply_exclusion, load_image
from ctds.io.masks import encode_mask, read_mask
from ctds.records import Picture
from ctds.storage.cache import cache_path
from ctds.storage.images import Entry
from ctds.storage.project import Project

if TYPE_CHECKING:
    from ctds.inference.segmenter import Segmenter

NO_MODEL = "threshold"


class Predictions:
    """With no model yet, the label-free guess stands in. Excluded pixels are background in the masks."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self.model = project.models.current()
        self.folder = project.cache / "predictions" / f"{self.model or NO_MODEL}-{metadata.version('carbon-ctds')}"
        self._segmenter: Segmenter | None = None

    def masks(self, entries: Sequence[Entry]) -> list[Path]:
        """The file of each image's predicted mask, for `read_mask`."""
        return [stem.with_suffix(".png") for stem in self._fill(entries, weighing=False)]

    def evidence(self, entries: Sequence[Entry]) -> list[Evidence]:
        stems = self._fill(entries, weighing=True)
        return [Evidence.model_validate_json(stem.with_suffix(".json").read_bytes()) for stem in stems]

    def disagreement(self, entries: Sequence[Entry]) -> list[int]:
        """Pixels of each image that the model decides otherwise when it sees the image flipped."""
        jobs = list(zip(self._project.pictures(entries), self.masks(entries), strict=True))
        with self._segmenting() as segmenter:

            def work(job: tuple[Picture, Path]) -> int:
                assert segmenter is not None
                picture, path = job
                flipped = segmenter.predict(load_image(picture), enhanced=picture.enhanced, flip=True).mask()
                return int(np.count_nonzero(foreground(apply_exclusion(flipped, picture)) != (read_mask(path) != 0)))

            return list(imap(work, jobs, "Comparing flips"))

    def _fill(self, entries: Sequence[Entry], *, weighing: bool) -> list[Path]:
        """Predict what is not cached, and return each image's path in the cache, less its suffix."""
        pictures = self._project.pictures(entries)
        stems = [self._stem(entry, picture) for entry, picture in zip(entries, pictures, strict=True)]
        suffixes = (".png", ".json") if weighing else (".png",)
        todo = [
            job
            for job in zip(entries, pictures, stems, strict=True)
            if not all(job[2].with_suffix(suffix).is_file() for suffix in suffixes)
        ]
        if todo:
            self._drop_stale()
            self._predict(todo, weighing)
        return stems

    def _stem(self, entry: Entry, picture: Picture) -> Path:
        guessing = None if self.model else (self._project.config.classes, entry.class_hint)
        return cache_path(self.folder, entry.id, picture.bits, picture.exclusion and picture.exclusion.name, guessing)

    def _drop_stale(self) -> None:
        for folder in self.folder.parent.glob("*"):
            if folder != self.folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _predict(self, jobs: list[tuple[Entry, Picture, Path]], weighing: bool) -> None:
        classes = self._project.config.classes
        with self._segmenting() as segmenter:

            def work(job: tuple[Entry, Picture, Path]) -> None:
                entry, picture, stem = job
                image = load_image(picture)
                seen = segmenter.predict(image, enhanced=picture.enhanced, embed=weighing) if segmenter else None
                mask = apply_exclusion(seen.mask() if seen else guess_mask(image, classes, entry.class_hint), picture)
                if weighing:
                    evidence = weigh(mask, seen.probability, seen.embedding) if seen else weigh(mask)
                    atomic.write_bytes(stem.with_suffix(".json"), evidence.model_dump_json().encode())
                mask[mask == IGNORE] = 0
                atomic.write_bytes(stem.with_suffix(".png"), encode_mask(mask))

            for _ in imap(work, jobs, "Pre-labelling" if weighing else "Predicting"):
                pass

    @contextmanager
    def _segmenting(self) -> Iterator[Segmenter | None]:
        if self.model is None:
            yield None
            return
        from ctds.models.device import one_thread_each

        self._segmenter = self._segmenter or load_project_model(self._project, self.model)
        with one_thread_each():
            yield self._segmenter
