"""The panel that reconstructs a run into images, a volume or a change map."""

from pathlib import Path
from typing import Any

from PyQt6.QtCore import pyqtSignal

from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, Choice, Label
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.method_choice import MethodChoice
from ui.window.widgets.sidebar import Form

_HINTS = {
    "images": "Every frame, with the settings under Image.",
    "volume": "A 3D image from the views of a turntable scan.",
    "change": "The change since an earlier run: in 3D if both are turntable scans.",
}


class ReprocessPanel(Form):
    requested = pyqtSignal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.calibration = FileChoice(
            preferences, {"": "from the run"}, "Calibration", "Calibrations and runs (*.h5)"
        )
        self.result = Choice({"images": "Images", "volume": "Volume", "change": "Change"})
        self.reference = FileChoice(preferences, {"": "none"}, "The earlier run", "Runs (*.h5)")
        self.volume_method = MethodChoice(preferences, "review/volume-method", "volume")
        self.hint = Label(variant="muted", wrap=True)
        self.start = Button("Reprocess into a new file…", self.requested.emit)
        self.rows.addRow("Calibration", self.calibration)
        self.rows.addRow("Output", self.result)
        self.rows.addRow("Method", self.volume_method)
        self.rows.addRow("Reference", self.reference)
        self.rows.addRow(self.hint)
        self.rows.addRow(self.start)
        self.result.chosen.connect(self._refresh)
        self.reference.chosen.connect(self._refresh)
        self._refresh()

    @property
    def calibration_path(self) -> Path | None:
        return Path(self.calibration.key) if self.calibration.key else None

    def get_options(self, image_options: dict[str, Any]) -> dict[str, Any]:
        """Return the keyword arguments of `reconstruct_file`, given those of `recon.reconstruct`."""
        results = {
            "images": image_options,
            "volume": {"volume": True, "method": self.volume_method.key},
            "change": {"reference": self.reference.key},
        }
        return {"calibration": self.calibration_path, **results[self.result.key]}

    def _refresh(self) -> None:
        change = self.result.key == "change"
        self.hint.setText(_HINTS[self.result.key])
        self.rows.setRowVisible(self.volume_method, self.result.key == "volume")
        self.rows.setRowVisible(self.reference, change)
        self.start.setEnabled(not change or bool(self.reference.key))
