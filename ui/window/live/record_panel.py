"""The panel of recording options and metadata."""

from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QLineEdit, QPlainTextEdit

from camera_ctrl.acquisition.recorder import MAX_FRAMES, MAX_VIEWS, MAX_WAIT_S
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, Choice, Number
from ui.window.widgets.dialogs import prompt_directory
from ui.window.widgets.sidebar import Form

_KINDS = {"shot": "Single shot", "series": "Time series", "turntable": "Turntable scan"}


class RecordPanel(Form):
    requested = pyqtSignal()

    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self._preferences = preferences
        self.kind = Choice(_KINDS)
        self.frames = Number(0, MAX_FRAMES, 100)
        self.frames.setSpecialValueText("until stopped")
        self.interval = Number(0, MAX_WAIT_S, 0, unit="s", decimals=1)
        self.interval.setSpecialValueText("no wait")
        self.views = Number(1, MAX_VIEWS, 16)
        self.settle = Number(0, 3600, 1, unit="s", decimals=1, step=0.5)
        self.sample, self.operator, self.notes = QLineEdit(), QLineEdit(), QPlainTextEdit()
        self.sample.setPlaceholderText("also names the file")
        self.notes.setFixedHeight(48)
        self.notes.setTabChangesFocus(True)
        self.browse = Button(
            "", lambda: prompt_directory(self, preferences, "Output directory", self.set_directory)
        )
        self.start = Button("Record", self.requested.emit, variant="primary", tooltip="Ctrl+R")
        stored_fields = {
            "Kind": self.kind,
            "Frames": self.frames,
            "Interval": self.interval,
            "Views": self.views,
            "Settling": self.settle,
            "Sample": self.sample,
            "Operator": self.operator,
        }
        # These labels are stored as keys of window.ini.
        for title, field in stored_fields.items():
            self.rows.addRow(title, field)
            preferences.bind_widget(f"record/{title}", field)  # type: ignore[arg-type]
        self.rows.addRow("Notes", self.notes)
        self.rows.addRow("Directory", self.browse)
        self.rows.addRow(self.start)
        self.kind.chosen.connect(self._show_fields)
        self._show_fields()
        self.set_directory(preferences.measurement_directory)

    def set_directory(self, directory: Path) -> None:
        self._preferences.measurement_directory = directory
        name = self.fontMetrics().elidedText(str(directory), Qt.TextElideMode.ElideLeft, 170)
        self.browse.setText(name.replace("&", "&&"))

    def get_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `Camera.record`."""
        options_by_kind: dict[str, dict[str, Any]] = {
            "shot": {"frames": 1},
            "series": {"frames": round(self.frames.value()) or None, "interval_s": self.interval.value()},
            "turntable": {"frames": 1, "views": round(self.views.value()), "settle_s": self.settle.value()},
        }
        notes = {
            "sample": self.sample.text(),
            "operator": self.operator.text(),
            "notes": self.notes.toPlainText(),
        }
        return options_by_kind[self.kind.key] | notes

    def _show_fields(self) -> None:
        for kind, fields in (
            ("series", (self.frames, self.interval)),
            ("turntable", (self.views, self.settle)),
        ):
            for field in fields:
                self.rows.setRowVisible(field, kind == self.kind.key)
