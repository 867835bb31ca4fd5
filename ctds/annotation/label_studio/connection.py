"""Which Label Studio a project uses: the one that the environment names, or else the user's private one."""

import logging
import os
from functools import partial
from pathlib import Path

from pydantic import Field

from ctds.annotation.label_studio.account import Account
from ctds.annotation.label_studio.links import PRIVATE_SERVER, PROJECT_SETTING, SERVER_SETTING
from ctds.annotation.label_studio.server import LocalServer, require_running
from ctds.annotation.protocol import Annotator
from ctds.errors import StudioError
from ctds.records import Record
from ctds.storage.project import Project

log = logging.getLogger(__name__)


class StudioStartResult(Record):
    url: str
    email: str
    password: str = Field(repr=False)
    account: Path
    """The file that also holds the API token."""


class StudioStopResult(Record):
    stopped: bool
    """False when it was not running."""


def start_studio(move: Project | None = None) -> StudioStartResult:
    """Run the private Label Studio, installing it on first use. The project `move` leaves its server for this one."""
    server = LocalServer()
    account = server.start()
    if move:
        move.catalogue.set_setting(SERVER_SETTING, PRIVATE_SERVER)
    return StudioStartResult(
        url=account.url, email=account.email, password=account.password, account=server.files.account_file
    )


def stop_studio() -> StudioStopResult:
    """End the private Label Studio. Its tasks and annotations stay on disk."""
    return StudioStopResult(stopped=LocalServer().stop())


def connect(project: Project) -> Annotator:
    """The server that LABEL_STUDIO_URL and LABEL_STUDIO_API_KEY name, or else the private one, started if need be."""
    from ctds.annotation.label_studio.annotator import StudioAnnotator
    from ctds.annotation.label_studio.client import Client

    catalogue = project.catalogue
    previous_server = catalogue.setting(SERVER_SETTING)
    if url_and_token := _read_server_variables():
        client = Client(*url_and_token)
        server = client.url
        if previous_server not in (None, server):
            description = "the private server" if previous_server == PRIVATE_SERVER else previous_server
            log.warning("This project has been using %s, but LABEL_STUDIO_URL now names %s.", description, server)
    elif previous_server in (None, PRIVATE_SERVER):
        account = _start_private_server(is_first_use=previous_server is None)
        client = Client(account.url, account.token, partial(require_running, LocalServer().find_process(), account))
        server = PRIVATE_SERVER
    else:
        raise StudioError(
            f"this project's tasks are in Label Studio at {previous_server}.\nSet LABEL_STUDIO_URL and "
            "LABEL_STUDIO_API_KEY to reach it, or run `ctds studio --move-here` to leave it for a private server."
        )

    def save_identity(identity: str) -> None:
        if (server, identity) != (catalogue.setting(SERVER_SETTING), catalogue.setting(PROJECT_SETTING)):
            with project.transaction():
                catalogue.set_setting(SERVER_SETTING, server)
                catalogue.set_setting(PROJECT_SETTING, identity)

    return StudioAnnotator(
        client=client,
        project_id=project.id,
        title=project.root.name,
        classes=project.config.classes,
        ahe=project.config.ahe,
        lock_file=project.cache / "push.lock",
        identity=catalogue.setting(PROJECT_SETTING),
        save_identity=save_identity,
    )


def _read_server_variables() -> tuple[str, str] | None:
    url, token = (os.environ.get(name, "").strip() for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"))
    if bool(url) != bool(token):
        raise StudioError(
            f"LABEL_STUDIO_{'API_KEY' if url else 'URL'} is not set. Set both LABEL_STUDIO_URL and "
            "LABEL_STUDIO_API_KEY to use an existing Label Studio, or neither for a private one."
        )
    return (url, token) if url else None


def _start_private_server(*, is_first_use: bool) -> Account:
    server = LocalServer()
    was_running = server.find_process() is not None
    account = server.start()
    if is_first_use or not was_running:
        log.info(
            "Label Studio runs at %s until `ctds studio --stop`. Log in as %s; `ctds studio` shows the password.",
            account.url,
            account.email,
            extra={"on_screen": f"Password: {account.password}"},  # kept out of the message, which may reach a log
        )
    return account
