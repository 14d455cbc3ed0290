"""Validation of a scan's synchronisation from its readings alone.

Readings alternate off, on. All off readings measure the same direct signal, so they differ by noise only.
After a lost or an extra trigger the two kinds are swapped, and an element's signal appears in the off
readings. That also detects a lost and an extra trigger in one scan, which leave the count correct.
"""

import math
from dataclasses import dataclass

import numpy as np

from camera_ctrl.acquisition.scanner import BadScan

#: In units of the RMS step between off readings. Gaussian noise exceeds it once in 10^15 readings.
_OUTLIER_THRESHOLD = 6.0
#: A step below this fraction of an element's signal is ignored, however low the noise.
_MIN_SIGNAL_FRACTION = 0.05
#: Where single elements are below the noise, the mean over a block of this many still shows them.
_BLOCK_SIZE = 32
_BLOCK_POWER_THRESHOLD = 3.0
#: For the power of complex Gaussian noise.
_MEDIAN_OVER_MEAN = math.log(2)


class NoSignal(BadScan):
    """Neither the direct signal nor the elements exceed the noise."""


@dataclass(frozen=True)
class ScanReadings:
    """The readings of one scan.

    Attributes:
        differences: On minus off for each element, in the order of the scan.
        direct: The mean off reading.
        noise: The RMS noise of one difference.
        resolution: The smallest signal amplitude that counts as an element's, whatever the noise.
    """

    differences: np.ndarray
    direct: complex
    noise: float
    resolution: float


def subtract_off_readings(off: np.ndarray, on: np.ndarray) -> ScanReadings:
    """Validate the complex readings [element] of one scan, and subtract them.

    Raises:
        NoSignal: If they contain only noise.
        BadScan: If on and off readings are swapped anywhere.
    """
    differences = on - off
    off_steps, on_steps = compute_power(np.diff(off)), compute_power(np.diff(on))
    # The true off readings are the smoother ones, so this holds however much of the scan is shifted.
    minimum_step_power = _estimate_mean_power(np.minimum(off_steps, on_steps))
    noise_power = _estimate_mean_power(off_steps)
    direct, signal_power = complex(off.mean(dtype=complex)), _estimate_mean_power(compute_power(differences))
    if abs(direct) ** 2 <= _OUTLIER_THRESHOLD**2 * noise_power / len(off) and signal_power <= 2 * noise_power:
        raise NoSignal("The analyser receives only noise. Check the RF cables to both horns, and the liquid.")

    off_blocks, on_blocks = _average_blocks(off_steps), _average_blocks(on_steps)
    # With no signal, the smaller of two steps has half the power of either. The quietest block still gives
    # the noise if a synthesiser was unlocked for most of the scan.
    expected_power = min(noise_power, 2 * minimum_step_power, 4 * off_blocks.min(initial=np.inf))
    minimum_power = _MIN_SIGNAL_FRACTION**2 * signal_power
    step_limit = max(_OUTLIER_THRESHOLD**2 * expected_power, minimum_power)
    block_limit = np.maximum(max(_BLOCK_POWER_THRESHOLD * expected_power, minimum_power), 2 * on_blocks)
    invalid = [
        *np.flatnonzero(off_steps > step_limit),
        *_BLOCK_SIZE * np.flatnonzero(off_blocks > block_limit),
    ]
    if invalid:
        raise BadScan(
            f"The scan is desynchronised near element {invalid[0]}: a trigger was lost and another added, or "
            "the signal jumped. Check the trigger and ready cables."
        )
    return ScanReadings(differences, direct, math.sqrt(noise_power), math.sqrt(minimum_power))


def compute_power(values: np.ndarray) -> np.ndarray:
    """Return the squared magnitude of complex `values`."""
    return np.square(np.abs(values))


def _estimate_mean_power(power: np.ndarray) -> float:
    """Use the median, which ignores outliers, of about a thousand values, which is accurate enough."""
    sample = power[:: max(1, len(power) // 1000)]
    return float(np.partition(sample, len(sample) // 2)[len(sample) // 2]) / _MEDIAN_OVER_MEAN


def _average_blocks(values: np.ndarray) -> np.ndarray:
    return values[: len(values) // _BLOCK_SIZE * _BLOCK_SIZE].reshape(-1, _BLOCK_SIZE).sum(1) / _BLOCK_SIZE
