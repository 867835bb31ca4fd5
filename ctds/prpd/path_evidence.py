"""What the directories and file names of one class say about which recordings share a test cell."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from ctds.io.naming import fold

type PathEvidenceType = Literal["cell", "directory", "name", "unresolved"]

_MAX_CONSTANT_FRACTION = 0.9  # a name part that this fraction of a class shares does not divide it
_CELL_WORDS = "cell|specimen|coupon|试样|试品|试件|模型"
_IDENTIFIER = r"[-_ #]*(?:no[-_. ]*)?([a-z]?\d+(?:[a-z](?![a-z\d]))?|[a-z](?![a-z]))"
_CELL_IN_NAME = re.compile(rf"(?:{_CELL_WORDS})(?!s\b){_IDENTIFIER}")
_CELL_IN_DIRECTORY = re.compile(rf"(?:{_CELL_WORDS}|sample|样品)(?!s\b){_IDENTIFIER}")
_DATE = r"(?:19|20)\d\d[-_.年]?[01]\d[-_.月]?[0-3]\d日?"
_TIMESTAMP = re.compile(rf"(?<!\d){_DATE}[-_ t]?[0-2]\d[-_.:]?[0-5]\d[-_.:]?[0-5]\d(?!\d)")
_CONDITION = re.compile(
    rf"(?<![\d.]){_DATE}(?!\d)|\d+(?:\.\d+)? ?(?:kv|mpa|bar|hz|min)(?![a-z])"
    r"|(?<![a-z])(?:day|week|stage|step|level)[-_ ]?\d+|第\w{1,3}天"
)
_COPY_MARKER = re.compile(
    r"(?<![a-z])(?:copy of|copy|aug(?:mented)?\d*|flip(?:ped)?|noisy|shift(?:ed)?\d*|resized)(?![a-z])|副本"
)
_SEPARATORS = re.compile(r"[-_ .()]+")
_REPETITION = re.compile(r"(?:run|rep|trial|shot|part|seg|rec|img|image|sample|data|prpd)?\d*")
_SPECIMEN_CODE = re.compile(r"s\d+")


@dataclass(frozen=True, slots=True)
class PathEvidence:
    evidence_type: PathEvidenceType
    keys: tuple[Hashable, ...]
    """Samples of the class that share a key are related."""


@dataclass(frozen=True, slots=True)
class _ParsedPath:
    cell: str | None
    directories: tuple[str, ...]
    """Without test conditions."""
    tokens: tuple[str, ...]
    """Of the stem, without test conditions, timestamps and the markers of a copy."""
    conditions: tuple[str, ...]
    """Such as `20kv` or `day2`: those in directories, and one that begins the stem."""


def read_path_evidence(paths: Sequence[PurePosixPath]) -> list[PathEvidence]:
    """Return the evidence in each of `paths`, which are relative to one class's directory and have no suffix.

    A named cell (`cell3`) decides alone. Otherwise the outermost directory that varies is a key, and so is the first
    part of the file name that varies. Files that are only numbered within days or voltages are unresolved, since one
    cell may have been recorded in each.
    """
    parsed_paths = [_parse_path(path) for path in paths]
    unnamed = [parsed for parsed in parsed_paths if parsed.cell is None]
    directory_index = _find_varying_index([parsed.directories for parsed in unnamed], 1.0)
    token_index = _find_varying_index([parsed.tokens for parsed in unnamed], _MAX_CONSTANT_FRACTION)
    has_varying_conditions = len({parsed.conditions for parsed in unnamed}) > 1

    def get_evidence(parsed: _ParsedPath) -> PathEvidence:
        if parsed.cell:
            return PathEvidence("cell", (("cell", parsed.cell),))
        directory = () if directory_index is None else parsed.directories[: directory_index + 1]
        name = parsed.tokens if token_index is None else parsed.tokens[: token_index + 1]
        is_repetition = not name or bool(_REPETITION.fullmatch(name[-1]))
        is_counter = not name or (name == parsed.tokens and not _SPECIMEN_CODE.fullmatch(name[-1]))
        # A numbering restarts in each directory, whereas a specimen's name may recur in several.
        keys: list[Hashable] = [("name", directory if is_counter or is_repetition else (), name)] if name else []
        if directory:
            return PathEvidence("directory", (("directory", directory), *keys))
        return PathEvidence("unresolved" if has_varying_conditions and is_counter else "name", tuple(keys))

    return [get_evidence(parsed) for parsed in parsed_paths]


def _parse_path(path: PurePosixPath) -> _ParsedPath:
    # The stem "_" remains of a file that was named after its sensor alone, as in `017/uhf.csv`.
    parts = path.parts[:-1] if path.name == "_" and len(path.parts) > 1 else path.parts
    *directories, stem = (fold(unicodedata.normalize("NFKC", part)) for part in parts)
    stem = _TIMESTAMP.sub(" ", _COPY_MARKER.sub(" ", stem)).strip("-_ .")
    cell_matches = (*map(_CELL_IN_DIRECTORY.search, directories), _CELL_IN_NAME.search(stem))
    conditions = [condition for directory in directories for condition in _CONDITION.findall(directory)]
    if leading_condition := _CONDITION.match(stem):
        conditions.append(leading_condition[0])
    return _ParsedPath(
        cell=next((re.sub(r"(?<!\d)0+(?=\d)", "", match[1]) for match in cell_matches if match), None),
        directories=tuple(filter(None, (_CONDITION.sub("", directory).strip("-_ .") for directory in directories))),
        tokens=tuple(filter(None, _SEPARATORS.split(_CONDITION.sub(" ", stem)))),
        conditions=tuple(conditions),
    )


def _find_varying_index(sequences: Sequence[tuple[str, ...]], max_constant_fraction: float) -> int | None:
    """Return the first index at which no one value is shared by `max_constant_fraction` of `sequences`."""
    for index in range(max(map(len, sequences), default=0)):
        counts = Counter(sequence[index : index + 1] for sequence in sequences)
        if max(counts.values()) < max_constant_fraction * len(sequences):
            return index
    return None
