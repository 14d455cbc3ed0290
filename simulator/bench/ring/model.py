"""The ring bench: a two-port analyser, a switch matrix and a ring of antennas.

    S21 = transmit path x cable x (line source field + scattered field) x cable x receive path + leakage

Each antenna's cable is the same in both directions. The matrix has a separate path from each analyser port
to each antenna, so S21 is reciprocal only after division by that of the empty tank.
"""

import itertools

import numpy as np

from recon.ring.scan import compute_line_source_field
from simulator.bench.clock import Process
from simulator.bench.equipment import Equipment
from simulator.bench.field_cache import FieldCache
from simulator.bench.instruments.registry import SWITCHES
from simulator.bench.model import Bench
from simulator.bench.receiver import Receiver
from simulator.bench.tank import Scheduler

#: The mean and the standard deviation of the gain, in dB. A cable includes its antenna.
_CABLE_GAIN_DB, _SWITCH_GAIN_DB = (-6, 1), (-2, 0.2)
_CABLE_DELAY_RANGE_S, _SWITCH_DELAY_RANGE_S = (4e-9, 7e-9), (1e-9, 1.05e-9)
_LEAKAGE_DELAY_S = 3e-9
#: The empty tank's S21 to which `Equipment.noise_db` refers, about that of opposite antennas.
_REFERENCE_LEVEL = 0.01


class RingBench(Bench):
    def __init__(self, equipment: Equipment, field_cache: FieldCache, scheduler: Scheduler) -> None:
        super().__init__(equipment, field_cache, scheduler)
        assert equipment.ring is not None
        self._ring, rng = equipment.ring, self.signal_rng
        positions_m = np.array(self._ring.sources_m)
        count = len(positions_m)
        self._distances_m = np.linalg.norm(positions_m[:, None] - positions_m, axis=-1)
        # Each is [analyser port, antenna].
        gains_db = rng.normal(*_CABLE_GAIN_DB, count) + rng.normal(*_SWITCH_GAIN_DB, (2, count))
        self._gains = 10 ** (gains_db / 20) * np.exp(2j * np.pi * rng.random(count))
        self._delays_s = rng.uniform(*_CABLE_DELAY_RANGE_S, count) + rng.uniform(
            *_SWITCH_DELAY_RANGE_S, (2, count)
        )
        self._leakage = 10 ** (equipment.leakage_db / 20) * np.exp(2j * np.pi * rng.random((count, count)))
        self._receiver = Receiver(_REFERENCE_LEVEL * 10 ** (equipment.noise_db / 20), equipment.drift, rng)
        self.switch = self.instruments["switch"] = SWITCHES[equipment.switch](self, count)

    @property
    def is_overloaded(self) -> bool:
        return self.carrier is not None and bool(self.switch.antennas[1] & self.switch.antennas[2])

    def measure_sweep(self, point_count: int) -> Process:
        yield from ()  # a process that takes no time
        analyser, switch = self.analyser, self.switch
        frequencies_hz = np.resize(analyser.tuning_hz, point_count)
        signal = np.zeros(point_count, complex)
        for transmitter, receiver in itertools.product(switch.antennas[1], switch.antennas[2]):
            signal += self._compute_transmission(transmitter, receiver, frequencies_hz)
        # A relay's contact closes gradually, and these are the times at which the points began.
        times_s = self.clock.model.now - analyser.sample_interval_s * np.arange(point_count, 0, -1)
        signal *= self.is_receiving * switch.compute_contact_fraction(times_s)
        return self._receiver.measure_signal(signal, self.carrier, analyser.state["bandwidth"], self.time_s)

    def _compute_transmission(
        self, transmitter: int, receiver: int, frequencies_hz: np.ndarray
    ) -> np.ndarray:
        """Return S21 [frequency]. The scattered field is interpolated between the ring's frequencies."""
        if not (distance_m := self._distances_m[transmitter, receiver]):
            return np.ones(len(frequencies_hz), complex)
        wavenumbers = map(self._ring.medium.compute_wavenumber, frequencies_hz.tolist())
        field = np.array([compute_line_source_field(wavenumber, distance_m) for wavenumber in wavenumbers])
        field += np.interp(
            frequencies_hz, self._ring.frequencies_hz, self.tank.state.field[:, transmitter, receiver]
        )
        gain = self._gains[0, transmitter] * self.switch.draw_fault_gain(1, transmitter)
        gain *= self._gains[1, receiver] * self.switch.draw_fault_gain(2, receiver)
        phases = -2j * np.pi * frequencies_hz
        delay_s = self._delays_s[0, transmitter] + self._delays_s[1, receiver]
        leakage = self._leakage[transmitter, receiver] * np.exp(phases * _LEAKAGE_DELAY_S)
        return gain * np.exp(phases * delay_s) * field + leakage
