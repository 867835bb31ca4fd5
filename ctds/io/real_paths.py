"""Resolving the symbolic links in many paths."""

# For many small files, pathlib takes longer than the system calls.
# ruff: noqa: PTH114, PTH118

import os
from pathlib import Path


class PathResolver:
    """`os.path.realpath`, cached. Relative paths start from the working directory at creation."""

    def __init__(self) -> None:
        self._working_directory = Path.cwd()
        self._directories: dict[str, str] = {}
        self._files: dict[str, str] = {}

    def resolve_directory(self, directory: str | Path) -> str:
        if (key := str(directory)) not in self._directories:
            self._directories[key] = os.path.realpath(self._working_directory / key)
        return self._directories[key]

    def resolve_file(self, path: Path) -> str:
        if (key := str(path)) not in self._files:
            directory, name = os.path.split(key)
            real_path = os.path.join(self.resolve_directory(directory), name)
            self._files[key] = os.path.realpath(real_path) if os.path.islink(real_path) else real_path
        return self._files[key]

    def forget_file(self, path: Path) -> None:
        """Drop the cached result for a `path` that was deleted, since it may have been a link."""
        self._files.pop(str(path), None)
