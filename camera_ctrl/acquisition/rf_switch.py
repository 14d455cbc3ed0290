"""The RF output, which stays on only while the measuring thread makes progress."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from camera_ctrl.acquisition.watchdog import Watchdog
from drivers import Emitter
from drivers.errors import RfStateUnknown

log = logging.getLogger(__name__)

RfState = Literal["on", "off", "unknown"]

#: Shorter than the watchdog's timeout, so that the watchdog acts only if this process cannot.
STALL_TIMEOUT_S = 1.5
_POLL_INTERVAL_S = 0.05


class RfSwitch:
    """Switches RF on and off, and tracks its `state`.

    Without a call of `report_progress` for `STALL_TIMEOUT_S`, a guard thread switches RF off. The `watchdog`
    process does so if that thread is blocked or suspended too.

    Attributes:
        stall_time: The Unix time at which a stall began, until the scanner resets it to None.
    """

    def __init__(
        self, emitter: Emitter, watchdog: Watchdog | None, on_change: Callable[[RfState], object] | None
    ) -> None:
        self.state: RfState = "off"
        self.stall_time: float | None = None
        self._emitter, self._watchdog, self._on_change = emitter, watchdog, on_change
        self._last_progress = time.monotonic()
        self._closed = threading.Event()
        threading.Thread(target=self._run_guard, name="mwcam RF guard", daemon=True).start()

    def turn_on(self) -> None:
        """Switch RF on, and check the emitter's settings and lock."""
        if self.state == "on":
            return
        with self._emitter.link.lock:
            if self._watchdog:
                self._watchdog.arm()
            self._last_progress = time.monotonic()
            # Before the command, so that a failure halfway still leads to `turn_off`.
            self._set_state("on")
            self._emitter.rf_on()
            self._emitter.check()

    def turn_off(self) -> None:
        """Switch RF off and read that back.

        Raises:
            RfStateUnknown: If the emitter does not confirm it.
        """
        with self._emitter.link.lock:
            if self.state == "off":
                return
            try:
                self._emitter.rf_off()
            except RfStateUnknown as error:
                if self.state != "unknown":
                    log.critical("%s", error)
                self._set_state("unknown")
                raise
            self.mark_off()

    def mark_off(self) -> None:
        """Record that the emitter has confirmed RF off."""
        if self._watchdog:
            self._watchdog.disarm()
        self._set_state("off")

    def report_progress(self) -> None:
        """Restart the stall timeout."""
        # After the whole process was suspended, this thread may run before the guard.
        self._detect_stall()
        self._last_progress = time.monotonic()
        if self._watchdog and self.state == "on":
            self._watchdog.send_heartbeat()

    def close(self) -> None:
        """Switch RF off, and end the guard thread."""
        self._closed.set()
        self.turn_off()

    def _detect_stall(self) -> bool:
        idle_s = time.monotonic() - self._last_progress
        is_stalled = self.state == "on" and idle_s > STALL_TIMEOUT_S
        if is_stalled and self.stall_time is None:
            self.stall_time = time.time() - idle_s
        return is_stalled

    def _run_guard(self) -> None:
        while not self._closed.wait(_POLL_INTERVAL_S):
            if self._detect_stall():
                with self._emitter.link.lock, suppress(RfStateUnknown):
                    if self._detect_stall():
                        self.turn_off()

    def _set_state(self, state: RfState) -> None:
        has_changed, self.state = state != self.state, state
        if has_changed and self._on_change:
            self._on_change(state)
