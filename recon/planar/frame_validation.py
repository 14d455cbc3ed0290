"""Rejection of frames that are invalid for any network, by physical criteria."""

from functools import lru_cache

import numpy as np
import scipy

from recon.geometry import Geometry
from recon.waves.angular_spectrum import compute_transverse_wavenumber

MIN_SNR_DB = 5.0
MAX_IGNORED_NOISE = 0.07
"""Relative to the incident field. Below it, even an empty tank, which has no signal, is accepted."""
_MAX_BORDER_MEAN = 0.3
_MAX_RMS = 20.0
_NOISE_BAND_START = 0.9  # in wavenumbers
NOISE_MESSAGE = (
    f"the noise is within {MIN_SNR_DB:.0f} dB of the scattered field: raise --average, or calibrate again"
)
UNCALIBRATED_MESSAGE = (
    "the field does not decay at the retina's border: it is not Es/Ei, or the calibration is no longer valid"
)
OUT_OF_DISTRIBUTION_MESSAGE = (
    "the frame is out of distribution for the network: check for metal in the tank, the calibration, "
    "and the declared coupling medium"
)


def format_wrong_medium_message(geometry: Geometry) -> str:
    """Return the reason for rejecting a frame that was not measured in `geometry.medium`."""
    return (
        f"the frame does not match the declared coupling medium (permittivity "
        f"{geometry.medium.permittivity:.3g}, {geometry.medium.conductivity:.2g} S/m): the tank probably "
        f"holds another liquid, or distance_mm is not {1e3 * geometry.distance_m:.4g}. Check [water] and "
        "[geometry] in the configuration, or --permittivity and --distance of `mwcam import`"
    )


@lru_cache(maxsize=8)
def _get_noise_weights(geometry: Geometry) -> np.ndarray:
    """Return flat weights that average a power spectrum over waves too oblique to come from the object."""
    band = (compute_transverse_wavenumber(geometry) > _NOISE_BAND_START * geometry.wavenumber.real).ravel()
    return (band / (max(int(band.sum()), 1) * band.size)).astype(np.float32)


def validate_frames(scattered: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Return, for each frame of Es/Ei [frame, z, x], the reason to reject it, or ""."""
    with np.errstate(over="ignore", invalid="ignore"):
        spectrum = np.square(np.abs(scipy.fft.fft2(scattered))).reshape(len(scattered), -1)
        power = spectrum.mean(axis=1) / spectrum.shape[1]
        noise_power = np.einsum("fq,q->f", spectrum, _get_noise_weights(geometry))
        is_noisy = (noise_power > MAX_IGNORED_NOISE**2) & (
            power - noise_power < noise_power * 10 ** (MIN_SNR_DB / 10)
        )
        border_mean = (
            np.abs(scattered[:, [0, -1]].mean(axis=(1, 2)) + scattered[:, :, [0, -1]].mean(axis=(1, 2))) / 2
        )
    reasons = np.full(len(scattered), "", object)
    reasons[is_noisy] = NOISE_MESSAGE
    reasons[~((border_mean < _MAX_BORDER_MEAN) & (power < _MAX_RMS**2))] = UNCALIBRATED_MESSAGE
    return reasons
