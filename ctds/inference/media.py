"""Writing result files for each image or frame at some paths."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

from ctds.errors import InputError, OutputError
from ctds.execution.cluster import executor
from ctds.execution.parallel import imap, in_turn
from ctds.inference.input_frames import FrameLoader, InputFrame, find_input_files
from ctds.io.frames import is_sequence
from ctds.io.mirror import assign_output_names, get_frame_name
from ctds.io.output_records import RecordEntry
from ctds.io.outputs import ChangedOutputError, OutputWriter
from ctds.io.walk import Found, as_paths
from ctds.records import Refusal
from ctds.storage.project import PathLike, Project

log = logging.getLogger(__name__)

MAX_CONCURRENT_PIXELS = 60_000_000

type Renderer[R] = Callable[[InputFrame, Path], tuple[R, Sequence[bytes]]]
"""From a frame and the path of its first output to its result and the contents of each output."""


@dataclass(frozen=True, slots=True)
class _Job:
    file: Found
    name: str
    """Relative to the output directory, without a suffix."""
    is_sequence: bool


@dataclass(frozen=True, slots=True)
class _FrameResult[R]:
    value: R
    bits: int
    entries: dict[Path, RecordEntry]


class MediaBatch:
    """The images and videos at `paths`, each with its outputs in `output_directory`.

    `templates` give the relative path of each output from a frame's name, as "overlays/{}.jpg" does.
    """

    def __init__(
        self,
        project: Project,
        paths: PathLike | Iterable[PathLike],
        output_directory: PathLike,
        templates: Sequence[str],
        *,
        kind: str,
        overwrite: bool,
        bit_depth: int | None = None,
    ) -> None:
        self._roots, self._directory, self._templates = as_paths(paths), Path(output_directory), templates
        files = find_input_files(self._roots)
        are_sequences = [is_sequence(file.path) for file in files]
        self._jobs = list(map(_Job, files, assign_output_names(files, are_sequences), are_sequences, strict=True))
        inputs = [file.path for file in files] + [Path(image.link) for image in project.images.linked() if image.link]
        self._writer = OutputWriter(kind, project.id, overwrite=overwrite, directory=self._directory, inputs=inputs)
        self._writer.check_directory(self._directory)
        self._bit_depth = bit_depth
        self._loader = FrameLoader(project, self._roots, list(compress(files, are_sequences)), bit_depth)

    def find_conflicts(self) -> list[Refusal]:
        """Return the inputs whose outputs would replace another's file. If there are any, nothing should be written.

        An earlier output that the user has edited is no conflict: `process` keeps it, and refuses only its frame.
        """
        conflicts = []
        for job in self._jobs:
            for path in self._list_possible_outputs(job):
                try:
                    self._writer.check(path)
                except ChangedOutputError:
                    continue
                except OutputError as error:
                    conflicts.append(Refusal(source=job.file.source, reason=str(error)))
                    break
        return conflicts

    def process[R](
        self,
        render: Renderer[R],
        title: str,
        *,
        every: int | None = None,
        fps: float | None = None,
        scheduler: str | None = None,
    ) -> tuple[list[R], list[Refusal]]:
        """Write what `render` gives for each frame, in parallel. An unreadable file is refused, and the rest go on."""
        stills = [job for job in self._jobs if not job.is_sequence]
        sequences = [job for job in self._jobs if job.is_sequence]
        if scheduler:
            self._directory.mkdir(parents=True, exist_ok=True)
        with self._writer, executor(scheduler, [self._directory, *self._roots]) as run:
            results = list(run(partial(self._process_still, render), stills, title if stills else None))
            # On one computer, the frames of a single sequence keep every thread busy.
            map_sequences = run if scheduler else in_turn
            for frame_results in map_sequences(partial(self._process_sequence, render, every, fps), sequences):
                results += frame_results
            written = [result for result in results if isinstance(result, _FrameResult)]
            for path, entry in (item for result in written for item in result.entries.items()) if scheduler else ():
                self._writer.add_entry(path, entry)
        if self._bit_depth not in (None, 8) and written and all(result.bits == 8 for result in written):
            log.warning("--bit-depth %d had no effect: it applies to 16-bit files, and all have 8.", self._bit_depth)
        return [result.value for result in written], [result for result in results if isinstance(result, Refusal)]

    def _list_possible_outputs(self, job: _Job) -> Iterator[Path]:
        """Which frames of a sequence are selected is not known yet, so every existing frame's file counts."""
        for template in self._templates:
            if not job.is_sequence:
                yield self._directory / template.format(job.name)
                continue
            yield (first_path := self._directory / template.format(get_frame_name(job.name, 0)))
            for name in sorted(os.listdir(first_path.parent)) if first_path.parent.is_dir() else ():  # noqa: PTH208
                if name.endswith(first_path.suffix) and name.removesuffix(first_path.suffix).isdecimal():
                    yield first_path.with_name(name)

    def _process_still[R](self, render: Renderer[R], job: _Job) -> _FrameResult[R] | Refusal:
        try:
            frame = self._loader.load_still(job.file)
        except InputError as error:
            return Refusal(source=job.file.source, reason=str(error))
        return self._process_frame(render, job.name, frame)

    def _process_sequence[R](
        self, render: Renderer[R], every: int | None, fps: float | None, job: _Job
    ) -> list[_FrameResult[R] | Refusal]:
        refusals: list[Refusal] = []

        def load_frames() -> Iterator[tuple[str, InputFrame]]:
            try:
                for index, frame in self._loader.load_sequence(job.file, every, fps):
                    yield get_frame_name(job.name, index), frame
            except InputError as error:
                refusals.append(Refusal(source=job.file.source, reason=str(error)))

        return [*imap(lambda named_frame: self._process_frame(render, *named_frame), load_frames()), *refusals]

    def _process_frame[R](self, render: Renderer[R], name: str, frame: InputFrame) -> _FrameResult[R] | Refusal:
        paths = [self._directory / template.format(name) for template in self._templates]
        try:
            for path in paths:
                self._writer.check(path)
            with _PIXEL_SEMAPHORE.hold(frame.image.shape[0] * frame.image.shape[1]):
                value, contents = render(frame, paths[0])
            entries = {path: self._writer.write_bytes(path, data) for path, data in zip(paths, contents, strict=True)}
        except InputError as error:
            if isinstance(error, OutputError) and not isinstance(error, ChangedOutputError):
                raise  # the output directory changed after `find_conflicts`
            return Refusal(source=frame.source, reason=str(error))
        return _FrameResult(value, frame.bits, entries)


class _PixelSemaphore:
    """Admits workers while their images fit `capacity` together, so that huge images take the memory of one."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._held_count = capacity, 0
        self._condition = threading.Condition()

    @contextmanager
    def hold(self, pixel_count: int) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: not self._held_count or self._held_count + pixel_count <= self._capacity)
            self._held_count += pixel_count
        try:
            yield
        finally:
            with self._condition:
                self._held_count -= pixel_count
                self._condition.notify_all()


_PIXEL_SEMAPHORE = _PixelSemaphore(MAX_CONCURRENT_PIXELS)
