"""The panel that selects the reference frame."""

from pathlib import Path

from PyQt6.QtCore import pyqtSignal

from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, Label, create_row
from ui.window.widgets.dialogs import prompt_input_file
from ui.window.widgets.sidebar import Form


class ComparePanel(Form):
    current_frame_selected = pyqtSignal()
    file_selected = pyqtSignal(Path)
    cleared = pyqtSignal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.state = Label(variant="muted", wrap=True)
        self.current_frame = Button("This frame", self.current_frame_selected.emit)
        self.file = Button(
            "A run…",
            lambda: prompt_input_file(
                self, preferences, "Reference run", "Runs (*.h5)", self.file_selected.emit
            ),
            tooltip="Compare with the first frame of a recorded run.",
        )
        self.clear = Button("Clear", self.cleared.emit)
        self.rows.addRow(self.state)
        self.rows.addRow(create_row(self.current_frame, self.file, self.clear))
        self.show_reference("")

    def show_reference(self, reference: str) -> None:
        self.state.setText(
            f"Reference: {reference}" if reference else "Take a reference to see what changes."
        )
        self.clear.setEnabled(bool(reference))
