"""What the options, a sheet and the paths state about each file before it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING, Literal

from ctds.datasets.ingestion.options import IngestOptions
from ctds.datasets.ingestion.published_splits import find_published_splits
from ctds.errors import InputError
from ctds.grouping import path_rules
from ctds.io.frames import is_sequence
from ctds.io.naming import class_in_path
from ctds.io.times import time_in_name
from ctds.io.walk import Found
from ctds.label_formats.manifest import ManifestRow
from ctds.records import Split
from ctds.storage.config import find_class

if TYPE_CHECKING:
    from ctds.io.sheets import Sheet

type GroupSource = Literal["folder", "pattern", "sheet", "manifest"]


@dataclass(frozen=True, slots=True)
class InputFile:
    found: Found
    absolute_path: Path
    is_sequence: bool
    explicit_group: str | None
    group_source: GroupSource | None
    class_name: str | None
    """The class that --class or the sheet states."""
    class_hint: int | None
    time: float | None
    """Seconds, from the sheet or --time-pattern. The frames of a sequence keep their own."""
    date: float | None
    """Midnight of the sheet's date, for an image that has no other time."""
    attributes: Mapping[str, str]
    split: Split | None
    """The split that --split, the sheet or a published directory states."""
    is_split_explicit: bool
    manifest_row: ManifestRow | None


def describe_files(
    files: Sequence[Found],
    options: IngestOptions,
    classes: Sequence[str],
    sheet: Sheet | None,
    manifest_rows: Mapping[Path, ManifestRow],
) -> list[InputFile]:
    """Return the metadata of each of `files`. An option outranks the sheet, and the sheet a path."""
    group_by = options.group_by
    pattern = path_rules.compile_pattern(group_by) if group_by and group_by not in ("dir", "likeness") else None
    parents = [file.path.parent for file in files]
    depths = {parent: len(file.relative.parts) - 1 for parent, file in zip(parents, files, strict=True)}
    directories = {parent: parent.resolve() for parent in depths}
    directory_groups = path_rules.folder_names(set(directories.values())) if group_by == "dir" else {}
    directory_classes = {parent: class_in_path(parent, classes) for parent in depths}
    directory_splits = find_published_splits((directories[parent], depth) for parent, depth in depths.items())

    def describe_file(file: Found, parent: Path) -> InputFile:
        directory, manifest_row = directories[parent], manifest_rows.get(file.path) if manifest_rows else None
        option_group = (
            path_rules.group_by_pattern(pattern, file.relative) if pattern else directory_groups.get(directory)
        )
        row = sheet.match(PurePosixPath(file.source), option_group) if sheet else None
        candidates: list[tuple[GroupSource, str | None]] = [
            ("pattern" if pattern else "folder", option_group),
            ("sheet", row.group if row and group_by != "likeness" else None),
            ("manifest", manifest_row.group if manifest_row and group_by != "likeness" else None),
        ]
        group_source, group = next((candidate for candidate in candidates if candidate[1]), (None, None))
        class_name = options.class_name or (row.class_name if row else None)
        hint = find_class(class_name, classes) if class_name else class_in_path(PurePath(file.path.name), classes)
        time = time_in_name(file.relative.as_posix(), options.time_pattern) if options.time_pattern else None
        explicit_split = options.split or (row.split if row and not options.resplit else None)
        published_split = None if options.resplit or manifest_row else directory_splits.get(directory)
        return InputFile(
            found=file,
            absolute_path=directory / file.path.name,
            is_sequence=is_sequence(file.path),
            explicit_group=group,
            group_source=group_source,
            class_name=class_name,
            class_hint=hint or directory_classes[parent],
            time=row.time if row and time is None else time,
            date=row.date if row else None,
            attributes=row.attributes if row else {},
            split=explicit_split or published_split,
            is_split_explicit=explicit_split is not None,
            manifest_row=manifest_row,
        )

    return list(map(describe_file, files, parents, strict=True))


def check_options_apply(files: Sequence[InputFile], options: IngestOptions, classes: Sequence[str]) -> list[str]:
    """Raise `InputError` for an option that applies to none of `files`. Return a warning for each that misses some."""
    stills = [file for file in files if not file.is_sequence]
    warnings = []
    if len(stills) == len(files) and (options.every or options.fps):
        raise InputError("--every and --fps apply to videos and TIFF stacks, and none of these files is one.")
    if options.link and not stills:
        raise InputError("--link applies to still images. The frames of a video or a TIFF stack are always stored.")
    if options.time_pattern and not stills:
        raise InputError("--time-pattern applies to still images. A frame has its time from the start of its video.")
    unmatched_by_option = {
        f"--time-pattern {options.time_pattern!r}": (
            stills,
            [file for file in stills if options.time_pattern and file.time is None],
        ),
        f"--group-by {options.group_by!r}": (
            files,
            [f for f in files if options.group_by not in (None, "dir", "likeness") and f.group_source != "pattern"],
        ),
    }
    for option, (candidates, unmatched) in unmatched_by_option.items():
        if unmatched and len(unmatched) == len(candidates):
            raise InputError(
                f"{option} matches no file. It is searched in paths such as '{unmatched[0].found.relative}'."
            )
        if unmatched:
            warnings.append(f"{option} does not match {len(unmatched):,} files, such as {unmatched[0].found.relative}.")
    if unknown := sorted({f.class_name for f in files if f.class_name and not find_class(f.class_name, classes)}):
        warnings.append(f"The sheet names classes that the project lacks: {', '.join(unknown)}.")
    return warnings
