"""Everything that an import knows before it decodes an image. A fault found here stops it with nothing stored."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ctds.datasets.ingestion.discovery import Discovery, discover_files
from ctds.datasets.ingestion.label_cache import LabelCache
from ctds.datasets.ingestion.metadata import InputFile, check_options_apply, describe_files
from ctds.datasets.ingestion.options import IngestOptions
from ctds.errors import InputError
from ctds.label_formats.detection.pairing import mask_files
from ctds.label_formats.reading import LabelOptions, LabelSet
from ctds.label_formats.summary import LabelSummary
from ctds.storage.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ImportInputs:
    discovery: Discovery
    files: list[InputFile]
    skipped_mask_count: int
    skipped_output_count: int
    sheet_columns: dict[str, str]
    label_set: LabelSet | None
    """None without labels, or if they were imported before and nothing has changed."""
    label_cache: LabelCache | None
    cached_summary: LabelSummary | None


def collect_inputs(project: Project, options: IngestOptions) -> ImportInputs:
    """Find the files, read the sheet, and match the labels with the images."""
    classes = project.config.classes
    discovery = discover_files(options.roots, project.sources)
    sheet = None
    if options.sheet:
        from ctds.io.sheets import read_sheet

        sheet = read_sheet(options.sheet, options.encoding)

    def describe_images(mask_paths: Collection[Path]) -> list[InputFile]:
        images = [file for file in discovery.files if not mask_paths or file.path not in mask_paths]
        if not images:
            raise InputError(_explain_no_images(discovery, options))
        return describe_files(images, options, classes, sheet, discovery.manifest_rows)

    mask_paths = mask_files(discovery.files)
    files = describe_images(mask_paths)
    label_set = label_cache = cached = None
    if options.labels:
        label_options = LabelOptions(classes, options.class_name, options.rename, options.invert, options.missing_empty)
        hints = {file.found.path: file.class_name for file in files if file.class_name}
        cache_key = label_options, hints, options.overwrite, options.every
        label_cache = LabelCache(project, options.labels, discovery.files, mask_paths, *cache_key)
        if cached := label_cache.load():
            label_paths = cached.mask_paths
        else:
            label_set = LabelSet(options.labels, discovery.files, label_options, hints)
            label_paths = label_set.own_files
        if label_paths - mask_paths:
            files = describe_images(mask_paths | label_paths)

    warnings = check_options_apply(files, options, classes)
    if sheet and (unmatched_rows := sheet.unmatched()):
        if not any(
            f.attributes or f.group_source == "sheet" or f.class_name or f.time or f.is_split_explicit for f in files
        ):
            raise InputError(
                f"no row of {options.sheet} matches these files: the first row is {unmatched_rows[0]}, "
                f"and the first file is {files[0].found.source}."
            )
        warnings.append(f"{len(unmatched_rows):,} rows of {options.sheet} match no image, such as {unmatched_rows[0]}.")
    for warning in warnings:
        log.warning(warning)
    return ImportInputs(
        discovery=discovery,
        files=files,
        skipped_mask_count=0 if options.labels else len(mask_paths),
        skipped_output_count=sum(
            not (options.labels and file.path.is_relative_to(options.labels)) for file in discovery.own_outputs
        ),
        sheet_columns=dict(sheet.get_column_types()) if sheet else {},
        label_set=label_set,
        label_cache=label_cache,
        cached_summary=cached.summary if cached else None,
    )


def _explain_no_images(discovery: Discovery, options: IngestOptions) -> str:
    skipped = [
        f"{count:,} {suffix or 'without a suffix'}" for suffix, count in discovery.skipped_suffixes.most_common(8)
    ]
    if discovery.own_outputs:
        skipped.append(f"{len(discovery.own_outputs):,} that ctds wrote")
    message = f"found no images or videos in {', '.join(map(str, options.roots))}."
    return f"{message} Skipped files: {', '.join(skipped)}." if skipped else message
