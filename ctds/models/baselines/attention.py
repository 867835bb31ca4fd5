"""The three kinds of attention that the paper's Table 2 tries on the skips, in place of SCA."""

import math

from torch import Tensor, nn

from ctds.models.blocks import across_channels

REDUCTION = 4
"""Their papers use 16, which would leave these narrow skips one hidden unit or none."""


def _excitation(channels: int) -> nn.Module:
    hidden = channels // REDUCTION
    return nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))


class SE(nn.Module):
    """Squeeze and excitation (Hu, Shen and Sun, CVPR 2018)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.excite = _excitation(channels)

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.excite(x.mean((2, 3), keepdim=True))
        return x * gate.sigmoid()


class CBAM(nn.Module):
    """Channel attention, then spatial attention (Woo, Park, Lee and Kweon, ECCV 2018)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.excite = _excitation(channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        x = x * (self.excite(x.mean((2, 3), keepdim=True)) + self.excite(x.amax((2, 3), keepdim=True))).sigmoid()
        attended: Tensor = self.spatial(across_channels(x)).sigmoid() * x
        return attended


class ECA(nn.Module):
    """Efficient channel attention: a convolution along the pooled channels (Wang et al., CVPR 2020)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + 1) / 2) | 1
        self.mix = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        gate: Tensor = self.mix(x.mean((2, 3))[:, None])
        return x * gate[:, 0, :, None, None].sigmoid()
