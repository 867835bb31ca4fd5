"""How Label Studio renames the files that it stores, in each of its export formats."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

_PREFIX = re.compile(r"(?:[0-9a-f]{8}__)?[0-9a-f]{8}-|[0-9a-f]{8}__")
"""The server puts `5f3a9c01-` before an upload's name, and its exporter `5f3a9c01__` before a download's."""
_DOWNLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}__")
_UPLOAD_DIRECTORY = re.compile(r"(?:^|/)(?:data|media)/upload/")


def get_url_path(url: str) -> str:
    """Return the file path in a task's URL. A local file is named in the query, and a cloud file before it."""
    address, _, query = url.partition("?")
    return unquote(query.removeprefix("d=") if address.endswith("/local-files/") else address)


def is_upload_path(path: str) -> bool:
    return bool(_UPLOAD_DIRECTORY.search(path))


def has_upload_names(paths: Iterable[str]) -> bool:
    """Return True if any of `paths` is an upload's. A prefix of digits alone is more likely a date."""
    for path in paths:
        prefix = _PREFIX.match(path.replace("\\", "/").rpartition("/")[2])
        if is_upload_path(path) or (prefix and re.search("[a-f]", prefix[0])):
            return True
    return False


def strip_upload_prefix(name: str) -> str:
    return name[prefix.end() :] if (prefix := _PREFIX.match(name)) else name


def sanitise_stem(stem: str) -> str:
    """Return `stem` as Django's `get_valid_filename` stores it, with dots replaced as in LabelMe's directory names."""
    return re.sub(r"[^-\w]", "", re.sub(r"[ .]", "_", _DOWNLOAD_PREFIX.sub("", stem.strip())))
