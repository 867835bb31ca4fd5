"""One self-contained page on the state and the results of a project."""

from collections.abc import Sequence
from datetime import datetime
from importlib import metadata
from pathlib import Path

from ctds.datasets.maintenance.check import leaks
from ctds.errors import InputError
from ctds.io.outputs import OutputWriter
from ctds.records import SPLITS, Record, Split
from ctds.reporting.census import take_census
from ctds.reporting.curves import show_growth
from ctds.reporting.extremes import Extremes, find_extremes
from ctds.reporting.methods import write_methods
from ctds.reporting.page import render
from ctds.reporting.preparation import show_preparation
from ctds.reporting.publication import assess_scores
from ctds.reporting.rounds import compare_rounds
from ctds.reporting.status import next_step, status
from ctds.reporting.suspects import show_audit
from ctds.splitting.held_out import explain_withheld_score, select_scorable_items
from ctds.splitting.leaks import has_seen_held_out_images
from ctds.storage.images import Entry
from ctds.storage.project import PathLike, Project
from ctds.storage.versions import Item, Version

GENERATED = "generated"
"""The name of a setting that marks a project's images as synthetic."""

_DEFAULT_FILE_NAME = "report.html"


class ReportResult(Record):
    out: str
    bytes: int


def write_report(project: Project, out: PathLike | None = None, *, overwrite: bool = False) -> ReportResult:
    """Write the page to `out`. It trains nothing.

    `out` defaults to `report.html` in the project directory, or in the working directory if the project is read-only.
    `overwrite` allows replacing a file that this command did not write, or that has changed since.
    """
    default_directory = Path.cwd() if project.catalogue.is_read_only else project.root
    path = default_directory / _DEFAULT_FILE_NAME if out is None else Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} must end in .html.")
    with OutputWriter("report", project.id, overwrite=overwrite) as writer:
        writer.check(path)
        page = render(_collect_content(project))
        writer.write_bytes(path, page)
    return ReportResult(out=str(path), bytes=len(page))


def _collect_content(project: Project) -> dict[str, object]:
    """Return the variables of the page's template."""
    images, project_status, leak_messages = project.images.all(), status(project), leaks(project)
    card = project.models.card() if project_status.model else None
    newest_version = project.versions.get() if project_status.version else None
    version = project.versions.get(card.version) if card else newest_version
    score_status = rounds = extremes = None
    if card and version and newest_version:
        leaked_splits = project.models.spoiled(card.name)
        score_status = assess_scores(card, version, images, leaked_splits, has_leaks=bool(leak_messages))
        extremes = _find_least_exposed_extremes(project, newest_version, images)
    if version and project.models.names():
        test_items = [] if leak_messages else _select_items(version, "test", images)
        rounds = compare_rounds(project, version, images, test_items)
    is_generated = project.catalogue.setting(GENERATED) is not None
    return {
        "name": project.root.name,
        "written": f"{datetime.now().astimezone():%Y-%m-%d %H:%M %z}",
        "software": metadata.version("carbon-ctds"),
        "status": project_status,
        "next_step": next_step(project),
        "ahe": project.config.ahe,
        "generated": is_generated,
        "simulated": sum(image.label.origin == "simulated" for image in images if image.label),
        "leaks": leak_messages,
        "card": card,
        "score_status": score_status,
        "outdated": version and (version.number != project_status.version or project.versions.stale()),
        "census": take_census(images, project_status.classes) if images else None,
        "preparation": show_preparation(project, images) if images else None,
        "rounds": rounds,
        "extremes": extremes,
        "audit": show_audit(project, images),
        "growth": show_growth(project),
        "methods": version and write_methods(project, version, card, score_status, generated=is_generated),
    }


def _select_items(version: Version, split: Split, images: Sequence[Entry]) -> list[Item]:
    """Return the items that can score a model: in use, still in `split`, and not withheld."""
    if explain_withheld_score(version, split, images):
        return []
    image_ids = {image.id for image in images if image.role == split}
    return [item for item in select_scorable_items(version, split) if item.image in image_ids]


def _find_least_exposed_extremes(project: Project, version: Version, images: Sequence[Entry]) -> Extremes | None:
    is_leaked = has_seen_held_out_images(project, project.models.resolve(), version)
    for split in SPLITS[:1] if is_leaked else reversed(SPLITS):
        items = _select_items(version, split, images)
        if any(any(item.areas) for item in items):
            return find_extremes(project, items)
    return None
