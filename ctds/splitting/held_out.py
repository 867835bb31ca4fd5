"""Whether a split of a version can give a held-out score."""

from collections.abc import Iterable, Sequence

from ctds.grouping.pattern_suggestion import describe_remedy
from ctds.records import SPLITS, Split
from ctds.splitting.stratification import FEWEST_GROUPS
from ctds.splitting.versioning import shortfall
from ctds.storage.images import Entry
from ctds.storage.versions import Item, Version


def find_unresolved_groups(images: Iterable[Entry]) -> set[str]:
    """Return the groups whose specimen cannot be told from the others."""
    return {image.group for image in images if image.group_evidence == "unresolved"}


def describe_unresolved(images: Iterable[Entry]) -> str:
    """Return why the unresolved among `images` give no held-out score, and how to declare their specimens."""
    remedy = describe_remedy([image.relative for image in images if image.group_evidence == "unresolved"])
    return f"The specimens cannot be told apart, so there is no held-out score. {remedy}"


def select_scorable_items(version: Version, split: Split) -> list[Item]:
    """Return the items of `split` whose label no model made."""
    return [item for item in version.of(split) if item.provenance != "model"]


def explain_withheld_score(version: Version, split: Split, images: Sequence[Entry]) -> str | None:
    """Return why `split` gives no held-out score, or None if it gives one. `images` are the project's current records.

    Training images are not held out, so their score is never withheld.
    """
    if split == "train":
        return None
    unresolved_groups = find_unresolved_groups(images)
    unresolved_ids = {image.id for image in images if image.group in unresolved_groups}
    has_trace = {name: any(any(item.areas) for item in version.of(name)) for name in SPLITS[1:]}
    deciding_items = version.of(split) if has_trace[split] else version.items
    if any(item.image in unresolved_ids for item in deciding_items):
        return describe_unresolved(images)
    only_other_split_lacks = has_trace[split] and not all(has_trace.values())
    return None if only_other_split_lacks and version.traced_groups() >= FEWEST_GROUPS else shortfall(version)
