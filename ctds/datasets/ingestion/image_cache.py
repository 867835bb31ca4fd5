"""Image records that the steps of an import share."""

from collections.abc import Iterable

from ctds.storage.images import Entry
from ctds.storage.project import Project


class ImageCache:
    """Loads each record once for as long as the catalogue does not change."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._images: dict[str, Entry] = {}
        self._change_token: object = None

    def load_images(self, image_ids: Iterable[str]) -> dict[str, Entry]:
        """Return current records by id, among them those of `image_ids`."""
        if (change_token := self._project.catalogue.get_change_token()) != self._change_token:
            self._images, self._change_token = {}, change_token
        self._images |= self._project.images.get_many(i for i in image_ids if i not in self._images)
        return self._images
