"""A connection to a set of instruments: one thread uses them at a time, and every task ends with RF off."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self

from camera_ctrl.acquisition.instrument_set import InstrumentSet, RotationPrompt
from camera_ctrl.acquisition.rf_switch import RfState
from camera_ctrl.acquisition.scanner import Scanner
from camera_ctrl.config import Config
from camera_ctrl.errors import InputError, RfStateUnknown
from camera_ctrl.frame import Event
from drivers import interruptible, report_waits
from drivers.cancellation import raise_if_cancelled

if TYPE_CHECKING:
    from simulator.remote import VirtualBench

log = logging.getLogger(__name__)


class Session[ScannerType: Scanner]:
    """What the camera and the ring scanner share. Use it as a context manager.

    Attributes:
        bench: The control interface of the instruments if they are virtual, or None.
        simulated: Whether any instrument identifies itself as simulated.
        listeners: Functions that are called with each `Event`.
    """

    def __init__(
        self,
        scanner_class: type[ScannerType],
        config: Config,
        bench: VirtualBench | None,
        on_event: Callable[[Event], object] | None,
        on_rf: Callable[[RfState], object] | None,
        ask: RotationPrompt | None = None,
    ) -> None:
        self.config, self.bench = config, bench
        self.listeners = [on_event] if on_event else []
        self._lock = threading.RLock()
        self._lock_owner: int | None = None
        self._cancel_events: list[threading.Event] = []
        self._is_closed = False
        self._owned_resources = ExitStack()
        # A virtual bench emits nothing, and ends with its parent process.
        self._instruments = InstrumentSet(config, use_watchdog=bench is None, ask=ask, on_rf=on_rf)
        self.simulated = self._instruments.simulated
        try:
            self._scanner = scanner_class(self._instruments, config, self.emit_event)
        except BaseException:
            self._instruments.close()
            raise

    @property
    def instruments(self) -> dict[str, dict[str, Any]]:
        """Each instrument's identity, address and read-back settings, by kind."""
        return self._instruments.get_snapshot()

    @property
    def rf(self) -> RfState:
        """The state of the RF output: "on", "off", or "unknown" if switching off was not confirmed."""
        return self._instruments.rf.state

    @property
    def discarded(self) -> int:
        """The number of scans discarded since connecting."""
        return self._scanner.discarded_count

    def emit_event(self, event: Event) -> None:
        """Log `event`, and pass it to the listeners."""
        log.info("%s: %s", event.kind, event.detail)
        for listener in self.listeners:
            listener(event)

    def stop(self) -> None:
        """End all running tasks from any thread, and return with RF off. A recording keeps its frames.

        Raises:
            RfStateUnknown: If RF cannot be confirmed off.
        """
        for cancel in list(self._cancel_events):
            cancel.set()
        self._stop_scanning()

    def close(self) -> None:
        """Stop, and release the instruments.

        Raises:
            RfStateUnknown: If RF cannot be confirmed off.
        """
        with self._owned_resources:
            with suppress(RfStateUnknown):  # closing the instruments tries again, and reports it
                self.stop()
            with self._lock:
                if not self._is_closed:
                    self._is_closed = True
                    self._instruments.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _run_task(self, cancel: threading.Event | None = None) -> Iterator[threading.Event]:
        """Yield the event that `stop` sets, and switch RF off on every exit path."""
        cancel = cancel or threading.Event()
        self._cancel_events.append(cancel)
        try:
            yield cancel
        finally:
            self._cancel_events.remove(cancel)
            self._stop_scanning()

    @contextmanager
    def _lock_instruments(self, cancel: threading.Event | None) -> Iterator[ScannerType]:
        """Yield the scanner for exclusive use. Its waits raise `Interrupted` once `cancel` is set."""
        with self._lock, interruptible(cancel), report_waits(self._instruments.rf.report_progress):
            raise_if_cancelled()
            if self._is_closed:
                raise InputError("the connection to the instruments is closed")
            previous_owner, self._lock_owner = self._lock_owner, threading.get_ident()
            try:
                yield self._scanner
            finally:
                self._lock_owner = previous_owner

    def _stop_scanning(self) -> None:
        # From a callback or a signal handler in mid-exchange, the interrupted task halts when it exits.
        if self._lock_owner != threading.get_ident():
            with self._lock:
                if not self._is_closed:
                    with self._lock_instruments(None) as scanner:
                        scanner.stop_scanning()

    @contextmanager
    def _close_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise
