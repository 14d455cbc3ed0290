"""Back-propagation: induced currents from the field on the retina, by its angular spectrum."""

from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import ArrayLike

from recon.errors import InputError
from recon.geometry import Geometry
from recon.waves.angular_spectrum import (
    DISCS,
    compute_axial_wavenumber,
    compute_transverse_wavenumber,
)

MAX_ATTENUATION_NP = 30.0
_RADIUS_MARGIN = 1.001  # keeps the bins that lie on the circle


@lru_cache(maxsize=8)
def _get_transfer_function(geometry: Geometry, depth_m: float, disc: str) -> np.ndarray:
    k, path_m = geometry.wavenumber, geometry.distance_m - depth_m
    if disc not in DISCS:
        raise InputError(f"there is no disc {disc!r}: choose from {', '.join(DISCS)}")
    if not 0 <= path_m < np.inf:
        raise InputError(
            f"the depth must be at most the retina's distance of {1e3 * geometry.distance_m:g} mm, "
            f"got {1e3 * depth_m:g} mm"
        )
    if (attenuation_np := -k.imag * path_m) > MAX_ATTENUATION_NP:
        raise InputError(
            f"the attenuation over distance - depth = {1e3 * path_m:g} mm is {attenuation_np:.0f} Np, "
            f"and the maximum is {MAX_ATTENUATION_NP:g} Np"
        )
    transverse = compute_transverse_wavenumber(geometry)
    gamma = compute_axial_wavenumber(k, transverse)
    loss = np.maximum(gamma.imag, compute_axial_wavenumber(k, k.real / 2).imag)
    transfer = 2j * gamma * np.exp(1j * (gamma.real + 1j * loss) * path_m - 1j * k * geometry.distance_m)
    return np.where(transverse <= _RADIUS_MARGIN * DISCS[disc] * k.real, transfer, 0).astype(np.complex64)


def backpropagate(
    scattered: ArrayLike, geometry: Geometry, depth_m: float = 0.0, disc: str = "visible"
) -> np.ndarray:
    """Compute the currents IFFT[2j gamma FFT(Es) exp(j gamma (distance - depth))] in one plane.

    Undoing the attenuation of oblique waves would amplify noise by thousands, so the gain is limited to its
    value at the edge of the half disc. Currents at other depths appear too, out of focus.

    Args:
        scattered: Es/Ei [..., z, x].
        geometry: The geometry of the measurement.
        depth_m: The y of the plane.
        disc: The band limit, a key of `DISCS`.

    Returns:
        Complex64 [..., z, x] in 1/m, for an incident field of 1 at y = 0.

    Raises:
        InputError: An argument is invalid.
    """
    transfer = _get_transfer_function(geometry, float(depth_m), disc)
    return scipy.fft.ifft2(scipy.fft.fft2(geometry.validate_field(scattered)) * transfer, overwrite_x=True)


def compute_spectral_density_db(currents: np.ndarray, floor_db: float = -120.0) -> np.ndarray:
    """Return 20 log10(|spectrum| / its maximum) of `currents` [..., z, x], on `compute_spectral_axes`."""
    magnitude = np.abs(np.fft.fftshift(np.fft.fft2(currents), axes=(-2, -1)))
    peak = magnitude.max(axis=(-2, -1), keepdims=True)
    return 20 * np.log10(np.maximum(magnitude / np.where(peak > 0, peak, 1), 10 ** (floor_db / 20)))
