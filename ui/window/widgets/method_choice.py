"""The drop-down list of reconstruction methods."""

from pathlib import Path

from PyQt6.QtWidgets import QLineEdit

from recon.methods.registry import AUTO, CUSTOM_METHOD_SYNTAX, list_methods
from recon.methods.spec import Modality
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, create_row
from ui.window.widgets.dialogs import Dialog, prompt_input_file
from ui.window.widgets.file_choice import FileChoice

_DEFAULT_FUNCTION = "estimate_maps"


class MethodChoice(FileChoice):
    """The registry's methods of one modality, and any functions that the user adds.

    Only a built-in method is restored from `preference_key`, so starting the window never runs a user's code.
    """

    def __init__(self, preferences: Preferences, preference_key: str, modality: Modality) -> None:
        self._specs = {spec.name: spec for spec in list_methods(modality)}
        names = {name: name for name in (AUTO, *self._specs)}
        super().__init__(preferences, names, "Python file", "Python (*.py)", browse_label="Custom function…")
        summaries = [f"{spec.name}: {spec.summary}" for spec in self._specs.values()]
        self.setToolTip("\n".join([f"{AUTO}: the best method that is valid for the data", *summaries]))
        preferences.bind_widget(preference_key, self)

    def accepts_option(self, option: str) -> bool:
        """Return whether the selected method takes the keyword argument `option`."""
        return self.key == AUTO or (self.key in self._specs and option in self._specs[self.key].options)

    def _browse(self) -> None:
        text = "The function returns permittivity and conductivity. After editing its file, select it again."
        dialog = Dialog(self, "Custom method", text, "Use the function")
        name = QLineEdit()
        name.setPlaceholderText(CUSTOM_METHOD_SYNTAX)
        name.textChanged.connect(lambda text: dialog.confirm.setEnabled(":" in text))
        dialog.confirm.setEnabled(False)

        def set_file(path: Path) -> None:
            name.setText(f"{path}:{_DEFAULT_FUNCTION}")

        browse = Button(
            "File…",
            lambda: prompt_input_file(name, self._preferences, self._title, self._name_filters, set_file),
        )
        dialog.form.rows.addRow("Function", create_row(name, browse))
        dialog.accepted.connect(lambda: self._pick_key(name.text().strip()))
        dialog.open()
