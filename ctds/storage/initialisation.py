"""Making a project."""

from collections.abc import Sequence
from pathlib import Path

from ctds.errors import ProjectError
from ctds.records import CONFIG_FILE
from ctds.storage.config import Config
from ctds.storage.project import PathLike, Project


def init(folder: PathLike = ".", classes: Sequence[str] | None = None) -> Project:
    """Make a project in `folder`, and the folder if need be. An existing project with these classes is just opened."""
    settings = Config() if classes is None else Config().changed(classes=classes)
    if not Path(folder, CONFIG_FILE).exists():
        return Project.create(folder, settings)
    project = Project(folder)
    if classes is not None and project.config.classes != settings.classes:
        if project.labels.history() or project.tasks.counts():
            project.close()
            raise ProjectError(
                f"{project.root} is already a project, with the classes {', '.join(project.config.classes)}.\n"
                "Rename or add a class with `ctds classes`, or make a new project in another folder."
            )
        project.configure(project.config.changed(classes=classes))
    return project
