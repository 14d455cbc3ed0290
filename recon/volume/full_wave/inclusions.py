"""Measure the evidence for the fitted spheres."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from recon.volume.full_wave.fit import Fit, Solution
from recon.volume.full_wave.model import GLAND, TUMOUR, VOLUME_DEVIATION_M3, ModelSampler
from recon.volume.result import Detection

_MIN_DIAMETER_M, _MIN_SIGNIFICANCE = 7e-3, 40.0
_SHELL_M = 3e-3
_MAX_GLAND_CONTACT, _MAX_OUTSIDE_FRACTION = 0.15, 0.4


def _is_on_island(solution: Solution, centre_m: Sequence[float]) -> bool:
    """Return whether `centre_m` is apart from the main gland. A fit may grow an island of it on a tumour."""
    axes_m = solution.model.axes_m
    fractions = ModelSampler(solution.model, axes_m).sample_tissues(solution.parameters)[0].cpu().numpy()
    labels, _ = ndimage.label(fractions[GLAND] + fractions[TUMOUR] > 0.5)
    x, y, z = (abs(axis - centre).argmin() for axis, centre in zip(axes_m, centre_m, strict=True))
    return labels[z, y, x] not in (
        0,
        np.bincount(labels.ravel(), (fractions[GLAND] * (labels > 0)).ravel()).argmax(),
    )


def is_inclusion_in_fat(solution: Solution, centre_m: Sequence[float], radius_m: float) -> bool:
    """Return whether a sphere is inside the skin and nearly clear of the main gland, so no lump of that."""
    offsets_m = np.linspace(-1, 1, 16) * (radius_m + _SHELL_M)
    distances_m = np.sqrt(sum(offset**2 for offset in np.ix_(offsets_m, offsets_m, offsets_m)))
    sampler = ModelSampler(solution.model, [centre + offsets_m for centre in centre_m])
    fractions = sampler.sample_tissues(solution.parameters)[0].cpu().numpy()
    contact = fractions[GLAND, (radius_m < distances_m) & (distances_m < radius_m + _SHELL_M)].mean()
    return bool(
        (contact <= _MAX_GLAND_CONTACT or _is_on_island(solution, centre_m))
        and fractions[TUMOUR, distances_m < radius_m].mean() >= 1 - _MAX_OUTSIDE_FRACTION
    )


def measure_inclusions(fit: Fit) -> list[Detection]:
    """Return every sphere of the model, in order, whether or not it is in the fat.

    The significance is an inclusion's volume over its standard deviation in the approximate Hessian.
    """
    inclusions_m = fit.solution.model.compute_scalars(fit.solution.parameters).inclusions_m
    if not (size := inclusions_m.numel()):
        return []
    # The inclusions' parameters come last, so the factor's last block gives their marginal covariance.
    factor = fit.linearisation.factorise_hessian(fit.estimate_variance())[-size:, -size:]
    deviations_m3 = torch.cholesky_inverse(factor).diagonal()[3::4].sqrt() * VOLUME_DEVIATION_M3
    return [
        Detection((x, y, z), 2 * radius, 4 / 3 * math.pi * radius**3 / deviation)
        for (x, y, z, radius), deviation in zip(inclusions_m.tolist(), deviations_m3.tolist(), strict=True)
    ]


def remove_weak_inclusions(fit: Fit) -> None:
    """Restart `fit` without the spheres that the data do not need, which would look like tumours."""
    model, parameters = fit.solution.model, fit.solution.parameters
    is_kept = [each.significance > _MIN_SIGNIFICANCE / 2 for each in measure_inclusions(fit)]
    if not all(is_kept):
        inclusions_m = model.compute_scalars(parameters).inclusions_m[is_kept]
        fit.restart(*model.replace_inclusions(parameters, inclusions_m), fit.solution.fields)


def list_detections(fit: Fit) -> list[Detection]:
    """Return the spheres that are large and significant enough to report, and lie in the fat."""
    return merge_detections(
        [
            each
            for each in measure_inclusions(fit)
            if each.diameter_m >= _MIN_DIAMETER_M
            and each.significance >= _MIN_SIGNIFICANCE
            and is_inclusion_in_fat(fit.solution, each.position_m, each.diameter_m / 2)
        ]
    )


def merge_detections(detections: Sequence[Detection]) -> list[Detection]:
    """Keep the most significant of `detections` that overlap, since they describe one irregular tumour."""
    kept: list[Detection] = []
    for each in sorted(detections, key=lambda detection: -detection.significance):
        if all(2 * math.dist(each.position_m, k.position_m) > each.diameter_m + k.diameter_m for k in kept):
            kept.append(each)
    return kept
