"""The panel that scores a run's images against a known phantom."""

from PyQt6.QtCore import pyqtSignal

import simulator
from camera_ctrl import Score
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, Label
from ui.window.widgets.dialogs import format_name_filter
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.sidebar import Form


class ScorePanel(Form):
    requested = pyqtSignal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        names = {"": "from the run", **{name: name for name in simulator.PHANTOMS}}
        self.phantom = FileChoice(
            preferences,
            names,
            "The phantom in the tank",
            format_name_filter("Phantoms", simulator.PHANTOM_SUFFIXES),
        )
        self.start = Button("Score against the phantom", self.requested.emit)
        self.result = Label(wrap=True)
        self.rows.addRow("Phantom", self.phantom)
        self.rows.addRow(self.start)
        self.rows.addRow(self.result)

    def show_score(self, score: Score) -> None:
        lines = [f"{score.method}, {score.rejected_count} of {score.frames} frames rejected"]
        for metric, error in score.errors.items():
            lines.append(f"{metric.capitalize()}: {error:.3g} (no measurement: {score.baseline[metric]:.3g})")
        self.result.setText("\n".join(lines))
