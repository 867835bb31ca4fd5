"""Servers that misbehave, settings that are wrong, and installs that break, with no real Label Studio."""

import socket
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import ctds
from builders import write
from ctds.annotation.label_studio import client, install
from ctds.annotation.label_studio.client import Client, parse_server_url
from ctds.annotation.label_studio.connection import connect
from ctds.annotation.label_studio.server import LocalServer
from ctds.errors import StudioError
from ctds.storage.config import Config

TOKEN = "0123456789abcdef"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CTDS_HOME", str(tmp_path / "home"))
    for name in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def mock():
    """A server that gives one answer to everything."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = server.answer
            server.requests += 1
            self.send_response(status)
            self.send_header("Content-Type", "application/json" if body.startswith("{") else "text/html")
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def project(tmp_path):
    with ctds.Project.create(tmp_path / "project", Config()) as project:
        yield project


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (504, "<html>Gateway Time-out</html>", "failed with status 504. Nothing is lost"),
        (401, '{"detail": "Invalid token."}', "did not accept the token"),
        (401, '{"detail": "legacy token authentication has been disabled"}', "personal access token"),
        (403, f'{{"detail": "{TOKEN} may not"}}', "status 403. <token> may not"),
        (301, "", "the address that a browser shows"),
        (404, "<html>Not Found</html>", "the address that a browser shows"),
        (200, "<html>Welcome</html>", "cannot read"),
        (200, "{}", "cannot read"),
    ],
)
def test_a_bad_answer_gives_one_message_and_no_retry(mock, project, monkeypatch, status, body, message):
    mock.answer = status, body
    monkeypatch.setenv("LABEL_STUDIO_URL", mock.url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", TOKEN)
    with pytest.raises(StudioError, match=message) as failure:
        connect(project).push([])
    assert mock.url in str(failure.value) and TOKEN not in str(failure.value)
    assert mock.requests == 1
    assert project.catalogue.setting("studio_server") is None


@pytest.mark.parametrize(("listens", "message"), [(True, "did not answer in time"), (False, "cannot be reached")])
def test_a_server_that_hangs_or_is_down(monkeypatch, listens, message):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
            monkeypatch.setattr(client, "CONNECT_TIMEOUT_SECONDS", 0.1)
        with pytest.raises(StudioError, match=message):
            Client(f"http://127.0.0.1:{silent.getsockname()[1]}", TOKEN)


def test_a_token_with_other_text_is_neither_sent_nor_shown(mock):
    with pytest.raises(StudioError, match="must hold a token") as failure:
        Client(mock.url, f"Token {TOKEN}")
    assert TOKEN not in str(failure.value) and not mock.requests


def test_any_page_of_a_server_names_it():
    assert parse_server_url(" https://Lab.example/studio/projects/3/data?tab=2 ") == "https://lab.example/studio"
    assert parse_server_url("http://lab.example:8080/") == "http://lab.example:8080"
    for wrong in ("lab.example:8080", "http://", "http://lab.example:port", "http://me:secret@lab.example"):
        with pytest.raises(StudioError, match="must look like"):
            parse_server_url(wrong)


def test_one_variable_alone_is_refused(project, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", TOKEN)
    with pytest.raises(StudioError, match="LABEL_STUDIO_URL is not set"):
        connect(project)


def test_stop_spares_another_process_that_has_the_servers_old_id():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        (home := LocalServer().files.home).mkdir(parents=True)
        (home / "server.pid").write_text(str(other.pid), encoding="utf-8")
        assert not ctds.stop_studio().stopped
        other.communicate(b"\n")
    assert other.returncode == 0


def test_pips_settings_reach_the_installer_and_a_failed_install_is_redone(tmp_path, monkeypatch):
    (wheels := tmp_path / "wheels").mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", wheels.as_uri())
    monkeypatch.delenv("UV_FIND_LINKS", raising=False)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    pin = f"label-studio=={install.VERSION}"
    assert pin in install.REQUIREMENTS.read_text(encoding="utf-8").splitlines()
    monkeypatch.setattr(install, "REQUIREMENTS", write(tmp_path / "要求 1.lock", pin.encode()))
    with pytest.raises(StudioError, match="could not be installed"):
        install.install()

    name = f"label_studio-{install.VERSION}"
    with zipfile.ZipFile(wheels / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("label_studio/__init__.py", "")
        wheel.writestr(
            f"{name}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: label-studio\nVersion: {install.VERSION}\n"
        )
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")
    subprocess.run([install.install(), "-c", "import label_studio"], check=True)

    # This stand-in has no server module, so it ends at once.
    with pytest.raises(StudioError, match=r"stopped while it was starting\. .*server\.log"):
        server = LocalServer()
        server.files.data_directory.mkdir()
        server.files.account_file.write_text('{"port": 0}', encoding="utf-8")
        server.start()
