"""The panel of reconstruction options."""

from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal
from PyQt6.QtWidgets import QCheckBox

from recon import Geometry, Image
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Choice, Label, SliderNumber
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.method_choice import MethodChoice
from ui.window.widgets.sidebar import Form


class ImagePanel(Form):
    """Depth and force are not persisted, since a value left from an earlier session would mislead."""

    changed = pyqtSignal()

    def __init__(self, name: str, preferences: Preferences) -> None:
        super().__init__()
        self.method = MethodChoice(preferences, f"{name}/method", "planar")
        self.used = Label(variant="muted")
        self.focus = SliderNumber(-100, 100, unit="mm")
        self.focus.setToolTip(
            "Where the currents are in focus: y, from the turntable's axis towards the retina."
        )
        self.disc = Choice({"visible": "visible disc", "half": "half disc"})
        self.disc.setToolTip("The currents keep the spectrum within the outer circle, or the inner one.")
        self.weights = FileChoice(preferences, {"": "bundled"}, "Network weights", "Weights (*.safetensors)")
        self.force = QCheckBox("Force an image of rejected frames")
        self.force.setToolTip(
            "Also uses weights that failed validation. The image is marked FORCED everywhere."
        )
        self.rows.addRow("Method", self.method)
        self.rows.addRow("In use", self.used)
        self.rows.addRow("Depth", self.focus)
        self.rows.addRow("Band", self.disc)
        self.rows.addRow("Weights", self.weights)
        self.rows.addRow(self.force)
        for signal in (
            self.method.picked,
            self.focus.changed,
            self.disc.chosen,
            self.weights.picked,
            self.force.toggled,
        ):
            signal.connect(self.changed)
        self.method.chosen.connect(self._enable_options)
        self._enable_options()

    def get_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `recon.reconstruct`."""
        accepts_option = self.method.accepts_option
        return {
            "method": self.method.key,
            "depth_m": self.focus.value() / 1e3,
            "disc": self.disc.key,
            "weights": Path(self.weights.key) if self.weights.key and accepts_option("weights") else None,
            "force": self.force.isChecked() and accepts_option("force"),
        }

    def show_image_details(self, image: Image, geometry: Geometry) -> None:
        self.used.setText(image.method)
        if (distance_mm := int(geometry.distance_m * 1e3)) != self.focus.slider.maximum():
            self.focus.set_limits(-distance_mm, distance_mm)

    def _enable_options(self) -> None:
        self.weights.setEnabled(self.method.accepts_option("weights"))
        self.force.setEnabled(self.method.accepts_option("force"))
