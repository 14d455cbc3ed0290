"""The arrangement of a table's rows on the grid [frame, z, x]."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from recon.errors import InputError

POSITION_TOLERANCE = 0.05
"""The distance by which a coordinate may deviate from the grid, as a fraction of the pitch."""
# Coordinates closer than this fraction of the pitch belong to one row or column.
_CLUSTER_FRACTION = 0.25


@dataclass(frozen=True)
class TableGrid:
    """The grid that a table's rows fill.

    Attributes:
        shape: The numbers of frames, rows and columns.
        row_order: The table's row for each element of the flattened grid.
        axes: The coordinates of the rows and then of the columns, each under the name of its table column.
        position_error: The largest deviation of a coordinate from `axes`.
    """

    shape: tuple[int, ...]
    row_order: np.ndarray
    axes: dict[str, np.ndarray]
    position_error: float

    def arrange(self, column: np.ndarray) -> np.ndarray:
        """Return the values of `column` as [frame, z, x]."""
        return column[self.row_order].reshape(self.shape)


def find_grid(
    coordinates: Mapping[str, np.ndarray], frames: np.ndarray | None, get_line: Callable[[int], int]
) -> TableGrid:
    """Find the plane in which the rows lie, and the element of each row.

    Args:
        coordinates: Two or three of the columns "x", "y" and "z", in one unit. Of the two that vary, the
            earlier in the alphabet is horizontal.
        frames: A column that has one value for each frame.
        get_line: Returns the line number of a row.

    Raises:
        InputError: The rows do not fill one plane grid exactly once for each frame.
    """
    distinct = {name: np.unique(coordinates[name]) for name in sorted(coordinates, reverse=True)}
    # The pitch is square, so the second largest gap is the pitch even if one coordinate has an outlier.
    pitch = sorted(np.diff(values).max(initial=0) for values in distinct.values())[-2]
    varying = [name for name, values in distinct.items() if np.ptp(values) > _CLUSTER_FRACTION * pitch]
    if len(varying) != 2:
        raise InputError(
            f"its points vary in {', '.join(varying[::-1]) or 'no coordinate'}: export one plane"
        )

    frame_values = np.zeros(1) if frames is None else np.unique(frames)
    elements = np.zeros(1, np.intp) if frames is None else frame_values.searchsorted(frames)
    axes, position_error = {}, 0.0
    for name in varying:
        values = distinct[name]
        starts = np.flatnonzero(np.diff(values) > _CLUSTER_FRACTION * pitch) + 1
        axes[name] = np.array([cluster.mean() for cluster in np.split(values, starts)])
        errors = abs(values - axes[name][values[starts].searchsorted(values, "right")])
        if errors.max() > POSITION_TOLERANCE * pitch:
            line = get_line(int((coordinates[name] == values[errors.argmax()]).argmax()))
            raise InputError(
                f"line {line}: {name} is off the grid by {errors.max() / pitch:.0%} of the pitch, "
                f"and the limit is {POSITION_TOLERANCE:.0%}"
            )
        position_error = max(position_error, errors.max())
        elements = elements * len(axes[name]) + values[starts].searchsorted(coordinates[name], "right")

    shape = (len(frame_values), *(len(axis) for axis in axes.values()))
    row_order = elements.argsort(kind="stable")
    if (is_repeated := np.diff(elements[row_order]) == 0).any():
        first, second = (get_line(int(row)) for row in row_order[is_repeated.argmax() :][:2])
        raise InputError(
            f"lines {first} and {second} give the same element; several frames need a frame column"
        )
    if len(elements) != np.prod(shape, dtype=float):
        sides = " x ".join(map(str, shape[frames is None :]))
        raise InputError(f"its {len(elements)} rows do not fill a grid of {sides} elements")
    return TableGrid(shape, row_order, axes, position_error)
