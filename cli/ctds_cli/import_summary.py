"""The plan of an import as text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ctds_cli.output import plural

if TYPE_CHECKING:
    from ctds.datasets.ingestion.summary import IngestResult

MAX_EXAMPLES = 4

_CONFLICT_TEXTS = {
    "empty": "the imported one shows no trace",
    "model": "the imported one is a model's",
    "annotated": "it is an annotator's work",
    "superseded": "the imported one was replaced or reverted before",
    "older": "the imported one is older",
}
_MAPPING_TEXTS = {"name": "", "position": " (by position)", "option": " (by option)"}


def format_import(result: IngestResult, *, has_depth_option: bool) -> Iterator[str]:
    """Yield the lines that summarise `result`."""
    added = f"{'Would add' if result.dry_run else 'Added'} {plural(result.added, 'image')}"
    if result.label_summary:
        added += f" and {plural(result.labels, 'label')}"
    yield added + (f"; the project had {result.known:,} already." if result.known else ".")
    for title, text in _format_details(result, has_depth_option):
        if text:
            yield f"  {title:<8} {text}"
    if relatives := result.held_out_relatives:
        yield f"Held out with a pinned image of the same specimen: {_format_examples(relatives)}."
    yield from _format_conflicts(result)
    yield from _format_replacements(result)


def _format_details(result: IngestResult, has_depth_option: bool) -> Iterator[tuple[str, str]]:
    yield "Files", _format_counts(result.taken_suffixes)
    skipped = {suffix or "without a suffix": count for suffix, count in result.skipped_suffixes.items()}
    skipped |= {"written by ctds": result.skipped_outputs, "masks (--labels takes them)": result.skipped_masks}
    yield "Skipped", _format_counts(skipped)
    depths = _format_counts({f"at {bits} bits": count for bits, count in sorted(result.bit_depths.items())})
    if has_depth_option:
        yield "Depth", depths or "--bit-depth applies to no file: all have 8 bits"
    else:
        yield "Depth", depths and f"{depths}. If the camera's depth is another, state it with --bit-depth"
    if result.groups:
        names = _format_examples([f"{group.name} ({group.image_count:,})" for group in result.group_details])
        yield "Groups", f"{result.groups:,}: {names}"
        yield "Evidence", ", ".join(f"{name} ({plural(count, 'image')})" for name, count in result.grouped_by.items())
    yield "Pinned", _format_counts({f"to {split}": count for split, count in result.pinned.items()})
    yield "Sheet", ", ".join(f"{heading} = {role}" for heading, role in result.sheet_columns.items())
    if summary := result.label_summary:
        counts = {"new": result.new_labels, "changed": result.changed_labels, "in conflict": len(result.conflicts)}
        origins = {
            "assumed empty": result.label_provenances.get("assumed_empty", 0),
            "made by a model": result.label_provenances.get("model", 0),
            "corrected from a model's": result.label_provenances.get("corrected", 0),
        }
        of_which = f", of which {text}" if (text := _format_counts(origins)) else ""
        yield "Labels", f"{summary.label_format}: {_format_counts(counts) or 'no change'}{of_which}"
        mappings = [
            f"{m.value} = {m.class_name}{_MAPPING_TEXTS.get(m.evidence, f' (by {m.evidence})')}"
            for m in summary.class_mappings
        ]
        yield "Classes", _format_examples(mappings, limit=20)
        yield "Unused", ", ".join(f"--map {name}" for name in summary.unused_renames)


def _format_conflicts(result: IngestResult) -> Iterator[str]:
    sources_by_reason = defaultdict(list)
    for conflict in result.conflicts:
        if conflict.reason != "duplicate":  # listed as refused
            sources_by_reason[conflict.reason].append(conflict.source)
    for reason, sources in sources_by_reason.items():
        count = plural(len(sources), "image")
        yield f"The current label of {count} stays, since {_CONFLICT_TEXTS[reason]}: {_format_examples(sources)}."
    if sources_by_reason:
        yield "To take the imported labels all the same, add --overwrite."


def _format_replacements(result: IngestResult) -> Iterator[str]:
    for is_removed, outcome in (
        (True, "is removed, and `ctds restore ID` brings it back"),
        (False, "stays, since it has a label or another capture time; `ctds remove ID` takes it out"),
    ):
        if images := [f"{i.source} ({i.id[:12]})" for i in result.replaced if i.is_removed == is_removed]:
            count, examples = plural(len(images), "image"), _format_examples(images)
            yield f"The file of {count} was replaced. The earlier image {outcome}: {examples}."


def _format_counts(counts: Mapping[Any, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _format_examples(names: Sequence[str], limit: int = MAX_EXAMPLES) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
