"""MALUNet (Ruan, Xiang, Xie, Liu and Fu, BIBM 2022)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ctds.models.baselines import six_stages
from ctds.models.baselines.layers import depthwise, descend, double
from ctds.models.baselines.six_stages import WIDTHS
from ctds.models.blocks import across_channels


def _separable(inputs: int, outputs: int, kernel: int = 3) -> nn.Module:
    return nn.Sequential(depthwise(inputs, kernel), nn.GroupNorm(4, inputs), nn.Conv2d(inputs, outputs, 1))


class DilatedGatedAttention(nn.Module):
    """DGA: four groups of channels at four dilations, then a gate that suppresses what does not matter."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(depthwise(inputs // 4, dilation=dilation) for dilation in (1, 2, 5, 7))
        self.mix = nn.Sequential(nn.GroupNorm(4, inputs), nn.Conv2d(inputs, inputs, 1), nn.GELU())
        self.gate = nn.Sequential(_separable(inputs, inputs), nn.Sigmoid())
        self.value = nn.Sequential(_separable(inputs, inputs, 5), nn.GELU())
        self.out = nn.Sequential(_separable(inputs, outputs), nn.GELU())
        self.shortcut = nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.mix(torch.cat([layer(group) for layer, group in zip(self.dilated, x.chunk(4, 1), strict=True)], 1))
        result: Tensor = self.out(self.gate(x) * self.value(x)) + self.shortcut(x)
        return result


class InvertedExternalAttention(nn.Module):
    """IEA: each pixel attends to a learned memory that is four times as wide as its channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.keys = nn.Sequential(nn.Conv2d(channels, channels, 1), nn.Conv2d(channels, 4 * channels, 1, bias=False))
        self.values = nn.Sequential(
            nn.Conv2d(4 * channels, channels, 1, bias=False),
            nn.Conv2d(channels, channels, 1, bias=False),
            nn.GroupNorm(4, channels),
        )

    def forward(self, x: Tensor) -> Tensor:
        scores = self.keys(x)
        attention = F.normalize(scores.flatten(2).softmax(2), p=1, dim=1)
        return F.gelu(x + self.values(attention.reshape_as(scores)))


class Bridge(nn.Module):
    """SAB then CAB on the skips. All stages share the spatial attention, and inform each other's channel attention."""

    def __init__(self) -> None:
        super().__init__()
        self.spatial = nn.Conv2d(2, 1, 7, padding=9, dilation=3)
        self.local = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.overall = nn.Linear(sum(WIDTHS[:-1]), sum(WIDTHS[:-1]))

    def forward(self, skips: list[Tensor]) -> list[Tensor]:
        attended = [x * self.spatial(across_channels(x)).sigmoid() for x in skips]
        skips = [x + extra for x, extra in zip(skips, attended, strict=True)]
        pooled = torch.cat([x.mean((2, 3)) for x in skips], dim=1)
        gates = self.overall(self.local(pooled[:, None])[:, 0]).sigmoid()[:, :, None, None].split(WIDTHS[:-1], dim=1)
        return [x * gate + extra for x, gate, extra in zip(skips, gates, attended, strict=True)]


class MALUNet(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.encoder = six_stages.encoder(
            lambda before, after: nn.Sequential(InvertedExternalAttention(before), DilatedGatedAttention(before, after))
        )
        self.bridge = Bridge()
        self.decoder = six_stages.decoder(
            lambda before, after: nn.Sequential(DilatedGatedAttention(before, after), InvertedExternalAttention(after))
        )
        self.head = nn.Conv2d(WIDTHS[0], outputs, 1)

    def forward(self, image: Tensor) -> Tensor:
        *skips, x = descend(self.encoder, image)
        for level, skip in reversed(list(enumerate(self.bridge(skips)))):
            x = self.decoder[level](x)
            x = F.gelu(x if level == len(skips) - 1 else double(x, skip)) + skip
        return double(self.head(x), image)
