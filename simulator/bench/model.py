"""What the planar bench and the ring bench share: the analyser, the tank, the cables and the RF state."""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np
import simpy

from simulator.bench.clock import Clock, Process
from simulator.bench.equipment import Equipment
from simulator.bench.faults import FaultOptions, get_fault_index
from simulator.bench.field_cache import FieldCache
from simulator.bench.instruments.base import SimulatedEmitter, SimulatedInstrument
from simulator.bench.instruments.registry import ANALYSERS
from simulator.bench.receiver import Carrier
from simulator.bench.scan_log import ScanLog
from simulator.bench.tank import Scheduler, Tank

#: The gain of a saturated receiver.
_COMPRESSION = 0.7


class Bench(ABC):
    """The state that the simulated instruments share."""

    def __init__(self, equipment: Equipment, field_cache: FieldCache, scheduler: Scheduler) -> None:
        self.equipment = equipment
        self.clock = Clock(equipment.paced)
        generators = np.random.default_rng(equipment.seed).spawn(4)
        self.signal_rng, self.fault_rng, self.thermometer_rng, self.timing_rng = generators
        self.tank = Tank(self.clock.model, equipment, field_cache, scheduler)
        self.scan_log = ScanLog()
        #: The injected faults that act on the next scan or sweep.
        self.pending_faults: list[tuple[str, FaultOptions]] = []
        self.unplugged: set[str] = set()
        self.age_s = 0.0
        self.rf_on, self.rf_changed_at, self.peak_power_dbm = False, time.time(), -math.inf
        self._change_event: simpy.Event | None = None
        self.emitters: list[SimulatedEmitter] = []
        self.analyser = ANALYSERS[equipment.analyser](self)
        self.analyser.stop_emitting()
        self.emitters.append(self.analyser)
        self.instruments: dict[str, SimulatedInstrument] = {"analyser": self.analyser}

    @property
    def time_s(self) -> float:
        """The time since the electronics were switched on."""
        return self.clock.model.now + self.age_s

    @property
    def carrier(self) -> Carrier | None:
        """The transmitted signal as the analyser receives it, or None with RF off."""
        carrier = self.emitters[-1].carrier
        return replace(carrier, is_locked=False) if carrier and not self.analyser.is_stable else carrier

    @property
    def is_receiving(self) -> bool:
        """Whether the analyser's selected trace contains the transmitted signal."""
        return self.is_plugged("rf") and self.analyser.measures_transmission

    @property
    @abstractmethod
    def is_overloaded(self) -> bool:
        """Whether the signal saturates the analyser's receiver."""

    @abstractmethod
    def measure_sweep(self, point_count: int) -> Process:
        """Return the readings [point] of a sweep that has just ended without external triggers."""

    def is_plugged(self, cable: str) -> bool:
        """Return whether `cable`, one of `CABLES`, is connected."""
        return cable not in self.unplugged

    def update_rf_state(self) -> None:
        """Propagate a change that may affect the RF state, the status registers or the readings."""
        powers_dbm = [carrier.power_dbm for emitter in self.emitters if (carrier := emitter.carrier)]
        if bool(powers_dbm) != self.rf_on:
            self.rf_on, self.rf_changed_at = bool(powers_dbm), time.time()
        self.peak_power_dbm = max([self.peak_power_dbm, *powers_dbm])
        for emitter in self.emitters:
            emitter.update_status()
        self.notify_change()

    def notify_change(self) -> None:
        """Make a scan in progress re-evaluate the RF, the cables and the analyser."""
        if self._change_event is not None:
            self._change_event.succeed()
            self._change_event = None

    def get_change_event(self) -> simpy.Event:
        """Return the event that the next `notify_change` triggers."""
        self._change_event = self._change_event or self.clock.model.event()
        return self._change_event

    def pop_overloads(self, step_count: int) -> list[tuple[int, float]]:
        """Remove the pending overload faults, and return the step and the marker value of each."""
        overloads = [options for name, options in self.pending_faults if name == "overload"]
        self.pending_faults = [fault for fault in self.pending_faults if fault[0] != "overload"]
        return [
            (
                get_fault_index(options["at"], step_count, int(self.fault_rng.integers(step_count))),
                options["value"],
            )
            for options in overloads
        ]

    def apply_overloads(
        self, values: np.ndarray, steps: np.ndarray, overloads: list[tuple[int, float]]
    ) -> None:
        """Compress the overloaded `values` [point] in place, and report the overload to the analyser.

        Args:
            values: The readings.
            steps: The step [point] at which each reading was taken.
            overloads: The result of `pop_overloads`. If `is_overloaded`, every reading is affected.
        """
        if self.is_overloaded:
            values *= _COMPRESSION
            self.analyser.report_overload()
        for step, marker in overloads:
            if (is_affected := steps == step).any():
                values[is_affected] = (
                    complex(marker, marker) if marker else _COMPRESSION * values[is_affected]
                )
                self.analyser.report_overload()
