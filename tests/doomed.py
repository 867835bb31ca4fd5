"""The steps of a project's life, and a process that meets a fault at its nth write."""

import errno
import itertools
import multiprocessing
import os
import signal
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import builders
import ctds

STEPS = ("ingest", "prelabel", "pull", "split", "retrain", "export", "backup")
DISK_FULL = 28
"""The exit status of a step that stopped on a full disk with an error that the CLI explains."""

_CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir"}

if "forkserver" in multiprocessing.get_all_start_methods():
    PROCESSES = multiprocessing.get_context("forkserver")
    # Importing these anew would be most of the cost of each kill.
    _MODULES = [
        "ctds.training.segmentation",
        "ctds.inference.scoring",
        "ctds.imaging.augment",
        "ctds.synthetic.specimens",
        "ctds_cli.main",
        "torch._dynamo",
        "filelock",
        "pytest",
    ]
    PROCESSES.set_forkserver_preload([*_MODULES, *(getattr(ctds, step).__module__ for step in STEPS)])
else:
    PROCESSES = multiprocessing.get_context("spawn")


def run(step, folder, sources):
    """Do a step in the project `folder`. Its output goes there too."""
    oracle = builders.oracle(sources)
    with ctds.init(folder) as project:
        match step:
            case "ingest":
                ctds.ingest(project, sources / "photos", labels=sources / "first masks", group_by="dir")
            case "prelabel":
                ctds.prelabel(project, 6, annotator=oracle)
            case "pull":
                ctds.pull(project, oracle)
            case "split":
                ctds.split(project, oracle)
            case "retrain":
                ctds.retrain(project, steps=2)
            case "export":
                ctds.export(project, folder / "export")
            case "backup":
                ctds.backup(project, folder / "backup.zip")


def run_apart(step, folder, sources, fault=None, moment=0):
    """Do a step in a process of its own. Returns its exit status, and how many writes it began."""
    writes = PROCESSES.RawValue("i", 0)
    process = PROCESSES.Process(target=_suffer, args=(step, folder, sources, fault, moment, writes))
    process.start()
    process.join(120)
    process.kill()
    return process.exitcode, writes.value


def _suffer(step, folder, sources, fault, moment, writes):
    """A write is a statement that changes the catalogue, or the making, renaming or deleting of a file or folder."""
    counter = itertools.count(1)

    def write(opened=None):
        writes.value = number = next(counter)
        if fault == "kill" and number == moment:
            if opened:  # the worst moment for a file: made or emptied, and not yet written
                with suppress(OSError):
                    os.open(*opened)
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def on_event(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (opens or event in _CHANGES) and str(folder) in str(arguments[0]):
            if event == "os.mkdir" and Path(arguments[0]).exists():
                return
            write(arguments[::2] if opens else None)
            if fault == "full" and writes.value >= moment and opens and not str(arguments[0]).endswith(".lock"):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def connect(*arguments, real=sqlite3.connect, **settings):
        connection = real(*arguments, **settings)
        connection.set_trace_callback(lambda sql: sql.startswith(("SELECT", "PRAGMA")) or write())
        return connection

    sqlite3.connect = connect
    sys.addaudithook(on_event)
    try:
        run(step, folder, sources)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        sys.exit(DISK_FULL)
