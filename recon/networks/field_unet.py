"""`field-unet`: from the visible field, refocused to several depths, to the section and its uncertainty."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle, softplus

from recon.networks.base import CameraNetwork, NetworkOutput
from recon.networks.features import FEATURE_COUNT, FeatureExtractor
from recon.networks.unet import UNet

_MAP_CHANNEL_COUNT = 16  # two contrasts and two half-widths, for each pixel of a 2 x 2 block
_DIAGNOSTIC_CHANNEL_COUNT = 6  # the medium logit, the depth, and a block of the gland half-width
_MIN_OBJECT_CONTRAST = 0.03


class FieldUNet(CameraNetwork):
    """A U-Net on blocks of 2 x 2 pixels, since half a wavelength samples the visible field fully.

    With `has_diagnostics` it also estimates the object's depth, detects a wrong coupling medium, and has a
    second half-width of permittivity that is trained to cover glandular tissue. Calibration then sets two
    buffers: `interval_weights` multiplies the half-widths (permittivity, conductivity, gland), and
    `logit_thresholds` is subtracted from the logits (out of distribution, wrong medium).
    """

    interval_weights: Tensor
    logit_thresholds: Tensor

    def __init__(
        self, coverage: dict[str, Any], widths: Sequence[int], has_diagnostics: bool = False
    ) -> None:
        super().__init__(coverage)
        self.has_diagnostics = has_diagnostics
        output_count = _MAP_CHANNEL_COUNT + 1 + has_diagnostics * _DIAGNOSTIC_CHANNEL_COUNT
        self.body = UNet(FEATURE_COUNT, output_count, widths)
        if has_diagnostics:
            self.register_buffer("interval_weights", torch.tensor([1.0, 1.0, 0.0]))
            self.register_buffer("logit_thresholds", torch.zeros(2))

    def predict_uncalibrated(self, scattered: Tensor, extractor: FeatureExtractor) -> NetworkOutput:
        """Return the output that training fits, whose third `half_width` channel is the gland's."""
        output = self.body(extractor.compute_features(scattered)).float()
        blocks, scalars, gland_blocks = output.tensor_split((_MAP_CHANNEL_COUNT, _MAP_CHANNEL_COUNT + 3), 1)
        maps = pixel_shuffle(torch.cat([blocks, gland_blocks], 1), 2)
        contrast, half_width, scalars = maps[:, :2] / 4, softplus(maps[:, 2:] - 2) / 4, scalars.mean((2, 3))
        if not self.has_diagnostics:
            return NetworkOutput(contrast, half_width, 4 * scalars[:, 0])
        depth_m = scalars[:, 2] * (self.grid.distance_m / 4)
        return NetworkOutput(contrast, half_width, 4 * scalars[:, 0], 4 * scalars[:, 1], depth_m)

    def forward(self, scattered: Tensor, extractor: FeatureExtractor) -> NetworkOutput:
        """Return the calibrated estimate for Es/Ei `scattered` [batch, z, x]."""
        output = self.predict_uncalibrated(scattered, extractor)
        contrast, half_width, ood_logit, medium_logit, depth_m = output
        if half_width is None or ood_logit is None or medium_logit is None or depth_m is None:
            return output
        half_width = half_width * self.interval_weights[:, None, None]
        half_width[:, 0] += half_width[:, 2]
        has_object = contrast.abs().amax((1, 2, 3)) > _MIN_OBJECT_CONTRAST
        return NetworkOutput(
            contrast,
            half_width[:, :2],
            ood_logit - self.logit_thresholds[0],
            medium_logit - self.logit_thresholds[1],
            depth_m.where(has_object, torch.nan),
        )
