"""Drawing the steps from each pattern file to what the network sees."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.io.images import encode_png
from ctds.io.mirror import assign_output_names
from ctds.io.outputs import OutputWriter
from ctds.io.walk import Found
from ctds.prpd.grabcut import preparation
from ctds.prpd.recordings import read_recording
from ctds.prpd.samples import PREVIEW_SUFFIX, find_recordings
from ctds.prpd.steps import draw_steps
from ctds.records import Record, Refusal
from ctds.storage.project import PathLike


class Previews(Record):
    files: list[str]
    refused: list[Refusal]


def prpd_preview(
    paths: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    encoding: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Previews:
    """Write `out/<stem>.steps.png` for each pattern file, mirroring subfolders. `settings` are as for `prpd_train`."""
    how, found = preparation(**settings), find_recordings(paths)
    targets = [Path(out, name + PREVIEW_SUFFIX) for name in assign_output_names(found, [False] * len(found))]
    inputs = [file.path for file in found]
    writer = OutputWriter("prpd preview", None, overwrite=overwrite, directory=Path(out), inputs=inputs)

    def write_preview(job: tuple[Found, Path]) -> str | Refusal:
        file, target = job
        try:
            picture = draw_steps(read_recording(file.path, encoding), how, file.source)
        except InputError as error:
            return Refusal(source=file.source, reason=str(error))
        writer.write_bytes(target, encode_png(picture))
        return target.as_posix()

    with writer:
        for target in targets:
            writer.check(target)
        results = list(imap(write_preview, list(zip(found, targets, strict=True)), "Drawing previews"))
    return Previews(
        files=[result for result in results if isinstance(result, str)],
        refused=[result for result in results if isinstance(result, Refusal)],
    )
