"""The panel that connects, calibrates and scans a ring of antennas."""

from PyQt6.QtCore import pyqtSignal

from ui.window.preferences import Preferences
from ui.window.ring.scanner_adapter import ScannerAdapter
from ui.window.widgets.controls import Button, Label, create_strip
from ui.window.widgets.dialogs import prompt_calibration
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.sidebar import Form

_CONFIG_KEY = "tomography/configuration"


class MeasurePanel(Form):
    """The last configuration file stays listed, but is never selected implicitly."""

    connect_requested = pyqtSignal()
    scan_requested = pyqtSignal()

    def __init__(self, adapter: ScannerAdapter, preferences: Preferences) -> None:
        super().__init__()
        self._adapter = adapter
        self.source = FileChoice(preferences, {"": "Virtual bench"}, "Ring configuration", "TOML (*.toml)")
        if last_path := preferences.get_text(_CONFIG_KEY):
            self.source.add_file(last_path)
        self.source.picked.connect(lambda path: preferences.setValue(_CONFIG_KEY, path) if path else None)
        self.source.chosen.connect(self._refresh)
        self.state = Label(variant="muted", wrap=True)
        self.connection = Button("", self._toggle_connection)
        self.calibrate = Button("Calibrate…", self._prompt_calibration)
        self.scan = Button("Scan", self.scan_requested.emit, variant="primary")
        for widget in (self.source, self.state, create_strip(self.connection, self.calibrate, self.scan)):
            self.rows.addRow(widget)
        adapter.changed.connect(self._refresh)
        self._refresh()

    def _toggle_connection(self) -> None:
        if self._adapter.scanner is None:
            self.connect_requested.emit()
        else:
            self._adapter.close_connection()

    def _prompt_calibration(self) -> None:
        if scanner := self._adapter.scanner:
            prompt_calibration(self, self._adapter.calibrate, is_virtual=scanner.bench is not None)

    def _refresh(self) -> None:
        scanner = self._adapter.scanner
        is_calibrated = scanner is not None and scanner.calibration is not None
        self.source.setEnabled(scanner is None)
        self.connection.setText("Connect" if scanner is None else "Disconnect")
        self.calibrate.setEnabled(scanner is not None)
        self.scan.setEnabled(is_calibrated)
        if scanner:
            state = "Scan turns RF on." if is_calibrated else "Calibrate first."
            self.state.setText(f"{len(scanner.ring.sources_m)} antennas. {state}")
        else:
            virtual_text = "It holds the phantom selected under Simulate."
            self.state.setText("Connecting leaves RF off." if self.source.key else virtual_text)
