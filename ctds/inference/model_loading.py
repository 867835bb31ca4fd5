"""Loading a project's stored models for inference."""

from typing import TYPE_CHECKING

from ctds.storage.project import Project

if TYPE_CHECKING:
    from ctds.inference.segmenter import Segmenter


def load_project_model(project: Project, model_name: str) -> Segmenter:
    """Return the segmenter of the stored model `model_name`. Imports torch."""
    from ctds.inference.segmenter import Segmenter

    return Segmenter.load(project.models.folder(model_name))
