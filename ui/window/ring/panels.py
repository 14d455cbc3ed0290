"""The panels of the tomography page."""

from typing import Any

from PyQt6.QtCore import pyqtSignal

from camera_ctrl import tomography
from camera_ctrl.jobs.result import format_count
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, Label, Number, SliderNumber, create_row
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.method_choice import MethodChoice
from ui.window.widgets.sidebar import Form


class SimulatePanel(Form):
    requested = pyqtSignal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        names = {name: name for name in tomography.PHANTOMS}
        self.phantom = FileChoice(preferences, names, "A UWCEM slice", "MATLAB (*.mat)")
        self.ring = FileChoice(preferences, {"": "the paper's"}, "Ring description", "TOML (*.toml)")
        self.seed = Number(0, 1_000_000, 0)
        self.noise = Number(0, 100, 1, unit="%", decimals=1)
        self.tumour = Number(0, 40, 0, unit="mm")
        self.tumour.setSpecialValueText("none added")
        self.position = {axis: SliderNumber(-70, 70, unit="mm") for axis in "xy"}
        self.start = Button("Simulate", self.requested.emit)
        fields = {
            "Phantom": self.phantom,
            "Ring": self.ring,
            "Seed": self.seed,
            "Noise": self.noise,
            "Tumour": self.tumour,
        }
        for title, field in (
            fields | {f"at {axis}": slider for axis, slider in self.position.items()}
        ).items():
            self.rows.addRow(title, field)
        self.rows.addRow(self.start)
        preferences.bind_widget("tomography/phantom", self.phantom)
        self.tumour.valueChanged.connect(self._update_position_rows)
        self._update_position_rows()

    def get_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `simulate_scan`."""
        tumour = tuple(field.value() / 1e3 for field in (self.position["x"], self.position["y"], self.tumour))
        return {
            "phantom": self.phantom.key,
            "ring": self.ring.key or None,
            "tumours": [tumour] if self.tumour.value() else [],
            "noise": self.noise.value() / 100,
            "seed": round(self.seed.value()),
        }

    def _update_position_rows(self) -> None:
        for slider in self.position.values():
            self.rows.setRowVisible(slider, self.tumour.value() > 0)


class InvertPanel(Form):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.method = MethodChoice(preferences, "tomography/method", "ring")
        self.iterations, self.pixels = Number(0, 200, 0), Number(0, 256, 0, step=16)
        for field in (self.iterations, self.pixels):
            field.setSpecialValueText("from the data")
        self.rows.addRow("Method", self.method)
        self.rows.addRow("Iterations", self.iterations)
        self.rows.addRow("Pixels per side", self.pixels)

    def get_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `invert_scan`."""
        return {
            "method": self.method.key,
            "iterations": round(self.iterations.value()) or None,
            "pixels": round(self.pixels.value()) or None,
        }


class ResultPanel(Form):
    def __init__(self) -> None:
        super().__init__()
        self.summary = Label(wrap=True)
        self.save, self.figure, self.data = Button("Save…"), Button("Figure…"), Button("Data…")
        self.rows.addRow(self.summary)
        self.rows.addRow(create_row(self.save, self.figure, self.data))

    def show_tomogram(self, tomogram: tomography.Tomogram, error: float | None) -> None:
        iterations = format_count(len(tomogram.residuals), "iteration")
        lines = [f"{tomogram.method}, {'stopped after ' * tomogram.stopped}{iterations}"]
        if error is not None:
            lines.append(f"Permittivity error: {100 * error:.1f} %")
        self.summary.setText("\n".join([*lines, tomogram.reason or ""]).strip())
