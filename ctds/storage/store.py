"""Files named by the hash of their content."""

import hashlib
from pathlib import Path

from ctds.io import atomic


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Store:
    """Originals in `images/`; labels, pre-labels and exclusions in `masks/`. Safe to use from several threads."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def image(self, name: str, suffix: str) -> Path:
        return self._locate("images", name + suffix)

    def mask(self, name: str) -> Path:
        return self._locate("masks", f"{name}.png")

    def _locate(self, directory: str, file_name: str) -> Path:
        return self.root.joinpath(directory, file_name[:2], file_name)

    def put_image(self, name: str, suffix: str, data: bytes, *, durable: bool = False) -> None:
        """Store an image file under its `digest`, which the caller has needed already."""
        self._put("images", name + suffix, data, durable=durable)

    def put_mask(self, data: bytes, *, durable: bool = True) -> str:
        """Store an encoded mask. One that can be read again from its source need not be `durable`."""
        name = digest(data)
        self._put("masks", f"{name}.png", data, durable=durable)
        return name

    def _put(self, directory: str, file_name: str, data: bytes, *, durable: bool) -> None:
        path = self._locate(directory, file_name)
        if not path.is_file() or path.read_bytes() != data:
            atomic.write_bytes(self.root.joinpath(directory, file_name[:2], file_name), data, durable=durable)


class OverlayStore(Store):
    """Writes below `root` only, and reads from `base` the files that `root` lacks."""

    def __init__(self, root: Path, base: Store) -> None:
        super().__init__(root)
        self._base = base

    def _locate(self, directory: str, file_name: str) -> Path:
        path = super()._locate(directory, file_name)
        return path if path.is_file() else self._base._locate(directory, file_name)
