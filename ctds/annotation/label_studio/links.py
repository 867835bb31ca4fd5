"""The URLs of a project's pages in Label Studio, derived without a request."""

from ctds.annotation.label_studio.account import ServerFiles
from ctds.storage.project import Project

SERVER_SETTING, PROJECT_SETTING = "studio_server", "studio_project"
PRIVATE_SERVER = "local"
"""The value of `SERVER_SETTING` for the private server, whose port may change."""


def parse_project_id(identity: str) -> int:
    """Return the server's project id from `Remote.identity`."""
    return int(identity.split()[0])


def format_queue_url(server_url: str, project_id: int) -> str:
    return f"{server_url}/projects/{project_id}/data?labeling=1"


def get_queue_url(project: Project) -> str | None:
    """Return the URL of the labelling queue, or None if nothing was sent to Label Studio."""
    location = _get_location(project)
    return format_queue_url(*location) if location else None


def get_task_url(project: Project, remote_id: int | None) -> str | None:
    location = _get_location(project)
    return f"{location[0]}/projects/{location[1]}/data?task={remote_id}" if location and remote_id else None


def is_private_server_stopped(project: Project) -> bool:
    """Return True if the project uses the private server, and that is not running."""
    if project.catalogue.setting(SERVER_SETTING) != PRIVATE_SERVER:
        return False
    from ctds.annotation.label_studio.process import find_server_process

    return find_server_process(ServerFiles()) is None


def _get_location(project: Project) -> tuple[str, int] | None:
    server, identity = project.catalogue.setting(SERVER_SETTING), project.catalogue.setting(PROJECT_SETTING)
    if not (server and identity):
        return None
    return ServerFiles().read_account().url if server == PRIVATE_SERVER else server, parse_project_id(identity)
