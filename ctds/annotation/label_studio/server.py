"""The user's private Label Studio: one process on 127.0.0.1 that outlives the command that started it."""

import logging
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from filelock import FileLock

from ctds.annotation.label_studio.account import HOST, Account, ServerFiles
from ctds.annotation.label_studio.install import install
from ctds.annotation.label_studio.process import (
    find_server_process,
    get_listening_port,
    get_process_tree,
    is_alive,
    terminate_process,
)
from ctds.errors import StudioError
from ctds.execution.progress import stage
from ctds.io import atomic

log = logging.getLogger(__name__)

START_TIMEOUT_SECONDS = 600  # The first start builds the database, which takes minutes on a slow laptop.
HEALTH_TIMEOUT_SECONDS = 30

# The server takes settings from names as common as HOST and DEBUG, so it inherits only what Python needs.
_INHERITED_VARIABLES = (
    *("PATH", "HOME", "LANG", "TMPDIR", "LD_LIBRARY_PATH"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
)
_SETTINGS = {
    "COLLECT_ANALYTICS": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
    "LATEST_VERSION_CHECK": "false",
    "FEATURE_FLAGS_OFFLINE": "true",
    # The server's fetch of "tips" from GitHub has no switch. A proxy with no host fails it before any connection.
    "HTTPS_PROXY": "off://",
    "DISABLE_SIGNUP_WITHOUT_LINK": "true",
    "ALLOWED_HOSTS": f"{HOST},localhost",
    "CORS_ALLOW_ALL_ORIGINS": "false",
    "PYTHONUTF8": "1",
}


class LocalServer:
    def __init__(self) -> None:
        self.files = ServerFiles()
        self._lock = FileLock(self.files.home / "server.lock")

    def start(self) -> Account:
        """Install and start the server unless it runs already, and wait until it answers.

        The account's port is one on which the server's own process listens. An HTTP response would not show that,
        since another Label Studio may take the requested port first, and ours then moves to the next one silently.
        """
        self.files.data_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        while True:
            with self._lock:
                account, process = self.files.read_account(), self.find_process()
                if process is None:
                    python = install()
                    account = account.model_copy(update={"port": _choose_port(account.port)})
                    self.files.write_account(account)
                    process = self._launch_process(python, account)
            if port := get_listening_port(process) or self._wait_for_port(process):
                break
            # It also exits if another process binds the port between its own check and its bind.
            if _choose_port(account.port) == account.port:
                raise StudioError(f"Label Studio stopped while it was starting. {self.files.log_file} says why.")
        if port != account.port:
            account = account.model_copy(update={"port": port})
            with self._lock:
                self.files.write_account(account)
        self._check_health(account.url)
        return account

    def stop(self) -> bool:
        """End the server, and return whether it was running. Its tasks and annotations stay on disk."""
        if self.find_process() is None:
            return False
        with self._lock, suppress(psutil.NoSuchProcess):
            if process := self.find_process():
                for member in get_process_tree(process):
                    terminate_process(member)
            self.files.pid_file.unlink(missing_ok=True)
        return True

    def find_process(self) -> psutil.Process | None:
        return find_server_process(self.files)

    def _launch_process(self, python: Path, account: Account) -> psutil.Process:
        if not self.files.database_file.exists():
            log.info("Label Studio builds its database on its first start, which takes about a minute.")
        command = [str(python), "-m", "label_studio.server", "start", "--no-browser", "--enable-legacy-api-token"]
        command += ["--internal-host", HOST, "--port", str(account.port), "--data-dir", str(self.files.data_directory)]
        login = {"USERNAME": account.email, "PASSWORD": account.password, "USER_TOKEN": account.token}
        inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        creation_flags = 0
        if sys.platform == "win32":
            creation_flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        with self.files.log_file.open("wb") as output:
            process = psutil.Popen(
                command,
                cwd=self.files.home,
                env=inherited | _SETTINGS | login,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=creation_flags,
            )
        atomic.write_bytes(self.files.pid_file, str(process.pid).encode())
        return process

    def _wait_for_port(self, process: psutil.Process) -> int | None:
        """Return the port once `process` listens, or None if it exits first."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        with stage("Starting Label Studio"):
            while not (port := get_listening_port(process)) and is_alive(process):
                if time.monotonic() > deadline:
                    raise self._create_timeout_error()
                time.sleep(0.2)
        return port

    def _check_health(self, url: str) -> None:
        """It listens only once it is ready, so a request without a response means that it hangs."""
        try:
            # Plain HTTP needs no certificates, and loading them would take longer than the request.
            httpx.get(f"{url}/health/", trust_env=False, verify=False, timeout=HEALTH_TIMEOUT_SECONDS)
        except httpx.TransportError:
            raise self._create_timeout_error() from None

    def _create_timeout_error(self) -> StudioError:
        return StudioError(
            f"Label Studio runs but does not answer; see {self.files.log_file}. "
            "Run `ctds studio --stop`, then try again."
        )


def require_running(process: psutil.Process | None, account: Account) -> None:
    """Raise unless `process` is still alive, and so still holds the port that `LocalServer.start` found it on."""
    if process is None or not is_alive(process):
        raise StudioError(f"Label Studio at {account.url} has stopped. Nothing is lost: `ctds studio` starts it again.")


def _choose_port(preferred_port: int) -> int:
    """Return `preferred_port`, so that bookmarks work, or a free port if another program has taken it."""
    try:
        listener = socket.create_server((HOST, preferred_port))
    except OSError:
        listener = socket.create_server((HOST, 0))
    with listener:
        return int(listener.getsockname()[1])
