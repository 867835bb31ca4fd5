"""The floating-point precision of training."""

import torch
from torch import nn

from ctds.models.device import fast_bfloat16, get_module_device


def mixed_precision(model: nn.Module) -> torch.autocast:
    """Return a context that computes in bfloat16 where that is faster on the device of `model`."""
    # In torch 2.13, the backward pass of a dilated depthwise convolution in bfloat16 crashes the process.
    is_dilated = any(isinstance(layer, nn.Conv2d) and max(layer.dilation) > 1 for layer in model.modules())
    is_enabled = fast_bfloat16(get_module_device(model)) and not is_dilated
    return torch.autocast("cpu", torch.bfloat16, enabled=is_enabled, cache_enabled=False)
