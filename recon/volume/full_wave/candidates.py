"""Propose spheres of tumour to a fit: at the peaks of its residual, and in place of a bulb of its gland."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from recon.media import Medium
from recon.peaks import find_peaks, get_positions
from recon.volume.full_wave.fit import Fit
from recon.volume.full_wave.model import FAT, TUMOUR, BreastModel, ModelSampler
from recon.volume.full_wave.sensitivity import split_rows
from recon.volume.full_wave.sphere_response import compute_polarisabilities, sample_with_curl

_MIN_SKIN_DISTANCE_M = 3e-3
_MIN_GLAND_DISTANCE_M = 1e-3
_BULB_WIDTHS_M = (3e-3, 8e-3)
_MIN_BULB_CONTRAST = 0.45
_BULB_RADIUS_M, _CARVE_RADIUS_M = 6.5e-3, 13e-3
_PEAK_CELLS = 5
_CANDIDATE_COUNT = 2
_MIN_RELATIVE_SCORE = 0.3
_CLEAR_SCORE = 50.0  # for each view; healthy tuning breasts stayed below 38
_TEMPLATE_RADII_M = (4.5e-3, 6e-3, 7.25e-3, 8.5e-3)
_COLLAPSED_RADIUS_M = 3e-3
_MIN_SEPARATION_M = 12e-3


def _compute_scores(fit: Fit) -> np.ndarray:
    """Return [template, z, y, x]: the fall of the objective that a sphere in each cell of fat would give.

    Only the part of its field that no change of the model's parameters can imitate counts, or the gland's
    edge would always win.
    """
    solution, grid, geometry = fit.solution, fit.operator.grid, fit.operator.geometry
    axes_m = grid.compute_axes()
    surfaces = ModelSampler(solution.model, axes_m).compute_surfaces(solution.parameters)
    scalars = solution.model.compute_scalars(solution.parameters)
    is_fat = surfaces["outline"] > scalars.skin_m + _MIN_SKIN_DISTANCE_M
    is_fat &= surfaces["gland"] < -_MIN_GLAND_DISTANCE_M
    is_fat[torch.from_numpy(axes_m[2] > float(scalars.chest_m) - _MIN_SKIN_DISTANCE_M)] = False
    is_fat = torch.nn.functional.pad(is_fat[1:-1, 1:-1, 1:-1], (1,) * 6)

    sample = partial(sample_with_curl, mask=is_fat, step_m=grid.step_m)
    reactions = fit.sensitivity.compute_reactions(solution.fields, sample)
    correlations = (sample(solution.adjoint_fields) * sample(solution.fields)).sum((0, 2))
    variance = fit.estimate_variance()
    linearisation = fit.linearisation
    gradient = (solution.power_gradient / variance + solution.parameters)[linearisation.is_active, None]
    whitened = torch.linalg.solve_triangular(
        linearisation.factorise_hessian(variance).float(),
        torch.cat([gradient, linearisation.jacobian.T * (2 / variance)], 1),
        upper=False,
    )
    fat_k, tumour_k = (
        replace(geometry, medium=Medium(max(value, 1), loss)).wavenumber
        for value, loss in scalars.tissues[[FAT, TUMOUR]].tolist()
    )
    scale = np.array([fat_k**2, 1]) / geometry.wavenumber**2 / grid.step_m**3
    scores = torch.zeros(len(_TEMPLATE_RADII_M), *is_fat.shape, device=is_fat.device)
    for score, radius_m in zip(scores, _TEMPLATE_RADII_M, strict=True):
        weights = correlations.new_tensor(compute_polarisabilities(radius_m, tumour_k, fat_k) * scale)
        signatures = split_rows(weights @ reactions)
        total = signatures.square().sum(0) * (2 / variance)
        imitated = whitened[:, 1:] @ signatures
        information = (total - imitated.square().sum(0)).maximum(1e-3 * total)
        slope = whitened[:, 0] @ imitated - (weights @ correlations).real / variance
        amplitude = (slope / information).clamp(0, 1)
        score[is_fat] = amplitude * (slope - amplitude * information / 2)
    return scores.cpu().numpy()


def insert_spheres(
    fit: Fit, added_m: list[list[float]], start: tuple[BreastModel, Tensor] | None = None
) -> None:
    """Restart `fit` without its collapsed spheres, and with each new (x, y, z, radius) of `added_m`.

    `start` is a model and parameters to use instead of the present ones.
    """
    model, parameters = start or (fit.solution.model, fit.solution.parameters)
    present_m = model.compute_scalars(parameters).inclusions_m.tolist()
    spheres_m = [sphere for sphere in present_m if sphere[3] > _COLLAPSED_RADIUS_M]
    for sphere in added_m:
        if all(math.dist(sphere[:3], other[:3]) > _MIN_SEPARATION_M for other in spheres_m):
            spheres_m.append(sphere)
    inclusions_m = parameters.new_tensor(spheres_m).view(-1, 4)
    fit.restart(*model.replace_inclusions(parameters, inclusions_m), fit.solution.fields)


def replace_bulb(fit: Fit) -> bool:
    """Restart `fit` with a sphere instead of the gland's roundest protrusion; return whether it has one.

    A fit without spheres grows such a protrusion to imitate a tumour near the gland.
    """
    model, parameters = fit.solution.model, fit.solution.parameters
    surfaces = ModelSampler(model, model.axes_m).compute_surfaces(parameters)
    scalars, (x, y, z) = model.compute_scalars(parameters), model.axes_m
    is_gland = ((surfaces["gland"] > 0) & (surfaces["outline"] > scalars.skin_m)).cpu().numpy()
    gland = is_gland[z < float(scalars.chest_m)].astype(np.float32)
    narrow, wide = (ndimage.gaussian_filter(gland, width_m / (x[1] - x[0])) for width_m in _BULB_WIDTHS_M)
    contrast = narrow - wide
    centre_m = get_positions(np.unravel_index(contrast.argmax(), contrast.shape), model.axes_m).tolist()
    offsets_m = np.ix_(z - centre_m[2], y - centre_m[1], x - centre_m[0])
    clearance_m = np.linalg.norm(np.broadcast_arrays(*offsets_m), axis=0) - _CARVE_RADIUS_M
    if contrast.max() < _MIN_BULB_CONTRAST or gland[clearance_m[: len(gland)] < 0].sum() > gland.sum() / 2:
        return False
    depth_m = surfaces["gland"].minimum(parameters.new_tensor(clearance_m))
    insert_spheres(fit, [[*centre_m, _BULB_RADIUS_M]], model.replace_gland(parameters, depth_m))
    return True


def search_residual(fit: Fit) -> tuple[list[list[float]], bool]:
    """Return spheres (x, y, z, radius) at the highest peaks of the residual, and whether one stands out."""
    scores = _compute_scores(fit)
    peaks = np.nonzero(find_peaks(scores.max(0), _PEAK_CELLS))
    radii_m, heights = np.take(_TEMPLATE_RADII_M, scores.argmax(0)[peaks]), scores.max(0)[peaks]
    spheres_m = np.column_stack([get_positions(peaks, fit.operator.grid.compute_axes()), radii_m])
    order = np.argsort(-heights)[:_CANDIDATE_COUNT]
    highest = heights.max(initial=0)
    is_clear = highest > _CLEAR_SCORE * len(fit.operator.angles_deg)
    return spheres_m[order[heights[order] > _MIN_RELATIVE_SCORE * highest]].tolist(), is_clear
