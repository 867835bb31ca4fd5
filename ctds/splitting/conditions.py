"""Which columns of the metadata table are test conditions, and which of their levels a split lacks."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from statistics import quantiles

from ctds.errors import ProjectError
from ctds.io.naming import fold, words
from ctds.io.sheet_headings import parse_heading
from ctds.records import SPLITS, Record, Split
from ctds.storage.images import Entry

_QUANTITY = re.compile(r"([+-]?\d+(?:\.\d+)?(?:e[+-]?\d+)?) ?([^\d\s.:/-]\D{0,7})?")
_DATE_OR_CLOCK = re.compile(r"\d{1,4}[-/.年]\d\d?[-/.月]\d|\d+:\d\d")
_NON_CONDITION_WORDS = frozenset({"note", "notes", "comment", "comments", "remark", "remarks", "description", "memo"})
_IDENTIFIER_WORDS = frozenset({"id", "no", "nr", "number", "index", "serial", "row", "号"})
_NON_CONDITION_CHINESE = re.compile("备注|说明|描述|注释")


@dataclass(frozen=True, slots=True)
class ConditionConfig:
    max_level_count: int = 8
    """A column with more values is a condition only if they are numbers, which are then binned."""
    bin_count: int = 3
    min_constant_fraction: float = 0.8
    """Of the groups that have a value, the fraction that must have only one."""
    min_groups_per_level: float = 2.0
    """On average. With fewer, the values identify groups instead of dividing them."""


@dataclass(frozen=True, slots=True)
class Condition:
    column: str
    levels: Mapping[str, str]
    """The level of each cell text: one spelling of its value, or the range of its bin."""

    def get_level(self, image: Entry) -> str:
        """Return the level of `image`, or "" if its cell is empty."""
        return self.levels.get(image.attributes.get(self.column, ""), "")


class ConditionGap(Record):
    """Levels of a test condition that training has and a held-out split lacks."""

    column: str
    split: Split
    present: list[str]
    missing: list[str]

    def describe(self) -> str:
        return (
            f"The {self.split} split has no group with {self.column} = {' or '.join(self.missing)}, so its score "
            f"covers only {', '.join(self.present) or 'groups with no value'}."
        )


def select_conditions(
    images: Sequence[Entry], stratify: Sequence[str] = (), config: ConditionConfig = ConditionConfig()
) -> list[Condition]:
    """Return the columns named by `stratify`, or, if it is empty, those whose cells behave as test conditions."""
    cells: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for image in images:
        for column, text in image.attributes.items():
            cells[column][image.group].add(text)
    if stratify:
        columns = [column for name in stratify for column in _match_columns(name, cells)]
        return [Condition(column, _create_levels(cells[column], config)) for column in columns]
    conditions = []
    for column, group_cells in sorted(cells.items()):
        constant_count = sum(len(texts) == 1 for texts in group_cells.values())
        if constant_count < config.min_constant_fraction * len(group_cells) or _is_bookkeeping(column):
            continue
        levels = _create_levels(group_cells, config)
        max_level_count = min(config.max_level_count, len(group_cells) / config.min_groups_per_level)
        if 1 < len(set(levels.values())) <= max_level_count and not any(map(_DATE_OR_CLOCK.match, levels)):
            conditions.append(Condition(column, levels))
    return conditions


def find_condition_gaps(images: Sequence[Entry], stratify: Sequence[str] = ()) -> list[ConditionGap]:
    """Return, for each condition and non-empty held-out split, the levels that only other splits have."""
    gaps = []
    for condition in select_conditions(images, stratify):
        levels: defaultdict[Split, set[str]] = defaultdict(set)
        for image in images:
            levels[image.role or "train"].add(condition.get_level(image))
        ordered_levels = list(dict.fromkeys(condition.levels.values()))
        for split in SPLITS[1:]:
            missing = [level for level in ordered_levels if split in levels and level not in levels[split]]
            if missing:
                present = [level for level in ordered_levels if level in levels[split]]
                gaps.append(ConditionGap(column=condition.column, split=split, present=present, missing=missing))
    return gaps


def check_stratify(images: Sequence[Entry], stratify: Sequence[str]) -> None:
    """Raise `ProjectError` if `stratify` names a column that none of `images` has."""
    columns = {column for image in images for column in image.attributes}
    for name in stratify:
        if not _match_columns(name, columns):
            raise ProjectError(
                f"stratify in ctds.toml names {name!r}, which is not one of the sheet's columns: "
                f"{', '.join(sorted(columns)) or 'there are none'}. Correct it, or ingest the sheet with --sheet."
            )


def _match_columns(name: str, columns: Collection[str]) -> list[str]:
    """Return the columns called `name`, or else those whose heading adds a unit to it."""
    return [column for column in columns if fold(column) == fold(name)] or [
        column for column in columns if fold(re.split(r"[(\[/\uff08]", column)[0]) == fold(name)
    ]


def _is_bookkeeping(column: str) -> bool:
    """Return True if the heading announces notes, identifiers, paths or timestamps."""
    heading, tokens = parse_heading(column), words(column.partition("(")[0])
    return bool(
        (heading and heading.heading_type not in ("group", "qualified_time", "source", "specimen", "sample"))
        or _NON_CONDITION_WORDS.intersection(tokens)
        or _NON_CONDITION_CHINESE.search(column)
        or not tokens
        or tokens[-1] in _IDENTIFIER_WORDS
    )


def _create_levels(group_cells: Mapping[str, set[str]], config: ConditionConfig) -> dict[str, str]:
    """Return the level of each cell text, in ascending order. `30`, `30.0` and `30 kV` are one level."""
    texts = sorted(set().union(*group_cells.values()))
    quantities = {text: match for text in texts if (match := _QUANTITY.fullmatch(fold(text)))}
    units = {match[2] for match in quantities.values()} - {None}
    if len(units) > 1 or 2 * len(quantities) <= len(texts):
        spellings: dict[str, str] = {}
        return {text: spellings.setdefault(fold(text), text) for text in texts}

    values = {text: float(quantities[text][1]) for text in sorted(quantities, key=lambda t: float(quantities[t][1]))}
    cuts = sorted(set(values.values()))
    if len(cuts) > max(config.bin_count, min(config.max_level_count, len(group_cells) / config.min_groups_per_level)):
        group_values = [values[text] for texts in group_cells.values() for text in texts if text in values]
        cuts = quantiles(group_values, n=config.bin_count)
    bins: defaultdict[int, list[str]] = defaultdict(list)
    for text, value in values.items():
        bins[bisect_left(cuts, value)].append(text)
    return {
        text: members[0] if values[members[0]] == values[members[-1]] else f"{members[0]} to {members[-1]}"
        for members in bins.values()
        for text in members
    }
