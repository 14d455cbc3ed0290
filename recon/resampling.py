"""Resampling of maps between grids."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Axes = Sequence[np.ndarray]


def compute_overlap_weights(
    target_m: np.ndarray, target_pitch_m: float, source_m: np.ndarray, source_pitch_m: float
) -> np.ndarray:
    """Return the fraction of each target pixel that each source pixel covers, as [target, source].

    Args:
        target_m: The centres of the target pixels along one axis.
        target_pitch_m: Their width.
        source_m: The centres of the source pixels.
        source_pitch_m: Their width.
    """
    overlap_m = (target_pitch_m + source_pitch_m) / 2 - abs(target_m[:, None] - source_m)
    return overlap_m.clip(0, min(target_pitch_m, source_pitch_m)) / target_pitch_m


def resample_rotated(maps: Tensor, source_axes: Axes, target_axes: Axes, rotation: np.ndarray) -> Tensor:
    """Interpolate maps trilinearly at the rotated points of a grid. They are zero outside their axes.

    Args:
        maps: Real or complex [map, z, y, x].
        source_axes: Their evenly spaced (x, y, z).
        target_axes: The (x, y, z) of the result.
        rotation: The matrix [3, 3] that takes a target point (x, y, z) to the source's frame.
    """
    import torch

    if maps.is_complex():
        parts = resample_rotated(torch.cat([maps.real, maps.imag]), source_axes, target_axes, rotation)
        return torch.complex(*parts.chunk(2))
    x, y, z = (torch.from_numpy(axis).to(maps) for axis in target_axes)
    positions = [
        (a * x + b * y[:, None] - axis[0] + c * z[:, None, None]) * (2 / (axis[-1] - axis[0])) - 1
        for (a, b, c), axis in zip(rotation.tolist(), source_axes, strict=True)
    ]
    grid = torch.stack(positions, -1)
    return torch.nn.functional.grid_sample(maps[None], grid[None], align_corners=True)[0]


def make_rotation(axis: int, angle_deg: float) -> np.ndarray:
    """Return the matrix [3, 3] of a right-handed rotation about x, y or z, for `axis` 0, 1 or 2."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    return np.roll([[1, 0, 0], [0, cos, -sin], [0, sin, cos]], axis, axis=(0, 1))
