"""`volume-unet`: from the views of a rotation scan to permittivity and conductivity in 3D."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from recon.networks.base import CameraNetwork
from recon.networks.features import FEATURE_COUNT, FeatureExtractor, compute_phasor
from recon.networks.unet import UNet
from recon.networks.valid_range import get_volume_shape

_DEPTH_COUNT = 16
_CHANNEL_COUNT = 16


def _find_neighbours(positions: Tensor, sample_count: int) -> tuple[Tensor, Tensor]:
    """Return the indices [..., 2] and linear weights that interpolate a centred axis at `positions`."""
    positions = positions[..., None] + (sample_count - 1) / 2
    index = positions.floor() + torch.arange(2, device=positions.device)
    clamped = index.clamp(0, sample_count - 1)
    return clamped.long(), (1 - (positions - index).abs()) * (clamped == index)


class VolumeUNet(CameraNetwork):
    """The body of `field-unet` gives each view's features at each depth, and a 3D U-Net refines their mean.

    The features are rotated into the phantom's frame. All layers work on blocks of 2 x 2 x 2 voxels.
    `solid` and `solid_widths` are the stored names of the 3D U-Net and its widths.
    """

    def __init__(
        self, coverage: dict[str, Any], widths: Sequence[int], solid_widths: Sequence[int] = (48, 64, 96)
    ) -> None:
        super().__init__(coverage)
        self.body = UNet(FEATURE_COUNT, _DEPTH_COUNT * _CHANNEL_COUNT, widths)
        self.solid = UNet(_CHANNEL_COUNT, 3 * 8, solid_widths, dimensions=3)
        self.output_shape = get_volume_shape(self.grid)

    def freeze_inherited_layers(self) -> None:
        """Freeze all but the last level of the body, which a small set of rotation scans would overfit."""
        self.body.requires_grad_(False)
        for layer in (self.body.up[-1], self.body.head):
            layer.requires_grad_(True)

    def lift_views(
        self, scattered: Tensor, extractor: FeatureExtractor, angles_deg: Tensor, view_weights: Tensor
    ) -> Tensor:
        """Sum the views' features in the phantom's frame.

        Args:
            scattered: Es/Ei [batch, view, z, x].
            extractor: The tables for one geometry, or for each of the batch * view frames.
            angles_deg: The turntable's angles [view].
            view_weights: The weights [view] of the sum.

        Returns:
            Features [batch, channel, z, y, x], the input of `refine_volume`.
        """
        height, width, _ = (n // 2 for n in self.output_shape)
        maps = self.body(extractor.compute_features(scattered.flatten(0, 1))).movedim(1, -1)
        side = maps.shape[1]
        maps = maps[:, (side - height) // 2 : (side + height) // 2]
        maps = maps.reshape(*scattered.shape[:2], height, side, _DEPTH_COUNT, _CHANNEL_COUNT)
        columns = maps.permute(1, 4, 3, 0, 2, 5).reshape(-1, len(maps) * height * _CHANNEL_COUNT).float()

        axis = torch.arange(width, device=maps.device) - (width - 1) / 2
        rotated = (axis + 1j * axis[:, None]).view(-1, 1) * compute_phasor(angles_deg.deg2rad())
        x_index, x_weight = _find_neighbours(rotated.real, side)
        y_index, y_weight = _find_neighbours(rotated.imag * _DEPTH_COUNT / width, _DEPTH_COUNT)
        view_index = torch.arange(len(view_weights), device=maps.device)[:, None, None]
        index = (view_index * _DEPTH_COUNT + y_index[..., None]) * side + x_index[..., None, :]
        weight = view_weights[:, None, None] * y_weight[..., None] * x_weight[..., None, :]
        lifted = embedding_bag(index.flatten(1), columns, mode="sum", per_sample_weights=weight.flatten(1))
        return lifted.view(width, width, len(maps), height, _CHANNEL_COUNT).permute(2, 4, 3, 0, 1)

    def refine_volume(self, lifted: Tensor) -> tuple[Tensor, Tensor]:
        """Return the contrast [batch, 2, z, y, x] over CONTRAST_SCALE, and the tumour logit [batch, z, y, x].

        The logit is meaningful only if `Weights.has_useful_tumour_score`.
        """
        blocks = self.solid(lifted.contiguous(memory_format=torch.channels_last_3d)).float()
        blocks = blocks.movedim(1, -1).unflatten(-1, (3, 2, 2, 2))
        maps = blocks.permute(0, 4, 1, 5, 2, 6, 3, 7).reshape(-1, 3, *self.output_shape)
        return maps[:, :2] / 4, maps[:, 2] - 5
