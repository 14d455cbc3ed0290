"""The planar bench: a source, an analyser, a retina controller and a turntable."""

import contextlib

import numpy as np

from recon.errors import InputError
from simulator.bench.clock import Process
from simulator.bench.equipment import Equipment
from simulator.bench.field_cache import FieldCache
from simulator.bench.instruments.grbl import SimulatedGrblTurntable
from simulator.bench.instruments.registry import RETINAS, SOURCES
from simulator.bench.model import Bench
from simulator.bench.planar.signal_path import PlanarSignalPath
from simulator.bench.receiver import Receiver
from simulator.bench.state import BenchError
from simulator.bench.tank import Scheduler

#: The relative frequency error between two instruments that share no reference.
_CRYSTAL_ERROR = 2e-6
#: The field is solved again for a carrier whose relative offset from the design frequency is in this range.
_MIN_RETUNING, _MAX_RETUNING = 1e-4, 0.2
#: Above this source power the receiver saturates.
_OVERLOAD_DBM = 17.0
_MAX_CLOCK_OFFSET_PPM = 200


class PlanarBench(Bench):
    def __init__(self, equipment: Equipment, field_cache: FieldCache, scheduler: Scheduler) -> None:
        super().__init__(equipment, field_cache, scheduler)
        self.signal_path = PlanarSignalPath(equipment, self.signal_rng)
        self._receiver = Receiver(self.signal_path.noise_rms, equipment.drift, self.signal_rng)
        self._thermometer_offset_k = self.thermometer_rng.uniform(-0.1, 0.1)
        offset_ppm = equipment.clock_offset_ppm
        if offset_ppm is None:
            offset_ppm = self.timing_rng.uniform(-_MAX_CLOCK_OFFSET_PPM, _MAX_CLOCK_OFFSET_PPM)
        #: The duration of one second of the retina controller's clock, on the analyser's clock.
        self.controller_second_s = 1 + 1e-6 * offset_ppm

        self.source = SOURCES[equipment.source](self) if equipment.source else None
        if self.source:
            self.emitters.append(self.source)
            self.instruments = {"source": self.source, **self.instruments}
        self.retina = RETINAS[equipment.retina](self)
        self.instruments |= {"retina": self.retina, "turntable": SimulatedGrblTurntable(self)}

    @property
    def is_overloaded(self) -> bool:
        return (carrier := self.carrier) is not None and carrier.power_dbm > _OVERLOAD_DBM

    def read_thermometer(self) -> float:
        """Return the medium's temperature in degrees Celsius, within 0.2 K and in steps of 1/16 K."""
        error_k = self._thermometer_offset_k + self.thermometer_rng.uniform(-0.06, 0.06)
        return round(16 * (self.tank.state.conditions.temperature_c + error_k)) / 16

    def tune_tank(self) -> Process:
        """Return the `TankState` at the carrier's frequency, after solving its field if necessary."""
        if carrier := self.carrier:
            design_hz = self.equipment.geometry.frequency_hz
            offset = abs(carrier.frequency_hz / design_hz - 1)
            target_hz = design_hz if offset < _MIN_RETUNING else carrier.frequency_hz
            if target_hz != self.tank.state.conditions.frequency_hz and offset < _MAX_RETUNING:
                with contextlib.suppress(InputError, BenchError):
                    yield from self.tank.apply_changes(frequency_hz=target_hz)
        return self.tank.state

    def measure_sweep(self, point_count: int) -> Process:
        signals = self.signal_path.compute_signals((yield from self.tune_tank()))
        return self.measure_signal(np.full(point_count, signals[self.retina.selected]))

    def measure_signal(self, signal: np.ndarray) -> np.ndarray:
        """Return the analyser's readings [point] of `signal` [point] at the collector."""
        carrier, analyser = self.carrier, self.analyser
        bandwidth_hz, tuning_hz = analyser.state["bandwidth"], analyser.tuning_hz
        if isinstance(tuning_hz, np.ndarray):
            tuning_hz = np.resize(tuning_hz, len(signal))
        frequency_hz = tuning_hz
        filter_gain: float | np.ndarray = 1.0
        if carrier and self.source:
            frequency_hz = carrier.frequency_hz
            is_coherent = self.source.follows_reference or analyser.follows_reference
            offset_hz = frequency_hz * (1 if is_coherent else 1 + _CRYSTAL_ERROR) - tuning_hz
            filter_gain = 1 / (1 + (2 * offset_hz / bandwidth_hz) ** 4)
        signal = signal * (self.is_receiving * self.signal_path.compute_horn_response(frequency_hz))
        return self._receiver.measure_signal(signal, carrier, bandwidth_hz, self.time_s, filter_gain)
