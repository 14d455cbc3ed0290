"""A time series of any length in a fixed amount of memory."""

import numpy as np


class DecimatingBuffer:
    """Rows of a time and `columns` values. When `capacity` rows are full, neighbours are averaged in pairs.

    It therefore always spans the whole series, and costs the same to draw after a day as after a minute.
    """

    def __init__(self, columns: int, capacity: int = 1024) -> None:
        self._rows = np.empty((capacity + capacity % 2, 1 + columns))
        self.clear()

    def __len__(self) -> int:
        return self._row_count

    def clear(self) -> None:
        """Discard all samples."""
        self._row_count = 0
        self._samples_per_row = 1
        self._samples_in_last_row = 1

    def append(self, time_s: float, *values: float) -> None:
        """Add one sample, with a value for each column."""
        sample = np.array([time_s, *values])
        if self._samples_in_last_row < self._samples_per_row:
            self._samples_in_last_row += 1
            last_row = self._rows[self._row_count - 1]
            last_row += (sample - last_row) / self._samples_in_last_row
            return
        if self._row_count == len(self._rows):
            self._row_count //= 2
            self._rows[: self._row_count] = (self._rows[::2] + self._rows[1::2]) / 2
            self._samples_per_row *= 2
        self._rows[self._row_count] = sample
        self._row_count += 1
        self._samples_in_last_row = 1

    @property
    def columns(self) -> np.ndarray:
        """A copy of the data, as [time and each value, row]."""
        return self._rows[: self._row_count].T.copy()
