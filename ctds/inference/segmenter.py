"""A raw image in, probabilities at its full size out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, cast

import cv2
import numpy as np
import torch
from torch import nn

from ctds.arrays import Floats, Image, Mask
from ctds.inference.decide import decide
from ctds.inference.engine import Engine, Output
from ctds.inference.prepare import SPEC_FILE, SegmenterSpec, exposure, read_spec, working_image
from ctds.inference.tiling import tiles
from ctds.io import atomic
from ctds.models.device import get_requested_device
from ctds.models.registry import architecture, build
from ctds.models.weights import load_weights, save_weights

WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True, slots=True)
class Prediction:
    probability: Floats
    """(H, W), that the pixel is trace."""
    classes: Mask
    """(H, W), the most likely class if it is, counted from 1."""
    spec: SegmenterSpec
    embedding: Floats | None = None
    """(D,), the image as the deep stages see it. Present when asked for."""

    def mask(self) -> Mask:
        """Class indices, by the segmenter's threshold and its rule for components."""
        return self.classes * decide(self.probability, self.spec.threshold, self.spec.min_peak, self.spec.min_area)


class Segmenter:
    """A network with its settings. It predicts with the weights that the network had when this was made.

    Any number of threads may predict at once; they are fastest within `ctds.models.device.one_thread_each`.
    """

    def __init__(self, spec: SegmenterSpec, network: nn.Module, device_name: str | None = None) -> None:
        self.spec = spec
        self.network = network
        self._device_name = device_name or get_requested_device()
        self._engine = Engine(network, self._device_name)
        self.device = self._engine.device
        self._side = architecture(spec.arch).tile

    def __reduce__(self) -> tuple[type[Self], tuple[SegmenterSpec, nn.Module, str]]:
        """A cluster's worker builds the engine that suits its own processor, on the device that was requested."""
        return type(self), (self.spec, self.network, self._device_name)

    def save(self, folder: Path) -> None:
        save_weights(self.network, folder / WEIGHTS_FILE)
        atomic.write_bytes(folder / SPEC_FILE, self.spec.model_dump_json(indent=2).encode(), durable=True)

    @classmethod
    def load(cls, folder: Path) -> Self:
        spec = read_spec(folder)
        network = build(spec.arch, len(spec.classes))
        load_weights(network, folder / WEIGHTS_FILE)
        return cls(spec, network.eval())

    def predict(self, image: Image, *, enhanced: bool = False, flip: bool = False, embed: bool = False) -> Prediction:
        """Segment an image as it was decoded. `enhanced` says that its file already went through AHE.

        `flip` gives a second opinion: the network sees the image flipped both ways, and its answer is flipped back.
        `embed` also pools an embedding from the same pass.
        """
        working = working_image(image, self.spec, enhanced=enhanced)
        output = self._run(cast(Image, cv2.flip(working, -1)) if flip else working, embed)
        logit, classes = output.logit, output.classes
        if flip:
            logit, classes = cast(Floats, cv2.flip(logit, -1)), cast(Mask, cv2.flip(classes, -1))
        if logit.shape != image.shape[:2]:
            size = image.shape[1], image.shape[0]
            logit = cast(Floats, cv2.resize(logit, size, interpolation=cv2.INTER_LINEAR))
            classes = cast(Mask, cv2.resize(classes, size, interpolation=cv2.INTER_NEAREST_EXACT))
        probability = torch.from_numpy(logit).sigmoid_().numpy()
        return Prediction(probability, classes, self.spec, None if output.pooled is None else output.pooled.ravel())

    def _run(self, working: Image, embed: bool) -> Output:
        height, width = working.shape[:2]
        means = exposure(working)
        if height * width <= self._side**2:
            return self._engine.run(working, means, embed=embed)
        logit, classes = np.zeros((height, width), np.float32), np.ones((height, width), np.uint8)
        pooled, shares = [], []
        for tile in tiles(height, width, self._side):
            part, weights = self._engine.run(working[tile.window], means, embed=embed), tile.weights()
            logit[tile.window] += part.logit * weights
            # At most four tiles meet at a pixel, so one of them has a quarter of it.
            np.copyto(classes[tile.window], part.classes, where=weights >= 0.25)
            if part.pooled is not None:
                pooled.append(part.pooled)
                shares.append(weights.sum() / logit.size)
        if not embed:
            return Output(logit, classes, None)
        averages, maxima = np.stack(pooled, axis=1)
        return Output(logit, classes, np.stack([np.array(shares, np.float32) @ averages, maxima.max(axis=0)]))
