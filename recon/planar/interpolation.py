"""Interpolation of dead elements, from the band limit of a field that has crossed the tank."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from recon.errors import InputError
from recon.geometry import Geometry
from recon.waves.angular_spectrum import compute_axial_wavenumber, compute_transverse_wavenumber

MAX_MISSING = 16384
_RADIUS = 4  # of the neighbourhood, in elements
_NOISE_FLOOR = 1e-4


@lru_cache(maxsize=8)
def _get_kriging_weights(geometry: Geometry, mask_bytes: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each missing element, its neighbours' flat indices and their weights."""
    k = geometry.wavenumber
    gamma = compute_axial_wavenumber(k, compute_transverse_wavenumber(replace(geometry, shape=(64, 64))))
    # The power spectrum after half the distance, since an object extends towards the retina.
    covariance = np.fft.ifft2(np.exp((gamma.imag - k.imag) * geometry.distance_m) + _NOISE_FLOOR).real
    offsets = np.argwhere(np.ones((2 * _RADIUS + 1,) * 2)) - _RADIUS
    dz, dx = offsets[np.hypot(*offsets.T) < _RADIUS + 0.5].T

    missing = np.frombuffer(mask_bytes, bool).reshape(geometry.shape)
    rows, columns = (index[:, None] + step for index, step in zip(np.nonzero(missing), (dz, dx), strict=True))
    is_known = np.pad(~missing, _RADIUS)[rows + _RADIUS, columns + _RADIUS]
    matrices = np.where(
        is_known[:, None] & is_known[..., None],
        covariance[dz[:, None] - dz, dx[:, None] - dx],
        np.eye(len(dz)),
    )
    weights = np.linalg.solve(matrices, (covariance[dz, dx] * is_known)[..., None])[..., 0]
    indices = np.where(is_known, rows * geometry.shape[1] + columns, missing.argmin())
    return indices, weights.astype(np.float32)


def interpolate_missing_elements(field: np.ndarray, missing: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Replace each missing element by its most likely value given its working neighbours (kriging).

    Inside a dead patch more than eight elements wide, that value is the mean of the working elements.

    Args:
        field: Complex [..., z, x], whose oblique waves have been attenuated by the coupling medium.
        missing: The mask [z, x] of the elements to replace.
        geometry: The geometry of the measurement.

    Raises:
        InputError: All elements, or more than `MAX_MISSING`, are missing.
    """
    missing = np.asarray(missing, bool)
    count = np.count_nonzero(missing)
    if count == 0:
        return field
    if count > MAX_MISSING or count == missing.size:
        raise InputError(f"{count} of {missing.size} elements are missing: too many to interpolate")
    indices, weights = _get_kriging_weights(geometry, missing.tobytes())
    result = field.astype(np.result_type(field, np.complex64))
    mean = result[..., ~missing].mean(axis=-1, keepdims=True)
    neighbours = field.reshape(*field.shape[:-2], -1)[..., indices] - mean[..., None]
    result[..., missing] = mean + (neighbours * weights).sum(axis=-1)
    return result
