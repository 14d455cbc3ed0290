"""Analysis of the empty-tank gain map: dead elements, and the shadow of an object left in the tank."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from camera_ctrl.errors import CalibrationError

MIN_NEIGHBOUR_RATIO = 0.2
MAX_DEAD_FRACTION = 0.25
MIN_SNR = 3.0
#: A breast's shadow is 5 to 25 dB deep, and the ripple of a horn's beam about 1 dB.
MAX_SHADOW_DB = 3.0
#: In standard deviations of the elements' own gains. Their 3 x 3 medians peak at about 1.6 by chance.
_MIN_SHADOW_SIGNIFICANCE = 2.5
#: The median magnitude of the difference of two standard normal variables.
_MEDIAN_DIFFERENCE = 0.6745 * math.sqrt(2)


def find_dead_elements(gain: np.ndarray, gain_error: float) -> np.ndarray:
    """Find the elements that are much weaker than their neighbours, or below the noise.

    The comparison is local, so the illumination may fall off towards the edge.

    Args:
        gain: Complex empty-tank readings [z, x].
        gain_error: The RMS uncertainty of `gain`.

    Returns:
        A mask [z, x] of the dead elements.

    Raises:
        CalibrationError: If more than `MAX_DEAD_FRACTION` of the elements are dead.
    """
    amplitude = np.abs(gain)
    local_median = _compute_local_median(np.pad(amplitude, 2, mode="symmetric"), 5)
    dead = (amplitude < MIN_NEIGHBOUR_RATIO * local_median) | (amplitude <= MIN_SNR * gain_error)
    if dead.mean() > MAX_DEAD_FRACTION:
        raise CalibrationError(
            f"{dead.sum()} of {dead.size} elements have no signal above the noise. Check that the tank holds "
            "no object, the RF cables and the diodes' supply; or raise power_dbm, or lower bandwidth_hz."
        )
    return dead


def validate_empty_tank(gain: np.ndarray, dead: np.ndarray, max_shadow_db: float = MAX_SHADOW_DB) -> None:
    """Reject a gain map that contains the diffraction pattern of an object.

    In decibels, an empty tank gives a quadratic beam plus independent element gains. An object adds
    structure that spans neighbouring elements. The phase is ignored, because each element has its own.

    Args:
        gain: Complex empty-tank readings [z, x].
        dead: A mask [z, x] of the elements to ignore.
        max_shadow_db: The maximum local deviation from the beam.

    Raises:
        CalibrationError: If the deviation is larger, and the spread of the element gains cannot explain it.
    """
    z, x = np.indices(gain.shape)[:, ~dead] / max(gain.shape)
    beam_terms = np.column_stack([np.ones_like(x), x, z, x * x, z * z, x * z])
    gain_db = 20 * np.log10(np.abs(gain[~dead]))
    residual_db = np.zeros(gain.shape)
    residual_db[~dead] = gain_db - beam_terms @ np.linalg.lstsq(beam_terms, gain_db)[0]
    spread_db = np.median(np.abs(np.diff(residual_db))) / _MEDIAN_DIFFERENCE
    shadow_db = np.abs(_compute_local_median(residual_db, 3))
    if shadow_db.max() > max(max_shadow_db, _MIN_SHADOW_SIGNIFICANCE * spread_db):
        row, column = np.argwhere(shadow_db == shadow_db.max())[0] + 1
        raise CalibrationError(
            f"the tank was not empty during the calibration: its gain map has a shadow of "
            f"{shadow_db.max():.1f} dB near row {row}, column {column}. Remove the object or any air bubbles "
            f"and calibrate again. If the beam itself is this uneven, raise calibration.max_shadow_db "
            f"from {max_shadow_db:g}."
        )


def _compute_local_median(values: np.ndarray, size: int) -> np.ndarray:
    # Importing scipy.ndimage for its median filter would take longer than the whole calibration.
    return np.median(sliding_window_view(values, (size, size)), axis=(-2, -1))
