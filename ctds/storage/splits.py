"""The catalogue's record of each image's split, and of the split in which it has been used."""

from collections.abc import Iterable, Mapping

from ctds.records import Split
from ctds.storage.catalogue import Catalogue


def assign_splits(catalogue: Catalogue, split_by_group: Mapping[str, Split]) -> None:
    """Set the split of each image in `split_by_group` that has none."""
    parameters = ((split, group) for group, split in split_by_group.items())
    catalogue.write_many("UPDATE images SET role = ? WHERE grp = ? AND role IS NULL", parameters)


def record_use(catalogue: Catalogue, image_ids: Iterable[str]) -> None:
    catalogue.write_many("UPDATE images SET exposure = role WHERE id = ?", ((image_id,) for image_id in image_ids))
