from pathlib import Path
from typing import Any

import click

import ctds
from ctds_cli.options import (
    COUNT,
    EXISTING,
    FOLDER,
    POSITIVE,
    bit_depth_option,
    device_option,
    overwrite_option,
    pass_project,
    scheduler_option,
)
from ctds_cli.output import plural, show


@click.command("predict")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=EXISTING)
@click.option("--out", metavar="DIR", required=True, type=FOLDER, help="Where the masks go.")
@click.option("--model", metavar="NAME", help="Another model than the current one.")
@click.option("--overlay", is_flag=True, help="Also draw each mask over its image, in DIR/overlays.")
@click.option("--every", metavar="N", type=COUNT, help="Take every Nth frame of a video, not those that show a change.")
@click.option("--fps", metavar="RATE", type=POSITIVE, help="The true frame rate of a high-speed video.")
@bit_depth_option
@overwrite_option
@scheduler_option
@device_option
@pass_project
def command(project: ctds.Project, /, paths: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Write a mask for each image, or for the frames of a video.

    Each is DIR/<stem>.png at the image's size, mirroring subdirectories: a palette PNG of class indices, with 0 for
    background. With no model yet, the masks are guessed as the first pre-labels are.

    Example: ctds predict photos --out masks --overlay
    """
    result = ctds.predict(project, paths, out, **options)
    by = f"with model {result.model}" if result.model else "with no model"
    traced = sum(mask.foreground > 0 for mask in result.masks)
    show(result, f"Wrote {plural(len(result.masks), 'mask')} to {out} {by}; {traced:,} with a trace.")
