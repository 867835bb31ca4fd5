"""A network on the fastest path that this machine has."""

import threading
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from ctds.arrays import Floats, Image, Mask
from ctds.inference.prepare import normalise
from ctds.models.device import fast_bfloat16, keep_freed_memory, lock_device, select_device
from ctds.models.folding import channels_last

POOLED_STAGES = 3
_SAME_WIDTH = {torch.float32: torch.float32, torch.bfloat16: torch.int16}  # numpy has no bfloat16


@dataclass(frozen=True, slots=True)
class Output:
    logit: Floats
    """(H, W), of trace against background."""
    classes: Mask
    """(H, W), the most likely class, counted from 1."""
    pooled: Floats | None
    """(2, D): the mean and the maximum of each channel of the encoder's deepest stages."""


class Engine:
    """Holds its own copy of the weights. Any number of threads may call it at once; on MPS they take turns."""

    def __init__(self, network: nn.Module, device_name: str | None = None) -> None:
        keep_freed_memory()
        self.device = select_device(device_name)
        self._dtype = torch.bfloat16 if fast_bfloat16(self.device) else torch.float32
        with lock_device(self.device):
            self._network = channels_last(network).to(self.device, self._dtype)
        # The hook closes over this alone, so that dropping the engine frees its weights at once.
        call = self._call = threading.local()

        def pool(_stage: nn.Module, _inputs: object, features: Tensor) -> None:
            if call.pooled is not None:
                features = features[0].float()
                call.pooled.append(torch.stack([features.mean((1, 2)), features.amax((1, 2))]))

        for stage in cast(nn.ModuleList, self._network.encoder)[-POOLED_STAGES:]:
            stage.register_forward_hook(pool)

    @torch.inference_mode()
    def run(self, image: Image, means: Floats, *, embed: bool = False) -> Output:
        """One pass over a working image, or a tile of one whose colours have these `means`."""
        self._call.pooled = [] if embed else None
        inputs = _normalised(image, means, self._dtype)
        with lock_device(self.device):
            logits = self._network(inputs.to(self.device))[0]
            logits = logits.to("cpu", torch.float32, memory_format=torch.contiguous_format)
            pooled = torch.cat(self._call.pooled, dim=1).cpu().numpy() if embed else None
            self._call.pooled = None  # frees its device tensors under the lock
        trace, *classes = logits.numpy()
        return Output(trace, _most_likely(classes) if classes else np.ones(trace.shape, np.uint8), pooled)


def _normalised(image: Image, means: Floats, dtype: torch.dtype) -> Tensor:
    """`normalise`, straight to the network's type and channels-last order, by looking each level up in a table."""
    levels = normalise(np.arange(256, dtype=np.uint8)[None], means).transpose(1, 2, 0)
    table = torch.from_numpy(levels).contiguous().to(dtype).view(_SAME_WIDTH[dtype]).numpy()
    colour = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    return torch.from_numpy(cv2.LUT(colour, table)).view(dtype)[None].permute(0, 3, 1, 2)


def _most_likely(logits: list[Floats]) -> Mask:
    """Plane by plane, since an argmax across a few planes is ten times slower."""
    best, classes = logits[0], np.ones(logits[0].shape, np.uint8)
    for index, logit in enumerate(logits[1:], 2):
        np.maximum(classes, (logit > best) * np.uint8(index), out=classes)
        np.maximum(best, logit, out=best)
    return classes
