"""Selects the view for each kind of file."""

import math
from collections.abc import Sequence
from dataclasses import replace

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from camera_ctrl import Frame, ReconstructionWorker
from camera_ctrl.display import Scene, build_volume_plots
from recon import Volume
from ui.window.formatting import format_findings
from ui.window.frames.display import FrameDisplay
from ui.window.frames.ground_truth import PhantomPose
from ui.window.preferences import Preferences
from ui.window.review.playback import Contents, Playback
from ui.window.review.region_probe import CurveSource, FileRegionProbe
from ui.window.review.timeline import Timeline
from ui.window.threads.latest_value import LatestValueChannel
from ui.window.views.calibration_view import CalibrationView
from ui.window.views.plot_view import PlotView
from ui.window.views.volume_view import VolumeView


class FileView(QStackedWidget):
    failed = pyqtSignal(BaseException)

    def __init__(self, preferences: Preferences, playback: Playback) -> None:
        super().__init__()
        self._contents: Contents | None = None
        self._residuals: list[float] | None = None
        self._time_s = 0.0
        self._images = LatestValueChannel()
        self._reconstruction_worker = ReconstructionWorker(self._images.put, self.failed.emit)
        self._region = FileRegionProbe(self._get_curve_source)
        self._region.failed.connect(self.failed)
        self.display = FrameDisplay(
            "review", preferences, self._reconstruction_worker, self._images, self._region
        )
        self.display.get_frame_time = lambda _: self._time_s
        self.display.failed.connect(self.failed)
        self.timeline, self.volume, self.calibration = Timeline(), VolumeView(), CalibrationView()
        self._frames = QWidget()
        layout = QVBoxLayout(self._frames)
        layout.setContentsMargins(0, 0, 0, 6)
        layout.setSpacing(0)
        layout.addWidget(self.display.view, 1)
        layout.addWidget(self.timeline)
        for view in (self._frames, self.volume, self.calibration):
            self.addWidget(view)
        self.timeline.moved.connect(playback.seek)
        playback.read.connect(self._show_frame)
        playback.frames_added.connect(lambda contents: self.timeline.extend_range(contents.frames))
        self.show_file(None)

    def show_file(self, contents: Contents | None) -> None:
        previous, self._contents, self._residuals = self._contents, contents, None
        self.display.clear("No file open" if contents is None else "" if contents.frames else "No frames yet")
        self.timeline.setVisible(contents is not None)
        self.timeline.play.setChecked(False)
        self.setCurrentWidget(self._frames)
        if contents is None:
            return
        if contents.calibration:
            self.calibration.draw(contents.calibration)
            self.setCurrentWidget(self.calibration)
        elif contents.volumes:
            self.volume.draw(contents.volumes, contents.findings)
            self.setCurrentWidget(self.volume)
        else:
            self._start_frames(contents, same_file=previous is not None and previous.path == contents.path)

    def show_iteration(self, volume: Volume) -> None:
        """Show an intermediate result of an inversion, until the next call of `show_file`."""
        draw = self.volume.draw if self._residuals is None else self.volume.update_plots
        draw(build_volume_plots(replace(volume, stopped=False)), format_findings(volume))
        self._residuals = [*(self._residuals or ()), volume.residual or math.nan]
        self.volume.show_residuals(self._residuals, volume.noise_level)
        self.setCurrentWidget(self.volume)

    def discard_iteration(self) -> None:
        """Show the open file again, if an intermediate result replaces it."""
        if self._residuals is not None:
            self.show_file(self._contents)

    def get_plot_views(self) -> Sequence[PlotView]:
        if self.currentWidget() is self._frames:
            return self.display.view.views_on_screen
        return self.volume.views if self.currentWidget() is self.volume else self.calibration.views

    def shut_down(self) -> None:
        self._region.shut_down()
        self.display.close()
        self._reconstruction_worker.close()

    def _get_curve_source(self, name: str) -> CurveSource | None:
        contents, scene = self._contents, self.display.view.scene
        if contents is None or scene is None:
            return None
        needs_images = contents.kind == "run" and name not in contents.quantity_titles
        options = self.display.image_panel.get_options() if needs_images else None
        return CurveSource(contents.path, contents.recalibration, contents.status, options, scene.reference)

    def _start_frames(self, contents: Contents, *, same_file: bool) -> None:
        pose = None
        if (header := contents.header) and (source := header.phantom_content or header.phantom):
            pose = PhantomPose(source, header.phantom_offset_m, header.phantom_angle_deg)
        self.display.ground_truth.set_pose(pose)
        first = contents.frames - 1 if contents.status == "recording" else 0
        self.timeline.start(contents.frames, self.timeline.position.value() if same_file else first)

    def _show_frame(self, index: int, item: Frame | Scene, time_s: float, angle_deg: float) -> None:
        self._time_s = time_s if math.isfinite(time_s) else index
        self.timeline.show_caption(time_s, angle_deg)
        if isinstance(item, Frame):
            self.display.enable_updates()
            self._reconstruction_worker.submit(item)
        else:
            self.display.view.draw(item, self._time_s)
