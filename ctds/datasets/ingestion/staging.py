"""The read phase of an import. What it stores stays invisible until a plan is applied, and a rerun resumes from it."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctds.datasets.ingestion.disk_space import check_disk_space
from ctds.datasets.ingestion.file_reading import FileReader, ReadRequest, ReadResult
from ctds.datasets.ingestion.image_cache import ImageCache
from ctds.datasets.ingestion.metadata import InputFile
from ctds.datasets.ingestion.options import IngestOptions
from ctds.errors import InputError, reading
from ctds.execution.cluster import executor
from ctds.execution.progress import track
from ctds.io import atomic
from ctds.records import Refusal
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.storage.sources import SourceRecord


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One image at one path of an import. An image may occur at several."""

    file: InputFile
    image_id: str
    frame_index: int | None
    frame_time: float | None

    @property
    def source(self) -> str:
        return self.file.found.source + ("" if self.frame_index is None else f"#{self.frame_index:06d}")


@dataclass(frozen=True, slots=True)
class StagedFiles:
    occurrences: list[Occurrence]
    previous_ids: dict[str, set[str]]
    """For each absolute path whose content has changed, the images that it held before."""
    reread_ids: set[str]
    """The project's images whose files were read again."""
    redecoded: dict[str, Entry]
    """Records of the project's images that were decoded again at a stated bit depth."""
    rejected: list[Refusal]


def stage_files(
    project: Project,
    image_cache: ImageCache,
    files: Sequence[InputFile],
    options: IngestOptions,
    labelled_frames: Mapping[Path, frozenset[int]],
    *,
    link: bool,
    scheduler: str | None,
) -> StagedFiles:
    """Read each of `files` that is new or has changed. `labelled_frames` are frames to take, by absolute path."""
    stored_records = project.sources.get_records(str(file.absolute_path) for file in files)
    images = image_cache.load_images(record.image_id for records in stored_records.values() for record in records)
    staged = StagedFiles([], {}, set(), {}, [])
    records_by_path: dict[str, list[SourceRecord]] = {}
    requests = []
    for file in files:
        path = str(file.absolute_path)
        try:
            frame_indices = labelled_frames.get(file.absolute_path, frozenset()) if file.is_sequence else frozenset()
            request, records = _make_request(file, options, stored_records.get(path, []), images, frame_indices)
        except InputError as error:
            staged.rejected.append(Refusal(source=file.found.source, reason=str(error)))
            continue
        if _is_up_to_date(project, request, records, images):
            records_by_path[path] = records
        else:
            requests.append(request)

    if requests:
        new_files = [request.file for request in requests if str(request.file.absolute_path) not in stored_records]
        check_disk_space(
            project.store.root, [file for file in new_files if file.is_sequence or not link], options.every
        )
        for directory in ("images", "masks"):
            atomic.sweep(project.store.root / directory, "*/")
        for result in _read_files(project, requests, options, link, scheduler):
            records_by_path[str(result.file.absolute_path)] = result.records
            if not result.decoded:
                staged.reread_ids.update(record.image_id for record in result.records)
            elif options.bit_depth:
                staged.redecoded.update((image.id, image) for image, _ in result.decoded)
            if result.rejection:
                staged.rejected.append(result.rejection)

    for file in files:
        path = str(file.absolute_path)
        records = records_by_path.get(path, [])
        staged.occurrences.extend(Occurrence(file, *record[1:]) for record in records)
        if records and (previous := {r.image_id for r in stored_records.get(path, ())} - {r.image_id for r in records}):
            staged.previous_ids[path] = previous
    return staged


def _make_request(
    file: InputFile,
    options: IngestOptions,
    stored_records: Sequence[SourceRecord],
    images: Mapping[str, Entry],
    labelled_frames: frozenset[int],
) -> tuple[ReadRequest, list[SourceRecord]]:
    """Return how to read `file`, and those of `stored_records` that describe its present content.

    A signature is "SIZE MTIME_NS", and for a sequence "SIZE MTIME_NS EVERY FPS".
    """
    with reading(file.found.source):
        status = file.absolute_path.stat()
    signature = f"{status.st_size} {status.st_mtime_ns}"
    records = [record for record in stored_records if f"{record.signature} ".startswith(f"{signature} ")]
    if not file.is_sequence:
        return ReadRequest(file, signature, bit_depth=options.bit_depth), records
    imported = [record for record in records if images[record.image_id].group]
    fps, bit_depth = options.fps, options.bit_depth
    if imported:  # further frames share the clock and the depth of the earlier ones
        stored_fps, stored_bits = imported[0].signature.split()[3], images[imported[0].image_id].bits
        fps = fps or (None if stored_fps == "None" else float(stored_fps))
        bit_depth = bit_depth or (stored_bits if stored_bits > 8 else None)
    signature += f" {options.every} {fps}"
    stored_frames = {record.frame_index or 0: record.image_id for record in imported}
    records = [record for record in records if record.signature == signature or images[record.image_id].group]
    return ReadRequest(file, signature, fps, bit_depth, stored_frames, labelled_frames), records


def _is_up_to_date(
    project: Project, request: ReadRequest, records: Sequence[SourceRecord], images: Mapping[str, Entry]
) -> bool:
    def is_reusable(record: SourceRecord) -> bool:
        image = images[record.image_id]
        has_depth = request.bit_depth is None or image.bits in (8, request.bit_depth)
        return (
            record.signature == request.signature
            and has_depth
            and (bool(image.link) or project.store.image(image.id, image.suffix).is_file())
        )

    frame_indices = (record.frame_index for record in records)
    return bool(records) and all(map(is_reusable, records)) and request.labelled_frames.issubset(frame_indices)


def _read_files(
    project: Project, requests: Sequence[ReadRequest], options: IngestOptions, link: bool, scheduler: str | None
) -> Iterator[ReadResult]:
    """Yield each result once it is committed."""
    reader = FileReader(project.store, project.images.get_ids_by_hash(), options.every, link)
    staged_ids: set[str] = set()
    with executor(scheduler, [project.store.root, *options.roots]) as map_work:
        for batch in batch_by_time(track(map_work(reader.read_file, requests), "Ingesting", len(requests))):
            with project.transaction():
                for result in batch:
                    for image, fingerprint in result.decoded:
                        if image.id not in staged_ids:  # the first of several copies names the image
                            staged_ids.add(image.id)
                            project.images.add(image, fingerprint)
                    project.sources.add(str(result.file.absolute_path), reversed(result.records))
            yield from batch


def batch_by_time[T](items: Iterable[T], interval_seconds: float = 1.0) -> Iterator[list[T]]:
    """Yield the items of each interval: few enough commits to be cheap, and an interruption loses little."""
    batch: list[T] = []
    deadline = time.monotonic() + interval_seconds
    for item in items:
        batch.append(item)
        if time.monotonic() > deadline:
            yield batch
            batch, deadline = [], time.monotonic() + interval_seconds
    yield batch
