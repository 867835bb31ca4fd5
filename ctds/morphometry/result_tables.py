"""The CSV and XLSX files of `measure` and `growth`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ctds.errors import InputError
from ctds.io.outputs import OutputWriter
from ctds.io.tables import SheetText, encode_table
from ctds.storage.project import PathLike, Project

type TableRow = dict[str, object]


class TableOutput:
    """A command's output table. Constructing it rejects an unusable `path` before any work is done."""

    def __init__(self, project: Project, command: str, path: PathLike, *, overwrite: bool) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() not in (".csv", ".xlsx"):
            raise InputError(f"{path} must end in .csv or .xlsx.")
        self._writer = OutputWriter(command, project.id, overwrite=overwrite)
        self._writer.check(self.path)

    def write_rows(self, rows: Sequence[TableRow]) -> None:
        with self._writer:
            self._writer.write_bytes(self.path, encode_table(self.path, rows))


def append_attributes(row: TableRow, attributes: Mapping[str, str]) -> TableRow:
    """Return `row` followed by an image's sheet cells. A heading that `row` already has gets the prefix `sheet_`."""
    return row | {f"sheet_{name}" if name in row else name: SheetText(text) for name, text in attributes.items()}
