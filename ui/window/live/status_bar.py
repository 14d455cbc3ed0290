"""The status bar, visible on every page."""

import time
from collections import deque

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QStatusBar

from camera_ctrl import Event, Frame
from ui.durations import format_duration
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.widgets.controls import Label

_REFRESH_INTERVAL_MS = 500
_RATE_WINDOW_S = 2.0
_STALE_AFTER_S = 2.0


class StatusBar(QStatusBar):
    """Shows the latest fault, the medium, the calibration's age, and the frame rate or last frame's age."""

    def __init__(self, adapter: CameraAdapter) -> None:
        super().__init__()
        self._adapter = adapter
        self._frame: Frame | None = None
        self._frame_times: deque[float] = deque()
        self.fault, self.medium_label, self.calibration, self.rate = (
            Label(variant="warning"),
            Label(),
            Label(),
            Label(),
        )
        self.fault.setMinimumWidth(1)
        self.addWidget(self.fault, 1)
        for label in (self.medium_label, self.calibration, self.rate):
            self.addPermanentWidget(label)
        self.rate.setMinimumWidth(150)
        self.setSizeGripEnabled(False)
        adapter.event_received.connect(self._show_event)
        adapter.changed.connect(self.refresh)
        adapter.connected.connect(self.fault.clear)
        self._timer = QTimer(self)
        self._timer.timeout.connect(self.refresh)
        self._timer.start(_REFRESH_INTERVAL_MS)
        self.refresh()

    def count_frame(self, frame: Frame) -> None:
        """Record a drawn frame. A frame that is redrawn, for example at another depth, counts once."""
        if frame is not self._frame:
            self._frame = frame
            self._frame_times.append(frame.received)
            while len(self._frame_times) > 2 and self._frame_times[0] < frame.received - _RATE_WINDOW_S:
                self._frame_times.popleft()

    def refresh(self) -> None:
        adapter = self._adapter
        if adapter.state.activity == "disconnected":
            self._frame = None
        if calibration := adapter.calibration:
            self.calibration.set_status(
                f"Calibrated {format_duration(max(0, calibration.age_s))} ago", "muted"
            )
        else:
            self.calibration.set_status("Not calibrated", "warning")
        if (frame := self._frame) is None:
            self.medium_label.clear()
            self.rate.set_status("No frames", "muted")
            return
        medium = frame.geometry.medium
        self.medium_label.set_status(
            f"Medium: permittivity {medium.permittivity:.1f}, {medium.conductivity:.2f} S/m", "muted"
        )
        age_s = time.perf_counter() - frame.received
        running = adapter.state.activity in ("live", "recording")
        if not running or age_s > max(_STALE_AFTER_S, 2 * adapter.get_timing()[0]):
            self._frame_times.clear()
            self.rate.set_status(f"Last frame {format_duration(age_s)} ago", "warning")
        elif len(self._frame_times) > 1:
            rate = (len(self._frame_times) - 1) / (self._frame_times[-1] - self._frame_times[0])
            self.rate.set_status(
                f"{rate:.3g} frames/s",
                "good",
            )

    def _show_event(self, event: Event) -> None:
        if event.kind in ("discarded", "gap") and (camera := self._adapter.controller.camera):
            timestamp = time.strftime("%X", time.localtime(event.time))
            self.fault.setText(
                f"Scans discarded: {camera.discarded}. At {timestamp}, {event.kind}: {event.detail}"
            )
