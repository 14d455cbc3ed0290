"""Scanning of the retina, in any trigger mode."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from camera_ctrl.acquisition.instrument_set import InstrumentSet
from camera_ctrl.acquisition.planar.scan_validation import subtract_off_readings
from camera_ctrl.acquisition.planar.setup import ScanSetup, configure_instruments
from camera_ctrl.acquisition.planar.sweep_decoder import TimingError
from camera_ctrl.acquisition.scanner import BadScan, Scanner
from camera_ctrl.config import Config
from camera_ctrl.config.timing import MAX_TRIGGER_OVERHEAD_S, estimate_scan_time_s
from camera_ctrl.frame import Event
from drivers import InstrumentError, interruptible, sleep_interruptibly
from drivers.errors import BadReply, ReplyTimeout
from recon.progress import Progress

THERMOMETER_INTERVAL_S = 1.0
#: A prefetched scan is dropped unless it is requested within this time of its end.
MAX_SCAN_AGE_S = 0.5
#: The time allowed for the analyser to finish after the retina has.
_FETCH_TIMEOUT_S = 0.25


@dataclass(frozen=True)
class RetinaScan:
    """One scan, or the mean of several.

    Attributes:
        readings: On minus off, complex [z, x].
        direct: The mean off reading.
        noise: The RMS noise of one element in one scan.
        time: The start, as Unix time in seconds.
        received: `time.perf_counter()` when the last byte arrived.
    """

    readings: np.ndarray
    direct: complex
    noise: float
    time: float
    received: float


class RetinaScanner(Scanner):
    """Measures valid scans of the retina.

    Attributes:
        thermometer_c: The thermometer's last reading, or None if there is none.
        trigger_overhead_s: The measured delay that each trigger adds, or None before the first scan.
    """

    setup: ScanSetup

    def __init__(
        self, instruments: InstrumentSet, config: Config, on_event: Callable[[Event], object]
    ) -> None:
        self.thermometer_c: float | None = None
        self.trigger_overhead_s: float | None = None
        self._retina, self._analyser = instruments.drivers["retina"], instruments.drivers["analyser"]
        self._start_time = self._start_monotonic = 0.0
        self._thermometer_due = -math.inf
        self._previous_points = np.empty(0, np.complex64)
        self._needs_analyser_abort, self._allow_sweep = False, True
        self._is_host_timed = False
        self._timing_settings: object = None
        super().__init__(instruments, config, on_event)

    def estimate_scan_time_s(self, default_overhead_s: float | None = None) -> float:
        """Return the instruments' time for one scan, with the measured trigger overhead if it is known."""
        setup, element_count = self.setup, len(self.setup.order.channels)
        if setup.decoder:
            return setup.decoder.plan.get_sweep_duration_s(element_count)
        overhead_s = default_overhead_s if self.trigger_overhead_s is None else self.trigger_overhead_s
        settle_s = self.config.measurement.settle_s
        return estimate_scan_time_s(setup.trigger, element_count, setup.if_bandwidth_hz, settle_s, overhead_s)

    def measure_mean(self, count: int, prefetch: bool, progress: Progress | None = None) -> RetinaScan:
        """Return the complex mean of `count` scans. With `prefetch`, the next one is already running."""
        first = last = self._measure_scan(prefetch or count > 1)
        readings, direct, noise_power = first.readings.astype(complex), first.direct, first.noise**2
        for done_count in range(1, count):
            if progress:
                progress(done_count, count)
            last = self._measure_scan(prefetch or done_count + 1 < count)
            readings += last.readings
            direct += last.direct
            noise_power += last.noise**2
        if progress:
            progress(count, count)
        mean = (readings / count).astype(np.complex64)
        return RetinaScan(mean, direct / count, math.sqrt(noise_power / count), first.time, last.received)

    def configure(self, config: Config) -> None:
        self._allow_sweep = True
        super().configure(config)

    def stop_scanning(self) -> None:
        self._thermometer_due = -math.inf
        super().stop_scanning()

    @contextmanager
    def override_config(self, config: Config) -> Iterator[None]:
        """Use `config` within the block, which starts with no scan in progress."""
        previous = self.config
        self.stop_scanning()
        if config == previous:
            yield
            return
        try:
            self.configure(config)
            yield
            self.configure(previous)
        except BaseException:
            self.config, self._needs_reconnect = previous, True
            raise

    def read_thermometer(self) -> None:
        """Update `thermometer_c`. It shows drift even where a configured temperature defines the medium."""
        temperature_c = self._retina.temperature_c()
        if temperature_c is not None and not 0 <= temperature_c <= 60:
            if self.config.water.temperature_c is None:
                raise BadReply(
                    f"The thermometer reads {temperature_c:g} C. Check its probe, or set water.temperature_c."
                )
            temperature_c = None
        self.thermometer_c = temperature_c
        self._thermometer_due = time.monotonic() + THERMOMETER_INTERVAL_S

    def _send_settings(self) -> None:
        self.setup = configure_instruments(self.instruments, self.config, self._allow_sweep)
        self._needs_analyser_abort = False
        if (timing_settings := (self.setup.trigger, self.setup.if_bandwidth_hz)) != self._timing_settings:
            self._timing_settings, self.trigger_overhead_s = timing_settings, None

    def _measure_scan(self, prefetch: bool) -> RetinaScan:
        def attempt_scan() -> RetinaScan:
            if time.monotonic() - self._start_monotonic > 2 * self.estimate_scan_time_s() + MAX_SCAN_AGE_S:
                self._abort_scan()
            if not self._is_scanning:
                self._start_scan()
            return self._finish_scan(prefetch and self.setup.trigger != "software")

        return self._run_with_retries(attempt_scan)

    def _start_scan(self) -> None:
        if time.monotonic() >= self._thermometer_due:
            self.read_thermometer()
        if self._needs_analyser_abort:
            self._analyser.abort()
            self._needs_analyser_abort = False
        self.instruments.rf.turn_on()
        self._is_scanning, self._start_time, self._start_monotonic = True, time.time(), time.monotonic()
        if self.setup.trigger != "software":
            self._analyser.arm()
            self._retina.start_scan()

    def _finish_scan(self, prefetch: bool) -> RetinaScan:
        start_time, decoder = self._start_time, self.setup.decoder
        points = self._step_elements() if self.setup.trigger == "software" else self._fetch_points(prefetch)
        received = time.perf_counter()
        try:
            if decoder:
                readings = decoder.decode_sweep(points)
                self.trigger_overhead_s = decoder.start_delay_s
            else:
                readings = subtract_off_readings(points[0::2].copy(), points[1::2].copy())
        finally:
            # A fault of the source explains invalid points better than the points do.
            if source := self.instruments.drivers.get("source"):
                source.check()
        if readings.noise > 0 and np.array_equal(points, self._previous_points):
            raise BadScan("The analyser sent the previous sweep again. Check its trigger cable.")
        self._previous_points, self._is_scanning = points, prefetch
        differences = readings.differences[self.setup.order.indices]
        return RetinaScan(differences, readings.direct, readings.noise, start_time, received)

    def _fetch_points(self, prefetch: bool) -> np.ndarray:
        self._retina.finish_scan(self.estimate_scan_time_s(MAX_TRIGGER_OVERHEAD_S))
        timeout_s = _FETCH_TIMEOUT_S
        if decoder := self.setup.decoder:
            decoder.validate_duration(self._retina.get_scan_duration_s())
            # The sweep outlasts the scan by its margin, which is shorter than the lead time.
            timeout_s += decoder.plan.scan_timing.lead_s
        elif self.trigger_overhead_s is None or self._is_host_timed:
            self._update_overhead(self._retina.get_scan_duration_s())
        # The instruments start the next scan at once, so it overlaps with all that follows.
        return self._analyser.fetch(timeout_s, then=self._start_scan if prefetch else None)

    def _step_elements(self) -> np.ndarray:
        settle_s, channels = self.config.measurement.settle_s, self.setup.order.channels
        points = np.empty((len(channels), 2), np.complex64)
        for pair, channel in zip(points, channels.tolist(), strict=True):
            # A user's drivers may never wait in a way that reports progress.
            self._check_progress()
            self._retina.all_off()
            sleep_interruptibly(settle_s)
            pair[0] = self._analyser.measure_point()
            self._retina.select(*divmod(channel, self.setup.controller_shape[1]))
            sleep_interruptibly(settle_s)
            pair[1] = self._analyser.measure_point()
        self._update_overhead()
        self._retina.all_off()
        self._analyser.check()
        return points.ravel()

    def _update_overhead(self, duration_s: float | None = None) -> None:
        """Use the scan's duration by the controller's clock or, without one, by the host's."""
        self._is_host_timed = duration_s is None
        if duration_s is None:
            duration_s = time.monotonic() - self._start_monotonic
        point_s = duration_s / (2 * len(self.setup.order.channels))
        overhead_s = max(point_s - 1 / self.setup.if_bandwidth_hz - self.config.measurement.settle_s, 0)
        # A late host can only lengthen the time that it measures.
        if self.trigger_overhead_s is None or overhead_s < self.trigger_overhead_s:
            self.trigger_overhead_s = overhead_s

    def _handle_failure(self, error: InstrumentError, failure_count: int) -> None:
        if isinstance(error, ReplyTimeout):
            self.trigger_overhead_s = None
        # Point triggering needs no signal to stay synchronised. The reconnection applies this.
        if isinstance(error, TimingError) and failure_count > 1:
            self._allow_sweep = False
        super()._handle_failure(error, failure_count)

    def _abort_scan(self) -> None:
        if not self._is_scanning:
            return
        # The analyser is aborted before the next scan, so that stopping never waits for one that has hung.
        self._is_scanning, self._needs_analyser_abort = False, True
        if self._needs_reconnect:  # which stops the retina too
            return
        try:
            with interruptible(None):
                self._retina.make_safe()
        except InstrumentError:
            self._needs_reconnect = True
