"""Measurement of S21 between every pair of a ring's antennas."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from camera_ctrl.acquisition.instrument_set import InstrumentSet
from camera_ctrl.acquisition.scanner import Scanner
from camera_ctrl.config import Config
from camera_ctrl.config.sections import RingSection
from camera_ctrl.frame import Event
from camera_ctrl.importers.ring_description import read_ring
from drivers import Sweep
from recon.errors import InputError
from recon.progress import Progress
from recon.ring.scan import PAPER_RING, Ring

#: The relative difference allowed between a ring's frequency and the sweep's.
_FREQUENCY_TOLERANCE = 1e-3


def load_ring(section: RingSection) -> Ring:
    """Return the ring of `section.file`, or the paper's.

    Raises:
        InputError: If the file is invalid, or a switch matrix and one linear sweep cannot measure its ring.
    """
    if section.file is None:
        return PAPER_RING
    ring = read_ring(section.file)
    if ring.sources_m != ring.receivers_m:
        raise InputError(f"{section.file}: list every switch port under antennas_mm, without receivers_mm")
    frequencies_hz = ring.frequencies_hz
    sweep_hz = np.linspace(frequencies_hz[0], frequencies_hz[-1], len(frequencies_hz))
    if not np.allclose(frequencies_hz, sweep_hz, rtol=_FREQUENCY_TOLERANCE):
        raise InputError(f"{section.file}: frequencies_ghz must be evenly spaced, for one linear sweep")
    return ring


class PairScanner(Scanner):
    """Sweeps one antenna pair at a time. After a fault, only that pair is repeated."""

    def __init__(
        self, instruments: InstrumentSet, config: Config, on_event: Callable[[Event], object]
    ) -> None:
        self.ring = load_ring(config.ring or RingSection())
        self.switch, self._analyser = instruments.drivers["switch"], instruments.drivers["analyser"]
        super().__init__(instruments, config, on_event)

    def measure_pairs(self, progress: Progress | None) -> np.ndarray:
        """Return S21, complex [frequency, transmitter, receiver], with 0 on the diagonal."""
        readings = np.zeros(self.ring.shape, complex)
        pairs = list(itertools.permutations(range(len(self.ring.sources_m)), 2))
        for done_count, (transmitter, receiver) in enumerate(pairs, 1):
            measure = partial(self._measure_pair, transmitter, receiver)
            readings[:, transmitter, receiver] = self._run_with_retries(measure)
            if progress:
                progress(done_count, len(pairs))
        return readings

    def _measure_pair(self, transmitter: int, receiver: int) -> np.ndarray:
        self._is_scanning = True
        self.switch.connect_ports(transmitter, receiver)
        # Not before the first path is set: another client may have left both ports on one antenna.
        self.instruments.rf.turn_on()
        sweeps = [self._analyser.measure_sweep() for _ in range(self.config.measurement.average)]
        self.switch.check()
        self._is_scanning = False
        return np.mean(sweeps, axis=0)

    def _send_settings(self) -> None:
        assert self.config.analyser is not None
        frequencies_hz, antenna_count = self.ring.frequencies_hz, len(self.ring.sources_m)
        if antenna_count > (self.switch.port_count or antenna_count):
            raise InputError(
                f"the ring has {antenna_count} antennas, but the switch has {self.switch.port_count} ports. "
                "Name the ring's file under [ring]."
            )
        self._analyser.configure(
            Sweep(
                frequencies_hz[0],
                len(frequencies_hz),
                (self.config.ring or RingSection()).bandwidth_hz,
                power_dbm=self.config.measurement.power_dbm,
                external_reference=self.config.analyser.external_reference,
                trigger="software",
                stop_frequency_hz=frequencies_hz[-1],
            )
        )
