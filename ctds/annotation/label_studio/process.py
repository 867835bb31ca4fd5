"""The private server's operating-system process."""

import time

import psutil

from ctds.annotation.label_studio.account import ServerFiles

_STOP_TIMEOUT_SECONDS = 10


def find_server_process(files: ServerFiles) -> psutil.Process | None:
    """Return the running server. Process ids are reused, so the process must also name our data directory."""
    try:
        process = psutil.Process(int(files.pid_file.read_bytes()))
        return process if {"label_studio.server", str(files.data_directory)} <= set(process.cmdline()) else None
    except FileNotFoundError, ValueError, psutil.Error:
        return None


def get_process_tree(process: psutil.Process) -> list[psutil.Process]:
    """On Windows, an environment's python.exe only launches the real interpreter."""
    return [*process.children(recursive=True), process]


def get_listening_port(process: psutil.Process) -> int | None:
    try:
        connections = [each for member in get_process_tree(process) for each in member.net_connections("tcp4")]
    except psutil.Error:
        return None
    return next((each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN), None)


def is_alive(process: psutil.Process) -> bool:
    """Linux reports a zombie once the main thread has exited, while another may still hold the port."""
    try:
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.NoSuchProcess:
        return False


def terminate_process(process: psutil.Process) -> None:
    for send_signal in (process.terminate, process.kill):
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        if is_alive(process):
            send_signal()
        while is_alive(process) and time.monotonic() < deadline:
            time.sleep(0.05)
