"""The parts of HSP-UNet (sections 4.2 to 4.4 of its paper).

Attention comes in two forms. The paper's spans the whole feature map, so it suits images of one size. The local form
sees a fixed neighbourhood, so a training crop, a tile and a whole frame give the same answer.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, groups: int = 1) -> nn.Sequential:
    """Convolution, batch norm and ReLU."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def shuffle_up(inputs: int, outputs: int) -> nn.Module:
    """Double the size with PixelShuffle."""
    return nn.Sequential(nn.Conv2d(inputs, 4 * outputs, 1), nn.PixelShuffle(2))


def bilinear_up(inputs: int, outputs: int) -> nn.Module:
    """Double the size by interpolation, as the UNet that the paper starts from does."""
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1), nn.Upsample(scale_factor=2, mode="bilinear"))


def trim(x: Tensor, like: Tensor) -> Tensor:
    """Halving rounds an odd size up, so doubling can leave one row or column too many."""
    return x[:, :, : like.shape[2], : like.shape[3]]


def across_channels(x: Tensor) -> Tensor:
    """The mean and the maximum at each pixel, from which spatial attention starts."""
    return torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)


class LocalHPA(nn.Module):
    """Grouped Hadamard-product attention whose three gates are computed from the features around each pixel."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        group = inputs // 4
        self.height_width = nn.Conv2d(group, group, 3, padding=1, groups=group)
        self.channel_height = nn.Conv2d(group, group, (3, 1), padding=(1, 0))
        self.channel_width = nn.Conv2d(group, group, (1, 3), padding=(0, 1))
        self.plain = nn.Conv2d(group, group, 3, padding=1, groups=group)
        self.merge = nn.Sequential(
            nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False), convolution(inputs, outputs, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        first, second, third, fourth = x.chunk(4, dim=1)
        groups = [
            first * self.height_width(first).sigmoid(),
            second * self.channel_height(second).sigmoid(),
            third * self.channel_width(third).sigmoid(),
            self.plain(fourth),
        ]
        merged: Tensor = self.merge(torch.cat(groups, dim=1))
        return merged


class StretchedHPA(nn.Module):
    """The paper's grouped HPA: its three gates are learned tensors, stretched to the size of the feature map."""

    def __init__(self, inputs: int, outputs: int, size: int = 8) -> None:
        super().__init__()
        group = inputs // 4
        self.height_width = nn.Parameter(torch.ones(1, group, size, size))
        self.channel_height = nn.Parameter(torch.ones(1, group, size, 1))
        self.channel_width = nn.Parameter(torch.ones(1, group, 1, size))
        self.plain = nn.Sequential(nn.Conv2d(group, group, 3, padding=1, groups=group), nn.Conv2d(group, group, 1))
        self.merge = nn.Sequential(
            nn.GroupNorm(1, inputs),
            nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False),
            convolution(inputs, outputs, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        *gated, fourth = x.chunk(4, dim=1)
        gates = self.height_width, self.channel_height, self.channel_width
        groups = [
            group * F.interpolate(gate, x.shape[2:], mode="bilinear", align_corners=True)
            for group, gate in zip(gated, gates, strict=True)
        ]
        merged: Tensor = self.merge(torch.cat([*groups, self.plain(fourth)], dim=1))
        return merged


class SCA(nn.Module):
    """Spatial attention, then coordinate attention that pools along rows and columns.

    `window` is the odd length that is pooled. None pools whole rows and columns, as the paper does.
    """

    def __init__(self, channels: int, window: int | None = 5) -> None:
        super().__init__()
        hidden = max(8, channels // 8)
        self.window = window
        self.spatial = nn.Conv2d(2, 1, 3, padding=1)
        self.squeeze = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(inplace=True))
        self.rows = nn.Conv2d(hidden, channels, 1)
        self.columns = nn.Conv2d(hidden, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = x * self.spatial(across_channels(x)).sigmoid()
        rows = self.rows(self.squeeze(self._pool(x, 3)))
        columns = self.columns(self.squeeze(self._pool(x, 2)))
        attended: Tensor = x * rows.sigmoid() * columns.sigmoid()
        return attended

    def _pool(self, x: Tensor, axis: int) -> Tensor:
        if self.window is None:
            return x.mean(axis, keepdim=True)
        kernel = (self.window, 1) if axis == 2 else (1, self.window)
        return F.avg_pool2d(x, kernel, 1, (kernel[0] // 2, kernel[1] // 2))
