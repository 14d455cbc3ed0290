"""The signal at the collector of a modulated retina.

    signal = horns x medium x (direct + gain x illumination x (1 + Es/Ei))

The second term is that of the one diode that is on. The direct signal is 40 dB larger, and most of it has
crossed the object too. `medium` is the change along the path from the horn since the bench was built.
"""

import cmath
import math

import numpy as np

from simulator.bench.equipment import Equipment
from simulator.bench.tank import TankState

#: The diode state in which none is on. Any other state is a channel.
ALL_OFF = -1
DIODE_TIME_CONSTANT_S = 0.3e-6

_ELEMENT_LEVEL = 1e-4
_DIRECT_LEVEL = 1e-2
_CROSSTALK = 0.1
_CABLE_DELAY_S = 12e-9
#: Half the horns' 3 dB bandwidth, as a fraction of the design frequency.
_HORN_HALF_BANDWIDTH = 0.05


class PlanarSignalPath:
    """The horns and the retina, with gains that are drawn from `rng`."""

    def __init__(self, equipment: Equipment, rng: np.random.Generator) -> None:
        self._geometry = equipment.geometry
        row_count, column_count = shape = equipment.geometry.shape
        element_count = row_count * column_count
        z, x = np.meshgrid(np.linspace(-1, 1, row_count), np.linspace(-1, 1, column_count), indexing="ij")
        ripple = 0.04 * np.exp(1j * (7 * x + 4 * z + rng.uniform(0, 2 * np.pi)))
        illumination = np.exp(-(0.17 + 0.25j) * (x**2 + z**2)) * (1 + ripple)
        gain = 10 ** (rng.normal(0, 1, shape) / 20) * np.exp(1j * np.radians(rng.normal(0, 30, shape)))
        response = _ELEMENT_LEVEL * gain * illumination
        #: That of one reading. On minus off contains two readings, and a frame is divided by the response.
        self.noise_rms = 10 ** (equipment.noise_db / 20) / math.sqrt(2 * np.mean(np.abs(response) ** -2.0))

        dead_count = element_count // 700 if equipment.dead_elements is None else equipment.dead_elements
        self.dead_mask = np.zeros(shape, bool)
        self.dead_mask.flat[rng.choice(element_count, dead_count, replace=False)] = True
        self._response = np.where(self.dead_mask, 0.003, 1) * response
        self._aperture = np.cos(0.45 * np.pi * x) * np.abs(illumination)
        self._aperture /= self._aperture.sum()
        self._wiring = np.arange(element_count) if equipment.wiring is None else np.array(equipment.wiring)
        self._path_m = rng.uniform(0.20, 0.26)
        self._direct_phase, self._crosstalk_phase = np.exp(2j * np.pi * rng.random(2))
        self._cache: tuple[TankState, np.ndarray] | None = None

    def compute_signals(self, tank: TankState) -> np.ndarray:
        """Return the complex64 signal [channel + 1] with each channel on and, at `ALL_OFF`, with none."""
        if self._cache is None or self._cache[0] is not tank:
            wavenumber_change = tank.geometry.wavenumber - self._geometry.wavenumber
            total = cmath.exp(-1j * wavenumber_change * self._path_m) * (1 + tank.field)
            direct = self._direct_phase * np.sum(self._aperture * total) + _CROSSTALK * self._crosstalk_phase
            diodes = np.append((self._response * total).ravel()[self._wiring], 0)
            self._cache = tank, (_DIRECT_LEVEL * direct + diodes).astype(np.complex64)
        return self._cache[1]

    def compute_horn_response(self, frequency_hz: float | np.ndarray) -> np.ndarray:
        """Return the complex64 response of horns and cables, which is 1 at the design frequency."""
        offset_hz = frequency_hz - self._geometry.frequency_hz
        detuning = offset_hz / self._geometry.frequency_hz / _HORN_HALF_BANDWIDTH
        response = np.exp(-2j * np.pi * offset_hz * _CABLE_DELAY_S) / (1 + 1j * detuning**3)
        return np.asarray(response, np.complex64)
