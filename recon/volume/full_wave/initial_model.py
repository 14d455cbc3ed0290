"""The start of a fit: an estimate of the permittivity, segmented into skin, fat and a gland."""

from functools import partial

import numpy as np
import torch
from scipy import ndimage

from recon.errors import InputError
from recon.geometry import Geometry
from recon.media import get_material
from recon.tensors import upload_array
from recon.volume.full_wave.model import CORE_DEPTH_M, SKIN, Axes, BreastModel, Scalars
from recon.volume.full_wave.support_rod import split_rod

_MATERIALS = ("skin-wet", "fat-median", "gland-median", "tumour-median")
_SKIN_M, _UNSEEN_SKIN_M = 2.3e-3, 1.3e-3
_WALL_M, _WALL_BLUR_M = 1.5e-3, 1.0e-3
_OUTLINE_LEVEL = 0.72  # of the coupling medium's permittivity
_MARGIN_M = 3e-3
_CHEST_DEPTH_M = 7e-3
_MIN_VOLUME_M3 = 1e-6


def compute_depth(mask: np.ndarray, spacing_m: float) -> np.ndarray:
    """Return the signed distance inside `mask`, in metres."""
    if not mask.any():
        return np.full(mask.shape, -8e-3)
    inside, outside = (ndimage.distance_transform_edt(side) for side in (mask, ~mask))
    return np.where(mask, inside - 0.5, 0.5 - outside) * spacing_m


def select_largest(mask: np.ndarray) -> np.ndarray:
    """Return the largest connected part of `mask`, with the holes in each horizontal slice filled."""
    labels, count = ndimage.label(mask)
    if count:
        mask = labels == np.bincount(labels.ravel())[1:].argmax() + 1
    return ndimage.binary_fill_holes(mask, ndimage.generate_binary_structure(2, 1)[None])


def get_initial_tissues(geometry: Geometry) -> np.ndarray:
    """Return the typical values [tissue, (permittivity, conductivity)] of skin, fat, gland and tumour."""
    media = [get_material(name).evaluate(geometry.frequency_hz) for name in _MATERIALS]
    return np.array([(medium.permittivity, medium.conductivity) for medium in media])


def build_initial_model(
    permittivity: np.ndarray, axes_m: Axes, geometry: Geometry, device: torch.device
) -> BreastModel:
    """Segment an estimate of the `permittivity` [z, y, x] on `axes_m` (x, y, z) into a model.

    Raises:
        InputError: The estimate shows no object of lower permittivity than the coupling medium.
    """
    spacing_m = float(axes_m[0][1] - axes_m[0][0]) / 2
    permittivity = ndimage.zoom(permittivity, 2, order=1, grid_mode=True, mode="nearest")
    axes_m = [(axis[:, None] + np.array([-0.5, 0.5]) * spacing_m).ravel() for axis in axes_m]
    permittivity, rods_m = split_rod(permittivity, axes_m, geometry.medium.permittivity)
    outline = select_largest(permittivity < _OUTLINE_LEVEL * geometry.medium.permittivity)
    if outline.sum() * spacing_m**3 < _MIN_VOLUME_M3:
        raise InputError(
            "full-wave found no object of 1 cm3 or more with a permittivity below the coupling medium's"
        )
    spans = [axis[outline.any(others)] for axis, others in zip(axes_m, ((0, 1), (0, 2), (1, 2)), strict=True)]
    low_m, high_m = (np.array([span[end] for span in spans]) for end in (0, -1))

    tissues = get_initial_tissues(geometry)
    # Skin that resembles the coupling medium lies partly outside the segmented outline.
    unseen_m = _UNSEEN_SKIN_M * (tissues[0, 0] > _OUTLINE_LEVEL * geometry.medium.permittivity)

    # An object that is still wide just below its top ends in a plane, and its surfaces continue through that.
    areas, chest_m = outline.sum((1, 2)), high_m[2] + 2 * _MARGIN_M
    below = max(np.searchsorted(axes_m[2], high_m[2] - _CHEST_DEPTH_M - 3 * unseen_m), 0)
    if areas[below] > 0.6 * areas.max():
        chest_m = axes_m[2][0] + spacing_m * (
            below + 0.5 + (areas[below + 1 :] / areas[below]).clip(max=1).sum()
        )
        outline[below:], permittivity[below:] = outline[below], permittivity[below]
    depth_m, margin_m = compute_depth(outline, spacing_m) + unseen_m, _MARGIN_M + unseen_m
    skin_m = _SKIN_M
    if len(rods_m):  # a laboratory phantom
        plastic = get_material("plastic").evaluate(geometry.frequency_hz)
        tissues[SKIN], skin_m = (plastic.permittivity, plastic.conductivity), _WALL_M
        depth_m -= unseen_m + _WALL_BLUR_M
        chest_m -= _WALL_BLUR_M

    core = permittivity[depth_m >= min(CORE_DEPTH_M + unseen_m, depth_m.max())]
    # The blur of the outline must not pass for gland.
    gland = permittivity[depth_m >= 0.4 * depth_m.max()].max()
    tissues[2] *= gland / tissues[2, 0]
    is_gland = (depth_m > CORE_DEPTH_M + 3 * unseen_m) & (permittivity > (np.quantile(core, 0.1) + gland) / 2)
    depths_m = {"outline": depth_m, "gland": compute_depth(select_largest(is_gland), spacing_m)}
    upload = partial(upload_array, device=device)
    return BreastModel(
        axes_m,
        {name: upload(depth) for name, depth in depths_m.items()},
        (low_m - margin_m, high_m + margin_m),
        Scalars(upload(chest_m), upload(skin_m), upload(tissues), upload(rods_m), upload(np.zeros((0, 4)))),
        float(np.sqrt(core).mean()),
    )
