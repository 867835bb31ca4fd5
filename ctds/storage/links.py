"""Images whose files stay where they are, until they are pushed or labelled."""

from dataclasses import replace
from pathlib import Path

from ctds.io.loading import read_picture
from ctds.records import Picture
from ctds.storage.images import Entry
from ctds.storage.store import Store


def copy_in(store: Store, entry: Entry) -> Entry:
    """Store a linked image's file. The caller tells the catalogue, with `Images.unlink`."""
    if entry.link is None:
        return entry
    store.put_image(entry.id, entry.suffix, read_picture(Picture(Path(entry.link), digest=entry.id)), durable=True)
    return replace(entry, link=None)
