"""The dialog that changes a phantom's tissue values, tumours and chest wall."""

from collections.abc import Mapping, Sequence
from typing import Any

from PyQt6.QtWidgets import QCheckBox, QWidget

from recon import Medium
from recon.media import get_material
from simulator.phantoms.composition import MAX_CHEST_WALL_M, MAX_TUMOUR_DIAMETER_M
from ui.window.widgets.controls import Button, Number, create_strip
from ui.window.widgets.dialogs import Dialog

_MAX_COORDINATE_MM = 200


class PhantomDialog(Dialog):
    """Starts from the base phantom's `tissues` and from `edits`, an earlier result of `get_edits`."""

    def __init__(self, parent: QWidget, tissues: Mapping[str, Medium], edits: Mapping[str, Any]) -> None:
        text = "Each tissue has a permittivity and a conductivity. Coordinates exclude the offset and angle."
        super().__init__(parent, "Edit the phantom", text, "Apply")
        self.setMinimumWidth(580)
        rows = self.form.rows
        self.tissues: dict[str, tuple[Number, Number]] = {}
        self._base_values = {}
        for name, medium in {**tissues, "tumour": tissues.get("tumour", get_material("tumour"))}.items():
            fields = self.tissues[name] = (
                Number(1, 100, medium.permittivity, decimals=1),
                Number(0, 10, medium.conductivity, unit="S/m", decimals=2, step=0.1),
            )
            self._base_values[name] = _get_values(fields)
            for field, value in zip(fields, edits.get("tissues", {}).get(name, ()), strict=False):
                field.setValue(value)
            rows.addRow(name.capitalize(), create_strip(*fields))
        self.chest_wall = Number(0, MAX_CHEST_WALL_M * 1e3, edits.get("chest_wall_m", 0) * 1e3, unit="mm")
        self.chest_wall.setSpecialValueText("none")
        self.remove_tumours = QCheckBox("Remove the phantom's tumours")
        self.remove_tumours.setChecked(edits.get("remove_tumours", False))
        rows.addRow("Chest wall", self.chest_wall)
        rows.addRow(self.remove_tumours)
        self.tumours: list[list[Number]] = []
        for centre_m, diameter_m in edits.get("tumours", ()):
            self._add_tumour(centre_m, diameter_m)
        self.buttons.insertWidget(0, Button("Add a tumour", lambda: self._add_tumour((0, 0, 0), 0.01)))

    def get_edits(self) -> dict[str, Any]:
        """Return the keyword arguments of `compose_phantom` that differ from their defaults."""
        values = {name: _get_values(fields) for name, fields in self.tissues.items()}
        tumours = [[value / 1e3 for value in _get_values(fields)] for fields in self.tumours]
        edits = {
            "tissues": {name: pair for name, pair in values.items() if pair != self._base_values[name]},
            "remove_tumours": self.remove_tumours.isChecked(),
            "tumours": [(centre_m, diameter_m) for *centre_m, diameter_m in tumours],
            "chest_wall_m": self.chest_wall.value() / 1e3,
        }
        return {name: value for name, value in edits.items() if value}

    def _add_tumour(self, centre_m: Sequence[float], diameter_m: float) -> None:
        fields = [
            Number(-_MAX_COORDINATE_MM, _MAX_COORDINATE_MM, 1e3 * value, unit="mm") for value in centre_m
        ]
        fields.append(Number(1, MAX_TUMOUR_DIAMETER_M * 1e3, 1e3 * diameter_m, unit="mm"))
        for field, prefix in zip(fields, ("x ", "y ", "z ", "Ø "), strict=True):
            field.setPrefix(prefix)

        def remove_tumour() -> None:
            self.tumours.remove(fields)
            self.form.rows.setRowVisible(row, False)

        row = create_strip(*fields, Button("Remove", remove_tumour))
        self.tumours.append(fields)
        self.form.rows.addRow("New tumour", row)


def _get_values(fields: Sequence[Number]) -> tuple[float, ...]:
    return tuple(field.value() for field in fields)
