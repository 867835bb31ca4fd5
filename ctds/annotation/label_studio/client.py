"""A connection to any Label Studio, on which every failure becomes one message that holds no token."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from ctds.errors import StudioError

CONNECT_TIMEOUT_SECONDS = 15
"""For the first and smallest request, so that a server that hangs is reported soon."""
REQUEST_TIMEOUT_SECONDS = 120
LOCK_RETRY_DELAYS_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)

_NEW_TOKEN_ADVICE = "Copy a token from Account & Settings in Label Studio into LABEL_STUDIO_API_KEY."
_RETRY_ADVICE = "Nothing is lost: try again when the server is back."


class DatabaseLockedError(StudioError):
    """The server's SQLite database was locked by another request. The failed one may have been partly applied."""


def retry_when_locked[T](operation: Callable[[], T]) -> T:
    """Call `operation`, which must be safe to repeat, until it raises no `DatabaseLockedError`."""
    for delay_seconds in LOCK_RETRY_DELAYS_SECONDS:
        with suppress(DatabaseLockedError):
            return operation()
        time.sleep(delay_seconds)
    return operation()


def parse_server_url(url: str) -> str:
    """Return the server's base URL, with its path prefix, from the `url` of any of its pages."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.port != 0 and httpx.URL(url.strip()).host
    except ValueError, httpx.InvalidURL:
        is_valid = False
    if not is_valid or parts.username:
        raise StudioError("LABEL_STUDIO_URL must look like http://HOST:PORT or https://HOST, with no user or password.")
    prefix = re.split(r"/(?:projects|user|api)(?:/|$)", parts.path)[0]
    return f"{parts.scheme}://{parts.netloc.lower()}{prefix.rstrip('/')}"


class Client:
    """The SDK, and plain requests for what it lacks or does slowly. It repeats no request.

    `verify_server` is called before each request, and raises to keep the token from being sent.
    """

    def __init__(self, url: str, token: str, verify_server: Callable[[], None] = lambda: None) -> None:
        self.url = parse_server_url(url)
        self._token = token.strip()
        if not re.fullmatch(r"[\w.-]+", self._token, re.ASCII):
            raise StudioError(f"LABEL_STUDIO_API_KEY must hold a token and nothing else. {_NEW_TOKEN_ADVICE}")
        is_loopback = urlsplit(self.url).hostname in ("127.0.0.1", "localhost", "::1")
        self._http = httpx.Client(
            trust_env=not is_loopback,  # A system proxy would take the requests that are meant for this machine.
            timeout=CONNECT_TIMEOUT_SECONDS,
            limits=httpx.Limits(max_keepalive_connections=0),  # A dropped idle connection would fail the next request.
            event_hooks={"request": [lambda request: verify_server()]},
        )
        with self.translate_errors():
            self.sdk = LabelStudio(
                base_url=self.url,
                api_key=self._token,
                max_retries=0,
                timeout=REQUEST_TIMEOUT_SECONDS,
                httpx_client=self._http,
            )
            if "id" not in self.request("GET", "/api/current-user/whoami", timeout=CONNECT_TIMEOUT_SECONDS).json():
                raise ValueError("not a user")

    def request(self, method: str, path: str, *, is_origin_relative: bool = False, **options: Any) -> httpx.Response:
        """Send a request to `path` below the base URL or, with `is_origin_relative`, as a browser resolves it."""
        url = urljoin(self.url, path) if is_origin_relative else self.url + path
        with self.translate_errors():
            options = {"timeout": REQUEST_TIMEOUT_SECONDS, "headers": self.sdk.get_auth_headers()} | options
            response = self._http.request(method, url, **options)
            if not response.is_success:
                is_json = "json" in response.headers.get("content-type", "")
                raise ApiError(status_code=response.status_code, body=response.json() if is_json else None)
            return response

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert the failures of requests, and of parsing their responses, to `StudioError`."""
        error_type = StudioError
        try:
            yield
        except ApiError as error:
            detail = _get_detail(error.body).replace(self._token, "<token>")[:300]
            problem = _describe_status(error.status_code or 0, detail)
            if "database is locked" in detail:  # SQLite's message; the server gives no code for it
                error_type = DatabaseLockedError
        except httpx.TimeoutException:
            problem = f"did not answer in time. {_RETRY_ADVICE}"
        except httpx.HTTPError as error:
            problem = f"cannot be reached ({error}). {_RETRY_ADVICE}"
        except ValueError, KeyError, TypeError:
            problem = "gave an answer that ctds cannot read. Check that LABEL_STUDIO_URL is the server's address."
        else:
            return
        raise error_type(f"Label Studio at {self.url} {problem}") from None


def _get_detail(body: object) -> str:
    return str(body.get("validation_errors") or body.get("detail", "")) if isinstance(body, dict) else ""


def _describe_status(status_code: int, detail: str) -> str:
    if status_code == 401:
        if "disabled" in detail:
            return "has legacy tokens switched off. Put a personal access token into LABEL_STUDIO_API_KEY."
        return f"did not accept the token. {_NEW_TOKEN_ADVICE}"
    if status_code >= 500 or status_code == 429:
        return f"failed with status {status_code}. {_RETRY_ADVICE}"
    if 300 <= status_code < 400 or (status_code == 404 and not detail):
        return f"answered with status {status_code}. Set LABEL_STUDIO_URL to the address that a browser shows for it."
    return f"refused a request with status {status_code}. {detail}".strip()
