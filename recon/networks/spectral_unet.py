"""`spectral-unet`: the camera paper's pair of networks, from the currents' spectrum to the contrast's."""

from typing import Any

import torch
from torch import Tensor, nn

from recon.errors import InputError
from recon.networks.base import CameraNetwork, NetworkOutput
from recon.networks.features import FeatureExtractor, build_synthesis_matrix
from recon.waves.angular_spectrum import DISCS

# (input channels, output channels, kernel size, padding), from table 2 of the paper.
_ENCODER = ((2, 32, 9, 2), (32, 64, 7, 2), (64, 128, 5, 1), (128, 256, 3, 0))
_DECODER = ((512, 128, 3, 2), (256, 64, 3, 2), (128, 32, 3, 2), (64, 1, 3, 3))
_MIN_CROP_RADIUS = 5  # the encoder removes 5 bins from each edge
_SPECTRUM_SCALE = 50.0
_CONDUCTIVITY_WEIGHT = 0.3


def _build_layer(input_count: int, output_count: int, kernel_size: int, padding: int) -> nn.Sequential:
    layers = [nn.BatchNorm2d(input_count), nn.Conv2d(input_count, output_count, kernel_size, padding=padding)]
    return nn.Sequential(*layers, *([nn.ReLU()] if output_count > 1 else []))


class _ComponentNetwork(nn.Module):
    """Predicts the real or the imaginary part. Its input has both, since moving an object mixes them."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(_build_layer(*row) for row in _ENCODER)
        self.linear = nn.Conv2d(256, 256, 1)
        self.decoder = nn.ModuleList(_build_layer(*row) for row in _DECODER)

    def forward(self, maps: Tensor) -> Tensor:
        skips = []
        for layer in self.encoder:
            maps = layer(maps)
            skips.append(maps)
        maps = self.linear(maps)
        for layer in self.decoder:
            maps = layer(torch.cat([maps, skips.pop()], 1))
        return maps[:, 0].float()


class SpectralUNet(CameraNetwork):
    """The paper's networks on a fixed scale. The paper rescales each image, losing the absolute level."""

    mask: Tensor
    synthesis: Tensor

    def __init__(self, coverage: dict[str, Any], disc: str = "half") -> None:
        super().__init__(coverage)
        if disc not in DISCS:
            raise InputError(f"disc must be one of {', '.join(DISCS)}, got {disc!r}")
        centre = self.grid.shape[0] // 4
        if centre < _MIN_CROP_RADIUS:
            raise InputError(
                f"spectral-unet needs a grid of at least 32 pixels a side, got {self.grid.shape[0]}: "
                "use field-unet"
            )
        self.real, self.imaginary = _ComponentNetwork(), _ComponentNetwork()
        radius = round(centre * DISCS[disc])
        crop_radius = max(radius, _MIN_CROP_RADIUS)
        self._crop = slice(centre - crop_radius, centre + crop_radius + 1)
        index = torch.arange(-crop_radius, crop_radius + 1)
        synthesis = build_synthesis_matrix(self.grid, 1, index.device)[:, self._crop]
        self.register_buffer("mask", index**2 + index[:, None] ** 2 <= radius**2, persistent=False)
        self.register_buffer("synthesis", synthesis, persistent=False)

    def predict_spectrum(self, scattered: Tensor, extractor: FeatureExtractor) -> Tensor:
        """Return the contrast's spectrum [batch, kz, kx] in the disc, from Es/Ei [batch, z, x]."""
        currents = extractor.compute_currents(scattered)[:, self._crop, self._crop] * self.mask
        maps = torch.view_as_real(currents).permute(0, 3, 1, 2) * _SPECTRUM_SCALE
        return torch.complex(self.real(maps), self.imaginary(maps)) * self.mask

    def to_spectrum(self, contrast: Tensor) -> Tensor:
        """Return the target of `predict_spectrum` for `contrast` [batch, 2, z, x]."""
        image = torch.complex(contrast[:, 0], -_CONDUCTIVITY_WEIGHT * contrast[:, 1])
        scale = _SPECTRUM_SCALE / len(self.synthesis) ** 2
        return self.synthesis.mH @ image @ self.synthesis.conj() * self.mask * scale

    def to_contrast(self, spectrum: Tensor) -> Tensor:
        """Return the contrast [batch, 2, z, x] of `spectrum` [batch, kz, kx]."""
        image = self.synthesis @ spectrum @ self.synthesis.T / _SPECTRUM_SCALE
        return torch.stack([image.real, -image.imag / _CONDUCTIVITY_WEIGHT], 1)

    def forward(self, scattered: Tensor, extractor: FeatureExtractor) -> NetworkOutput:
        """Return the estimate for Es/Ei `scattered` [batch, z, x]."""
        return NetworkOutput(self.to_contrast(self.predict_spectrum(scattered, extractor)))
