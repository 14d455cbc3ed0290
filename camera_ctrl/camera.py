"""The planar camera, as the window, the commands and scripts use it."""

import hashlib
import math
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from camera_ctrl.acquisition.instrument_set import RotationPrompt
from camera_ctrl.acquisition.limits import validate_count
from camera_ctrl.acquisition.medium_tracker import MediumTracker
from camera_ctrl.acquisition.planar.drift_monitor import DriftSample, monitor_drift
from camera_ctrl.acquisition.planar.rotation import RotationStage
from camera_ctrl.acquisition.planar.scanner import RetinaScan, RetinaScanner
from camera_ctrl.acquisition.planar.wiring import build_channel_map
from camera_ctrl.acquisition.recorder import MAX_FRAMES, Recorder, Recording, RecordingConfig
from camera_ctrl.acquisition.rf_switch import RfState
from camera_ctrl.acquisition.session import Session
from camera_ctrl.calibration.correction import correct
from camera_ctrl.calibration.gain_map import find_dead_elements
from camera_ctrl.calibration.reference import Calibration
from camera_ctrl.config import Config, resolve_config
from camera_ctrl.config.sections import MAX_AVERAGE
from camera_ctrl.config.timing import Trigger
from camera_ctrl.errors import CalibrationError, InputError, InstrumentError, Interrupted
from camera_ctrl.files.calibration import load_calibration
from camera_ctrl.files.output_paths import validate_output_path
from camera_ctrl.files.run_layout import RunHeader
from camera_ctrl.files.run_writer import RunWriter
from camera_ctrl.frame import Event, Frame
from camera_ctrl.simulation.bench import (
    describe_phantom,
    remove_phantom_temporarily,
    set_temperature,
    start_bench,
)
from drivers import interruptible
from recon.geometry import Geometry
from recon.progress import Progress

if TYPE_CHECKING:
    from camera_ctrl.simulation.bench import PhantomLike, VirtualBench

MAX_ANGLE_DEG = 3600


class Camera(Session[RetinaScanner]):
    """A connected camera. Use `Camera.open` or `Camera.virtual`, as a context manager.

    RF is on only within `acquire`, `frames`, `record`, `calibrate` and `warm_up`. Any thread may call `stop`,
    `pause` and `resume`. A method that takes `cancel` ends once that event is set, as it does on `stop`.

    Args:
        config: A configuration that names the instruments.
        bench: The instruments' control interface, if they are virtual.
        ask: Called with an angle in degrees when the user must turn the turntable to it.
        on_event: Called with each discarded scan, gap and pause.
        on_rf: Called with each change of `rf`.

    Raises:
        InstrumentError: If an instrument cannot be connected or configured.
        InputError: If `config` does not match the instruments.
    """

    def __init__(
        self,
        config: Config,
        *,
        bench: VirtualBench | None = None,
        ask: RotationPrompt | None = None,
        on_event: Callable[[Event], object] | None = None,
        on_rf: Callable[[RfState], object] | None = None,
    ) -> None:
        if config.retina is None:
            raise InputError("a camera needs a configuration with an [analyser] and a [retina]")
        super().__init__(RetinaScanner, config, bench, on_event, on_rf, ask)
        self.calibration: Calibration | None = None
        self.paused = False
        self._missing_calibration_message = (
            "there is no calibration. Remove the object from the tank and calibrate, or load a saved one."
        )
        self._stage: RotationStage | None = None
        with self._close_on_error():
            if config.turntable:
                turntable = self._instruments.drivers["turntable"]
                self._stage = RotationStage(turntable, config.turntable.reverse, ask, self.emit_event)
            self._scanner.read_thermometer()
            self._medium = MediumTracker(config, self._scanner.thermometer_c)
            if config.calibration.file:
                try:
                    self.use_calibration(config.calibration.file)
                except InputError as error:  # raised when it is needed: the user may be about to calibrate
                    self._missing_calibration_message = str(error)

    @classmethod
    def open(
        cls,
        config: Config | str | Path | None = None,
        *,
        phantom: PhantomLike | None = None,
        seed: int = 0,
        calibration: Calibration | str | Path | None = None,
        **callbacks: Any,
    ) -> Self:
        """Connect to the camera that `config` describes. It is virtual only if it names no instruments.

        Args:
            config: A configuration or its TOML file.
            phantom: The object on the virtual bench; by default "demo".
            seed: The seed of the virtual bench.
            calibration: A calibration or its file, in place of `calibration.file`.
            callbacks: `ask`, `on_event` and `on_rf`, as for the constructor.
        """
        config = resolve_config(config)
        if phantom is not None or not config.instruments:
            phantom = "demo" if phantom is None else phantom
            return cls.virtual(phantom, seed, config=config, calibration=calibration, **callbacks)
        camera = cls(config, **callbacks)
        with camera._close_on_error():
            if calibration is not None:
                camera.use_calibration(calibration)
        return camera

    @classmethod
    def virtual(
        cls,
        phantom: PhantomLike = "demo",
        seed: int = 0,
        *,
        config: Config | str | Path | None = None,
        calibration: Calibration | str | Path | None = None,
        paced: bool = True,
        equipment: dict[str, Any] | None = None,
        **callbacks: Any,
    ) -> Self:
        """Start a virtual bench, and return a calibrated camera that owns it.

        Args:
            phantom: A built-in name, a phantom file, a `Phantom`, or a scattered field [z, x].
            paced: Whether the instruments run in real time, or as fast as possible.
            equipment: Keywords of `VirtualBench` that select its models and their imperfections.

        The other arguments are those of `open`.
        """
        bench, config = start_bench(resolve_config(config), seed=seed, paced=paced, **(equipment or {}))
        with ExitStack() as stack:
            stack.enter_context(bench)
            camera = cls(config, bench=bench, **callbacks)
            stack.callback(camera.close)
            if calibration := calibration or config.calibration.file:
                camera.use_calibration(calibration)
            else:
                camera.calibrate()
            bench.place(phantom)
            stack.pop_all()
        camera._owned_resources.enter_context(bench)
        return camera

    @property
    def geometry(self) -> Geometry:
        """The geometry of the next frame: at the present stride, and at the last known temperature."""
        return self._medium.geometry.apply_stride(self.config.measurement.stride)

    @property
    def angle_deg(self) -> float:
        """The turntable's angle: 0 without a turntable, and NaN while it is unknown."""
        return self._stage.angle_deg if self._stage else 0.0

    @property
    def trigger(self) -> Trigger:
        """The trigger mode in use: "sweep", "hardware" or "software"."""
        return self._scanner.setup.trigger

    @property
    def trigger_overhead_s(self) -> float | None:
        """The measured delay that each trigger adds, or None before the first scan in this mode."""
        return self._scanner.trigger_overhead_s

    @property
    def frame_time_s(self) -> float:
        """The instruments' time for one frame, from their read-back settings and `trigger_overhead_s`."""
        return self._scanner.estimate_scan_time_s() * self.config.measurement.average

    def configure(self, **settings: float | None) -> None:
        """Change settings named by `config.adjustable()`, and keep the calibration.

        Raises:
            InputError: If a setting is invalid. Nothing changes.
            InstrumentError: If an instrument rejects one. Nothing changes.
        """
        config = self.config.replace_settings(**settings)
        with self._run_task() as cancel, self._lock_instruments(cancel) as scanner:
            scanner.configure(config)
            try:
                scanner.read_thermometer()
                self._medium.update(config, scanner.thermometer_c)
            except InputError, InstrumentError:
                scanner.configure(self.config)
                raise
            self.config = config
        set_temperature(self.bench, settings.get("water_temperature_c"))

    def calibrate(
        self,
        average: int | None = None,
        *,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> Calibration:
        """Measure the empty tank at every element, and use the result. On hardware, remove the object first.

        Args:
            average: The number of scans; by default `calibration.average`.
            progress: Called with the number of scans done and their total.

        Raises:
            CalibrationError: If the tank holds an object, or too many elements have no signal.
        """
        validate_count("average", average, MAX_AVERAGE)
        average = average or self.config.calibration.average
        with self._run_task(cancel) as cancel, self._lock_instruments(cancel) as scanner:
            config = self.config.replace_settings(stride=1)
            if self.bench and config.measurement.trigger == "auto" and self.trigger == "sweep":
                # On an unpaced bench the trigger overhead is free, and a quarter of the points is faster.
                config = config.merged({"measurement": {"trigger": "hardware"}})
            with remove_phantom_temporarily(self.bench), scanner.override_config(config):
                scan = scanner.measure_mean(average, False, progress)
                settings = self.config.measurement.model_dump(
                    include={"power_dbm", "bandwidth_hz", "settle_us"}
                )
                settings |= {"trigger": self.trigger, "max_shadow_db": self.config.calibration.max_shadow_db}
                scanner.stop_scanning()
            if scanner.thermometer_c is not None:
                settings["thermometer_c"] = scanner.thermometer_c
            self._medium.update(self.config, scanner.thermometer_c)
            calibration = Calibration(
                scan.readings,
                scan.noise,
                find_dead_elements(scan.readings, scan.noise / math.sqrt(average)),
                self._medium.geometry,
                scan.direct,
                scan.time,
                self._medium.temperature_c,
                average,
                self._describe_setup(),
                settings,
                self.simulated,
            )
            return self.use_calibration(calibration)

    def use_calibration(self, calibration: Calibration | str | Path) -> Calibration:
        """Use `calibration`, or the one in that file, and return it with `wiring.dead` applied.

        Raises:
            CalibrationError: If it is of another geometry, other instruments or other wiring.
        """
        if not isinstance(calibration, Calibration):
            calibration = load_calibration(calibration)
        calibration.validate_setup(self._medium.geometry, self._describe_setup())
        if calibration.geometry.shape != self._medium.geometry.shape:
            raise CalibrationError("the calibration was made with a finer retina. Calibrate again.")
        self.calibration = calibration.exclude_elements(self.config.wiring.dead)
        return self.calibration

    def acquire(self, average: int | None = None, *, cancel: threading.Event | None = None) -> Frame:
        """Measure one frame, the mean of `average` scans; by default `measurement.average`.

        Raises:
            Interrupted: If it is stopped first.
            CalibrationError: If there is no calibration, or the drift since then cannot be corrected.
            InstrumentError: If a fault outlasts `measurement.retries`.
        """
        for frame in list(self.frames(1, average, cancel=cancel)):
            return frame
        raise Interrupted("Stopped.")

    def frames(
        self, count: int | None = None, average: int | None = None, *, cancel: threading.Event | None = None
    ) -> Generator[Frame]:
        """Yield `count` frames, or frames until stopped, each measured and checked as by `acquire`.

        Each is scanned while the caller processes the previous one.
        """
        validate_count("count", count, MAX_FRAMES)
        validate_count("average", average, MAX_AVERAGE)
        self._require_calibration()
        return self._generate_frames(math.inf if count is None else count, average, cancel)

    def record(
        self,
        path: str | Path,
        frames: int | None = 1,
        *,
        average: int | None = None,
        views: int | None = None,
        interval_s: float = 0.0,
        settle_s: float | None = None,
        sample: str = "",
        operator: str = "",
        notes: str = "",
        overwrite: bool = False,
        progress: Progress | None = None,
        on_frame: Callable[[Frame], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> Recording:
        """Record a run. If the turntable's angle is unknown, it is first homed or set by the user.

        Args:
            path: The run file.
            frames: The number of frames at each view, or None to record until stopped.
            average: The number of scans in a frame; by default `measurement.average`.
            views: The number of evenly spaced turntable angles, starting at 0.
            interval_s: The time from the start of one frame to the start of the next.
            settle_s: The wait after each rotation; by default `turntable.settle_s`.
            sample, operator, notes: Text that is stored with the run.
            overwrite: Whether an existing run is replaced, which happens with the first frame.
            progress: Called with the number of frames in the file and their total, 0 if open-ended.
            on_frame: Called with each frame once it is in the file.

        Raises:
            InputError: If an argument is invalid, or `path` cannot be written.
            InstrumentError: If a fault outlasts `measurement.retries`. The file keeps its frames.
        """
        validate_count("average", average, MAX_AVERAGE)
        if settle_s is None:
            settle_s = self.config.turntable.settle_s if self.config.turntable else 0.0
        average = average or self.config.measurement.average
        recording_config = RecordingConfig(frames, average, views, interval_s, settle_s)
        if views and views > 1:
            self._require_stage()
        validate_output_path(path, overwrite, kind="run", inputs=[self.config.calibration.file])
        calibration = self._require_calibration()
        self.paused = False
        with self._run_task(cancel) as cancel:
            if self._stage:
                self._stop_scanning()
                with interruptible(cancel):
                    self._stage.establish_angle()
            with (
                self._lock_instruments(None) as scanner,
                suppress(InstrumentError),
            ):  # the first scan recovers
                scanner.read_thermometer()
                self._medium.update(self.config, scanner.thermometer_c)
            header = RunHeader(
                self.geometry,
                self.simulated,
                sample,
                operator,
                notes,
                configuration=self.config.replace_settings(average=average).to_toml(),
                instruments=self.instruments,
                calibration=calibration,
                correct_drift=self.config.calibration.correct_drift,
                **describe_phantom(self.bench),
            )
            writer = RunWriter(path, header, overwrite=overwrite)
            return Recorder(self, writer, recording_config, cancel, progress, on_frame).record_run()

    def warm_up(
        self,
        duration_s: float,
        *,
        on_sample: Callable[[DriftSample], object] | None = None,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> list[DriftSample]:
        """Scan for `duration_s` seconds, and return the drift of the incident field. It needs no calibration.

        `on_sample` is called with each sample as it is taken.
        """
        with self._run_task(cancel) as cancel, closing(self._generate_scans(math.inf, 1, cancel)) as scans:
            return monitor_drift(scans, duration_s, on_sample, progress)

    def turn_to(self, angle_deg: float, *, cancel: threading.Event | None = None) -> None:
        """Rotate the object to the absolute `angle_deg`, with RF off. A failed rotation is retried once.

        Raises:
            InputError: If there is no turntable, or the angle is out of range.
            InstrumentError: If the turntable does not arrive.
        """
        if not abs(angle_deg) <= MAX_ANGLE_DEG:
            raise InputError(f"angle_deg must be from -{MAX_ANGLE_DEG} to {MAX_ANGLE_DEG}, not {angle_deg}")
        stage = self._require_stage()
        with self._run_task(cancel) as cancel:
            self._stop_scanning()
            with interruptible(cancel):
                stage.rotate_to(angle_deg)

    def pause(self) -> None:
        """Pause a recording after its present frame, with RF off."""
        self.paused = True

    def resume(self) -> None:
        """Resume a paused recording."""
        self.paused = False

    def _generate_scans(
        self, count: float, average: int | None, cancel: threading.Event | None
    ) -> Generator[RetinaScan]:
        with self._run_task(cancel) as cancel, suppress(Interrupted):
            while (count := count - 1) >= 0:
                with self._lock_instruments(cancel) as scanner:
                    scan = scanner.measure_mean(average or self.config.measurement.average, count > 0)
                if count == 0:
                    self._stop_scanning()
                yield scan

    def _generate_frames(
        self, count: float, average: int | None, cancel: threading.Event | None
    ) -> Generator[Frame]:
        with closing(self._generate_scans(count, average, cancel)) as scans:
            for scan in scans:
                yield self._build_frame(scan, average or self.config.measurement.average)

    def _build_frame(self, scan: RetinaScan, average: int) -> Frame:
        calibration, thermometer_c = self._require_calibration(), self._scanner.thermometer_c
        self._medium.update(self.config, thermometer_c)
        geometry, temperature_c = self.geometry, self._medium.temperature_c
        initial_c = calibration.settings.get("thermometer_c", calibration.water_temperature_c)
        scattered, drift = correct(
            scan.readings,
            calibration,
            geometry,
            water_temperature_c=temperature_c,
            correct_drift=self.config.calibration.correct_drift,
            thermometer_change_k=math.nan if thermometer_c is None else thermometer_c - initial_c,
        )
        return Frame(
            scattered,
            geometry,
            scan.readings,
            scan.time,
            self.angle_deg,
            temperature_c,
            average,
            scan.direct,
            drift,
            self.simulated,
            scan.received,
        )

    def _describe_setup(self) -> dict[str, str]:
        """Return what a calibration depends on, besides the geometry."""
        channels = build_channel_map(self.config.wiring, self.config.geometry.shape)
        return self._instruments.identities | {
            "measurement": str(self.instruments["analyser"].get("measurement", "")),
            "wiring": hashlib.sha256(channels.astype("<i4").tobytes()).hexdigest()[:12],
        }

    def _require_calibration(self) -> Calibration:
        if self.calibration is None:
            raise CalibrationError(self._missing_calibration_message)
        return self.calibration

    def _require_stage(self) -> RotationStage:
        if self._stage is None:
            raise InputError(
                'there is no turntable. Add a [turntable] section; model = "manual" is rotated by hand.'
            )
        return self._stage
