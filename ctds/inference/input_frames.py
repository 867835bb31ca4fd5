"""Decoding files that need not be in the project, the way that its own images are decoded."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.io.frames import MEDIA_SUFFIXES, read_frames
from ctds.io.images import decode_image, read_image_bytes
from ctds.io.loading import load_image
from ctds.io.naming import class_in_path
from ctds.io.outputs import find_own_outputs
from ctds.io.real_paths import PathResolver
from ctds.io.times import choose_capture_time
from ctds.io.walk import Found, find_files
from ctds.label_formats.detection.pairing import mask_files
from ctds.label_formats.manifest import read_manifest
from ctds.records import Picture
from ctds.storage.project import Project
from ctds.storage.store import digest

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class InputFrame:
    """An image, or one frame of a video or a multi-page file."""

    source: str
    image: Image
    picture: Picture
    """Its exclusion, and whether it has been through AHE."""
    class_hint: int | None
    time: float | None
    bits: int
    """The bit depth that `image` was scaled from."""


def find_input_files(roots: Sequence[Path]) -> list[Found]:
    """Return the images and videos at `roots`, without masks and without ctds's own outputs."""
    files = find_files(roots, MEDIA_SUFFIXES)
    own_outputs = find_own_outputs((file.path for file in files), roots)
    files = [file for file in files if file.path not in own_outputs]
    masks = mask_files(files) - set(roots)
    files = [file for file in files if file.path not in masks]
    if not files:
        cause = f", apart from {len(own_outputs):,} files that ctds wrote" if own_outputs else ""
        raise InputError(f"no images or videos in {', '.join(map(str, roots))}{cause}.")
    if own_outputs:
        log.info("Skipped %d files that ctds wrote.", len(own_outputs))
    if masks:
        log.info("Skipped %d masks that lie among the images.", len(masks))
    return files


class FrameLoader:
    """Holds what it needs of the catalogue, so that threads and cluster workers can use it.

    `bit_depth` applies to every 16-bit file. Without it, a file that the project has keeps its stored depth.
    """

    def __init__(
        self, project: Project, roots: Sequence[Path], sequences: Sequence[Found], bit_depth: int | None
    ) -> None:
        self._bit_depth = bit_depth
        self._resolver = PathResolver()
        self._classes = project.config.classes
        images = project.images.all()
        pictures = project.pictures(images)
        self._stored = {image.id: (picture, image.class_hint) for image, picture in zip(images, pictures, strict=True)}
        records = project.sources.get_records(self._resolver.resolve_file(file.path) for file in sequences)
        self._stored_ids_by_path = {path: frame_records[0].image_id for path, frame_records in records.items()}
        exclusion = project.catalogue.setting("exclusion")
        self._exclusion = project.store.mask(exclusion) if exclusion else None
        manifests = map(read_manifest, {root if root.is_dir() else root.parent for root in roots})
        self._manifest_rows = {str(path): row for rows in manifests for path, row in (rows or {}).items()}

    def load_still(self, file: Found) -> InputFrame:
        path = self._resolver.resolve_file(file.path)
        data = read_image_bytes(Path(path), file.source)
        file_digest, row = digest(data), self._manifest_rows.get(path)
        if row and row.sha256 == file_digest and not row.augmentation and row.original in self._stored:
            # An export may have enhanced or filled it. The original gives the mask that `evaluate` scores.
            picture, class_hint = self._stored[row.original]
            return InputFrame(file.source, load_image(picture), picture, class_hint, None, 8)

        # An exclusion is in the coordinates of the camera, which an augmented copy has left.
        exclusion = None if row and row.augmentation else self._exclusion
        picture, class_hint = self._stored.get(file_digest) or (
            Picture(Path(path), enhanced=bool(row and row.enhanced), exclusion=exclusion),
            class_in_path(file.path, self._classes),
        )
        decoded = decode_image(data, file.source, self._choose_bit_depth(picture))
        time = choose_capture_time(file.path.name, decoded)
        return InputFrame(file.source, decoded.image, picture, class_hint, time, decoded.bits)

    def load_sequence(self, file: Found, every: int | None, fps: float | None) -> Iterator[tuple[int, InputFrame]]:
        """Yield the index and contents of the frames that `read_frames` selects."""
        path = self._resolver.resolve_file(file.path)
        picture, class_hint = self._stored.get(self._stored_ids_by_path.get(path, "")) or (
            Picture(Path(path), exclusion=self._exclusion),
            class_in_path(file.path, self._classes),
        )
        for frame in read_frames(Path(path), every=every, fps=fps, bit_depth=self._choose_bit_depth(picture)):
            source = f"{file.source}#{frame.index}"
            yield frame.index, InputFrame(source, frame.image, picture, class_hint, frame.time, frame.bits)

    def _choose_bit_depth(self, picture: Picture) -> int | None:
        return self._bit_depth or picture.bits
