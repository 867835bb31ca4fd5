"""`ctds.toml`: the few settings of a project."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import Field, ValidationError, field_validator

from ctds.errors import InputError, ProjectError
from ctds.io import atomic
from ctds.records import CONFIG_FILE, Ahe, Record

MOST_CLASSES = 254  # a mask is one byte a pixel, less background and ignore


class Config(Record):
    """The settings of a ctds project."""

    classes: tuple[str, ...] = Field(
        default=("dendritic", "clustered"),
        min_length=1,
        max_length=MOST_CLASSES,
        description="Kinds of trace. The first is index 1 in a mask.",
    )
    ahe: Ahe = Ahe()
    stratify: tuple[str, ...] = Field(default=(), description="Columns of the sheet to balance across the splits.")

    @field_validator("classes")
    @classmethod
    def _distinct(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.strip() for name in names)
        if not all(name and name.isprintable() for name in names):
            raise ValueError("each class needs a name, on one line")
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("two classes have the same name")
        return names

    def changed(self, **settings: Any) -> Config:
        """A validated copy with other settings."""
        try:
            return Config.model_validate(self.model_dump() | settings)
        except ValidationError as error:
            raise InputError(_explain(error)) from None

    def class_index(self, name: str) -> int:
        """The mask value of a class, whatever the letter case of `name`."""
        index = find_class(name, self.classes)
        if index is None:
            raise InputError(f"unknown class {name!r}. This project's classes are: {', '.join(self.classes)}.")
        return index


def find_class(name: str, classes: Sequence[str]) -> int | None:
    return next((i for i, known in enumerate(classes, 1) if known.casefold() == name.strip().casefold()), None)


def read_config(root: Path) -> Config:
    path = root / CONFIG_FILE
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise ProjectError(f"{path}: {_explain(error)}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ProjectError(f"{path} is not TOML in UTF-8: {error}") from None


def write_config(root: Path, config: Config) -> None:
    atomic.write_bytes(root / CONFIG_FILE, tomli_w.dumps(config.model_dump()).encode(), durable=True)


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}."
