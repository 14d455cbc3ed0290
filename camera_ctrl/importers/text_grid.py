"""A field as a text grid, with one complex number in each cell."""

import re
from pathlib import Path

import numpy as np

from camera_ctrl.importers.text_records import (
    COMMENT,
    SEPARATORS,
    Record,
    create_number_error,
    iterate_data,
    normalise_number,
    read_head,
)
from recon.errors import InputError
from recon.geometry import MAX_ELEMENTS_PER_SIDE

_IMAGINARY = re.compile(r"[\d.]\s*[ij]\b", re.IGNORECASE)


def read_grid(path: Path) -> np.ndarray | None:
    """Return the file's cells as complex [row, column], or None if no row holds complex numbers.

    Raises:
        InputError: A cell is not a number, rows differ in length, or the grid has labels.
    """
    starts = [start for separator in SEPARATORS if (start := _find_start(path, separator))]
    if not starts:
        return None
    _, separator, first_line = min(starts, key=lambda start: start[0])
    rows: list[np.ndarray] = []
    for line, cells in iterate_data(path, separator, first_line - 1):
        if rows and len(cells) != len(rows[0]):
            raise InputError(f"line {line} has {len(cells)} values, but the first row has {len(rows[0])}")
        if max(len(rows) + 1, len(cells)) > MAX_ELEMENTS_PER_SIDE:
            raise InputError(f"the grid has more than {MAX_ELEMENTS_PER_SIDE} rows or columns")
        values = [_parse_complex(cell) for cell in cells]
        if None in values:
            raise create_number_error(cells[values.index(None)], line)
        rows.append(np.array(values))
    grid = np.array(rows)
    if grid.imag.any():
        if _is_label_sequence(grid[:, 0]):
            raise InputError("its first column looks like row labels, not like a field: remove that column")
        if _is_label_sequence(grid[0]):
            raise InputError(f"line {first_line} looks like column labels, not like a field: remove that row")
    return grid


def _find_start(path: Path, separator: str) -> tuple[int, str, int] | None:
    """Return the line of the first complex row, `separator`, and the line of the grid's first row."""
    records = [record for record in read_head(path, separator) if not COMMENT.match(record.cells[0])]
    for index, (line, cells) in enumerate(records):
        minimum_count = max(2, len(cells) / 2)
        if sum(bool(_IMAGINARY.search(cell)) for cell in cells) >= minimum_count:
            # Rows without imaginary parts, such as zeros, may precede it.
            while index and _is_real_row(records[index - 1], minimum_count):
                index -= 1
            return line, separator, records[index].line
    return None


def _is_real_row(record: Record, minimum_count: float) -> bool:
    values = [_parse_complex(cell) for cell in record.cells]
    # pandas writes the column numbers as a header, after an empty cell if it writes row labels too.
    numbers = ",".join(record.cells).removeprefix(",").split(",")
    is_numbering = numbers == [str(index) for index in range(len(numbers))]
    return not is_numbering and len(values) - values.count(None) >= minimum_count


def _is_label_sequence(values: np.ndarray) -> bool:
    steps = np.diff(values.real)
    return not values.imag.any() and bool((steps > 0).all() or (steps < 0).all())


def _parse_complex(cell: str) -> complex | None:
    text = re.sub(r"\s*([+-])\s*", r"\1", normalise_number(cell)).replace("+-", "-")
    try:
        return complex(re.sub(r"[iI](?=\)?\s*$)", "j", text))
    except ValueError:
        return None
