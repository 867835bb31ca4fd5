"""Failures that a user can act on. Each message names the file at fault or the command that fixes it."""

from collections.abc import Iterator
from contextlib import contextmanager


class CtdsError(Exception):
    """The base of every expected failure. The CLI prints its message and exits with status 1."""


class InputError(CtdsError):
    """A file or value cannot be used."""


class OutputError(InputError):
    """An output path cannot be written, or holds a file that must be kept."""


class ProjectError(CtdsError):
    """The project is missing, damaged, or not ready for this step."""


class StudioError(CtdsError):
    """Label Studio cannot be installed, reached or understood."""


class ClusterError(CtdsError):
    """A Dask cluster cannot be reached, or cannot do the work."""


@contextmanager
def reading(name: object, advice: str = "") -> Iterator[None]:
    """Turn a failure of the file system into a refusal of the named file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}.{advice}") from error
