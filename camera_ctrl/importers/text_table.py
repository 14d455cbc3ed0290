"""Fields as a text table, with a header and one element in each row."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from operator import itemgetter
from pathlib import Path

import numpy as np

from camera_ctrl.importers.array_files import Arrays
from camera_ctrl.importers.quantities import LENGTH_UNITS, convert_frequencies, select_frequency, split_words
from camera_ctrl.importers.table_columns import AXES, Column, FieldColumns, assign_columns, has_coordinates
from camera_ctrl.importers.table_grid import find_grid
from camera_ctrl.importers.text_grid import read_grid
from camera_ctrl.importers.text_records import (
    SEPARATORS,
    Record,
    create_number_error,
    iterate_data,
    normalise_number,
    read_head,
)
from recon.errors import InputError

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".efe", ".fld")
MAX_TEXT_BYTES = 1_000_000_000
_MAX_ANGLE_SPREAD_DEG = 0.5
_MAX_HEADER_CHARACTERS = 20_000
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0, "": 0.0}


@dataclass(frozen=True)
class _Table:
    path: Path
    separator: str
    header_line: int
    column_count: int
    quantities: dict[str, Column]
    fields: dict[str, FieldColumns]

    @property
    def positions(self) -> list[int]:
        """The positions of the columns that are read."""
        parts = [part for field in self.fields.values() for part in (field.first, field.second)]
        return [column.position for column in (*self.quantities.values(), *parts)]

    def iterate_rows(self) -> Iterator[Record]:
        return iterate_data(self.path, self.separator, self.header_line)

    def get_line(self, row: int) -> int:
        return next(islice(self.iterate_rows(), row, None)).line


def read_text_fields(path: Path, frequency_hz: float | None = None) -> Arrays:
    """Read a table or a grid.

    Args:
        path: A UTF-8 text file.
        frequency_hz: The frequency to select, if the table has several.

    Returns:
        The fields and settings, under the names that a MAT file would give them.

    Raises:
        InputError: The file exceeds `MAX_TEXT_BYTES`, or is not a valid table or grid.
    """
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"it is larger than {MAX_TEXT_BYTES / 1e9:g} GB: save the fields as NPY")
    header_errors = []
    for line, separator, names in sorted(_iterate_headers(path), key=itemgetter(0)):
        try:
            table = _Table(path, separator, line, len(names), *assign_columns(names))
        except InputError as error:
            # It may be a title that mentions x and y.
            header_errors.append(error)
        else:
            return _build_arrays(table, _read_columns(table), frequency_hz)
    if (grid := read_grid(path)) is not None:
        return {"scattered": grid}
    if header_errors:
        raise header_errors[0]
    raise InputError(
        "found no complex field in it. Save it as UTF-8 text, with the columns x_mm, z_mm, real and imag, "
        "or as a grid of numbers like 0.1-0.2i"
    )


def _iterate_headers(path: Path) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the last line, the separator and the names of each record that may be the header."""
    for separator in SEPARATORS:
        head = read_head(path, separator)
        for index, (line, names) in enumerate(head):
            text = " ".join(names)
            if len(text) > _MAX_HEADER_CHARACTERS or "\0" in text or not re.search("[xyXY]", text):
                continue
            if separator == " ":
                # A unit in brackets belongs to the name before it.
                names = re.split(r" (?![(\[])", text.lstrip("#% "))
            if has_coordinates(names):
                for unit_line, units in head[index + 1 : index + 2]:
                    if any(" ".join(split_words(unit)) in LENGTH_UNITS for unit in units):
                        pairs = zip_longest(names, units[: len(names)], fillvalue="")
                        line, names = unit_line, [" ".join(pair) for pair in pairs]
                yield line, separator, names


def _read_columns(table: _Table) -> dict[int, np.ndarray]:
    """Return the values of each of the table's `positions`."""
    if (first_row := next(table.iterate_rows(), None)) is None:
        raise InputError("it has a header but no rows")
    _parse_row(table, first_row)
    columns = _read_regular_columns(table, first_row) or _read_irregular_columns(table)
    for column in columns.values():
        if not (is_finite := np.isfinite(column)).all():
            raise InputError(f"line {table.get_line(int(is_finite.argmin()))} holds NaN or infinity")
    return columns


def _read_regular_columns(table: _Table, first_row: Record) -> dict[int, np.ndarray] | None:
    """Parse with Arrow, or return None if a row has quoted numbers, a comment, or any other irregularity."""
    if table.separator == " ":
        return None
    import pyarrow
    from pyarrow import compute, csv

    types = {"f0": pyarrow.string()} | {f"f{position}": pyarrow.float64() for position in table.positions}
    has_decimal_comma = any("," in cell for cell in first_row.cells)
    try:
        values = csv.read_csv(
            table.path,
            csv.ReadOptions(skip_rows=table.header_line, autogenerate_column_names=True),
            csv.ParseOptions(delimiter=table.separator, quote_char=False),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[],
                decimal_point="," if has_decimal_comma else ".",
            ),
        )
    except pyarrow.ArrowException:
        return None
    if (
        0 not in table.positions
        and compute.any(compute.match_substring_regex(values["f0"], r"^\s*[#%]")).as_py()
    ):
        return None
    # Arrow's to_numpy would import pandas, if it is installed.
    return {
        position: np.concatenate([np.from_dlpack(chunk) for chunk in values[f"f{position}"].chunks])
        for position in table.positions
    }


def _read_irregular_columns(table: _Table) -> dict[int, np.ndarray]:
    values, positions = array("d"), table.positions
    select_cells = itemgetter(*positions)
    for record in table.iterate_rows():
        try:
            row = list(map(float, select_cells(record.cells)))
        except ValueError, IndexError:
            row = []
        values.fromlist(row if row and len(record.cells) <= table.column_count else _parse_row(table, record))
    return dict(zip(positions, np.frombuffer(values).reshape(-1, len(positions)).T, strict=True))


def _parse_row(table: _Table, record: Record) -> list[float]:
    line, cells = record
    flag = table.quantities.get("simulated")
    row = []
    for position in table.positions:
        cell = cells[position] if position < len(cells) else ""
        if flag and position == flag.position and cell.strip().lower() in _FLAGS:
            row.append(_FLAGS[cell.strip().lower()])
        elif not position < len(cells) <= table.column_count:
            raise InputError(
                f"line {line} has {len(cells)} values under a header of {table.column_count} columns"
            )
        else:
            try:
                row.append(float(normalise_number(cell)))
            except ValueError:
                raise create_number_error(cell, line) from None
    return row


def _build_arrays(table: _Table, columns: dict[int, np.ndarray], frequency_hz: float | None) -> Arrays:
    quantities = table.quantities
    arrays: Arrays = {"dimensions": np.array("frame, z, x")}
    rows: np.ndarray | None = None
    if frequency := quantities.get("frequency"):
        frequencies_hz = convert_frequencies(columns[frequency.position], frequency.scale)
        arrays["frequency_hz"] = np.array(select_frequency(frequencies_hz, frequency_hz))
        rows = np.flatnonzero(frequencies_hz == arrays["frequency_hz"])
        arrays["is_sweep"] = np.array(len(rows) < len(frequencies_hz))
        columns = {position: column[rows] for position, column in columns.items()}

    axis_scales = [quantities[axis].scale for axis in AXES if axis in quantities]
    # A unit that only some coordinates state applies to the others too.
    default_scale = next(filter(None, axis_scales), None)
    values = {
        name: columns[column.position] * (column.scale or (name in AXES and default_scale) or 1.0)
        for name, column in quantities.items()
    }
    coordinates = {axis: values[axis] for axis in AXES if axis in values}
    if len(coordinates) < 2:
        raise InputError("it needs columns for two of the coordinates x, y and z")
    grid = find_grid(
        coordinates,
        values.get("frame", values.get("angle")),
        lambda row: table.get_line(row if rows is None else int(rows[row])),
    )
    for name, axis in zip(("z", "x"), grid.axes.values(), strict=True):
        arrays[f"{name}_m" if default_scale else name] = axis
    if default_scale:
        arrays["position_error_m"] = np.array(grid.position_error)
        for normal in coordinates.keys() - grid.axes.keys():
            arrays["plane_position_m"] = np.array(coordinates[normal].mean())
    for name in ("distance", "pitch"):
        if name in quantities and quantities[name].scale:
            arrays[f"{name}_m"] = np.unique(values[name])
    if "angle" in values:
        angles_deg = grid.arrange(values["angle"])
        if (spread_deg := np.ptp(angles_deg, axis=(1, 2)).max()) > _MAX_ANGLE_SPREAD_DEG:
            raise InputError(
                f"{quantities['angle'].name!r} varies by {spread_deg:g} degrees within one frame"
            )
        arrays["angle_deg"] = angles_deg[:, 0, 0]
    if "simulated" in values:
        arrays["simulated"] = np.array(values["simulated"].any())
    arrays["is_in_volts_per_metre"] = np.array(any(f.is_in_volts_per_metre for f in table.fields.values()))
    for name, field in table.fields.items():
        arrays[name] = grid.arrange(
            field.combine_parts(columns[field.first.position], columns[field.second.position])
        )
    return arrays
