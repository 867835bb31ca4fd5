"""The file from which each image was ingested."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ctds.storage.catalogue import Catalogue
from ctds.storage.images import Entry

_FRAME_SOURCE = re.compile(r"(.+)#\d+", re.DOTALL)
_MIN_POSIX_TIME = 1e8  # seconds: over three years, and earlier than any digital photograph


@dataclass(frozen=True, slots=True)
class SourceFile:
    """Paths are absolute where the catalogue has them, and use forward slashes."""

    recording: str
    """The video or stack of a frame, or the directory of a still."""
    import_root: str
    """The directory that was passed to ingest, or that of a file passed by itself."""
    capture_time: float | None
    """POSIX seconds: the image's time if that is a date, else the modification time that the file had at ingest."""


def is_dated(image: Entry) -> bool:
    """Return True if `image.time` is POSIX time, and does not count from the start of a recording."""
    return image.time is not None and image.time >= _MIN_POSIX_TIME


def get_video_source(image: Entry) -> str | None:
    """Return the path as ingested of the video or stack that holds `image`, or None for a still."""
    match = _FRAME_SOURCE.fullmatch(image.source)
    return match[1] if match else None


def load_source_files(catalogue: Catalogue, images: Iterable[Entry]) -> dict[str, SourceFile]:
    """Map each image id to its file. Of several copies, that is the one whose path ends most like `Entry.source`."""
    copies = defaultdict(list)
    for image_id, path, stamp in catalogue.rows("SELECT image, path, stamp FROM sources ORDER BY path"):
        copies[image_id].append((path.replace("\\", "/"), stamp))
    return {image.id: _select_source_file(image, copies[image.id]) for image in images}


def _select_source_file(image: Entry, copies: list[tuple[str, str]]) -> SourceFile:
    video = get_video_source(image)
    source = video or image.source
    suffixes = "/" + source.lstrip("./"), "/" + source.rpartition("/")[2]
    path, stamp = max(copies, key=lambda copy: [copy[0].endswith(suffix) for suffix in suffixes], default=(source, ""))
    # A frame's relative path has one more level: the video's stem.
    depth = image.relative.count("/") + (video is None)
    signature = stamp.split()  # the size, then the modification time in nanoseconds
    modified_time = int(signature[1]) / 1e9 if len(signature) > 1 else None
    return SourceFile(
        recording=path if video else path.rpartition("/")[0],
        import_root="/".join(path.split("/")[:-depth]) + "/",
        capture_time=image.time if is_dated(image) else modified_time,
    )
