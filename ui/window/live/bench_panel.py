"""The panel that selects the virtual bench or a configuration file."""

from pathlib import Path

from PyQt6.QtCore import pyqtSignal

from camera_ctrl import Config, InputError, load_config
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.preferences import Preferences
from ui.window.threads.worker import Worker
from ui.window.widgets.controls import Button, Choice, Label
from ui.window.widgets.file_choice import FileChoice
from ui.window.widgets.sidebar import Form

_LIQUIDS = {"water": "Water"} | {f"triton-{percent}": f"{percent} % Triton X-100" for percent in (30, 40, 50)}


class BenchPanel(Form):
    """The last configuration file stays listed, but is never opened implicitly.

    Settings are persisted only for the default virtual bench; otherwise the configuration file defines them.
    """

    failed = pyqtSignal(BaseException)

    def __init__(self, adapter: CameraAdapter, preferences: Preferences) -> None:
        super().__init__()
        self._adapter, self._preferences = adapter, preferences
        self._config_path = ""
        self._worker = Worker("mwcam configuration")
        self._worker.failed.connect(self._on_error)
        self.source = FileChoice(preferences, {"": "Virtual bench"}, "Camera configuration", "TOML (*.toml)")
        if last_path := preferences.get_text("bench/configuration"):
            self.source.add_file(last_path)
        self.instruments = Label(variant="muted", wrap=True)
        self.connection = Button("Connect", self._toggle_connection)
        self.liquid = Choice(_LIQUIDS)
        self.liquid.setToolTip("The coupling medium. The bundled networks are valid only for water.")
        self.rows.addRow(self.source)
        self.rows.addRow("Liquid", self.liquid)
        self.rows.addRow(self.instruments)
        self.rows.addRow(self.connection)
        self.liquid.activated.connect(lambda: self._load_config(""))
        self.source.picked.connect(self._load_config)
        adapter.changed.connect(self._refresh)
        adapter.config_changed.connect(self._store_settings)
        self._refresh()

    def select_config(self, path: str, config: Config | None) -> None:
        """Select `config`, read from `path`. None selects the virtual bench with its stored settings."""
        self._config_path = path and str(Path(path).absolute())
        self.source.select(self._config_path)
        self.rows.setRowVisible(self.liquid, not path)
        if path:
            self._preferences.setValue("bench/configuration", self._config_path)
        self._adapter.select_config(config or self._restore_config())

    def shut_down(self) -> None:
        self._worker.close()

    def _load_config(self, path: str) -> None:
        def apply_config(config: Config | None) -> None:
            self.select_config(path, config)
            if self._adapter.is_virtual:
                self._adapter.open()

        self._worker.submit(lambda: load_config(path) if path else None, apply_config)

    def _on_error(self, error: BaseException) -> None:
        self.source.select(self._config_path)
        self.failed.emit(error)

    def _restore_config(self) -> Config:
        texts = {
            item.name: self._preferences.get_text(f"bench/{item.name}") for item in Config().adjustable()
        }
        config = Config().merged({"water": {"liquid": self.liquid.key}})
        try:
            return config.replace_settings(**{name: float(text) for name, text in texts.items() if text})
        except InputError, ValueError:
            return config

    def _store_settings(self, config: Config) -> None:
        if not self._config_path:
            for item in config.adjustable():
                self._preferences.setValue(
                    f"bench/{item.name}", "" if item.value is None else str(item.value)
                )

    def _toggle_connection(self) -> None:
        if self._adapter.state.activity == "disconnected":
            self._adapter.open()
        else:
            self._adapter.controller.disconnect()

    def _refresh(self) -> None:
        adapter = self._adapter
        disconnected = adapter.state.activity == "disconnected"
        self.connection.setText("Connect" if disconnected else "Disconnect")
        self.setEnabled(disconnected or adapter.is_ready)
        geometry = adapter.config.geometry
        lines = [
            f"{geometry.frequency_ghz:g} GHz, {geometry.rows} × {geometry.columns} elements "
            f"at {geometry.distance_mm:g} mm"
        ]
        lines += [
            f"{kind.capitalize()}: {item.address or item.model}"
            for kind, item in adapter.config.instruments.items()
        ]
        self.instruments.setText("\n".join(lines))
