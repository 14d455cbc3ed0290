"""A drop-down list whose last entry opens a file dialog."""

from collections.abc import Mapping
from pathlib import Path

from PyQt6.QtCore import pyqtSignal

from ui.window.preferences import Preferences
from ui.window.widgets.controls import Choice
from ui.window.widgets.dialogs import prompt_input_file

_BROWSE = "\0browse"


class FileChoice(Choice):
    """A file's key is its path. `picked` is emitted for each selection by the user, except the last entry."""

    picked = pyqtSignal(str)

    def __init__(
        self,
        preferences: Preferences,
        titles: Mapping[str, str],
        title: str,
        name_filters: str,
        *,
        browse_label: str = "From a file…",
    ) -> None:
        super().__init__({**titles, _BROWSE: browse_label})
        self._preferences, self._title, self._name_filters = preferences, title, name_filters
        self._previous_key = self.key
        self.chosen.connect(self._remember_key)
        self.activated.connect(self._on_activated)

    def add_file(self, key: str) -> None:
        """Add the path `key`, unless it is already listed."""
        if self.findData(key) < 0:
            self.insertItem(self.count() - 1, Path(key).name, key)

    def select(self, key: str) -> None:
        self.add_file(key)
        self.choose(key)

    def _remember_key(self, key: str) -> None:
        if key != _BROWSE:
            self._previous_key = key

    def _pick_key(self, key: str) -> None:
        self.select(key)
        self.picked.emit(key)

    def _on_activated(self) -> None:
        if self.key == _BROWSE:
            self.choose(self._previous_key)
            self._browse()
        else:
            self._pick_key(self.key)

    def _browse(self) -> None:
        prompt_input_file(
            self, self._preferences, self._title, self._name_filters, lambda path: self._pick_key(str(path))
        )
