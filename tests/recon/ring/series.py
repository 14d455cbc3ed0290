"""The exact field of a line source beside a layered cylinder, as a sum of cylindrical harmonics."""

import numpy as np
from scipy.special import h2vp, hankel2, jv, jvp


def compute_cylinder_scan(ring, layers, centre_m=(0.0, 0.0)):
    """Return fields [frequency, source, receiver]; `layers` are (radius, Medium), innermost first."""
    sources, receivers = (
        np.subtract(points, centre_m) @ [1, 1j] for points in (ring.sources_m, ring.receivers_m)
    )
    scans = []
    for frequency in ring.frequencies_hz:
        k = [medium.compute_wavenumber(frequency) for _, medium in layers] + [
            ring.medium.compute_wavenumber(frequency)
        ]
        highest = int(abs(k[-1]) * layers[-1][0]) + 14
        n = np.arange(-highest, highest + 1)
        outgoing = np.zeros(len(n), complex)
        for (radius, _), inner, outer in zip(layers, k, k[1:], strict=False):
            value = jv(n, inner * radius) + outgoing * hankel2(n, inner * radius)
            slope = inner * (jvp(n, inner * radius) + outgoing * h2vp(n, inner * radius))
            outgoing = -(slope * jv(n, outer * radius) - value * outer * jvp(n, outer * radius)) / (
                slope * hankel2(n, outer * radius) - value * outer * h2vp(n, outer * radius)
            )
        sent = hankel2(n, k[-1] * abs(sources[:, None])) * np.exp(-1j * n * np.angle(sources[:, None]))
        received = hankel2(n, k[-1] * abs(receivers[:, None])) * np.exp(1j * n * np.angle(receivers[:, None]))
        scans.append(-0.25j * (sent * outgoing) @ received.T)
    return np.array(scans)
