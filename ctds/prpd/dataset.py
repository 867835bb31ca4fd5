"""Loading a directory that has a subdirectory for each class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.io.split_names import parse_split_name
from ctds.io.walk import Found, is_litter, natural_key
from ctds.prpd.grabcut import Preparation
from ctds.prpd.loading import load_patterns
from ctds.prpd.samples import UNNAMED, Sample, find_recordings, is_sensor, match_samples, sources_of
from ctds.records import Refusal


@dataclass(frozen=True, slots=True)
class Dataset:
    classes: tuple[str, ...]
    sources: tuple[str, ...]
    samples: list[Sample]
    """Each name begins with the class."""
    patterns: Image
    """(N, sources, H, W)."""
    labels: NDArray[np.int64]
    refused: list[Refusal]


def find_training_files(directory: Path) -> list[Found]:
    """Return the recordings below `directory`. Raises `InputError` unless it has two classes or more."""
    _find_classes(directory)
    return find_recordings([directory])


def load_dataset(
    directory: Path, preparation: Preparation, encoding: str | None = None, files: Sequence[Found] | None = None
) -> Dataset:
    """Read every sample. A class with none that can be read is an error, since the model would lack it unnoticed.

    `files` is the result of `find_training_files`, if the caller has it already.
    """
    classes = _find_classes(directory)
    matched, rejected = match_samples(files or find_recordings([directory]))
    samples = []
    for sample in _read_published_splits(matched):
        if len(sample.name.parts) > 1:
            samples.append(sample)
        else:
            rejected.append(Refusal(source=sample.source, reason=f"{sample.source} is in no class folder."))
    _require_each_class(classes, samples, directory, rejected)
    sources = sources_of(samples)
    if UNNAMED in sources:
        unnamed_count = sum(UNNAMED in sample.files for sample in samples)
        sources = (UNNAMED,) if 2 * unnamed_count >= len(samples) else sources[:-1]
    loaded = list(load_patterns(samples, sources, preparation, encoding, rejected))
    samples = [sample for sample, _ in loaded]
    _require_each_class(classes, samples, directory, rejected)
    labels = np.array([classes.index(sample.name.parts[0]) for sample in samples], np.int64)
    return Dataset(classes, sources, samples, np.stack([patterns for _, patterns in loaded]), labels, rejected)


def _find_classes(directory: Path) -> tuple[str, ...]:
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder. Name the one that holds a folder for each class.")
    classes = tuple(sorted(_list_class_directories(directory), key=natural_key))
    if len(classes) < 2:
        content = f"only one class, {classes[0]}" if classes else "no class folders"
        raise InputError(f"{directory} has {content}. Training needs two or more: put each in a folder of its name.")
    return classes


def _list_class_directories(directory: Path) -> set[str]:
    """Return the names of the subdirectories, looking through those for a sensor or a split."""
    names = set()
    for child in directory.iterdir():
        if child.is_dir() and not is_litter(child.name):
            names |= (
                _list_class_directories(child)
                if is_sensor(child.name) or parse_split_name(child.name)
                else {child.name}
            )
    return names


def _read_published_splits(samples: Sequence[Sample]) -> list[Sample]:
    """Return `samples` with a split directory above or directly below the class moved from the name to its field."""

    def extract_split(sample: Sample, index: int) -> Sample:
        parts = sample.name.parts
        if index < len(parts) - 1 and (split := parse_split_name(parts[index])):
            return replace(sample, name=PurePosixPath(*parts[:index], *parts[index + 1 :]), published_split=split)
        return sample

    for index in (0, 1):
        extracted = [extract_split(sample, index) for sample in samples]
        # Below a class, a directory named "test" may be an experiment, unless "train" is there too.
        if {sample.published_split for sample in extracted} & ({"train"} if index else {"train", "val", "test"}):
            return extracted
    return list(samples)


def _require_each_class(
    classes: Sequence[str], samples: Sequence[Sample], directory: Path, rejected: Sequence[Refusal]
) -> None:
    present_classes = {sample.name.parts[0] for sample in samples}
    for name in classes:
        if name not in present_classes:
            cause = next((refusal.reason for refusal in rejected if name in Path(refusal.source).parts), None)
            advice = cause or "Add images or CSV files to it, or remove it."
            raise InputError(f"The class folder {directory / name} holds no pattern that can be used. {advice}")
