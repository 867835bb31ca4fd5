"""Fixtures for the real Label Studio. A test module takes them with `pytest_plugins = ["studio_server"]`.

The server runs from the user's installed environment, on a temporary data folder and a port of its own.
Tests import this module before pytest registers it, hence PYTEST_DONT_REWRITE.
"""

import json
import shutil
import time
from contextlib import contextmanager

import httpx
import platformdirs
import pytest
from filelock import FileLock

from browser import open_page
from ctds.annotation.label_studio.account import Account, get_studio_home
from ctds.annotation.label_studio.install import VERSION, get_environment_directory, install
from ctds.annotation.label_studio.server import LocalServer
from ctds.label_formats.brush import encode_brush

CACHE = platformdirs.user_cache_path("ctds", appauthor=False) / "tests"


@contextmanager
def prepare_server(home):
    """Yield a stopped server under `home`, which is CTDS_HOME within the block."""
    install()
    environment = get_environment_directory()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CTDS_HOME", str(home))
        patch.delenv("LABEL_STUDIO_URL", raising=False)
        patch.delenv("LABEL_STUDIO_API_KEY", raising=False)
        get_studio_home().mkdir(parents=True)
        get_environment_directory().symlink_to(environment, target_is_directory=True)
        server = LocalServer()
        try:
            _fill(server)
            yield server
        finally:
            server.stop()


@contextmanager
def private_server(home):
    with prepare_server(home) as server:
        yield Studio(server)


def _fill(server):
    """Building the database takes most of a minute, so a newly built one is kept for later runs."""
    template = CACHE / f"data-{VERSION}"
    with FileLock(CACHE / "lock"):
        if template.exists():
            shutil.copytree(template, server.files.data_directory)
        else:
            server.files.data_directory.mkdir(mode=0o700)
            server.files.account_file.write_text(Account(port=0).model_dump_json(), encoding="utf-8")
            server.start()
            server.stop()
            shutil.copytree(server.files.data_directory, CACHE / "partial", dirs_exist_ok=True).rename(template)
    account = json.loads(server.files.account_file.read_bytes())
    server.files.account_file.write_text(json.dumps(account | {"port": 0}), encoding="utf-8")


class Studio:
    """The server, as a scripted annotator sees it through the API."""

    def __init__(self, server):
        self.server = server
        self.account = server.start()
        self.url = self.account.url
        headers = {"Authorization": f"Token {self.account.token}"}
        limits = httpx.Limits(max_keepalive_connections=0)
        self.http = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, limits=limits)

    def call(self, method, path, **body):
        response = self.http.request(method, path, json=body or None).raise_for_status()
        return response.json() if response.content else None

    def projects(self, project):
        return [p for p in self.call("GET", "/api/projects?page_size=100")["results"] if project.id in p["description"]]

    def tasks(self, project):
        """The server's tasks for a ctds project, oldest first."""
        paths = [f"/api/tasks?project={p['id']}&fields=all&page_size=1000" for p in self.projects(project)]
        return [task for path in paths for task in self.call("GET", path)["tasks"]]

    def get_next_task(self, project):
        """Return the task that the labelling queue serves next, or None."""
        response = self.http.get(f"/api/projects/{self.projects(project)[0]['id']}/next/")
        return None if response.status_code == 404 else response.raise_for_status().json()

    def edit(self, annotation, *results, **fields):
        return self.call("PATCH", f"/api/annotations/{annotation['id']}/", result=results, **fields)

    def delete_annotation(self, annotation):
        self.call("DELETE", f"/api/annotations/{annotation['id']}/")

    def run_action(self, action, *tasks):
        """Apply one of the data manager's bulk actions."""
        selection = {"all": False, "included": [task["id"] for task in tasks]}
        self.call("POST", f"/api/dm/actions?id={action}&project={tasks[0]['project']}", selectedItems=selection)

    def submit(self, task, *results, **fields):
        return self.call("POST", f"/api/tasks/{task['id']}/annotations/", result=results, **{"lead_time": 5} | fields)


def region(name, pixels):
    height, width = pixels.shape
    value = {"format": "rle", "rle": encode_brush(pixels), "brushlabels": [name]}
    size = {"original_width": width, "original_height": height}
    return {"type": "brushlabels", "from_name": "mask", "to_name": "image", "value": value} | size


def tick(choice):
    return {"type": "choices", "from_name": "verdict", "to_name": "image", "value": {"choices": [choice]}}


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.25)
    return result


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    with private_server(tmp_path_factory.mktemp("用户 home")) as running:
        yield running


@pytest.fixture
def page(studio):
    """A small laptop's browser, logged in. It may reach the server alone, and fails the test if it tries another."""
    with open_page(f"{studio.url}/") as page:
        log_in(page, studio.url, studio.account)
        yield page


def log_in(page, url, account):
    page.goto(f"{url}/user/login/")
    page.fill("[name=email]", account.email)
    page.fill("[name=password]", account.password)
    page.click("button[type=submit]")
    page.wait_for_url(lambda url: "/login" not in url)
