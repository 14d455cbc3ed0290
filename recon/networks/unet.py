"""The U-Net of every network that works in image space."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


def build_convolutions(*channel_counts: int, dimensions: int = 2) -> nn.Sequential:
    """Return padded convolutions of size 3 through `channel_counts`, each with batch norm and ReLU."""
    convolution, norm = {2: (nn.Conv2d, nn.BatchNorm2d), 3: (nn.Conv3d, nn.BatchNorm3d)}[dimensions]
    layers: list[nn.Module] = []
    for before, after in pairwise(channel_counts):
        layers += [convolution(before, after, 3, padding=1, bias=False), norm(after), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """Two convolutions per level, max pooling in the encoder, and skip connections to the decoder.

    `widths` is the channel count of each level. Each side of the input must be a multiple of
    2 ** (len(widths) - 1).
    """

    def __init__(
        self, input_count: int, output_count: int, widths: Sequence[int], dimensions: int = 2
    ) -> None:
        super().__init__()
        pointwise = {2: nn.Conv2d, 3: nn.Conv3d}[dimensions]
        self.pool = {2: nn.MaxPool2d, 3: nn.MaxPool3d}[dimensions](2)
        self.down = nn.ModuleList(
            build_convolutions(before, after, after, dimensions=dimensions)
            for before, after in pairwise([input_count, *widths])
        )
        decoder_widths = list(pairwise(reversed(widths)))
        self.narrow = nn.ModuleList(pointwise(before, after, 1) for before, after in decoder_widths)
        self.up = nn.ModuleList(
            build_convolutions(2 * after, after, after, dimensions=dimensions) for _, after in decoder_widths
        )
        self.head = pointwise(widths[0], output_count, 1)

    def forward(self, maps: Tensor) -> Tensor:
        """Map [batch, input_count, ...] to [batch, output_count, ...]."""
        skips: list[Tensor] = []
        for level in self.down:
            maps = level(self.pool(maps) if skips else maps)
            skips.append(maps)
        for narrow, level, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            maps = level(torch.cat([skip, nn.functional.interpolate(narrow(maps), scale_factor=2)], 1))
        return self.head(maps)
