"""The plane-wave decomposition of a field on the retina."""

import numpy as np

from recon.geometry import Geometry

DISCS = {"half": 0.5, "visible": 1.0}
"""The radius of each band limit, in wavenumbers of the coupling medium."""


def compute_spectral_axes(geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Return the ascending (kx, kz) in rad/m of the retina's spectrum, with zero frequency in the centre."""
    kz, kx = (2 * np.pi * np.fft.fftshift(np.fft.fftfreq(n, geometry.pitch_m)) for n in geometry.shape)
    return kx, kz


def compute_transverse_wavenumber(geometry: Geometry) -> np.ndarray:
    """Return sqrt(kx^2 + kz^2) in rad/m as [z, x], in the order of an FFT."""
    kx, kz = compute_spectral_axes(geometry)
    return np.fft.ifftshift(np.hypot(kx, kz[:, None]))


def compute_axial_wavenumber(wavenumber: complex, transverse: np.ndarray | float) -> np.ndarray:
    """Return sqrt(`wavenumber`^2 - `transverse`^2) in rad/m, on the branch that decays along +y."""
    gamma = np.sqrt(wavenumber**2 - np.asarray(transverse) ** 2 + 0j)
    return gamma.real - 1j * np.abs(gamma.imag)
