"""Where networks run, and how."""

import ctypes
import logging
import os
import platform
import shutil
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch
from torch import nn

from ctds.errors import InputError

log = logging.getLogger(__name__)

DEVICE_NAMES = ("auto", "cpu", "cuda", "mps")

_MPS_LOCK = threading.RLock()
_INSTALL_ADVICE = "Install the build of torch that https://pytorch.org/get-started/locally/ gives for this computer."
_M_TOP_PAD, _M_MMAP_THRESHOLD = -2, -3  # from glibc's malloc.h


def get_requested_device() -> str:
    """Return the value of CTDS_DEVICE, one of `DEVICE_NAMES`. Raises `InputError` for any other."""
    value = os.environ.get("CTDS_DEVICE", "")
    device_name = value.strip().lower() or "auto"
    if device_name not in DEVICE_NAMES:
        raise InputError(f"CTDS_DEVICE must be one of {', '.join(DEVICE_NAMES)}, got {value!r}.")
    return device_name


def select_device(device_name: str | None = None) -> torch.device:
    """Return the device for `device_name`, which defaults to CTDS_DEVICE.

    `auto` is the first of CUDA, MPS and the CPU that works. An explicit device that does not raises `InputError`.
    """
    device_name = device_name or get_requested_device()
    if device_name == "cpu":
        return torch.device("cpu")
    for name, is_available in ("cuda", torch.cuda.is_available), ("mps", torch.backends.mps.is_available):
        if device_name in ("auto", name) and is_available():
            failure = _probe_device(torch.device(name))
            if failure is None:
                return torch.device(name)
            cause = f"torch {torch.__version__} cannot run on this computer's {name} device ({failure})"
            if device_name == name:
                raise InputError(f"{cause}. {_INSTALL_ADVICE} Or use --device cpu.")
            _warn_once(f"{cause}, so the CPU is used. {_INSTALL_ADVICE}")
    if device_name != "auto":
        backend = torch.backends.cuda if device_name == "cuda" else torch.backends.mps
        cause = "finds no such device" if backend.is_built() else "was built without it"
        raise InputError(
            f"The device {device_name} is not available: torch {torch.__version__} {cause}. "
            "Set --device or CTDS_DEVICE to auto or cpu."
        )
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        _warn_once(f"This computer seems to have an NVIDIA GPU, but this torch is for the CPU only. {_INSTALL_ADVICE}")
    return torch.device("cpu")


def _probe_device(device: torch.device) -> str | None:
    """Run a convolution on `device`, and return the first line of its error, or None.

    torch reports a card as available even when its build holds no kernels for that card.
    """
    try:
        with lock_device(device), warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 3, 3, device=device)
            nn.functional.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:  # torch.cuda raises AssertionError when it cannot initialise
        return str(error).strip().partition("\n")[0]
    return None


@cache
def _warn_once(message: str) -> None:
    log.warning(message)


def lock_device(device: torch.device) -> AbstractContextManager[object]:
    """Return a context to hold while using `device`. On MPS, which is not thread-safe, it admits one thread."""
    return _MPS_LOCK if device.type == "mps" else nullcontext()


def get_module_device(module: nn.Module) -> torch.device:
    return next(module.parameters()).device


def fast_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU that computes in bfloat16. The others emulate it, more slowly than float32."""
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Have glibc keep 64 MB of what a thread frees, for the rest of the process.

    It would hand each frame's activations back to the system, and faulting them in again takes a fifth of the time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TOP_PAD, 64 << 20)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """For the time that several threads each run a network, so that they do not all reach for every core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
