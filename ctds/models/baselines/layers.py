"""Layers that several baselines share."""

from torch import Tensor, nn
from torch.nn import functional as F

from ctds.models.blocks import convolution, trim


def two_convolutions(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs), convolution(outputs, outputs))


def depthwise(channels: int, kernel: int = 3, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, kernel, padding=dilation * (kernel // 2), dilation=dilation, groups=channels)


def halve() -> nn.Module:
    """Max pooling that rounds an odd size up, so that any image passes."""
    return nn.MaxPool2d(2, ceil_mode=True)


def double(x: Tensor, like: Tensor) -> Tensor:
    """Bilinear up-sampling to the level of `like`."""
    return trim(F.interpolate(x, scale_factor=2.0, mode="bilinear"), like)


def descend(encoder: nn.ModuleList, x: Tensor) -> list[Tensor]:
    """The output of each stage, from shallow to deep."""
    features = []
    for stage in encoder:
        x = stage(x)
        features.append(x)
    return features


class ChannelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
