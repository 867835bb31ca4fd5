"""A record that a set of labels was imported in full, so that a repeated import need not rasterise it again."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ctds.io import atomic
from ctds.io.walk import Found
from ctds.label_formats.detection.recognise import deciding_files
from ctds.label_formats.summary import LabelSummary
from ctds.records import Record
from ctds.storage.cache import cache_path
from ctds.storage.project import Project
from ctds.storage.store import digest, file_digest


class CachedImport(Record):
    cache_key: str
    mask_paths: set[Path]
    """The scanned files that turned out to be masks."""
    summary: LabelSummary


class LabelCache:
    """The import of `labels_path` with `options` for `files`, of which `mask_paths` are evidently masks."""

    def __init__(
        self, project: Project, labels_path: Path, files: Sequence[Found], mask_paths: set[Path], *options: object
    ) -> None:
        self._project = project
        self._path = cache_path(project.cache / "imports", str(labels_path.resolve()))
        self._cached: CachedImport | None = None
        with suppress(FileNotFoundError, ValueError):
            self._cached = CachedImport.model_validate_json(self._path.read_bytes())
            mask_paths = mask_paths | self._cached.mask_paths
        image_paths = dict.fromkeys(file.path for file in files if file.path not in mask_paths)
        # Labels are compared by content: an edit that keeps a file's size and time must not be missed.
        contents = [(p, _try_read(file_digest, p)) for p in deciding_files(labels_path) if p not in image_paths]
        signatures = [(path, _try_read(_get_signature, path)) for path in image_paths]
        self._input_hash = digest(repr((version("carbon-ctds"), Path.cwd(), options, contents, signatures)).encode())

    def load(self) -> CachedImport | None:
        """Return what was saved, if the files, the options and the project's labels are all as they were then."""
        return self._cached if self._cached and self._cached.cache_key == self._compute_key() else None

    def save(self, mask_paths: set[Path], summary: LabelSummary) -> None:
        cached = CachedImport(cache_key=self._compute_key(), mask_paths=mask_paths, summary=summary)
        atomic.write_bytes(self._path, cached.model_dump_json().encode())

    def _compute_key(self) -> str:
        current = sorted(self._project.labels.get_current_masks())
        are_stored = all(self._project.store.mask(mask).is_file() for mask in {mask for *_, mask in current})
        return digest(repr((self._input_hash, current, are_stored)).encode())


def _get_signature(path: Path) -> object:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _try_read(read: Callable[[Path], object], path: Path) -> object:
    with suppress(OSError):  # the import reports the fault
        return read(path)
    return None
