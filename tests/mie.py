"""The exact field of a layered sphere (the Mie series), as ground truth for the solver."""

import numpy as np
from scipy.special import spherical_jn, spherical_yn


def _compute_riccati_bessel(orders, argument):
    """Return (psi, psi', xi, xi'): regular and outgoing Riccati-Bessel functions, for exp(-iwt)."""
    j, dj = (spherical_jn(orders, argument, derivative=d) for d in (False, True))
    y, dy = (spherical_yn(orders, argument, derivative=d) for d in (False, True))
    h, dh = j + 1j * y, dj + 1j * dy
    return argument * j, j + argument * dj, argument * h, h + argument * dh


def _compute_coefficients(orders, radii, wavenumbers, power):
    """Carry the ratio of outgoing to regular wave across each interface, from the inside."""
    ratio = 0
    for radius, inner, outer in zip(radii, wavenumbers, wavenumbers[1:], strict=False):
        psi, dpsi, xi, dxi = _compute_riccati_bessel(orders, inner * radius)
        slope = (dpsi - ratio * dxi) / (psi - ratio * xi) * (inner / outer) ** power
        psi, dpsi, xi, dxi = _compute_riccati_bessel(orders, outer * radius)
        ratio = (dpsi - slope * psi) / (dxi - slope * xi)
    return ratio


def compute_mie_field(layers, centre_m, geometry):
    """Return Es_z / Ei [z, x]. `layers` are (radius in m, Medium), innermost first."""
    k = np.conj(geometry.wavenumber)
    radii = [radius for radius, _ in layers]
    wavenumbers = [np.conj(medium.compute_wavenumber(geometry.frequency_hz)) for _, medium in layers] + [k]
    size = abs(k) * radii[-1]
    orders = np.arange(1, int(size + 4 * size ** (1 / 3) + 6))
    electric, magnetic = (_compute_coefficients(orders, radii, wavenumbers, power) for power in (-1, 1))

    x, y, z = (
        geometry.x_m - centre_m[0],
        geometry.distance_m - centre_m[1],
        geometry.z_m[:, None] - centre_m[2],
    )
    r = np.sqrt(x**2 + y**2 + z**2)
    cos_theta, sin_theta, phi = y / r, np.hypot(x, z) / r, np.arctan2(x, z)
    radial = polar = azimuthal = 0
    before, pi = 0, 1
    lower, xi = (
        np.exp(1j * k * r),
        -1j * np.exp(1j * k * r),
    )  # orders -1 and 0; the upward recurrence is stable
    for n, a, b in zip(orders, electric, magnetic, strict=True):
        tau = n * cos_theta * pi - (n + 1) * before
        lower, xi = xi, (2 * n - 1) / (k * r) * xi - lower
        dxi = lower - n * xi / (k * r)
        weight = 1j**n * (2 * n + 1) / (n * (n + 1)) / (k * r)
        radial += weight * 1j * a * n * (n + 1) * sin_theta * pi * xi / (k * r)
        polar += weight * (1j * a * tau * dxi - b * pi * xi)
        azimuthal += weight * (1j * a * pi * dxi - b * tau * xi)
        before, pi = pi, ((2 * n + 1) * cos_theta * pi - (n + 1) * before) / n
    along_z = (radial * sin_theta + polar * cos_theta) * np.cos(phi) ** 2 + azimuthal * np.sin(phi) ** 2
    return np.conj(along_z / np.exp(1j * k * y))
