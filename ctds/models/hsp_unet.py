"""HSP-UNet: grouped HPA in the deep stages, SCA on the skips, and PixelShuffle up-sampling."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn

from ctds.models.blocks import SCA, LocalHPA, convolution, shuffle_up, trim

type Block = Callable[[int, int], nn.Module]
"""Makes a layer from its numbers of input and output channels."""

SHALLOW = 3
"""Stages of ordinary convolutions. The rest are deep."""


class HSPUNet(nn.Module):
    """Maps (N, 3, H, W) of any size to logits (N, outputs, H, W). Each stage halves the size, the first included.

    `skip` makes the attention for a skip of so many channels, from stage `first_skip` (counted from 1) down.
    For the ablations, pass `deep=convolution`, `skip=nn.Identity` or `up=bilinear_up`.
    """

    def __init__(
        self,
        outputs: int = 1,
        widths: Sequence[int] = (16, 32, 32, 32, 48, 48),
        *,
        deep: Block = LocalHPA,
        skip: Callable[[int], nn.Module] = SCA,
        first_skip: int = 3,
        up: Block = shuffle_up,
    ) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            nn.Sequential(convolution(before, width, stride=2), convolution(width, width))
            if stage < SHALLOW
            else nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), deep(before, width))
            for stage, (before, width) in enumerate(pairwise((3, *widths)))
        )
        self.skips = nn.ModuleList(
            skip(width) if stage >= first_skip else nn.Identity() for stage, width in enumerate(widths[:-1], 1)
        )
        self.ups = nn.ModuleList(up(below, width) for width, below in pairwise(widths))
        self.decoder = nn.ModuleList(
            (convolution if stage < SHALLOW else deep)(width, width) for stage, width in enumerate(widths[:-1])
        )
        self.head = up(widths[0], outputs)
        # Traces are rare, and a short run has no steps to spare on learning that.
        nn.init.constant_(self.head.get_parameter("0.bias"), -3.0)

    def forward(self, image: Tensor) -> Tensor:
        x, features = image, []
        for stage in self.encoder:
            x = stage(x)
            features.append(x)
        for level in reversed(range(len(self.decoder))):
            skip = self.skips[level](features[level])
            x = self.decoder[level](trim(self.ups[level](x), skip) + skip)
        return trim(self.head(x), image)
