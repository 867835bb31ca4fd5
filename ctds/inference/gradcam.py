"""Grad-CAM (Selvaraju et al., ICCV 2017) of the trace logit, at the last layer's input, as in the HSP-UNet paper."""

from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ctds.arrays import Floats, Image
from ctds.inference.prepare import exposure, normalise, working_image
from ctds.inference.segmenter import Segmenter
from ctds.inference.tiling import tiles
from ctds.models.device import get_module_device, lock_device
from ctds.models.folding import folded
from ctds.models.registry import architecture


def grad_cam(segmenter: Segmenter, image: Image, *, enhanced: bool = False) -> Floats:
    """(H, W): the evidence for a trace, from 0 to 1 where this image has the most."""
    working = working_image(image, segmenter.spec, enhanced=enhanced)
    means = exposure(working)
    height, width = working.shape[:2]
    heat = np.zeros((height, width), np.float32)
    with lock_device(segmenter.device):
        network = folded(segmenter.network).to(segmenter.device)
        for tile in tiles(height, width, architecture(segmenter.spec.arch).tile):
            heat[tile.window] += _evidence(network, normalise(working[tile.window], means)) * tile.weights()
    heat = heat.clip(0) / heat.max(initial=1e-6)
    return cast(Floats, cv2.resize(heat, (image.shape[1], image.shape[0])))


def _evidence(network: nn.Module, pixels: Floats) -> Floats:
    """The feature maps, each weighted by the mean gradient of the trace logit."""
    seen: list[Tensor] = []
    head = cast(nn.Module, network.head)
    batch = torch.from_numpy(pixels)[None].to(get_module_device(network))
    with torch.enable_grad(), head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].requires_grad_())):
        (gradient,) = torch.autograd.grad(network(batch)[0, 0].sum(), seen)
    evidence = (gradient.mean((2, 3), keepdim=True) * seen[0].detach())[0].sum(0)
    return cast(Floats, cv2.resize(evidence.cpu().numpy(), (pixels.shape[2], pixels.shape[1])))
