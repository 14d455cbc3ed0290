"""The live page."""

import time
from collections.abc import Callable, Sequence

from camera_ctrl import Frame, JobResult, Recording
from camera_ctrl.jobs.result import format_count
from ui.window.frames.display import FrameDisplay
from ui.window.live.bench_panel import BenchPanel
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.live.camera_page import CameraPage
from ui.window.live.phantom_panel import PhantomPanel
from ui.window.live.record_panel import RecordPanel
from ui.window.live.settings_panel import SettingsPanel
from ui.window.preferences import Preferences
from ui.window.views.plot_view import PlotView
from ui.window.widgets.banner import Banner
from ui.window.widgets.dialogs import Dialog, prompt_confirmation
from ui.window.widgets.status_card import CardAction


class LivePage(CameraPage):
    def __init__(self, preferences: Preferences, banner: Banner, adapter: CameraAdapter) -> None:
        display = FrameDisplay("live", preferences, adapter.controller.reconstruction_worker, adapter.images)
        super().__init__("live", preferences, banner, display.view, adapter)
        self.display = display
        self.bench = BenchPanel(adapter, preferences)
        self.phantom = PhantomPanel(adapter, preferences)
        self.settings = SettingsPanel(adapter.config)
        self.recorder = RecordPanel(preferences)
        self._rotation_prompt: Dialog | None = None
        self.sidebar.add_section("Bench", self.bench)
        self.sidebar.add_section("Settings", self.settings)
        self.sidebar.add_section("Phantom", self.phantom, expanded=True)
        self.sidebar.add_section("Image", display.image_panel)
        self.sidebar.add_section("Compare", display.compare_panel)
        self.sidebar.add_section("Record", self.recorder)

        start_time = time.time()
        display.get_frame_time = lambda frame: frame.time - start_time
        display.drawn.connect(self._show_temperature)
        self.phantom.pose_changed.connect(
            lambda pose: display.ground_truth.set_pose(pose if adapter.is_virtual else None)
        )
        display.reference_changed.connect(self.refresh)
        display.image_panel.method.picked.connect(banner.clear_message)
        self.phantom.saved.connect(lambda path: banner.show_message(f"Saved the phantom in {path}."))
        self.connect_probes(display.view.profile, display.view.region)
        for signal in (adapter.changed, adapter.config_changed, adapter.drifted):
            signal.connect(lambda *_: self.settings.show_timing(*adapter.get_timing()))
        self.settings.edited.connect(adapter.configure)
        self.recorder.requested.connect(self.start_recording)
        adapter.config_changed.connect(self.settings.show_config)
        adapter.recorded.connect(self._announce_run)
        adapter.rotation_requested.connect(self._prompt_rotation)
        for source in (display, self.bench, self.phantom):
            source.failed.connect(banner.show_error)
        self.refresh()

    def refresh(self) -> None:
        adapter = self.adapter
        activity = adapter.state.activity
        if activity in ("disconnected", "connecting"):
            self.display.clear("Connecting…" if activity == "connecting" else "Not connected")
        else:
            self.display.enable_updates()
            if self.display.frame is None:
                self.display.view.show_placeholder("No frame yet")
        self.sidebar.sections["Phantom"].setVisible(adapter.is_virtual)
        for panel in (self.settings, self.phantom):
            panel.setEnabled(adapter.is_ready or activity == "disconnected")
        self.recorder.setEnabled(activity not in ("recording", "paused"))
        self.recorder.start.setEnabled(adapter.is_ready and adapter.calibration is not None)
        if self._rotation_prompt and activity != "recording":
            self._rotation_prompt.reject()
        super().refresh()

    def show_ready_actions(self) -> None:
        adapter, set_actions = self.adapter, self.status_card.set_actions
        record = CardAction("Record…", lambda: self.sidebar.expand_section("Record"))
        if adapter.calibration is None:
            calibrate, load = (
                CardAction("Calibrate…", self.calibrate, "primary"),
                CardAction("Load…", self.load_calibration),
            )
            set_actions(
                "Calibrate first", "Measure the empty tank, or load a saved calibration.", calibrate, load
            )
        elif adapter.state.activity == "live":
            set_actions(
                "Live",
                "Frames are shown, and not saved.",
                CardAction("Stop", adapter.stop),
                record._replace(variant="primary"),
            )
        else:
            text = "Start turns RF on." if adapter.is_virtual else "Place the object. Start turns RF on."
            set_actions("Ready", text, CardAction("Start", adapter.controller.start, "primary"), record)

    def has_simulated_inputs(self) -> bool:
        return self.display.reference_is_simulated

    def start_or_stop(self) -> None:
        if self.adapter.state.activity == "live":
            self.adapter.stop()
        elif self.adapter.is_ready:
            self.adapter.controller.start()

    def start_recording(self) -> None:
        if self.recorder.start.isEnabled():
            self.adapter.start_recording(self.preferences.measurement_directory, self.recorder.get_options())

    def get_plot_views(self) -> Sequence[PlotView]:
        return self.display.view.views_on_screen

    def get_data_writer(self) -> Callable[..., JobResult] | None:
        return self.display.get_data_writer()

    def shut_down(self) -> None:
        super().shut_down()
        self.display.close()
        self.bench.shut_down()
        self.phantom.shut_down()

    def _show_temperature(self, frame: Frame) -> None:
        self.settings.show_temperature(frame.water_temperature_c)

    def _announce_run(self, run: Recording) -> None:
        frames = format_count(run.frames, "frame")
        text = f"{'Aborted. Kept' if run.status == 'aborted' else 'Recorded'} {frames} in {run.path}."
        if run.discarded:
            text += f" Invalid scans discarded: {run.discarded}."
        self.banner.show_message(text, "warning" if run.discarded else "")

    def _prompt_rotation(self, angle_deg: float) -> None:
        def confirm_rotation_result(result: int) -> None:
            self._rotation_prompt = None
            self.adapter.controller.confirm_rotation(bool(result))

        text = f"RF is off. Set the turntable to {angle_deg:g}°, then continue. Cancel aborts the scan."
        self._rotation_prompt = prompt_confirmation(
            self, "Rotate the turntable", text, "Continue", lambda: None
        )
        self._rotation_prompt.finished.connect(confirm_rotation_result)
