"""A network's weights on disk, as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import nn

from ctds.errors import InputError
from ctds.io import atomic


def save_weights(module: nn.Module, path: Path, metadata: Mapping[str, str] | None = None) -> None:
    """Write the file whole. The same weights give the same bytes, on whichever device they lie."""
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in module.state_dict().items()}
    atomic.write_bytes(path, safetensors.torch.save(tensors, dict(metadata) if metadata else None), durable=True)


def read_metadata(path: Path) -> dict[str, str]:
    """What `save_weights` stored beside the weights."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return dict(file.metadata() or {})
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is not a readable model file: {error}") from error


def load_weights(module: nn.Module, path: Path) -> None:
    """Fill `module` from the file."""
    try:
        tensors = safetensors.torch.load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path} is not a readable model file: {error}") from error
    try:
        module.load_state_dict(tensors)
    except RuntimeError as error:
        raise InputError(f"{path} holds the weights of another architecture.") from error
