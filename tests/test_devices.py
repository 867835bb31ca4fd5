"""Choosing the device. GPUs are simulated, so these tests run on any computer."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import numpy as np
import pytest
import torch

import ctds
from builders import run, write
from ctds.errors import InputError
from ctds.inference import engine
from ctds.inference.predictions import Predictions
from ctds.io.images import encode_png
from ctds.models import device
from ctds.models.device import select_device
from ctds.models.registry import build

KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def simulate_gpus(monkeypatch):
    def simulate(*, available=(), broken=()):
        def create_ones(*shape, device):
            if device.type in broken:
                raise RuntimeError(f"{KERNEL_ERROR}\nCompile with TORCH_USE_CUDA_DSA")
            return torch.zeros(shape)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in available)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in available)
        monkeypatch.setattr(torch, "ones", create_ones)

    monkeypatch.delenv("CTDS_DEVICE", raising=False)
    device._warn_once.cache_clear()
    return simulate


def test_the_variable_is_read_on_every_call(simulate_gpus, monkeypatch):
    simulate_gpus(available=("cuda", "mps"))
    for value, expected in ("", "cuda"), ("cpu", "cpu"), (" MPS", "mps"), ("auto", "cuda"):
        monkeypatch.setenv("CTDS_DEVICE", value)
        assert select_device().type == expected


def test_a_card_without_kernels_is_skipped_by_auto_and_rejected_when_explicit(simulate_gpus, caplog):
    simulate_gpus(available=("cuda",), broken=("cuda",))
    assert [select_device().type for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count(f"({KERNEL_ERROR}), so the CPU is used") == 1
    with pytest.raises(InputError, match="no kernel image"):
        select_device("cuda")


@pytest.mark.parametrize(("value", "message"), [("cuda", "not available"), ("mps", "not available"), ("gpu", "'gpu'")])
def test_a_bad_device_is_rejected_before_any_file_is_read(simulate_gpus, monkeypatch, tmp_path, value, message):
    simulate_gpus()
    monkeypatch.setenv("CTDS_DEVICE", value)
    assert message in run("prpd", "train", tmp_path, "--out", tmp_path / "model", status=1).output


@pytest.mark.parametrize(("tool_path", "is_warned"), [(None, False), ("nvidia-smi", True)])
def test_a_cpu_build_beside_an_nvidia_driver_is_reported(simulate_gpus, monkeypatch, caplog, tool_path, is_warned):
    simulate_gpus()
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(device.shutil, "which", lambda name: tool_path)
    select_device()
    assert ("for the CPU only" in caplog.text) == is_warned


def test_a_forward_pass_on_mps_excludes_other_threads(monkeypatch):
    mps_lock = device.lock_device(torch.device("mps"))
    monkeypatch.setattr(engine, "lock_device", lambda _: mps_lock)
    network, acquired = build("hsp-unet", 1).eval(), []

    def try_lock_from_another_thread(*_):
        with ThreadPoolExecutor(1) as pool:
            acquired.append(pool.submit(mps_lock.acquire, blocking=False).result())

    network.register_forward_hook(try_lock_from_another_thread)
    engine.Engine(network, "cpu").run(np.zeros((32, 32), np.uint8), np.ones(3, np.float32))
    assert acquired == [False]


def test_cached_masks_do_not_survive_an_upgrade(tmp_path, monkeypatch):
    image = np.random.default_rng(0).integers(0, 255, (48, 64), np.uint8)
    path = write(tmp_path / "a.png", encode_png(image))
    run("-C", tmp_path / "project", "ingest", path)
    with ctds.Project(tmp_path / "project") as project:
        (old_mask,) = Predictions(project).masks(project.images.all())
        monkeypatch.setattr(metadata, "version", lambda name: "999")
        (new_mask,) = Predictions(project).masks(project.images.all())
    assert new_mask.is_file()
    assert not old_mask.exists()


def test_a_rejected_device_option_does_not_outlive_its_command(simulate_gpus, monkeypatch, tmp_path):
    simulate_gpus()
    monkeypatch.setenv("CTDS_DEVICE", "cpu")
    assert "not available" in run("-C", tmp_path, "retrain", "--device", "mps", status=1).stderr
    assert os.environ["CTDS_DEVICE"] == "cpu"
