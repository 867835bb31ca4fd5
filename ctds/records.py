"""Small immutable records that cross layers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

CONFIG_FILE, DATA_DIRECTORY = "ctds.toml", ".ctds"
"""All that a project has in its root directory."""

type Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
"""From the most exposed to a model to the least."""


class Record(BaseModel):
    """A frozen value that is stored or printed as JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Ahe(Record):
    """Contrast-limited adaptive histogram equalisation of the luminance."""

    clip: float = Field(default=2.0, ge=0, description="Contrast limit. 0 leaves the image as it is.")
    tiles: int = Field(default=8, ge=1, le=64, description="Tiles along each side.")


class Refusal(Record):
    """A file that was passed over while the rest of its batch was taken."""

    source: str
    reason: str


@dataclass(frozen=True, slots=True)
class Picture:
    """An image file, with all else that decides its pixels."""

    path: Path
    bits: int | None = None
    """Significant bits of a 16-bit file. None takes them from the file alone."""
    enhanced: bool = False
    """The file already went through AHE, and never does again."""
    exclusion: Path | None = None
    """A stored mask whose non-zero pixels are ignored everywhere."""
    digest: str | None = None
    """For a linked file, which lies outside the project: the SHA-256 that it must still have."""


@dataclass(frozen=True, slots=True)
class Example:
    """A picture with its label."""

    picture: Picture
    mask: Path
    group: str
