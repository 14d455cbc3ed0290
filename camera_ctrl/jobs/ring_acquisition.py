"""Measurement of ring scans with a two-port analyser and a switch matrix."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from camera_ctrl.acquisition.rf_switch import RfState
from camera_ctrl.acquisition.ring.reciprocity import validate_levels, validate_reciprocity
from camera_ctrl.acquisition.ring.scanner import PairScanner, load_ring
from camera_ctrl.acquisition.session import Session
from camera_ctrl.config import Config, resolve_config
from camera_ctrl.config.sections import RingSection
from camera_ctrl.errors import CalibrationError, InputError
from camera_ctrl.files.nexus import format_iso_time
from camera_ctrl.files.ring import DataSet
from camera_ctrl.frame import Event
from camera_ctrl.importers.ring_calibration import calibrate_scan
from camera_ctrl.jobs.ring import simulate_scan
from camera_ctrl.simulation.bench import add_addresses, reject_instruments, remove_phantom_temporarily
from recon.progress import Progress
from recon.ring.scan import Ring
from simulator.remote import VirtualBench


class RingScanner(Session[PairScanner]):
    """A connected ring of antennas. Use `RingScanner.open` or `RingScanner.virtual`, as a context manager.

    RF is on only within `calibrate` and `acquire`, which raise `Interrupted` on `stop` from any thread, or
    once their `cancel` event is set. Their `progress` is called with the antenna pairs done and their total.

    Args:
        config: A configuration that names an analyser and a switch matrix.
        bench: The instruments' control interface, if they are virtual.
        on_event: Called with each discarded sweep and gap.
        on_rf: Called with each change of `rf`.

    Attributes:
        calibration: The empty tank's S21 [frequency, transmitter, receiver], or None before `calibrate`.
    """

    def __init__(
        self,
        config: Config,
        *,
        bench: VirtualBench | None = None,
        on_event: Callable[[Event], object] | None = None,
        on_rf: Callable[[RfState], object] | None = None,
    ) -> None:
        if config.switch is None:
            raise InputError("a ring scan needs a configuration with an [analyser] and a [switch]")
        super().__init__(PairScanner, config, bench, on_event, on_rf)
        self.calibration: np.ndarray | None = None
        self._phantom: DataSet | None = None

    @classmethod
    def open(
        cls,
        config: Config | str | Path | None = None,
        *,
        phantom: str | Path | None = None,
        seed: int = 0,
        **callbacks: Any,
    ) -> Self:
        """Connect to the ring that `config` describes. It is virtual only if it names no instruments.

        Args:
            config: A configuration or its TOML file.
            phantom: The slice on the virtual bench, as for `simulate_scan`; by default "circular".
            seed: The seed of the virtual bench, and of a generated breast.
            callbacks: `on_event` and `on_rf`, as for the constructor.

        Raises:
            InputError: If `config` or `phantom` is invalid.
            InstrumentError: If an instrument cannot be connected or configured.
        """
        config = resolve_config(config)
        if phantom is None and config.instruments:
            return cls(config, **callbacks)
        return cls.virtual(phantom or "circular", seed, config=config, **callbacks)

    @classmethod
    def virtual(
        cls,
        phantom: str | Path = "circular",
        seed: int = 0,
        *,
        config: Config | str | Path | None = None,
        paced: bool = True,
        equipment: dict[str, Any] | None = None,
        **callbacks: Any,
    ) -> Self:
        """Start a virtual bench, and return a calibrated scanner that owns it.

        `paced` and `equipment` are as for `Camera.virtual`, and the other arguments as for `open`.
        """
        config = resolve_config(config)
        reject_instruments(config)
        ring = load_ring(config.ring or RingSection())
        simulation = simulate_scan(phantom, ring=ring, noise=0, seed=seed)
        with ExitStack() as stack:
            bench = stack.enter_context(VirtualBench(ring=ring, seed=seed, paced=paced, **(equipment or {})))
            scanner = cls(add_addresses(config, bench), bench=bench, **callbacks)
            stack.callback(scanner.close)
            scanner.calibrate()
            bench.place(simulation.scan.scattered)
            stack.pop_all()
        scanner._owned_resources.enter_context(bench)
        scanner._phantom = simulation
        return scanner

    @property
    def ring(self) -> Ring:
        """The antenna positions, the frequencies and the coupling medium."""
        return self._scanner.ring

    def calibrate(self, *, progress: Progress | None = None, cancel: threading.Event | None = None) -> None:
        """Measure the empty tank. On hardware, remove the object first.

        Raises:
            InstrumentError: If a cable or switch port is faulty, or a fault outlasts `measurement.retries`.
        """
        with remove_phantom_temporarily(self.bench):
            self.calibration = self._measure_pairs(progress, cancel)

    def acquire(self, *, progress: Progress | None = None, cancel: threading.Event | None = None) -> DataSet:
        """Measure a scan, whose scattered field is NaN where an antenna would receive from itself.

        Raises:
            CalibrationError: If there is no calibration.
            InstrumentError: If a cable or switch port is faulty, or a fault outlasts `measurement.retries`.
        """
        if self.calibration is None:
            raise CalibrationError("there is no calibration. Remove the object from the tank and calibrate.")
        start_time, initial_discarded_count = time.time(), self.discarded
        readings = self._measure_pairs(progress, cancel)
        metadata = {
            "simulated": self.simulated,
            "start_time": format_iso_time(start_time),
            "instruments": self.instruments,
            "configuration": self.config.to_toml(),
            "discarded": self.discarded - initial_discarded_count,
            "reciprocity_error": validate_reciprocity(readings, self.calibration),
        }
        scan, phantom = calibrate_scan(self.ring, readings, self.calibration), self._phantom
        # The control interface may have replaced the phantom.
        if phantom and self.bench and np.allclose(self.bench.field(), phantom.scan.scattered):
            return DataSet(phantom.name, scan, phantom.truth, metadata)
        return DataSet("measurement", scan, None, metadata)

    def _measure_pairs(self, progress: Progress | None, cancel: threading.Event | None) -> np.ndarray:
        with (
            self._run_task(cancel) as cancel,
            self._lock_instruments(cancel) as scanner,
            ExitStack() as stack,
        ):
            if self.bench and not self.bench.equipment.paced:  # its relays settle at once
                stack.callback(setattr, scanner.switch, "settle_s", scanner.switch.settle_s)
                scanner.switch.settle_s = 0
            readings = scanner.measure_pairs(progress)
        validate_levels(readings)
        return readings
