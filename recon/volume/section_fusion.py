"""The volume method `field-unet`: that network's cross-sections of every view, fused."""

from dataclasses import replace

import numpy as np
import torch

from recon.geometry import Geometry
from recon.networks.valid_range import make_volume_axes
from recon.networks.weights import Weights
from recon.planar.inference import get_cached_feature_extractor, get_cached_network
from recon.planar.method_selection import find_range_violation
from recon.resampling import make_rotation, resample_rotated
from recon.volume.network_support import build_volume, compute_view_weights
from recon.volume.result import Volume

_PLANES = np.linspace(-0.18, 0.18, 7)
"""Values of y, in nominal distances. With 16 views, every part of a breast lies between two of some view."""
_PLANE_WEIGHTS = (0.05, 0.25, 0.7, 1.0, 0.7, 0.25, 0.05)  # most training objects are centred near y = 0
_MIN_HALF_WIDTH = 0.03


def fuse_sections(
    scattered: np.ndarray, angles_deg: np.ndarray, geometry: Geometry, *, weights: Weights
) -> Volume:
    """Average the cross-sections through each voxel, weighted by the inverse of their uncertainty.

    Es/Ei does not depend on the origin of y, so a shorter distance images a plane nearer to the retina.

    Args:
        scattered: Es/Ei [view, z, x].
        angles_deg: The distinct angles of the views, ascending from 0.
        geometry: The geometry of the measurement.
        weights: A planar network that estimates its uncertainty.
    """
    view_weights = compute_view_weights(scattered, angles_deg, geometry, weights)
    return fuse_weighted_sections(scattered, angles_deg, geometry, weights, view_weights)


@torch.inference_mode()
def fuse_weighted_sections(
    scattered: np.ndarray,
    angles_deg: np.ndarray,
    geometry: Geometry,
    weights: Weights,
    view_weights: np.ndarray,
) -> Volume:
    """Run `fuse_sections` with the given `view_weights` [view], without validating the scan."""
    network, fields, planes = get_cached_network(weights), torch.from_numpy(scattered), []
    grid = network.grid
    depths_m = _PLANES * grid.distance_m
    for depth_m, plane_weight in zip(depths_m, _PLANE_WEIGHTS, strict=True):
        shifted = replace(geometry, distance_m=geometry.distance_m - depth_m)
        if find_range_violation(weights, shifted) and not find_range_violation(weights, geometry):
            planes.append(torch.zeros(len(fields), 4, *grid.shape))
            continue
        output = network(fields, get_cached_feature_extractor(shifted, grid))
        weight = plane_weight / (output.half_width + _MIN_HALF_WIDTH)
        planes.append(torch.cat([output.contrast * weight, weight], 1))
    camera_axes, volume_axes = (grid.x_m, depths_m, grid.z_m), make_volume_axes(grid)
    total = torch.stack([
        view_weight * resample_rotated(maps, camera_axes, volume_axes, make_rotation(2, angle_deg))
        for maps, angle_deg, view_weight in zip(torch.stack(planes, 3), angles_deg, view_weights, strict=True)
    ]).sum(0)  # fmt: skip
    return build_volume((total[:2] / total[2:].clamp(min=1e-9))[None], geometry, weights)
