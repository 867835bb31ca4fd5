"""Verifying that a project is whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ctds.errors import ProjectError
from ctds.execution.parallel import imap
from ctds.records import Record, Split
from ctds.splitting.leaks import describe_leak, find_leaks
from ctds.splitting.stratification import most_exposed
from ctds.storage.project import Project
from ctds.storage.store import file_digest


class Checked(Record):
    ok: bool
    files: int
    problems: list[str]


def check(project: Project, *, links: bool = True) -> Checked:
    """Verify the catalogue, the hash of every file, and that no group spans two splits, now or in any version.

    If all that holds, each held-out image is also searched for a relative in a more exposed split. Without `links`,
    files outside the project are not read and that search is skipped, so that a leak never prevents a backup.
    """
    catalogue, store = project.catalogue, project.store
    problems = [f"catalogue: {text}" for (text,) in catalogue.rows("PRAGMA integrity_check") if text != "ok"]
    problems += [
        f"catalogue: a row of {row[0]} has lost its {row[2]}" for row in catalogue.rows("PRAGMA foreign_key_check")
    ]

    entries = project.images.everything()
    sources = {entry.id: entry.source for entry in entries}
    problems += _find_split_violations(project)

    files = {store.image(e.id, e.suffix): (e.id, f"the image {e.source}") for e in entries if not e.link}
    files |= {Path(e.link): (e.id, "a linked image") for e in entries if e.link and links and not e.removed}
    masks = dict.fromkeys(catalogue.settings("exclusion").values(), "an exclusion mask")
    masks |= {
        task.prelabel: f"a pre-label of {sources.get(task.image)}" for task in project.tasks.all() if task.prelabel
    }
    masks |= {label.mask: f"a label of {sources.get(label.image)}" for label in project.labels.history()}
    for number in project.versions.numbers():
        with suppress(ProjectError):  # a damaged version is among the problems already
            items = project.versions.get(number).items
            masks |= {item.exclusion: "an exclusion mask" for item in items if item.exclusion}
    files |= {store.mask(mask): (mask, what) for mask, what in masks.items()}
    for name in project.models.names():
        files |= {path: (digest, f"part of model {name}") for path, digest in project.models.files(name).items()}

    def verify(path: Path) -> str | None:
        digest, what = files[path]
        own = path.is_relative_to(project.data)
        if path.is_file() and file_digest(path) == digest:
            return None
        fault = "is missing" if not path.is_file() else "is damaged" if own else "has changed"
        return f"{(path.relative_to(project.root) if own else path).as_posix()} ({what}) {fault}"

    problems += filter(None, imap(verify, list(files), "Checking files"))
    if links and not problems:
        problems += _find_relatives(project)
    return Checked(ok=not problems, files=len(files), problems=problems)


def leaks(project: Project) -> list[str]:
    """Return every reason why a held-out score may have seen its images."""
    return _find_split_violations(project) + _find_relatives(project)


def _find_relatives(project: Project) -> list[str]:
    images = {image.id: image for image in project.images.labelled()}
    return [
        describe_leak(images[leak.held_out], images[leak.exposed])
        for leak in find_leaks(project, list(images.values()))
    ]


def _find_split_violations(project: Project) -> list[str]:
    """Each group that spans two splits, now or in any version, and each image that is held out after it was used."""
    entries = project.images.everything()
    problems = list(
        _find_spanning_groups(((entry.group, entry.role) for entry in entries if entry.group), "the catalogue")
    )
    problems += [
        f"{entry.source} was used for {entry.exposure}, but is now in {entry.role}"
        for entry in entries
        if most_exposed([entry.exposure, entry.role]) != entry.role
    ]
    for number in project.versions.numbers():
        try:
            items = project.versions.get(number).items
        except ProjectError as error:
            problems.append(str(error))
            continue
        problems += _find_spanning_groups(((item.group, item.split) for item in items), f"version {number}")
    return problems


def _find_spanning_groups(roles: Iterable[tuple[str, Split | None]], where: str) -> Iterator[str]:
    splits: defaultdict[str, set[str]] = defaultdict(set)
    for group, role in roles:
        splits[group].add(role or "no split")
    for group, found in splits.items():
        if len(found) > 1:
            yield f"group {group!r} spans {' and '.join(sorted(found))} in {where}"
