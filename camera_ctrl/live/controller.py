"""A camera on a thread of its own, for a user interface that must never block."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from camera_ctrl.acquisition.planar.drift_monitor import SAMPLE_INTERVAL_S, DriftSample
from camera_ctrl.acquisition.recorder import Recording
from camera_ctrl.acquisition.rf_switch import STALL_TIMEOUT_S, RfState
from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.camera import Camera
from camera_ctrl.config import Config
from camera_ctrl.errors import CalibrationError, InputError, InstrumentError, Interrupted
from camera_ctrl.files.calibration import save_calibration
from camera_ctrl.frame import Event, Frame
from camera_ctrl.live.command_queue import Activity, Command, CommandQueue
from camera_ctrl.live.reconstruction_worker import ReconstructionWorker
from drivers import sleep_interruptibly
from drivers.cancellation import CANCEL_POLL_INTERVAL_S

log = logging.getLogger(__name__)

type Callback = Callable[..., Any]


@dataclass(frozen=True)
class ControllerState:
    """What the instrument thread is doing, and the state of the RF output."""

    activity: Activity = "disconnected"
    rf: RfState = "off"


def _ignore_call(*_: object) -> None:
    pass


class CameraController:
    """Queues commands for the one thread that owns the instruments. Each returns a `Future` at once.

    The live view is interrupted by each command and resumes after it, until `stop` or an error of its own.
    All callbacks are called from other threads.

    Args:
        on_state: Called with each new `ControllerState`.
        on_frame: Called with every `Frame`.
        on_image: Called with the newest frame and its image.
        on_event: Called with each `Event`.
        on_error: Called with each exception.
        on_progress: Called with the steps done and their total.
        on_drift: Called with a `DriftSample` four times a second.
        on_calibration: Called with each new `Calibration`.
        on_recorded: Called with the `Recording` at the end of a run.
        on_ask: Called with the angle in degrees that the user must set; answer with `confirm_rotation`.
    """

    def __init__(
        self,
        *,
        on_state: Callback = _ignore_call,
        on_frame: Callback = _ignore_call,
        on_image: Callback = _ignore_call,
        on_event: Callback = _ignore_call,
        on_error: Callback = _ignore_call,
        on_progress: Callback = _ignore_call,
        on_drift: Callback = _ignore_call,
        on_calibration: Callback = _ignore_call,
        on_recorded: Callback = _ignore_call,
        on_ask: Callback = _ignore_call,
    ) -> None:
        self.camera: Camera | None = None
        self.state = ControllerState()
        self.reconstruction_worker = ReconstructionWorker(on_image, on_error)
        self._on_state, self._on_frame = on_state, on_frame
        self._on_event, self._on_error = on_event, on_error
        self._on_progress, self._on_drift, self._on_ask = on_progress, on_drift, on_ask
        self._on_calibration, self._on_recorded = on_calibration, on_recorded
        self._is_rotation_confirmed: bool | None = None
        self._drift_due = 0.0
        self._stall_timer: threading.Timer | None = None
        self._queue = CommandQueue(self._run_command, self._finish_command, self._run_live_view)

    def connect(
        self, config: Config | str | Path | None = None, phantom: Any = None, **options: Any
    ) -> Future[None]:
        """Open a camera with the arguments of `Camera.open`, after closing any other."""

        def open_camera(_: threading.Event) -> None:
            try:
                self.camera = Camera.open(
                    config,
                    phantom=phantom,
                    ask=self._ask_rotation,
                    on_event=self._handle_event,
                    on_rf=self._handle_rf,
                    **options,
                )
            except BaseException:
                self._queue.is_live = False
                raise
            self._handle_rf(self.camera.rf)
            if self.camera.calibration:
                self._on_calibration(self.camera.calibration)

        self.disconnect()
        return self._queue.submit(Command(open_camera, "connecting"))

    def disconnect(self) -> Future[None]:
        """Stop, and close the camera."""

        def close_camera(_: threading.Event) -> None:
            camera, self.camera = self.camera, None
            if camera:
                camera.close()

        self.stop()
        return self._queue.submit(Command(close_camera))

    def start(self) -> None:
        """Run the live view whenever no command is pending."""
        self._queue.start_live_task()

    def stop(self) -> None:
        """Switch RF off ahead of the queue: end the live view, and all running or pending measurements."""
        self._queue.stop()
        if self.state.rf == "unknown" and self.camera:
            self.submit_call(Camera.stop)

    def report_responsive(self) -> None:
        """Report that the user interface is running. Call this several times a second, or never.

        Once the calls stop, nobody can switch RF off, so the live view is suspended until the next call.
        """
        self._cancel_stall_timer()
        self._queue.set_live_suspended(False)
        self._stall_timer = threading.Timer(STALL_TIMEOUT_S, self._queue.set_live_suspended, [True])
        self._stall_timer.daemon = True
        self._stall_timer.start()

    def calibrate(self) -> Future[Calibration]:
        """Queue `Camera.calibrate`."""

        def calibrate_camera(cancel: threading.Event) -> Calibration:
            camera = self._require_camera()
            return self._publish_calibration(camera.calibrate(progress=self._on_progress, cancel=cancel))

        return self._queue.submit(Command(calibrate_camera, "calibrating", is_stoppable=True))

    def load_calibration(self, path: str | Path) -> Future[Calibration]:
        """Queue `Camera.use_calibration` with the file at `path`."""
        return self.submit_call(lambda camera: self._publish_calibration(camera.use_calibration(path)))

    def save_calibration(self, path: str | Path, *, overwrite: bool = False) -> Future[None]:
        """Queue writing the present calibration to `path`."""

        def write_calibration(camera: Camera) -> None:
            if camera.calibration is None:
                raise CalibrationError("there is no calibration to save")
            save_calibration(path, camera.calibration, overwrite=overwrite)

        return self.submit_call(write_calibration)

    def warm_up(self, duration_s: float) -> Future[list[DriftSample]]:
        """Queue `Camera.warm_up`."""

        def warm_up_camera(cancel: threading.Event) -> list[DriftSample]:
            return self._require_camera().warm_up(
                duration_s, on_sample=self._on_drift, progress=self._on_progress, cancel=cancel
            )

        return self._queue.submit(Command(warm_up_camera, "warming up", is_stoppable=True))

    def configure(self, **settings: float | None) -> Future[None]:
        """Queue `Camera.configure`."""
        return self.submit_call(lambda camera: camera.configure(**settings))

    def record(self, path: str | Path, frames: int | None = 1, **options: Any) -> Future[Recording]:
        """Queue `Camera.record`."""

        def record_run(cancel: threading.Event) -> Recording:
            recording = self._require_camera().record(
                path,
                frames,
                progress=self._on_progress,
                on_frame=self._handle_frame,
                cancel=cancel,
                **options,
            )
            self._on_recorded(recording)
            return recording

        return self._queue.submit(Command(record_run, "recording", is_stoppable=True))

    def pause(self) -> None:
        """Pause a recording after its present frame."""
        if self.camera:
            self.camera.pause()

    def resume(self) -> None:
        """Resume a paused recording."""
        if self.camera:
            self.camera.resume()

    def confirm_rotation(self, is_confirmed: bool) -> None:
        """Answer `on_ask`. False aborts the recording."""
        self._is_rotation_confirmed = is_confirmed

    def submit_call(self, function: Callable[[Camera], Any]) -> Future[Any]:
        """Queue `function(camera)`, which runs on the instrument thread with RF off."""
        return self._queue.submit(Command(lambda _: function(self._require_camera())))

    def close(self) -> None:
        """Disconnect, and wait until RF is off and any run file is closed. No other method blocks."""
        self._cancel_stall_timer()
        self.disconnect()
        self._queue.close()
        self.reconstruction_worker.close()

    def _cancel_stall_timer(self) -> None:
        if self._stall_timer:
            self._stall_timer.cancel()

    def _run_command(self, command: Command) -> None:
        if not command.future.set_running_or_notify_cancel():
            return
        try:
            if command.cancel.is_set():
                raise Interrupted("Stopped.")
            self._publish_state(command.activity)
            command.future.set_result(command.task(command.cancel))
        except Interrupted as error:
            command.future.set_exception(error)
        except Exception as error:
            if command.activity == "live" or isinstance(error, InstrumentError):
                self._queue.is_live = False
            if not isinstance(error, InputError | InstrumentError | OSError):
                log.exception("Unexpected error")
            self._on_error(error)
            command.future.set_exception(error)

    def _finish_command(self, command: Command) -> None:
        # A live view that is only interrupted by a quick command does not show as idle.
        if not self._queue.has_work or not self.camera or command.activity not in (None, "live"):
            self._publish_state("idle" if self.camera else "disconnected")

    def _run_live_view(self, cancel: threading.Event) -> None:
        with closing(self._require_camera().frames(cancel=cancel)) as frames:
            for frame in frames:
                self._handle_frame(frame)

    def _require_camera(self) -> Camera:
        if self.camera is None:
            raise InputError("no camera is connected")
        return self.camera

    def _publish_calibration(self, calibration: Calibration) -> Calibration:
        self._on_calibration(calibration)
        return calibration

    def _handle_frame(self, frame: Frame) -> None:
        self.reconstruction_worker.submit(frame)
        self._on_frame(frame)
        if frame.received >= self._drift_due:
            self._drift_due = frame.received + SAMPLE_INTERVAL_S
            self._on_drift(DriftSample.from_factor(frame.time, frame.drift))

    def _handle_event(self, event: Event) -> None:
        if event.kind in ("paused", "resumed"):
            self._publish_state("paused" if event.kind == "paused" else "recording")
        self._on_event(event)

    def _ask_rotation(self, angle_deg: float) -> None:
        self._is_rotation_confirmed = None
        self._on_ask(angle_deg)
        while self._is_rotation_confirmed is None:
            sleep_interruptibly(CANCEL_POLL_INTERVAL_S)
        if not self._is_rotation_confirmed:
            raise Interrupted("The turntable was not rotated.")

    def _handle_rf(self, rf: RfState) -> None:
        self._publish_state(rf=rf)

    def _publish_state(self, activity: Activity | None = None, rf: RfState | None = None) -> None:
        state = ControllerState(activity or self.state.activity, rf or self.state.rf)
        if state != self.state:
            self.state = state
            self._on_state(state)
