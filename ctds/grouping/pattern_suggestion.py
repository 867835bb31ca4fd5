"""Suggesting a `--group-by` pattern from file names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

_SEPARATOR = re.compile(r"([_\- ]+)")
_MIN_GROUP_COUNT = 3


class PatternSuggestion(NamedTuple):
    pattern: str
    group_count: int
    example: str


def suggest_pattern(relative_paths: Sequence[str]) -> PatternSuggestion | None:
    """Return a pattern for the fields of the names that divide the files into most groups of several images."""
    names = [_SEPARATOR.split(PurePosixPath(path).stem) for path in relative_paths]
    length = Counter(map(len, names)).most_common(1)[0][0]
    names = [tokens for tokens in names if len(tokens) == length]
    varying = {index for index in range(0, length, 2) if len({tokens[index] for tokens in names}) > 1}
    spans = {
        (start, end): len({tuple(tokens[start : end + 1]) for tokens in names})
        for start in sorted(varying)
        for end in sorted(varying, reverse=True)
        if start <= end and varying.issuperset(range(start, end, 2))
    }
    counts = {span: count for span, count in spans.items() if _MIN_GROUP_COUNT <= count <= len(names) / 2}
    if not counts:
        return None
    # The last of several varying fields usually counts the frames.
    start, end = max(counts, key=lambda span: (span[0] != max(varying) or len(varying) == 1, counts[span]))

    def to_regex(indices: range) -> str:
        return "".join(_generalise([tokens[index] for tokens in names]) for index in indices)

    pattern = f"{to_regex(range(start))}({to_regex(range(start, end + 1))}){to_regex(range(end + 1, length))}"
    return PatternSuggestion(pattern, counts[start, end], "".join(names[0][start : end + 1]))


def describe_remedy(relative_paths: Sequence[str]) -> str:
    """Return the sentence that tells how to declare the specimens of these files."""
    remedy = "Declare the specimens: ingest the images again with --group-by PATTERN, --group-by dir or --sheet FILE."
    if suggestion := suggest_pattern(relative_paths):
        pattern, group_count, example = suggestion
        remedy += f' If "{example}" names a specimen, --group-by "{pattern}" gives {group_count} groups.'
    return remedy


def _generalise(values: Sequence[str]) -> str:
    if len(set(values)) == 1:
        return re.escape(values[0])
    if all(map(_SEPARATOR.fullmatch, values)):
        return "[-_ ]+"
    return r"\d+" if all(map(str.isdecimal, values)) else "[^-_ /]+"
