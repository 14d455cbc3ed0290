"""Adapts the callbacks of `CameraController` to Qt signals on the GUI thread."""

from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, QTimer, pyqtSignal

import camera_ctrl
from camera_ctrl import Calibration, CameraController, Config, ControllerState
from ui.window.threads.latest_value import LatestValueChannel
from ui.window.threads.worker import Worker

_HEARTBEAT_INTERVAL_MS = 250


class CameraAdapter(QObject):
    """`config` is the current or next configuration, with the user's edits."""

    changed = pyqtSignal()
    config_changed = pyqtSignal(Config)
    connected = pyqtSignal()
    failed = pyqtSignal(BaseException)
    event_received = pyqtSignal(object)
    advanced = pyqtSignal(tuple)
    drifted = pyqtSignal(object)
    calibrated = pyqtSignal(object)
    run_started = pyqtSignal(Path)
    recorded = pyqtSignal(object)
    rotation_requested = pyqtSignal(float)
    _state_received = pyqtSignal(object)
    _setting_rejected = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.config = Config()
        self.state = ControllerState()
        self.phantom = "demo"
        self.run_path: Path | None = None
        self.images, self._progress = LatestValueChannel(), LatestValueChannel()
        self._progress.delivered.connect(self._emit_progress)
        self._announced_path: Path | None = None
        self._stop_count = 0
        self._worker = Worker("mwcam run path")
        self._worker.failed.connect(self.failed)
        self._state_received.connect(self._update_state)
        self._setting_rejected.connect(self._restore_settings)
        self.calibrated.connect(self.changed)
        self.recorded.connect(self._announce_run)
        self.controller = CameraController(
            on_state=self._state_received.emit,
            on_image=self.images.put,
            on_event=self.event_received.emit,
            on_error=self.failed.emit,
            on_progress=self._progress.put,
            on_drift=self.drifted.emit,
            on_calibration=self.calibrated.emit,
            on_recorded=self.recorded.emit,
            on_ask=self.rotation_requested.emit,
        )
        # If the GUI thread hangs, the RF-off button cannot work, so the controller suspends the live view.
        self._heartbeat = QTimer(self)
        self._heartbeat.timeout.connect(self.controller.report_responsive)
        self._heartbeat.start(_HEARTBEAT_INTERVAL_MS)

    @property
    def is_virtual(self) -> bool:
        return not self.config.instruments

    @property
    def simulated(self) -> bool:
        """Whether the camera is simulated. A configuration may name a virtual bench's addresses."""
        camera = self.controller.camera
        return self.is_virtual if camera is None else camera.simulated

    @property
    def calibration(self) -> Calibration | None:
        camera = self.controller.camera
        return camera.calibration if camera else None

    @property
    def is_ready(self) -> bool:
        """Whether the camera is connected and a command would start immediately."""
        return self.state.activity in ("idle", "live")

    def get_timing(self) -> tuple[float, str]:
        """Return the frame time in s and the trigger mode: as measured once the camera has the settings."""
        camera = self.controller.camera
        if camera and camera.config.measurement == self.config.measurement:
            return camera.frame_time_s, camera.trigger
        return self.config.frame_time_s, self.config.measurement.trigger

    def select_config(self, config: Config) -> None:
        self.controller.disconnect()
        self.config = config
        self.config_changed.emit(config)
        self.changed.emit()

    def open(self) -> None:
        """Connect, and start the live view only on the virtual bench: physical RF needs an explicit start."""
        self.controller.connect(self.config, self.phantom if self.is_virtual else None)
        if self.is_virtual:
            self.controller.start()

    def configure(self, name: str, value: float | None) -> None:
        try:
            self.config = self.config.replace_settings(**{name: value})
        except camera_ctrl.InputError as error:
            self.failed.emit(error)
        else:
            if self.state.activity != "disconnected":
                future = self.controller.configure(**{name: value})
                future.add_done_callback(
                    lambda _: self._setting_rejected.emit() if future.exception() else None
                )
        self.config_changed.emit(self.config)

    def start_recording(self, directory: Path, options: dict[str, Any]) -> None:
        stop_count = self._stop_count

        def find_unused_path() -> Path:
            directory.mkdir(parents=True, exist_ok=True)
            return camera_ctrl.next_run_path(directory, options["sample"])

        def start_run(path: Path) -> None:
            if stop_count == self._stop_count:  # a stop since the request must leave RF off
                self.run_path = path
                self.controller.record(path, **options)

        self._worker.submit(find_unused_path, start_run)

    def stop(self) -> None:
        self._stop_count += 1
        self.controller.stop()

    def close(self) -> None:
        """Block until RF is off and any run file is closed."""
        self._heartbeat.stop()
        self._worker.close()
        self.controller.close()

    def _update_state(self, state: ControllerState) -> None:
        previous, self.state = self.state.activity, state
        if previous == "connecting" and state.activity not in ("connecting", "disconnected"):
            self.connected.emit()
        self.changed.emit()

    def _emit_progress(self, progress: tuple[int, int]) -> None:
        self.advanced.emit(progress)
        if self.state.activity == "recording":
            self._announce_run()

    def _announce_run(self) -> None:
        """Emit `run_started` once for each run, as soon as its file exists."""
        if self.run_path and self.run_path != self._announced_path:
            self._announced_path = self.run_path
            self.run_started.emit(self.run_path)

    def _restore_settings(self) -> None:
        if camera := self.controller.camera:
            self.config = self.config.replace_settings(
                **{setting.name: setting.value for setting in camera.config.adjustable()}
            )
            self.config_changed.emit(self.config)
