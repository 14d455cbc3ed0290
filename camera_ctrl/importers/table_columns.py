"""The roles of a table's columns: coordinates, settings, and the two parts of each complex field."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from camera_ctrl.importers.quantities import ANGLE_UNITS, parse_quantity, split_words
from recon.errors import InputError

AXES = ("x", "y", "z")
_PART_WORDS = {
    "real": {"real", "re"},
    "imaginary": {"imag", "im", "imaginary"},
    "phase": {"phase", "pha", "arg", "ang", "cang", "angle", *ANGLE_UNITS},
    "magnitude": {"magnitude", "mag", "logmag", "amplitude", "amp", "abs", "db", "dbm"},
}
_VOLTS_PER_METRE = "v/m"
_NON_NAME_WORDS = set().union(*_PART_WORDS.values(), {_VOLTS_PER_METRE, "a/m", "v", "lin", "linear", "log"})


class Column(NamedTuple):
    """`scale` converts to metres, hertz or degrees. It is None if the name states no unit."""

    position: int
    name: str
    scale: float | None = None


@dataclass(frozen=True)
class FieldColumns:
    """The real and imaginary columns of a field or, if `is_polar`, its magnitude and phase columns."""

    first: Column
    second: Column
    is_polar: bool

    @property
    def is_in_volts_per_metre(self) -> bool:
        return _VOLTS_PER_METRE in split_words(self.first.name)

    def combine_parts(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the complex values of the two columns. Decibels are 20 log10 of the magnitude.

        Raises:
            InputError: The values and names do not determine the units.
        """
        if not self.is_polar:
            return np.stack([first, second], axis=-1).view(complex)[..., 0]
        if {"db", "dbm", "logmag"}.intersection(split_words(self.first.name)):
            with np.errstate(over="ignore"):
                first = 10 ** (first / 20)
        elif first.min() < 0:
            raise InputError(
                f"the magnitude {self.first.name!r} is negative: if it is in dB, add dB to its name"
            )
        if self.second.scale is None and abs(second).max() <= 2.001 * np.pi:
            raise InputError(f"the unit of {self.second.name!r} is ambiguous: add deg or rad to its name")
        with np.errstate(invalid="ignore"):
            return first * np.exp(1j * np.radians(second * (self.second.scale or 1)))


def has_coordinates(names: Sequence[str]) -> bool:
    """Return whether `names` has columns for at least two of x, y and z."""
    return len({_parse_coordinate(name) for name in names} - {None}) >= 2


def assign_columns(names: Sequence[str]) -> tuple[dict[str, Column], dict[str, FieldColumns]]:
    """Return the columns of the quantities that `parse_quantity` knows, and those of each field by name.

    Raises:
        InputError: A quantity has two columns, or no field has both of its parts.
    """
    candidates: dict[str, list[Column]] = {}
    parts: dict[str, dict[str, Column]] = {}
    for position, name in enumerate(names):
        words = split_words(name)
        if quantity := parse_quantity(name):
            candidates.setdefault(quantity[0], []).append(Column(position, name, quantity[1]))
        elif part := next((part for part, known in _PART_WORDS.items() if known.intersection(words)), None):
            field = "_".join(word for word in words if word not in _NON_NAME_WORDS) or "scattered"
            scale = next((ANGLE_UNITS[word] for word in words if word in ANGLE_UNITS), None)
            if part in parts.setdefault(field, {}) and part in ("real", "imaginary"):
                raise InputError(f"two columns give the {part} part of {field}")
            parts[field].setdefault(part, Column(position, name, scale))
        elif axis := _parse_coordinate(name):
            candidates.setdefault(axis, []).append(Column(position, name))
    fields = _pair_parts(parts, candidates.get("angle", []))
    if not fields:
        raise InputError(
            f"its columns ({', '.join(name.strip() for name in names)}) hold no complex field: "
            "it needs real and imag, or magnitude and phase"
        )
    quantities = {}
    for key, columns in candidates.items():
        columns = [column for column in columns if column.scale] or columns
        if len(columns) > 1 and key != "frame":
            raise InputError(f"both {columns[0].name!r} and {columns[1].name!r} give {key}: remove one")
        if columns:
            quantities[key] = columns[0]
    return quantities, fields


def _parse_coordinate(name: str) -> str | None:
    """Return the axis of a name such as "x_mm" or "x_index"."""
    words = split_words(name)
    return words[0] if 1 <= len(words) <= 2 and words[0] in AXES else None


def _pair_parts(parts: dict[str, dict[str, Column]], angles: list[Column]) -> dict[str, FieldColumns]:
    """Pair the parts of each field. If one of `angles` is really the phase, it is removed from that list."""
    fields = {}
    for field, columns in parts.items():
        if ("real" in columns) != ("imaginary" in columns):
            raise InputError(f"{field} needs both a real and an imaginary column")
        if "real" in columns:
            fields[field] = FieldColumns(columns["real"], columns["imaginary"], is_polar=False)
        elif len(columns) == 2:
            fields[field] = FieldColumns(columns["magnitude"], columns["phase"], is_polar=True)
    magnitudes, phases = (
        {field: columns[part] for field, columns in parts.items() if part in columns}
        for part in ("magnitude", "phase")
    )
    if fields or len(magnitudes) != 1:
        return fields
    # A single field may name its parts differently, as in "S21 (dB)" with "Phase (deg)" or "Angle".
    ((field, magnitude),) = magnitudes.items()
    phase = phases.get("scattered") or (next(iter(phases.values())) if len(phases) == 1 else None)
    if not phase and angles and angles[-1].position == magnitude.position + 1:
        phase = angles.pop()
    return {field: FieldColumns(magnitude, phase, is_polar=True)} if phase else {}
