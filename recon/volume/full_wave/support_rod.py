"""Find the vertical rod from which a laboratory phantom hangs."""

import numpy as np

from recon.volume.full_wave.model import Axes

_MIN_CONTRAST = 0.12
_RADIUS_RANGE_M = (1.2e-3, 12e-3)
_CLEARANCE_M, _MIN_LENGTH_M = 7e-3, 12e-3
_HIDDEN_LENGTH_M = 10e-3  # the start for the part of a rod above the estimate


def split_rod(permittivity: np.ndarray, axes_m: Axes, background: float) -> tuple[np.ndarray, np.ndarray]:
    """Separate a rod above the object from an estimate of the `permittivity` [z, y, x] on `axes_m` (x, y, z).

    Returns:
        The estimate with `background` instead of the rod, and the rod [0 or 1, (x, y, top, radius)].
    """
    (x, y, z), contrast = axes_m, 1 - permittivity / background
    contrast = contrast * (contrast > _MIN_CONTRAST)
    spacing_m = x[1] - x[0]
    radii_m = np.sqrt(contrast.sum((1, 2)) / np.pi) * spacing_m
    object_top_m = z[radii_m > _RADIUS_RANGE_M[1]].max(initial=-np.inf)
    is_rod = (z > object_top_m + _CLEARANCE_M) & (radii_m > _RADIUS_RANGE_M[0])
    if object_top_m < z[0] or is_rod.sum() * spacing_m < _MIN_LENGTH_M:
        return permittivity, np.zeros((0, 4))
    section = contrast[is_rod].sum(0) / contrast[is_rod].sum()
    top_m = z[is_rod].max() + _HIDDEN_LENGTH_M * is_rod[-1]
    rod_m = section.sum(0) @ x, section.sum(1) @ y, top_m, np.median(radii_m[is_rod])
    return np.where(z[:, None, None] > object_top_m, background, permittivity), np.array([rod_m])
