"""The dialog of options for importing external fields."""

from pathlib import Path
from typing import Any

from PyQt6.QtWidgets import QCheckBox, QLineEdit, QWidget

from camera_ctrl import FIELD_SUFFIXES
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Choice, Number, create_strip
from ui.window.widgets.dialogs import Dialog, format_name_filter
from ui.window.widgets.file_choice import FileChoice

FIELD_FILES = format_name_filter("Fields", FIELD_SUFFIXES)
# For each geometry parameter: its label, unit, maximum, and the unit's SI value.
_GEOMETRY = {
    "frequency_hz": ("Frequency", "GHz", 1000, 1e9),
    "distance_m": ("Distance to the retina", "mm", 100_000, 1e-3),
    "pitch_m": ("Pitch", "mm", 1000, 1e-3),
    "medium_permittivity": ("Medium's permittivity", "", 1000, 1.0),
    "medium_conductivity": ("Medium's conductivity", "S/m", 1000, 1.0),
}
_UNSPECIFIED = -1


class ImportDialog(Dialog):
    def __init__(self, parent: QWidget, preferences: Preferences, fields: Path) -> None:
        text = (
            f"{fields.name} holds the scattered field as Es/Ei. With the empty tank's field it holds the "
            "total field, and with the incident field the scattered field in V/m. Values that are not "
            "given come from the file, or else from the default camera."
        )
        super().__init__(parent, "Import fields", text, "Save the run as…")
        self.setMinimumWidth(540)
        self.empty, self.incident = (
            FileChoice(preferences, {"": "no file"}, title, FIELD_FILES)
            for title in ("The empty tank's field", "The incident field")
        )
        self.empty_variable, self.incident_variable = QLineEdit(), QLineEdit()
        for field in (self.empty_variable, self.incident_variable):
            field.setPlaceholderText("variable, if one of several")
        self.convention = Choice(
            {
                "": "from the file, or else exp(+jωt)",
                "+jwt": "exp(+jωt): analysers, engineering",
                "-iwt": "exp(−iωt): physics",
            }
        )
        self.variable, self.order = QLineEdit(), QLineEdit()
        self.variable.setPlaceholderText("such as Ez or scan.field, if one of several")
        self.order.setPlaceholderText("zx or fzx; f counts frames")
        self.top_first = QCheckBox("The first row is the highest, as in an image")
        self.simulated = QCheckBox("These fields are simulated")
        rows = self.form.rows
        rows.addRow("Empty tank", create_strip(self.empty, self.empty_variable))
        rows.addRow("Incident field", create_strip(self.incident, self.incident_variable))
        rows.addRow("Time convention", self.convention)
        rows.addRow("Variable", self.variable)
        rows.addRow("Axis order", self.order)
        self.numbers = {}
        for name, (title, unit, maximum, _) in _GEOMETRY.items():
            self.numbers[name] = Number(_UNSPECIFIED, maximum, _UNSPECIFIED, unit=unit, decimals=4)
            self.numbers[name].setSpecialValueText("not given")
            self.numbers[name].setToolTip("")
            rows.addRow(title, self.numbers[name])
        rows.addRow(self.top_first)
        rows.addRow(self.simulated)

    def get_options(self) -> dict[str, Any]:
        """Return the keyword arguments of `import_fields`."""
        values = {
            name: field.value() for name, field in self.numbers.items() if field.value() != _UNSPECIFIED
        }
        return {
            "geometry": {name: value * _GEOMETRY[name][3] for name, value in values.items()},
            "convention": self.convention.key or None,
            "empty": self.empty.key or None,
            "incident": self.incident.key or None,
            **{
                name: getattr(self, name).text().strip() or None
                for name in ("variable", "empty_variable", "incident_variable", "order")
            },
            "top_first": self.top_first.isChecked(),
            "simulated": self.simulated.isChecked(),
        }
