"""What the names of files and folders say."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import PurePath

# Scripts that are written without spaces: each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|\d+|[^\W\d_{_UNSPACED}]+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def fold(name: str) -> str:
    """The form in which names are compared: macOS decomposes accents, and Windows ignores case."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def words(name: str) -> tuple[str, ...]:
    """The folded words and numbers of a name: `MT_BlowHole2` has mt, blow, hole and 2."""
    return tuple(_WORD.findall(fold(_CAMEL.sub(" ", name))))


def class_in_path(path: PurePath, classes: Sequence[str]) -> int | None:
    """The 1-based class of the deepest part of `path` that names exactly one, in whole words of any case."""
    named = (_class_in_name(part, tuple(classes)) for part in reversed(path.parts))
    return next(filter(None, named), None)


@lru_cache(4096)  # the same folders come up for every file
def _class_in_name(name: str, classes: tuple[str, ...]) -> int | None:
    phrases, said = _phrases(classes), words(name)
    runs = {"".join(said[start:end]) for start in range(len(said)) for end in range(start + 1, len(said) + 1)}
    named = [index for index, phrase in enumerate(phrases) if phrase in runs]
    longest = max(named, key=lambda index: len(phrases[index]), default=None)
    # "deep crack" also spells the class "crack", and means only the longer.
    return longest + 1 if longest is not None and all(phrases[index] in phrases[longest] for index in named) else None


@cache
def _phrases(classes: tuple[str, ...]) -> list[str]:
    return ["".join(words(name)) for name in classes]
