"""The drift and noise that the analyser adds to a signal."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from simulator.bench.equipment import NOMINAL_BANDWIDTH_HZ, NOMINAL_POWER_DBM

_MIN_FILTER_GAIN = 1e-6


@dataclass(frozen=True)
class Carrier:
    """The signal that a source emits."""

    frequency_hz: float
    power_dbm: float
    #: An unlocked synthesiser drifts in and out of the receiver's band.
    is_locked: bool = True


class Receiver:
    """A ratio of two receivers.

    Args:
        noise_rms: The noise of one reading at the nominal power and IF bandwidth.
        drift: The scale of the drift.
        rng: The source of the drift's parameters and of the noise.
    """

    def __init__(self, noise_rms: float, drift: float, rng: np.random.Generator) -> None:
        self._noise_rms, self._drift, self._rng = noise_rms, drift, rng
        self._drift_periods_and_phases = list(
            zip(rng.uniform(900, 3600, 3), rng.uniform(0, 2 * np.pi, 3), strict=True)
        )

    def measure_signal(
        self,
        signal: np.ndarray,
        carrier: Carrier | None,
        bandwidth_hz: float,
        time_s: float,
        filter_gain: float | np.ndarray = 1.0,
    ) -> np.ndarray:
        """Return complex64 readings [point].

        Args:
            signal: The noise-free readings [point].
            carrier: The signal at the reference receiver, or None with RF off.
            bandwidth_hz: The IF bandwidth.
            time_s: The time since the electronics were switched on.
            filter_gain: The fraction of the carrier that passes the IF filter, scalar or [point].
        """
        noise = self._draw_noise(len(signal))
        if carrier is None or np.max(filter_gain) < _MIN_FILTER_GAIN:
            # The reference receiver has no signal either, so the ratio is noise over noise.
            return noise / self._draw_noise(len(signal))
        level = self._noise_rms * math.sqrt(bandwidth_hz / NOMINAL_BANDWIDTH_HZ / 2)
        level *= 10 ** ((NOMINAL_POWER_DBM - carrier.power_dbm) / 20)
        noise *= level / np.maximum(filter_gain, _MIN_FILTER_GAIN, dtype=np.float32)
        if not carrier.is_locked:
            noise *= 30
            signal = signal * np.exp(0.3j * self._rng.standard_normal(len(signal)))
        noise += signal * self._compute_drift(time_s)
        return noise

    def _compute_drift(self, time_s: float) -> complex:
        """Return a gain with a warm-up of 2 degrees and 0.05 dB, and tenths of a degree of wander."""
        warm_up = 1 - math.exp(-time_s / 600)
        wander = sum(
            math.sin(2 * math.pi * time_s / period + phase)
            for period, phase in self._drift_periods_and_phases
        )
        return cmath.exp(self._drift * ((-0.006 + 0.035j) * warm_up + (0.0005 + 0.003j) * wander))

    def _draw_noise(self, count: int) -> np.ndarray:
        return self._rng.standard_normal(2 * count, np.float32).view(np.complex64)
