import os
from contextlib import ExitStack, suppress

import numpy as np
import pytest

from drivers import InstrumentError, Sweep, open_instrument
from recon import Geometry
from simulator.remote import VirtualBench

FREQUENCY_HZ = 2.45e9
SMALL_GEOMETRY = Geometry(shape=(6, 8))
NOISELESS = {"noise_db": -90, "dead_elements": 0}
#: The short timeout is for waits that must expire, and the long one for those that must succeed.
SHORT_TIMEOUT_S, LONG_TIMEOUT_S = 0.15, 20.0
requires_pty = pytest.mark.skipif(not hasattr(os, "openpty"), reason="requires pseudo-terminals")


class Lab:
    """A new unpaced bench with a small retina, and real drivers that are closed after the test."""

    def __init__(self, bench, stack):
        self.bench, self._stack = bench, stack

    def build_bench(self, **equipment):
        self._stack.close()
        self.bench.rebuild(**{"geometry": SMALL_GEOMETRY, "paced": False, **equipment})
        return self

    def open_driver(self, kind, model="auto", **options):
        instrument = open_instrument(
            kind, self.bench.addresses[kind], model, timeout_s=LONG_TIMEOUT_S, **options
        )
        self._stack.callback(self._close_driver, instrument)
        return instrument

    def start_camera(self, **equipment):
        """Build a bench, connect and configure its instruments, and switch RF on."""
        self.build_bench(**equipment)
        self.source = self.open_driver("source") if "source" in self.bench.addresses else None
        self.analyser, self.retina = self.open_driver("analyser"), self.open_driver("retina")
        self.configure()
        return self

    def configure(self, power_dbm=0.0, bandwidth_hz=200e3, frequency_hz=FREQUENCY_HZ, **scan):
        self.retina.configure(**scan)
        if self.source:
            self.source.configure(frequency_hz, power_dbm, external_reference=True)
        points = 2 * len(self.retina.channels)
        self.analyser.configure(Sweep(frequency_hz, points, bandwidth_hz, None if self.source else power_dbm))
        (self.source or self.analyser).rf_on()

    def run_scan(self):
        self.analyser.arm()
        self.retina.start_scan()
        self.retina.finish_scan(1)

    def measure_points(self):
        self.run_scan()
        return self.analyser.fetch(0.02)

    def measure_readings(self, count=1):
        """Return on minus off [count, channel]."""
        return np.array([np.diff(self.measure_points())[::2] for _ in range(count)])

    def measure_scattered(self, field):
        """Place `field` [z, x], and return the measured Es/Ei [channel]."""
        self.bench.remove()
        empty = self.measure_readings()[0]
        self.bench.place(field)
        return self.measure_readings()[0] / empty - 1

    def assert_field_is_measured(self):
        """Assert that each element of a noiseless bench measures its value of a new random field."""
        field = generate_random_field(self.bench.equipment.geometry.shape, seed=self.bench.truth().scan_count)
        np.testing.assert_allclose(
            self.measure_scattered(field), field.ravel()[self.retina.channels], atol=0.01
        )

    @staticmethod
    def _close_driver(instrument):
        instrument.link.timeout_s = SHORT_TIMEOUT_S
        with suppress(InstrumentError):
            instrument.close()


def generate_random_field(shape, seed=0):
    return (0.3 * np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]).astype(np.complex64)


@pytest.fixture(scope="session")
def bench_process(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MWCAM_CACHE_DIR", str(tmp_path_factory.mktemp("fields")))
        bench = VirtualBench()
    with bench:
        yield bench


@pytest.fixture
def lab(bench_process):
    with ExitStack() as stack:
        yield Lab(bench_process, stack).build_bench()
