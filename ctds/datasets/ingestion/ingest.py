"""An import: files are read, a plan is made, and the plan is applied."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from ctds.arrays import Image
from ctds.datasets.ingestion.applying import apply_plan
from ctds.datasets.ingestion.image_cache import ImageCache
from ctds.datasets.ingestion.inputs import collect_inputs
from ctds.datasets.ingestion.label_reading import read_labels
from ctds.datasets.ingestion.label_rules import IncomingLabel
from ctds.datasets.ingestion.linking import update_image_files
from ctds.datasets.ingestion.options import IngestOptions
from ctds.datasets.ingestion.planning import ProjectState, plan_import
from ctds.datasets.ingestion.staging import Occurrence, StagedFiles, stage_files
from ctds.datasets.ingestion.summary import IngestResult, summarise_plan
from ctds.execution.progress import stage
from ctds.grouping.assignment import plan_groups
from ctds.io.loading import load_image
from ctds.io.walk import as_paths
from ctds.records import Split
from ctds.storage.project import PathLike, Project

log = logging.getLogger(__name__)


def ingest(
    project: Project,
    paths: PathLike | Iterable[PathLike],
    *,
    labels: PathLike | None = None,
    class_name: str | None = None,
    group_by: str | None = None,
    sheet: PathLike | None = None,
    split: Split | None = None,
    resplit: bool = False,
    rename: Mapping[str, str] | None = None,
    invert: bool = False,
    missing_empty: bool = False,
    overwrite: bool = False,
    encoding: str | None = None,
    time_pattern: str | None = None,
    every: int | None = None,
    fps: float | None = None,
    bit_depth: int | None = None,
    link: bool = False,
    scheduler: str | None = None,
    dry_run: bool = False,
) -> IngestResult:
    """Copy images into the project, and return the plan that was applied. Bad files are listed in `refused`.

    The keywords are the options of `ctds ingest`: `class_name` is --class, `rename` is --map, and `missing_empty` is
    --missing empty. `group_by` is "dir", "likeness" or a regular expression. With `dry_run` the result is the same,
    and the project stays as it is.
    """
    options = IngestOptions(
        roots=as_paths(paths),
        labels=None if labels is None else Path(labels),
        class_name=None if class_name is None else project.config.classes[project.config.class_index(class_name) - 1],
        group_by=group_by,
        sheet=None if sheet is None else Path(sheet),
        split=split,
        resplit=resplit,
        rename=rename or {},
        invert=invert,
        missing_empty=missing_empty,
        overwrite=overwrite,
        encoding=encoding,
        time_pattern=time_pattern,
        every=every,
        fps=fps,
        bit_depth=bit_depth,
        link=link,
    )
    if not dry_run:
        project.catalogue.require_writable()
        return _run_import(project, options, scheduler, dry_run=False)
    with project.open_scratch_copy() as scratch:
        return _run_import(scratch, options, scheduler, dry_run=True)


def _run_import(project: Project, options: IngestOptions, scheduler: str | None, *, dry_run: bool) -> IngestResult:
    inputs = collect_inputs(project, options)
    label_set, link = inputs.label_set, options.link or dry_run
    sequences = [file for file in inputs.files if file.is_sequence]
    labelled_frames = {f.absolute_path: label_set.get_frame_indices(f.found) for f in sequences} if label_set else {}
    image_cache = ImageCache(project)
    staged = stage_files(project, image_cache, inputs.files, options, labelled_frames, link=link, scheduler=scheduler)
    rejected = inputs.discovery.rejected + staged.rejected

    images = image_cache.load_images(occurrence.image_id for occurrence in staged.occurrences)
    labels: list[IncomingLabel] = []
    if label_set:
        labels, rejected_labels = read_labels(project, label_set, staged.occurrences, images)
        rejected += label_set.refusals + rejected_labels
    update_image_files(project, staged, images, set() if dry_run else {item.label.image for item in labels}, link=link)
    del images

    def load_pixels(image_id: str) -> Image:
        return load_image(project.pictures(project.images.get_many([image_id]).values())[0])

    group_images = partial(
        plan_groups,
        project,
        load_fingerprint=project.images.fingerprint,
        load_pixels=load_pixels,
        use_paths=options.group_by != "likeness",
    )
    with stage("Grouping"), project.transaction():
        state = _load_state(project, image_cache, staged, labels)
        plan = plan_import(staged, labels, state, options, group_images)
        rejected += apply_plan(project, plan, state.images, [root.as_posix() for root in options.roots])
        project.images.abandon_staged()

    label_summary = label_set.summarise() if label_set else inputs.cached_summary
    result = summarise_plan(plan, inputs, label_summary, rejected, len(staged.occurrences), dry_run=dry_run)
    if label_set and label_summary and inputs.label_cache and not (result.refused or result.conflicts):
        inputs.label_cache.save(label_set.own_files, label_summary)
    for note in (*(label_summary.notes if label_summary else ()), *plan.grouping.notes):
        log.info(note)
    return result


def _load_state(
    project: Project, image_cache: ImageCache, staged: StagedFiles, labels: Sequence[IncomingLabel]
) -> ProjectState:
    image_ids = {occurrence.image_id for occurrence in staged.occurrences}.union(*staged.previous_ids.values())
    images = image_cache.load_images(image_ids)
    undone_imports = project.imports.get_undone_numbers()
    histories = project.labels.get_histories(item.label.image for item in labels)

    def is_own_file(occurrence: Occurrence) -> bool:
        if images[occurrence.image_id].source == occurrence.source:
            return True
        other_paths = set(map(Path, project.sources.get_paths(occurrence.image_id))) - {occurrence.file.absolute_path}
        return not any(map(Path.is_file, other_paths))

    return ProjectState(
        images=images,
        histories={
            image_id: [label for label in history if label.import_number not in undone_imports]
            for image_id, history in histories.items()
        },
        busy_ids={task.image for task in project.tasks.all("pending", "out", "invalid")} if staged.previous_ids else (),
        is_own_file=is_own_file,
        utc_offsets=project.images.get_utc_offsets(),
    )
