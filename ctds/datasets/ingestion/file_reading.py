"""Decoding of one input file into the store. It runs on workers, so it never touches the catalogue."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ctds.arrays import Image
from ctds.datasets.ingestion.metadata import InputFile
from ctds.errors import InputError
from ctds.grouping.fingerprints import fingerprint
from ctds.io.frames import read_frames
from ctds.io.images import decode_image, read_image_bytes
from ctds.io.mirror import get_frame_name
from ctds.io.times import find_capture_time
from ctds.records import Refusal
from ctds.storage.images import Entry
from ctds.storage.sources import SourceRecord
from ctds.storage.store import Store, digest

INCOMPLETE = " incomplete"
"""Ends the signature of a file that could not be read to its end, so that the next import reads it again."""


@dataclass(frozen=True, slots=True)
class ReadRequest:
    file: InputFile
    signature: str
    fps: float | None = None
    bit_depth: int | None = None
    stored_frames: Mapping[int, str] = field(default_factory=dict)
    """The image id of each frame that an earlier import took from this file."""
    labelled_frames: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class ReadResult:
    file: InputFile
    records: list[SourceRecord]
    decoded: list[tuple[Entry, bytes]] = field(default_factory=list)
    """The record and fingerprint of each image that had to be decoded."""
    rejection: Refusal | None = None


@dataclass(frozen=True, slots=True)
class FileReader:
    store: Store
    ids_by_hash: Mapping[str, str]
    """The project's images, which need no decoding."""
    every: int | None
    link: bool

    def read_file(self, request: ReadRequest) -> ReadResult:
        """Read a file, and keep the frames before any fault. Reading it twice does no harm."""
        result = ReadResult(request.file, [])
        try:
            images = self._read_frames(request) if request.file.is_sequence else self._read_still(request)
            for record, decoded in images:
                result.records.append(record)
                if decoded:
                    result.decoded.append(decoded)
        except InputError as error:
            records = [record._replace(signature=record.signature + INCOMPLETE) for record in result.records]
            rejection = Refusal(source=request.file.found.source, reason=str(error))
            return replace(result, records=records, rejection=rejection)
        return result

    def _read_still(self, request: ReadRequest) -> Iterator[tuple[SourceRecord, tuple[Entry, bytes] | None]]:
        file, row = request.file, request.file.manifest_row
        data = read_image_bytes(file.absolute_path, file.found.source)
        file_hash = digest(data)
        known_id = self.ids_by_hash.get(file_hash) or (self.ids_by_hash.get(row.original) if row else None)
        if known_id and (request.bit_depth is None or known_id != file_hash):
            yield SourceRecord(request.signature, known_id), None
            return
        decoded = decode_image(data, file.found.source, request.bit_depth)
        image, fingerprint_data = _make_record(
            file, file_hash, file.found.path.suffix.lower(), decoded.image, decoded.bits
        )
        image = replace(image, orientation=decoded.orientation)
        if time := find_capture_time(file.found.path.name, decoded):
            image = replace(image, time=time.seconds, utc_offset=time.utc_offset)
        if row:
            image = replace(image, original=row.original, enhanced=row.enhanced)
        if self.link and not row:
            image = replace(image, link=str(file.absolute_path))
        else:
            self.store.put_image(image.id, image.suffix, data)
        yield SourceRecord(request.signature, image.id), (image, fingerprint_data)

    def _read_frames(self, request: ReadRequest) -> Iterator[tuple[SourceRecord, tuple[Entry, bytes] | None]]:
        file, seen_ids = request.file, set()
        for frame in read_frames(
            file.absolute_path,
            every=self.every,
            fps=request.fps,
            bit_depth=request.bit_depth,
            required_indices=request.labelled_frames.union(request.stored_frames),
        ):
            # A stored frame keeps its identity, although another version of the decoder may round differently.
            image_id = request.stored_frames.get(frame.index)
            if image_id is None:
                data = frame.encode()
                image_id = digest(data)
                self.store.put_image(image_id, ".png", data)
            record = SourceRecord(request.signature, image_id, frame.index, frame.time)
            if image_id in seen_ids:
                if frame.index in request.labelled_frames:
                    yield record, None
                continue
            seen_ids.add(image_id)
            image, fingerprint_data = _make_record(file, image_id, ".png", frame.image, frame.bits)
            relative = get_frame_name(file.found.relative.with_suffix("").as_posix(), frame.index) + ".png"
            image = replace(image, source=f"{image.source}#{frame.index:06d}", relative=relative, time=frame.time)
            yield record, (image, fingerprint_data)


def _make_record(file: InputFile, image_id: str, suffix: str, pixels: Image, bits: int) -> tuple[Entry, bytes]:
    """Return a staged record, which other commands ignore, and the fingerprint of `pixels`."""
    image_fingerprint = fingerprint(pixels)
    image = Entry(
        id=image_id,
        suffix=suffix,
        source=file.found.source,
        relative=file.found.relative.as_posix(),
        width=pixels.shape[1],
        height=pixels.shape[0],
        orientation=1,
        bits=bits,
        trace=image_fingerprint.trace,
        brightness=image_fingerprint.brightness,
        removed=True,
    )
    return image, image_fingerprint.data
