"""The private server's files and credentials."""

import os
import secrets
from pathlib import Path

import platformdirs
from pydantic import Field, ValidationError

from ctds.io import atomic
from ctds.records import Record

HOST = "127.0.0.1"


class Account(Record):
    """How to reach the server. It is stored with the server's data, in a directory that only the user can open."""

    port: int = 8484
    email: str = "annotator@ctds.localhost"
    password: str = Field(default_factory=lambda: secrets.token_hex(8), repr=False)
    token: str = Field(default_factory=lambda: secrets.token_hex(20), repr=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


def get_studio_home() -> Path:
    """Return the directory of this user's server, which all of their projects share."""
    home = os.environ.get("CTDS_HOME") or platformdirs.user_data_path("ctds", appauthor=False)
    return Path(home).expanduser().resolve() / "studio"


class ServerFiles:
    def __init__(self) -> None:
        self.home = get_studio_home()
        self.data_directory = self.home / "data"
        self.account_file = self.data_directory / "account.json"
        self.database_file = self.data_directory / "label_studio.sqlite3"
        self.log_file = self.home / "server.log"
        self.pid_file = self.home / "server.pid"

    def read_account(self) -> Account:
        """Return the stored account, or a new one if the file is missing or malformed."""
        try:
            return Account.model_validate_json(self.account_file.read_bytes())
        except FileNotFoundError, ValidationError:
            # The server never changes the password of an existing user, but it does add a new user.
            if self.database_file.exists():
                return Account(email=f"annotator-{secrets.token_hex(2)}@ctds.localhost")
            return Account()

    def write_account(self, account: Account) -> None:
        atomic.write_bytes(self.account_file, account.model_dump_json(indent=2).encode(), durable=True)
        self.account_file.chmod(0o600)
