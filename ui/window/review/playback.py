"""Opens the file under review and reads its frames, on one background thread."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from PyQt6.QtCore import QObject, QTimer, pyqtSignal

import camera_ctrl
import simulator
from camera_ctrl import Calibration, ChangeFile, ImageFile, InputError, ResultFile, Run, VolumeFile
from camera_ctrl.display import QUANTITIES, VolumePlot, read_file_plots, read_scene
from camera_ctrl.jobs.description import list_file_warnings
from ui.window.formatting import format_findings
from ui.window.threads.worker import Worker

_POLL_INTERVAL_MS = 300


@dataclass
class Contents:
    """The summary of an open file. The fields after `simulated` depend on its kind."""

    path: Path
    kind: str
    simulated: bool
    frames: int = 0
    status: str = ""
    header: camera_ctrl.RunHeader | None = None
    recalibration: Path | None = None
    calibration: Calibration | None = None
    volumes: dict[str, VolumePlot] = field(default_factory=dict)
    quantity_titles: dict[str, str] = field(default_factory=dict)
    findings: str = ""
    warnings: list[str] = field(default_factory=list)


def open_for_review(path: Path, calibration: Path | None) -> Run | ResultFile:
    """Open any mwcam file, or with a `calibration` file, a run corrected by it."""
    return camera_ctrl.load_run(path, calibration=calibration) if calibration else camera_ctrl.open_file(path)


class Playback(QObject):
    """`read` is emitted with a frame's index, its `Frame` or `Scene`, its time (s) and its angle (deg)."""

    opened = pyqtSignal(Contents)
    frames_added = pyqtSignal(Contents)
    read = pyqtSignal(int, object, float, float)
    failed = pyqtSignal(BaseException)

    def __init__(self) -> None:
        super().__init__()
        self.contents: Contents | None = None
        self._file: Run | ResultFile | None = None
        self._phantom: simulator.Phantom | None = None
        self._start_time = 0.0
        self._worker = Worker("mwcam file")
        self._worker.failed.connect(self.failed)
        self._poll_timer = QTimer(self)
        self._poll_timer.setInterval(_POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(
            lambda: self._worker.submit(self._poll_run, self._update_frame_count, coalesce_key="poll")
        )

    def open_file(self, path: Path, calibration: Path | None = None) -> None:
        """Open `path`, optionally with another calibration. On failure the current file stays open."""
        self._worker.submit(lambda: self._open_file(path, calibration), self._set_contents)

    def seek(self, index: int) -> None:
        def emit_frame(result: tuple[object, float, float] | None) -> None:
            if result and self.contents:
                self.read.emit(index, *result)

        self._worker.submit(lambda: self._read_frame(index), emit_frame, coalesce_key="seek")

    def release_file(self) -> None:
        self.contents = None
        self._poll_timer.stop()
        self._worker.submit(lambda: self._replace_file(None))

    def close(self) -> None:
        self.release_file()
        self._worker.close()

    def _set_contents(self, contents: Contents) -> None:
        self.contents = contents
        self._poll_timer.start() if contents.status == "recording" else self._poll_timer.stop()
        self.opened.emit(contents)

    def _update_frame_count(self, latest: tuple[Path, int, str] | None) -> None:
        contents = self.contents
        if (
            latest
            and contents
            and latest[0] == contents.path
            and latest[1:] != (contents.frames, contents.status)
        ):
            contents.frames, contents.status = latest[1:]
            if contents.status != "recording":
                self._poll_timer.stop()
            self.frames_added.emit(contents)

    # The following methods run on the worker thread.

    def _open_file(self, path: Path, calibration: Path | None) -> Contents:
        file = open_for_review(path, calibration)
        try:
            phantom = _read_phantom(file)
            contents = _read_contents(file, phantom)
        except BaseException:
            file.close()
            raise
        self._replace_file(file)
        self._phantom, contents.recalibration = phantom, calibration
        return contents

    def _replace_file(self, file: Run | ResultFile | None) -> None:
        if self._file is not None:
            self._file.close()
        self._file, self._start_time = file, 0.0

    def _poll_run(self) -> tuple[Path, int, str] | None:
        file = self._file
        return (file.path, file.refresh(), file.status) if isinstance(file, Run) else None

    def _read_frame(self, index: int) -> tuple[object, float, float] | None:
        file = self._file
        if not isinstance(file, Run | ImageFile) or index >= len(file):
            return None
        if isinstance(file, Run):
            frame = file.frame(index)
            self._start_time = self._start_time or file.frame(0).time
            return frame, frame.time - self._start_time, frame.angle_deg
        scene = read_scene(file, index, self._phantom)
        return (
            scene,
            file.read_column("time", index) - file.read_column("time", 0),
            file.read_column("angle_deg", index),
        )


def _read_phantom(file: Run | ResultFile) -> simulator.Phantom | None:
    """Return the phantom behind images or a volume. A run's is loaded on demand, by `GroundTruthLoader`."""
    if isinstance(file, ImageFile | VolumeFile):
        # A file of release 0.1.0 has only the phantom's path, and must open without it.
        with suppress(InputError):
            return file.read_phantom()
    return None


def _read_contents(file: Run | ResultFile, phantom: simulator.Phantom | None) -> Contents:
    contents = Contents(file.path, file.kind, file.simulated, warnings=list_file_warnings(file))
    if isinstance(file, Run):
        contents.status, contents.header = file.status, file.header
    if isinstance(file, Run | ImageFile):
        contents.frames = len(file)
        # The first frame may be rejected, and so lack maps that later frames have.
        names = {*(read_file_plots(file).plots if len(file) else ()), *getattr(file, "arrays", ())}
        contents.quantity_titles = {name: each.title for name, each in QUANTITIES.items() if name in names}
    elif isinstance(file, VolumeFile | ChangeFile):
        plots = read_file_plots(file, phantom=phantom).plots
        contents.volumes = {name: plot for name, plot in plots.items() if isinstance(plot, VolumePlot)}
        contents.quantity_titles = {name: plots[name].quantity.title for name in plots if name in file.arrays}
        contents.findings = format_findings(
            file.read_volume() if isinstance(file, VolumeFile) else file.read_change()
        )
    elif file.kind == "calibration":
        contents.calibration = camera_ctrl.load_calibration(file.path)
    return contents
