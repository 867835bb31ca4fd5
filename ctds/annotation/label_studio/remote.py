"""The Label Studio project that holds one ctds project's tasks."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from label_studio_sdk.core.api_error import ApiError
from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from ctds.annotation.label_studio import editor
from ctds.annotation.label_studio.client import REQUEST_TIMEOUT_SECONDS, Client
from ctds.annotation.label_studio.cursor import RemoteTask
from ctds.annotation.label_studio.links import format_queue_url, parse_project_id
from ctds.errors import StudioError

MODEL_VERSION = "ctds"
"""The labelling queue shows only the pre-labels of the project's one version, so every round has the same."""

_PAGE_SIZE = 1000
_IMPORT_POLL_SECONDS = 0.25
_HIDDEN_COLUMNS = """
    inner_id annotations_results annotations_ids predictions_results predictions_model_versions total_predictions
    file_upload storage_filename created_at updated_at updated_by avg_lead_time draft_exists data.original data.key
"""


class Annotation(BaseModel):
    id: int
    result: list[Any] | None
    was_cancelled: bool
    ground_truth: bool
    lead_time: float | None
    parent_prediction: int | None
    completed_by: int | None
    updated_at: AwareDatetime


class _ProjectState(BaseModel):
    id: int
    created_at: AwareDatetime
    model_version: str | None
    labels: dict[str, dict[str, Any]] = Field(
        default={}, validation_alias=AliasPath("parsed_label_config", editor.BRUSH, "labels_attrs")
    )


@dataclass(frozen=True, slots=True)
class Remote:
    client: Client
    state: _ProjectState

    @property
    def identity(self) -> str:
        """A replaced server assigns the same ids again, but not at the same microsecond."""
        return f"{self.state.id} {self.state.created_at.timestamp()}"

    @property
    def queue_url(self) -> str:
        return format_queue_url(self.client.url, self.state.id)

    def configure_editor(self, classes: Sequence[str]) -> list[str]:
        """Make the editor offer `classes`, and return their stored names."""
        stored_names = editor.stored_names(classes, self.state.labels)
        with self.client.translate_errors():
            if not editor.shows(classes, self.state.labels):
                self.client.sdk.projects.update(self.state.id, label_config=editor.label_config(classes, stored_names))
            # Until a project has a view, a link to one of its tasks opens without the pre-label.
            if not self.client.sdk.views.list(project=self.state.id):
                hidden = [f"tasks:{column}" for column in _HIDDEN_COLUMNS.split()]
                data = {"title": "All tasks", "hiddenColumns": {"explore": hidden, "labeling": hidden}}
                self.client.sdk.views.create(project=self.state.id, data=data)
        return stored_names

    def upload_files(self, files: Sequence[tuple[str, bytes]]) -> list[str]:
        """Store (name, content) pairs, and return their URLs relative to the origin. The SDK sends one at a time."""
        # Of fields with the same name, the server keeps only the last.
        fields = {f"file{index}": file for index, file in enumerate(files)}
        path_prefix = urlsplit(self.client.url).path
        with self.client.translate_errors():
            ids = self._run_import({"commit_to_project": "false"}, files=fields)["file_upload_ids"]
            paths = {file.id: file.file for file in self.client.sdk.files.list(self.state.id, ids=json.dumps(ids))}
            return [f"{path_prefix}/data/{paths[file_id]}" for file_id, _ in zip(ids, files, strict=True)]

    def import_tasks(self, tasks: Sequence[dict[str, Any]]) -> list[int]:
        """Create `tasks` with their predictions, and return their ids."""
        prediction_count = sum(len(task["predictions"]) for task in tasks)
        with self.client.translate_errors():
            result = self._run_import({"return_task_ids": "true"}, json=tasks)
            # A server that finds its database locked repeats the import, with the predictions already stripped.
            if result["prediction_count"] < prediction_count:
                for task_id, task in zip(result["task_ids"], tasks, strict=True):
                    self.add_predictions(task_id, task["predictions"])
            if prediction_count and self.state.model_version != MODEL_VERSION:
                self.client.sdk.projects.update(self.state.id, model_version=MODEL_VERSION)
            return list(result["task_ids"])

    def _run_import(self, parameters: dict[str, str], **body: Any) -> Any:
        path = f"/api/projects/{self.state.id}"
        result = self.client.request("POST", f"{path}/import", params=parameters, **body).json()
        if "import" not in result:
            return result
        # The Enterprise and Starter Cloud editions import in a background job.
        deadline = time.monotonic() + REQUEST_TIMEOUT_SECONDS
        while (job := self.client.request("GET", f"{path}/imports/{result['import']}/").json())[
            "status"
        ] != "completed":
            if job["status"] == "failed" or time.monotonic() > deadline:
                cause = job.get("error") or f"its status is {job['status']!r}"
                raise StudioError(f"Label Studio Enterprise at {self.client.url} did not finish an import: {cause}.")
            time.sleep(_IMPORT_POLL_SECONDS)
        return job

    def add_predictions(self, task_id: int, predictions: Sequence[dict[str, Any]]) -> None:
        for prediction in predictions:
            self.client.request("POST", "/api/predictions/", json=prediction | {"task": task_id})

    def add_draft(self, task_id: int, result: Sequence[Any]) -> None:
        """Save `result` as a draft of the token's user."""
        self.client.request("POST", f"/api/tasks/{task_id}/drafts", json={"result": result})

    def delete_task(self, task_id: int) -> None:
        self.client.request("DELETE", f"/api/tasks/{task_id}/")

    def fetch_emails(self) -> dict[int | None, str]:
        with self.client.translate_errors():
            return {user.id: user.email for user in self.client.sdk.users.list()}

    def list_tasks(self) -> list[RemoteTask]:
        with self.client.translate_errors():
            tasks = self._query_tasks({}, include=",".join(RemoteTask.model_fields))
            return [RemoteTask.model_validate(task) for task in tasks]

    def fetch_annotations(self, task_ids: Sequence[int]) -> dict[int, list[Annotation]]:
        """Map each of `task_ids` to its annotations. A task that has been deleted meanwhile is omitted."""
        selection = {"selectedItems": {"all": False, "included": task_ids}}
        include = ",".join(["annotations", *Annotation.model_fields])
        with self.client.translate_errors():
            tasks = self._query_tasks(selection, fields="all", include=include)
            return {task["id"]: list(map(Annotation.model_validate, task["annotations"])) for task in tasks}

    def _query_tasks(self, query: dict[str, Any], **options: str) -> Iterator[dict[str, Any]]:
        """The SDK's own listing builds a model of every number in every RLE, and takes any 404 for the last page."""
        parameters = options | {"query": json.dumps(query | {"ordering": ["tasks:id"]}), "resolve_uri": "false"}
        task_count = 0
        for page in count(1):
            paging = {"project": self.state.id, "page": page, "page_size": _PAGE_SIZE}
            response = self.client.request("GET", "/api/tasks/", params=parameters | paging).json()
            yield from response["tasks"]
            task_count += len(response["tasks"])
            if task_count >= response["total"] or not response["tasks"]:
                return


def find_remote(client: Client, project_id: str, identity: str | None) -> Remote | None:
    """Return the project with `identity`, or else the first whose description names the ctds `project_id`."""
    with client.translate_errors():
        if identity and (remote := _fetch_remote(client, parse_project_id(identity))) and remote.identity == identity:
            return remote
        projects = client.sdk.projects.list(ordering="created_at", page_size=100, include="id,description")
        match = next((project for project in projects if project_id in (project.description or "")), None)
        return _fetch_remote(client, match.id) if match else None


def create_remote(client: Client, project_id: str, title: str, classes: Sequence[str]) -> Remote:
    with client.translate_errors():
        project = client.sdk.projects.create(
            title=f"ctds: {title}"[:50],
            description=f"Filled and read by the ctds project {project_id}.",
            label_config=editor.label_config(classes, editor.stored_names(classes, {})),
            expert_instruction=editor.INSTRUCTIONS,
            model_version=MODEL_VERSION,
        )
        return Remote(client, _ProjectState.model_validate(project.model_dump()))


def _fetch_remote(client: Client, remote_project_id: int) -> Remote | None:
    try:
        project = client.sdk.projects.with_raw_response.get(remote_project_id).data
    except ApiError as error:
        if error.status_code == 404:
            return None
        raise
    return Remote(client, _ProjectState.model_validate(project.model_dump()))
