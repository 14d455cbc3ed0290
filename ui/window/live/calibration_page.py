"""The calibration page: drift during warm-up, and the maps of the empty tank."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QVBoxLayout, QWidget

from camera_ctrl import Calibration, DriftSample
from camera_ctrl.acquisition.planar.drift_monitor import MAX_WARM_UP_S
from camera_ctrl.display import DecimatingBuffer
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.live.camera_page import CameraPage
from ui.window.page import HDF5
from ui.window.preferences import Preferences
from ui.window.views.calibration_view import CalibrationView
from ui.window.views.chart import Chart
from ui.window.views.plot_view import PlotView
from ui.window.widgets.banner import Banner
from ui.window.widgets.controls import Button, Label, Number, create_row, create_strip
from ui.window.widgets.dialogs import prompt_output_file
from ui.window.widgets.sidebar import Form
from ui.window.widgets.status_card import CardAction


class DriftCharts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.history = DecimatingBuffer(columns=2)
        self._start_time: float | None = None
        self.amplitude = Chart("Amplitude drift", "Time (min)", "dB")
        self.phase = Chart("Phase drift", "Time (min)", "deg")
        self.setLayout(create_row(create_strip(self.amplitude, self.phase)))

    def reset_charts(self, caption: str) -> None:
        self.history.clear()
        self._start_time = None
        for chart, name in ((self.amplitude, "Amplitude"), (self.phase, "Phase")):
            chart.title.setText(f"{name} drift {caption}")
            chart.clear()

    def add_sample(self, sample: DriftSample) -> None:
        self._start_time = self._start_time or sample.time
        self.history.append((sample.time - self._start_time) / 60, sample.amplitude_db, sample.phase_deg)
        minutes, amplitude_db, phase_deg = self.history.columns
        self.amplitude.draw(minutes, amplitude_db, readout=f"{sample.amplitude_db:+.3f} dB")
        self.phase.draw(minutes, phase_deg, readout=f"{sample.phase_deg:+.2f}°")


class CalibrationPage(CameraPage):
    _saved = pyqtSignal(Path)

    def __init__(self, preferences: Preferences, banner: Banner, adapter: CameraAdapter) -> None:
        content = QWidget()
        super().__init__("calibration", preferences, banner, content, adapter)
        self.maps, self.drift = CalibrationView(), DriftCharts()
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 6, 0, 6)
        layout.addWidget(self.maps, 1)
        layout.addWidget(self.drift, 1)
        self._drift_caption = ""

        self.duration = Number(0.1, MAX_WARM_UP_S / 60, 10, unit="min", decimals=1)
        preferences.bind_widget("calibration/warm-up", self.duration)
        warm_up = Form()
        warm_up.rows.addRow("Duration", self.duration)
        self.summary = Label(variant="muted", wrap=True)
        self.load, self.save = (
            Button("Load…", self.load_calibration),
            Button("Save…", self._prompt_save),
        )
        in_use = Form()
        in_use.rows.addRow(self.summary)
        in_use.rows.addRow(create_row(self.load, self.save))
        self.sidebar.add_section("Warm-up", warm_up, expanded=True)
        self.sidebar.add_section("Calibration in use", in_use, expanded=True)

        adapter.drifted.connect(self._add_drift)
        adapter.calibrated.connect(self._show_calibration)
        self._saved.connect(lambda path: banner.show_message(f"Saved the calibration in {path}."))
        self.refresh()

    def refresh(self) -> None:
        self.load.setEnabled(self.adapter.is_ready)
        self.save.setEnabled(self.adapter.is_ready and self.adapter.calibration is not None)
        if self.adapter.calibration is None:
            self.summary.setText("None yet.")
            self.maps.show_placeholder("No calibration yet")
        super().refresh()

    def show_ready_actions(self) -> None:
        text = "Warm up until the drift levels off, then measure the empty tank."
        calibrate = CardAction("Calibrate…", self.calibrate, "primary")
        self.status_card.set_actions(
            "Warm up and calibrate", text, CardAction("Warm up", self.warm_up), calibrate
        )

    def warm_up(self) -> None:
        self._drift_caption = ""
        self.adapter.controller.warm_up(self.duration.value() * 60)

    def get_plot_views(self) -> Sequence[PlotView]:
        return self.maps.views

    def _add_drift(self, sample: DriftSample) -> None:
        caption = (
            "since the warm-up began"
            if self.adapter.state.activity == "warming up"
            else "corrected in live frames"
        )
        if caption != self._drift_caption:
            self._drift_caption = caption
            self.drift.reset_charts(caption)
        self.drift.add_sample(sample)

    def _show_calibration(self, calibration: Calibration) -> None:
        self._drift_caption = ""
        self.maps.draw(calibration)
        timestamp = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(calibration.time))
        lines = [f"Made {timestamp}", f"{calibration.average} scans averaged"]
        if math.isfinite(calibration.water_temperature_c):
            lines.append(f"Medium at {calibration.water_temperature_c:.1f} °C")
        self.summary.setText("\n".join(lines))

    def _prompt_save(self) -> None:
        def save(path: Path) -> None:
            saving = self.adapter.controller.save_calibration(path)
            saving.add_done_callback(lambda _: None if saving.exception() else self._saved.emit(path))

        prompt_output_file(
            self,
            self.preferences,
            "Save the calibration",
            HDF5,
            time.strftime("calibration-%Y-%m-%d-%H%M"),
            save,
        )
