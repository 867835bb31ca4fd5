"""The images of a project, counted by split, class and group."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ctds.io.walk import natural_key
from ctds.reporting.charts import Bar, bar_chart
from ctds.reporting.wording import GROUP_EVIDENCE_NAMES, SPLIT_NAMES
from ctds.storage.images import Entry

MOST_BARS = 40
MOST_ROWS = 500
_STYLES = dict(zip(SPLIT_NAMES.values(), (0, 2, 4, 1), strict=True))


@dataclass(frozen=True, slots=True)
class Census:
    columns: list[str]
    rows: list[tuple[str, list[int]]]
    """Groups, images and labelled images, with a count for each column."""
    classes: list[tuple[str, list[int]]]
    """Labelled images that show each class, then those that show none, then those that no annotator labelled."""
    groups: list[Bar]
    """The largest groups, in order of name."""
    chart: bytes
    charted: int
    group_counts: Counter[str]
    """By the evidence for the group, as `count_groups_by_evidence` gives it."""
    assumed_empty_count: int
    model_made_count: int


def take_census(entries: Sequence[Entry], classes: Sequence[str]) -> Census:
    roles = [role for role in SPLIT_NAMES if any(entry.role == role for entry in entries)]
    parts = [[entry for entry in entries if entry.role == role] for role in roles]
    parts += [list(entries)] * (len(parts) > 1)
    areas = [[entry.label.areas for entry in part if entry.label] for part in parts]
    shown = [Counter(index for own in part for index, area in enumerate(own) if area) for part in areas]

    def row(measure: Callable[[list[Entry]], int]) -> list[int]:
        return [measure(part) for part in parts]

    provenances = [Counter(entry.label.provenance for entry in part if entry.label) for part in parts]
    assumed_counts, model_counts = ([counts[name] for counts in provenances] for name in ("assumed_empty", "model"))
    empty_counts = [
        sum(not entry.trace_share for entry in part if entry.label and entry.label.provenance != "assumed_empty")
        for part in parts
    ]
    automatic_rows = [("assumed empty", assumed_counts), ("made by a model", model_counts)]
    bars = _bars(entries)
    order = list(_STYLES)
    charted = sorted(bars[:MOST_BARS], key=lambda bar: (order.index(bar.kind), natural_key(bar.name)))
    return Census(
        columns=[*(SPLIT_NAMES[role] for role in roles), "all"][: len(parts)],
        rows=[
            ("Groups", row(lambda part: len({entry.group for entry in part}))),
            ("Images", row(len)),
            ("Labelled images", [len(part) for part in areas]),
        ],
        classes=[
            *((name, [counts[index] for counts in shown]) for index, name in enumerate(classes)),
            ("no trace", empty_counts),
            *((title, counts) for title, counts in automatic_rows if any(counts)),
        ],
        groups=sorted(bars[:MOST_ROWS], key=lambda bar: natural_key(bar.name)),
        chart=bar_chart(charted, _STYLES, "Images"),
        charted=len(charted),
        group_counts=count_groups_by_evidence((entry.group, entry) for entry in entries),
        assumed_empty_count=assumed_counts[-1],
        model_made_count=model_counts[-1],
    )


def count_groups_by_evidence(members: Iterable[tuple[str, Entry]]) -> Counter[str]:
    """Count the groups of (group, image) pairs by the first key of `GROUP_EVIDENCE_NAMES` that any member has."""
    evidence_by_group = defaultdict(set)
    for group, image in members:
        evidence_by_group[group].add(image.group_evidence or ("format_1" if image.declared else "likeness"))
    return Counter(
        next((name for name in GROUP_EVIDENCE_NAMES if name in evidence), "likeness")
        for evidence in evidence_by_group.values()
    )


def _bars(entries: Sequence[Entry]) -> list[Bar]:
    """One for each group, the largest first."""
    labelled = Counter(entry.group for entry in entries if entry.label)
    roles = {entry.group: entry.role for entry in entries}
    sizes = Counter(entry.group for entry in entries)
    return [Bar(group, SPLIT_NAMES[roles[group]], size, labelled[group]) for group, size in sizes.most_common()]
