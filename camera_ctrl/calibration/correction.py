"""Conversion of readings to the scattered field: one pure function, used live and for reprocessing."""

import cmath
import math

import numpy as np

from camera_ctrl.calibration.drift import Drift, estimate_drift
from camera_ctrl.calibration.reference import RECALIBRATION_ADVICE, Calibration
from camera_ctrl.errors import CalibrationError
from recon.geometry import Geometry
from recon.planar.interpolation import interpolate_missing_elements

#: Beyond these limits one factor no longer describes the change, because the elements and the beam have
#: changed too. The first is on |ln g|.
MAX_DRIFT, MAX_TEMPERATURE_CHANGE_K = 0.6, 3.0
#: Just above the noise of a digital thermometer. This changes the incident field by about 3 %.
MAX_UNCORRECTED_TEMPERATURE_CHANGE_K = 0.15
#: In multiples of the estimate's error: the drift that is corrected, and the drift that is an error where it
#: cannot be corrected. The second is higher, because a very wide object exceeds the stated error.
_MIN_SIGNIFICANCE, _MIN_UNCORRECTABLE_SIGNIFICANCE = 2.5, 5.0
_MIN_EXPECTED_FIELD, _DROPOUT_RATIO, _MAX_DROPOUT_FRACTION = 0.3, 0.12, 0.04


def correct(
    readings: np.ndarray,
    calibration: Calibration,
    geometry: Geometry,
    *,
    water_temperature_c: float = math.nan,
    correct_drift: bool = True,
    thermometer_change_k: float = 0.0,
) -> tuple[np.ndarray, complex]:
    """Compute Es/Ei = readings / (calibration.gain x drift) - 1, with dead elements interpolated.

    Args:
        readings: Diode-on minus diode-off readings, complex [z, x].
        calibration: The empty-tank readings.
        geometry: The elements of `readings`: those of the calibration, at any stride.
        water_temperature_c: The temperature of the coupling medium, measured or configured; NaN if unknown.
        correct_drift: Whether to estimate the drift of the incident field.
        thermometer_change_k: The change of the thermometer's reading since calibration, which a configured
            temperature would hide. With NaN, for no thermometer, the drift must be measurable in `readings`.

    Returns:
        Es/Ei, complex64 [z, x], and the drift that was divided out.

    Raises:
        CalibrationError: If the calibration does not match `geometry`, or the drift cannot be corrected.
    """
    stride = calibration.get_stride(geometry)
    gain, dead = calibration.gain[::stride, ::stride], calibration.dead[::stride, ::stride]
    # With the calibration's medium, the weights of interpolation and drift are computed only once.
    elements = calibration.geometry.apply_stride(stride)
    ratio = geometry.validate_field(readings, "the readings") / np.where(dead, 1, gain)
    ratio = interpolate_missing_elements(ratio, dead, elements)
    if (dropouts := _detect_dropouts(ratio)).any():
        ratio = interpolate_missing_elements(ratio, dead | dropouts, elements)

    drift = estimate_drift(ratio, elements) if correct_drift else Drift()
    for change_k in (water_temperature_c - calibration.water_temperature_c, thermometer_change_k):
        _validate_temperature_change(change_k, drift)
    if correct_drift and not drift.is_usable and math.isnan(thermometer_change_k):
        raise CalibrationError(
            "the drift since calibration is unknown: the object's shadow covers too much of the retina, and "
            "there is no thermometer. A change of 0.1 K alters the field by 2 %. Connect a thermometer or, "
            "if the temperature is stable, set correct_drift = false under [calibration]."
        )
    factor = _compute_correction(drift)
    return (ratio * (1 / factor) - 1).astype(np.complex64, copy=False), factor


def _detect_dropouts(ratio: np.ndarray) -> np.ndarray:
    """Return a mask of the elements with no signal in a strong field: they failed, or lost their trigger."""
    neighbour_sum = np.zeros_like(ratio)
    neighbour_sum[1:] += ratio[:-1]
    neighbour_sum[:-1] += ratio[1:]
    neighbour_sum[:, 1:] += ratio[:, :-1]
    neighbour_sum[:, :-1] += ratio[:, 1:]
    expected = np.abs(neighbour_sum) / 4
    dropouts = (expected > _MIN_EXPECTED_FIELD) & (np.abs(ratio) < _DROPOUT_RATIO * expected)
    # Many at once mean that the frame is mostly noise, not that the elements failed.
    return dropouts & (np.count_nonzero(dropouts) < _MAX_DROPOUT_FRACTION * dropouts.size)


def _validate_temperature_change(change_k: float, drift: Drift) -> None:
    limit_k = MAX_TEMPERATURE_CHANGE_K if drift.is_usable else MAX_UNCORRECTED_TEMPERATURE_CHANGE_K
    if abs(change_k) > limit_k:
        raise CalibrationError(
            f"the coupling medium is {abs(change_k):.1f} K {'warmer' if change_k > 0 else 'cooler'} than at "
            f"calibration; the limit is {limit_k:g} K"
            f"{'' if drift.is_usable else ' where the drift cannot be corrected'}. {RECALIBRATION_ADVICE}"
        )


def _compute_correction(drift: Drift) -> complex:
    """Shrink the estimate towards 1, so that a camera without drift is not given the estimate's error."""
    change = cmath.log(drift.factor)
    significance = _MIN_SIGNIFICANCE if drift.is_usable else _MIN_UNCORRECTABLE_SIGNIFICANCE
    threshold = significance * max(drift.error - drift.tolerated_error, 0)
    if abs(change) <= threshold:
        return 1 + 0j
    if abs(change) > MAX_DRIFT or not drift.is_usable:
        raise CalibrationError(
            f"the incident field has changed by {20 * math.log10(abs(drift.factor)):+.1f} dB and "
            f"{math.degrees(change.imag):+.0f} degrees since calibration, which cannot be corrected. "
            f"Check the RF cables and the liquid level. {RECALIBRATION_ADVICE}"
        )
    return cmath.exp(change * (1 - (threshold / abs(change)) ** 2))
