"""`retrain` in a process of its own, which yields to the annotator's browser and can be ended at any moment."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

import psutil

from ctds.errors import CtdsError, ProjectError
from ctds.storage.project import Project
from ctds.training.retraining import retrain


class Retraining:
    def __init__(self, project: Project, **options: Any) -> None:
        self._output = tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")  # noqa: SIM115
        # -P keeps the working folder off the path. Ctrl-C must not arrive: `retrain` would keep a half-trained model.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", __name__, str(project.root), json.dumps(options)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def finished(self) -> bool:
        """Whether the model is stored. Raises `ProjectError` if the run has failed."""
        status = self._process.poll()
        if status:
            self._output.seek(0)
            cause = self._output.read().strip() or f"it ended with status {status}. Is there enough memory?"
            raise ProjectError(f"retraining failed: {cause}")
        return status == 0

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()


if __name__ == "__main__":
    if sys.platform == "win32":
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(5)
    try:
        with Project(sys.argv[1]) as opened:
            retrain(opened, **json.loads(sys.argv[2]))
    except (CtdsError, OSError) as error:
        sys.exit(str(error))
