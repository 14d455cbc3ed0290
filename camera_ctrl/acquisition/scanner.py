"""Fault recovery for any kind of scan: a failed one is discarded, counted and repeated."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

from camera_ctrl.acquisition.instrument_set import InstrumentSet
from camera_ctrl.config import Config
from camera_ctrl.frame import Event
from drivers import InstrumentError, report_waits, sleep_interruptibly
from drivers.errors import Overload, RfStateUnknown, TriggerMismatch

FIRST_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 0.5, 30.0


class BadScan(InstrumentError):
    """The instruments reported no fault, but the readings are invalid."""


class Scanner(ABC):
    """Scans for one thread at a time. RF goes on with the first scan, and stays on until `stop_scanning`."""

    def __init__(
        self, instruments: InstrumentSet, config: Config, on_event: Callable[[Event], object]
    ) -> None:
        self.instruments, self.config = instruments, config
        self.discarded_count = 0
        self._on_event = on_event
        self._is_scanning = self._needs_reconnect = False
        self._send_settings()

    def configure(self, config: Config) -> None:
        """Apply `config`. If the instruments reject it, the previous one is restored before the next scan."""
        self.stop_scanning()
        previous, self.config = self.config, config
        try:
            self._reconnect() if self._needs_reconnect else self._send_settings()
        except BaseException:
            self.config, self._needs_reconnect = previous, True
            raise

    def stop_scanning(self) -> None:
        """Switch RF off, confirm that, and abort any scan in progress."""
        try:
            self.instruments.rf.turn_off()
        finally:
            self.instruments.rf.stall_time = None
            self._abort_scan()

    @abstractmethod
    def _send_settings(self) -> None:
        """Send every setting of `config` and read it back. RF is off afterwards."""

    def _abort_scan(self) -> None:
        self._is_scanning = False

    def _run_with_retries[Result](self, measure: Callable[[], Result]) -> Result:
        """Call `measure` until it succeeds, or has failed more than `measurement.retries` times."""
        retries = self.config.measurement.retries
        gap: Event | None = None
        failure_count = 0
        while True:
            try:
                self._resume_after_stall()
                if self._needs_reconnect:
                    self._reconnect()
                attempt_time = time.time()
                with report_waits(self._check_progress):
                    result = measure()
                self._check_progress()
            except InstrumentError as error:
                failure_count += 1
                self._handle_failure(error, failure_count)
                # A stall is no fault of the instruments, so it is retried even if nothing else is.
                if failure_count > retries + (self.instruments.rf.stall_time is not None):
                    error.add_note(f"Stopped after measurement.retries = {retries} retries.")
                    raise
                if self._needs_reconnect:
                    gap = gap or Event(time.time(), "gap", str(error))
                if failure_count > 1:
                    sleep_interruptibly(
                        min(FIRST_RETRY_DELAY_S * 2 ** (failure_count - 2), MAX_RETRY_DELAY_S)
                    )
            else:
                if gap:
                    detail = f"Reconnected after {attempt_time - gap.time:.2f} s. {gap.detail}"
                    self._on_event(Event(gap.time, "gap", detail))
                return result

    def _check_progress(self) -> None:
        self.instruments.rf.report_progress()
        if self.instruments.rf.stall_time is not None:
            raise BadScan("The program stalled during the scan, so RF was switched off.")

    def _resume_after_stall(self) -> None:
        if (stall_time := self.instruments.rf.stall_time) is not None:
            detail = (
                f"The program made no progress for {time.time() - stall_time:.1f} s; RF was switched off."
            )
            self._on_event(Event(stall_time, "gap", detail))
            self.stop_scanning()

    def _reconnect(self) -> None:
        self.instruments.reconnect()
        self._send_settings()
        self._needs_reconnect = False

    def _handle_failure(self, error: InstrumentError, failure_count: int) -> None:
        if self._is_scanning:
            self.discarded_count += 1
            self._on_event(Event(time.time(), "discarded", str(error)))
        # One corrupted scan does not show a fault of the connections or the settings. A second one does.
        if failure_count > 1 or not isinstance(error, BadScan | TriggerMismatch | Overload):
            self._needs_reconnect = True
            # This is logged, and the state stays "unknown" until a new connection confirms RF off.
            with suppress(RfStateUnknown):
                self.instruments.rf.turn_off()
        self._abort_scan()
