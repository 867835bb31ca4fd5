"""The options of an import."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ctds.errors import InputError
from ctds.records import SPLITS, Split


@dataclass(frozen=True, slots=True)
class IngestOptions:
    """The arguments of `ctds.ingest`, which documents them. Options that contradict each other raise `InputError`."""

    roots: list[Path]
    labels: Path | None
    class_name: str | None
    group_by: str | None
    sheet: Path | None
    split: Split | None
    resplit: bool
    rename: Mapping[str, str]
    invert: bool
    missing_empty: bool
    overwrite: bool
    encoding: str | None
    time_pattern: str | None
    every: int | None
    fps: float | None
    bit_depth: int | None
    link: bool

    def __post_init__(self) -> None:
        if self.split not in (None, *SPLITS):
            raise InputError(f"unknown split {self.split!r}. Choose from {', '.join(SPLITS)}.")
        if self.split and self.resplit:
            raise InputError(f"--split {self.split} pins the images and --resplit leaves them unpinned. Give one.")
        if self.labels is None and (self.rename or self.invert or self.missing_empty):
            raise InputError("--map, --invert and --missing say how to read labels, so they need --labels.")
        if self.sheet is None and self.encoding:
            raise InputError(f"--encoding {self.encoding} says how to read a sheet, so it needs --sheet.")
        if self.bit_depth is not None and not 8 <= self.bit_depth <= 16:
            raise InputError(f"--bit-depth must be from 8 to 16, got {self.bit_depth}.")
