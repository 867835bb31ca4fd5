"""The catalogue's images, each with its group, role and current label."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from ctds.errors import InputError, ProjectError
from ctds.records import Split
from ctds.storage import labels
from ctds.storage.catalogue import Catalogue
from ctds.storage.labels import MODEL_ORIGINS, Label


@dataclass(frozen=True, slots=True)
class Entry:
    """One image of a project."""

    id: str
    """SHA-256 of the stored file."""
    suffix: str
    source: str
    """Its path as ingested. A frame of a video or a page adds `#` and its index."""
    relative: str
    """Its path below the folder that was ingested."""
    width: int
    height: int
    orientation: int
    bits: int
    trace: float
    """A label-free estimate of the share of the frame that a trace covers."""
    brightness: float
    enhanced: bool = False
    original: str | None = None
    """For an image from an export, the hash of the file that it was made from."""
    time: float | None = None
    """Seconds: since 1970 on the local clock for a photograph, and from the start for a frame of a video."""
    class_hint: int | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    """The other columns of its row in the sheet."""
    declared: str | None = None
    """The group that the user or a manifest stated."""
    group: str = ""
    """Empty while the image is staged: read by an import that is not yet applied, or that was undone."""
    role: Split | None = None
    """The same for all images of a group."""
    pin: Split | None = None
    exposure: Split | None = None
    """Its most exposed use so far, in a version or with a pre-label. Its role never falls below this."""
    removed: bool = False
    link: str | None = None
    """The absolute path of its file, while that lies outside the project."""
    group_evidence: str | None = None
    """Why it is in its group. None if it was grouped under format 1."""
    import_number: int | None = None
    removed_by: Literal["undo", "replacement"] | None = None
    """What removed it, if not the user. An import of its file then brings it back."""
    utc_offset: float | None = None
    """Seconds by which the clock of `time` is ahead of UTC, if the image states a zone."""
    label: Label | None = None

    @property
    def usable_label(self) -> Label | None:
        """The label, unless it derives from an imported prediction and the image is held out."""
        is_held_out = self.role in ("val", "test")
        return None if is_held_out and self.label and self.label.origin in MODEL_ORIGINS else self.label

    @property
    def trace_share(self) -> float:
        """The share of the frame that a trace covers: from the label, else estimated."""
        return self.label.foreground / (self.width * self.height) if self.label else self.trace


def group_images(images: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Map each group name to its members among `images`."""
    groups: defaultdict[str, list[Entry]] = defaultdict(list)
    for image in images:
        groups[image.group].append(image)
    return dict(groups)


_NAMES = [field.name for field in fields(Entry) if field.name != "label"]
_SELECT = (
    f"SELECT {', '.join('images.' + ('grp' if name == 'group' else name) for name in _NAMES)}, {labels.COLUMNS} "
    "FROM images LEFT JOIN labels ON labels.number = images.label"
)
_STAGED = "grp IS NULL AND removed_by IS NULL"
PRESENT = "grp IS NOT NULL AND NOT removed"
_ENHANCED, _ATTRIBUTES, _GROUP, _REMOVED = map(_NAMES.index, ("enhanced", "attributes", "group", "removed"))


def _to_entry(row: Sequence[Any]) -> Entry:
    values, label = list(row[: len(_NAMES)]), row[len(_NAMES) :]
    values[_ATTRIBUTES] = {} if values[_ATTRIBUTES] == "{}" else json.loads(values[_ATTRIBUTES])
    values[_GROUP] = values[_GROUP] or ""
    values[_ENHANCED], values[_REMOVED] = bool(values[_ENHANCED]), bool(values[_REMOVED])
    values.append(labels.to_label(label) if label[0] else None)
    return Entry(*values)


def _to_columns(values: Mapping[str, Any]) -> dict[str, Any]:
    columns = {"grp" if name == "group" else name: value for name, value in values.items()}
    if "grp" in columns:
        columns["grp"] = columns["grp"] or None
    if "attributes" in columns:
        columns["attributes"] = json.dumps(dict(columns["attributes"]), ensure_ascii=False)
    return columns


class Images:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def _select(self, where: str, *values: object) -> list[Entry]:
        return list(self._stream(where, *values))

    def _stream(self, where: str, *values: object) -> Iterator[Entry]:
        cursor = self._catalogue.connection.execute(f"{_SELECT} WHERE {where} ORDER BY images.number", values)
        return map(_to_entry, cursor)

    def each(self, *, removed: bool = False) -> Iterator[Entry]:
        """The images in use, or else the removed ones, without holding them all."""
        return self._stream("removed AND grp IS NOT NULL" if removed else PRESENT)

    def require(self) -> None:
        if not self._catalogue.value(f"SELECT EXISTS (SELECT 1 FROM images WHERE {PRESENT})"):
            raise ProjectError("no images yet.\nAdd some with `ctds ingest FOLDER`.")

    def has_staged(self) -> bool:
        """Return True if an import is running, or the last one was interrupted."""
        return bool(self._catalogue.value(f"SELECT EXISTS (SELECT 1 FROM images WHERE {_STAGED})"))

    def abandon_staged(self) -> None:
        """Treat what interrupted imports staged as undone. An import of the same files still resumes from it."""
        self._catalogue.write(f"UPDATE images SET removed = TRUE, removed_by = 'undo' WHERE {_STAGED}")

    def all(self) -> list[Entry]:
        """The images in use, in the order of ingest."""
        return self._select(PRESENT)

    def labelled(self) -> list[Entry]:
        return self._select(f"{PRESENT} AND label IS NOT NULL")

    def linked(self) -> list[Entry]:
        return self._select("link IS NOT NULL")

    def everything(self) -> list[Entry]:
        """Also the removed images, which still bind their groups, and those that ingest has yet to group."""
        return self._select("TRUE")

    def get(self, image: str) -> Entry | None:
        return next(iter(self._select("id = ?", image)), None)

    def get_many(self, image_ids: Iterable[str]) -> dict[str, Entry]:
        """Map each of `image_ids` that is stored or staged to its record."""
        images = self._stream("id IN (SELECT value FROM json_each(?))", json.dumps(list(image_ids)))
        return {image.id: image for image in images}

    def get_group_members(self, groups: Iterable[str]) -> list[Entry]:
        """Return the images of `groups`, removed or not."""
        return self._select("grp IN (SELECT value FROM json_each(?))", json.dumps(list(groups)))

    def get_utc_offsets(self) -> dict[str, float]:
        """Return the UTC offset of the clock of each group that has one."""
        rows = self._catalogue.rows("SELECT DISTINCT grp, utc_offset FROM images WHERE utc_offset IS NOT NULL")
        return {group: utc_offset for group, utc_offset in rows if group}

    def get_ids_by_hash(self) -> dict[str, str]:
        """Map the id of each grouped image, and the hash of the original of an exported one, to its id."""
        sql = (
            "SELECT original, id FROM images WHERE original IS NOT NULL AND grp IS NOT NULL "
            "UNION ALL SELECT id, id FROM images WHERE grp IS NOT NULL"
        )
        return dict(self._catalogue.connection.execute(sql))

    def find(self, name: str) -> Entry:
        """The one image, removed or not, that a user means by a source, the end of one, or the start of an id."""
        name = name.replace("\\", "/")
        ends = "substr('/' || source, -length(?1) - 1) = '/' || ?1 OR (length(?1) >= 6 AND instr(id, ?1) = 1)"
        found = self._select("source = ?", name) or self._select(ends, name)
        if not found:
            raise InputError(f"no image is called {name!r}. `ctds list` shows the sources and ids.")
        if len(found) > 1:
            some = ", ".join(f"{entry.source} ({entry.id[:12]})" for entry in found[:3])
            raise InputError(f"{len(found)} images are called {name!r}, such as {some}. Give its id.")
        return found[0]

    def add(self, image: Entry, fingerprint: bytes) -> None:
        """Record an image, in place of any staged record of it. A grouped image gets only the new `fingerprint`."""
        columns = _to_columns({name: getattr(image, name) for name in _NAMES})
        sql = (
            f"INSERT INTO images ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) ON CONFLICT (id) "
            f"DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns if name != 'id')} "
            "WHERE grp IS NULL"
        )
        with self._catalogue.transaction():
            self._catalogue.write(sql, *columns.values())
            self.set_fingerprint(image.id, fingerprint)

    def update(self, images: Iterable[str], **values: Any) -> None:
        """Set fields of `Entry` on each image. After a change of group or pin, call `roles.settle`."""
        columns = _to_columns(values)
        sql = f"UPDATE images SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"
        self._catalogue.write_many(sql, ((*columns.values(), image) for image in images))

    def save(self, images: Iterable[Entry], field_names: Sequence[str]) -> None:
        """Write the named fields of each of `images` to its row."""
        assignments = ", ".join(f"{'grp' if name == 'group' else name} = ?" for name in field_names)
        rows = (
            (*_to_columns({name: getattr(image, name) for name in field_names}).values(), image.id) for image in images
        )
        self._catalogue.write_many(f"UPDATE images SET {assignments} WHERE id = ?", rows)

    def unlink(self, images: Iterable[str]) -> None:
        """Note that these images' files are in the store."""
        sql = "UPDATE images SET link = NULL WHERE id = ? AND link IS NOT NULL"
        self._catalogue.write_many(sql, ((image,) for image in images))

    def fingerprints(self, images: Iterable[str]) -> dict[str, bytes]:
        sql = "SELECT image, data FROM fingerprints WHERE image IN (SELECT value FROM json_each(?))"
        return dict(self._catalogue.rows(sql, json.dumps(list(images))))

    def fingerprint(self, image: str) -> bytes:
        return bytes(self._catalogue.value("SELECT data FROM fingerprints WHERE image = ?", image))

    def set_fingerprint(self, image: str, data: bytes) -> None:
        self._catalogue.write("INSERT OR REPLACE INTO fingerprints VALUES (?, ?)", image, data)
