"""The noise in the difference of two rotation scans, estimated from that difference."""

from typing import NamedTuple

import numpy as np
import scipy

from recon.errors import InputError
from recon.geometry import Geometry
from recon.waves.angular_spectrum import compute_transverse_wavenumber

_NOISE_BAND_START = 1.05  # in wavenumbers: evanescent waves, which no object sends as far as the retina
_MIN_NOISE = 1e-4  # relative to the incident field; a noise-free simulation is no more accurate


class WhitenedDifference(NamedTuple):
    """A difference [view, z, x], weighted so that a matched filter sees at most white noise.

    Attributes:
        values: The weighted difference.
        noise_level: The RMS of its noise in each element.
    """

    values: np.ndarray
    noise_level: float


def whiten_difference(
    difference: np.ndarray, scattered: np.ndarray, geometry: Geometry
) -> WhitenedDifference:
    """Estimate the noise of `difference` from its evanescent band, and weight it by the inverse covariance.

    Receiver noise is independent between views. The noise of a calibration is not: it multiplies the total
    field of every view by one pattern, which would add coherently near the turntable's axis.

    Args:
        difference: The difference of two scans' Es/Ei, as [view, z, x].
        scattered: Either scan.
        geometry: The geometry of the measurement.

    Raises:
        InputError: The pitch is too large to sample any evanescent wave.
    """
    direction = (1 + scattered) / np.linalg.norm(1 + scattered, axis=0).clip(min=1e-6)
    pattern = (direction.conj() * difference).sum(axis=0)
    independent = difference - direction * pattern
    view_count = len(difference)
    variance = _estimate_variance(independent, geometry) * view_count / max(view_count - 1, 1)
    variance = max(variance, _MIN_NOISE**2)
    pattern_weight = variance / max(_estimate_variance(pattern, geometry), variance)
    return WhitenedDifference(independent + pattern_weight * direction * pattern, variance**0.5)


def _estimate_variance(fields: np.ndarray, geometry: Geometry) -> float:
    band = compute_transverse_wavenumber(geometry) > _NOISE_BAND_START * geometry.wavenumber.real
    if not band.any():
        raise InputError(
            f"a pitch of {1e3 * geometry.pitch_m:.3g} mm is too large to tell noise from signal: "
            "record with a smaller stride"
        )
    window = np.outer(*(np.hanning(side) for side in geometry.shape))
    return float(np.mean(abs(scipy.fft.fft2(fields * window)[..., band]) ** 2) / np.sum(window**2))
