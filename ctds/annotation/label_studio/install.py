"""The Label Studio server's own environment. The server pins an older SDK than ctds uses, so they cannot share one."""

import ast
import logging
import os
import subprocess
import sys
from pathlib import Path

import uv
from filelock import FileLock

from ctds.annotation.label_studio.account import get_studio_home
from ctds.errors import StudioError
from ctds.execution.progress import stage
from ctds.io import atomic

log = logging.getLogger(__name__)

VERSION = "1.23.2"
REQUIREMENTS = Path(__file__).with_name("server.lock")

# uv reads none of pip's settings. Each has the variable that means the same to uv, and what separates its values.
_PIP_TO_UV = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "proxy": ("HTTPS_PROXY", " "),
}


def get_environment_directory() -> Path:
    return get_studio_home() / f"env-{VERSION}"


def install() -> Path:
    """The Python that runs the server, installed first unless an install of these packages ran to its end."""
    folder = get_environment_directory()
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    finished = folder / "installed"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / "install.lock"):
        if not (finished.exists() and python.exists() and finished.read_bytes() == REQUIREMENTS.read_bytes()):
            log.info("Installing Label Studio %s in %s. This happens once, and takes 0.8 GB.", VERSION, folder)
            finished.unlink(missing_ok=True)
            # The server's packages have no wheels for newer Pythons, so there uv finds or fetches this one.
            base = sys.executable if sys.version_info < (3, 15) else "3.14"
            with stage("Installing Label Studio"):
                options, variables = uv_settings(_pip_settings())
                _uv(["venv", "--clear", "--force", "--no-project", "--python", base, str(folder)], variables)
                _uv(
                    ["pip", "install", "--python", str(python), *options, "--no-deps", "-r", str(REQUIREMENTS)],
                    variables,
                )
            atomic.write_bytes(finished, REQUIREMENTS.read_bytes())
    return python


def uv_settings(pip: dict[str, str]) -> tuple[list[str], dict[str, str]]:
    """uv's options and variables for pip's settings. An address may hold a password, so none becomes an option."""
    variables = {name: joint.join(pip[key].split()) for key, (name, joint) in _PIP_TO_UV.items() if pip.get(key)}
    if pip.get("extra-index-url"):
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # as pip chooses among indexes
    no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    return ["--no-index"] if no_index else [], variables


def _pip_settings() -> dict[str, str]:
    """What `pip install` would use. Without pip there are no files of its own to read, only its variables."""
    listing = subprocess.run(
        [sys.executable, "-I", "-X", "utf8", "-m", "pip", "config", "list"], capture_output=True, encoding="utf-8"
    )
    pairs = [line.partition("=") for line in listing.stdout.splitlines()]
    from_files = {
        name.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.")
        for name, _, value in pairs
        if name.startswith(section)
    }
    return from_files | {
        name[4:].lower().replace("_", "-"): value for name, value in os.environ.items() if name.startswith("PIP_")
    }


def _uv(arguments: list[str], defaults: dict[str, str]) -> None:
    command = [uv.find_uv_bin(), "--quiet", *arguments]
    done = subprocess.run(command, env=defaults | dict(os.environ), capture_output=True, encoding="utf-8")
    if done.returncode:
        raise StudioError(
            f"Label Studio could not be installed:\n{done.stderr.strip()}\n"
            "Check the network and run `ctds studio` again. With no network, set PIP_NO_INDEX=1, and PIP_FIND_LINKS "
            "to a folder of wheels."
        )
