"""The layout and the last selections, persisted between sessions."""

from pathlib import Path

from platformdirs import user_config_path, user_documents_path
from PyQt6.QtCore import QByteArray, QSettings
from PyQt6.QtWidgets import QAbstractButton, QComboBox, QDoubleSpinBox, QLineEdit, QSplitter


class Preferences(QSettings):
    """The file `window.ini`. Its keys are a stored format; deleting it restores the defaults."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__(str(path or user_config_path("mwcam") / "window.ini"), QSettings.Format.IniFormat)

    def get_text(self, key: str, default: str = "") -> str:
        """Return the string stored under `key`, or `default` if it is missing or has another type."""
        value = self.value(key, default)
        return value if isinstance(value, str) else default

    def get_bytes(self, key: str) -> QByteArray:
        value = self.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def bind_widget(
        self, key: str, widget: QComboBox | QAbstractButton | QDoubleSpinBox | QLineEdit | QSplitter
    ) -> None:
        """Restore the value of `widget` from `key`, and store each later change."""
        if isinstance(widget, QComboBox):
            if (index := widget.findData(self.get_text(key))) >= 0:
                widget.setCurrentIndex(index)
            widget.currentIndexChanged.connect(lambda: self.setValue(key, widget.currentData()))
        elif isinstance(widget, QAbstractButton):
            widget.setChecked(self.get_text(key, str(widget.isChecked())) == "True")
            widget.toggled.connect(lambda value: self.setValue(key, str(value)))
        elif isinstance(widget, QDoubleSpinBox):
            widget.setValue(widget.valueFromText(self.get_text(key, widget.cleanText())))
            widget.valueChanged.connect(lambda: self.setValue(key, widget.textFromValue(widget.value())))
        elif isinstance(widget, QSplitter):
            widget.restoreState(self.get_bytes(key))
            widget.splitterMoved.connect(lambda: self.setValue(key, widget.saveState()))
        else:
            widget.setText(self.get_text(key, widget.text()))
            widget.textChanged.connect(lambda value: self.setValue(key, value))

    @property
    def directory(self) -> Path:
        """The directory in which the user last opened or saved a file."""
        return Path(self.get_text("folder", str(Path.cwd())))

    @directory.setter
    def directory(self, path: Path) -> None:
        self.setValue("folder", str(path))

    @property
    def measurement_directory(self) -> Path:
        """The directory for new runs and ring scans."""
        return Path(self.get_text("record/folder", str(user_documents_path() / "mwcam")))

    @measurement_directory.setter
    def measurement_directory(self, path: Path) -> None:
        self.setValue("record/folder", str(path))
