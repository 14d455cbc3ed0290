"""The interface of a retina controller."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from drivers.errors import CommandRefused
from drivers.instrument import Instrument


@dataclass(frozen=True)
class ScanTiming:
    """The schedule of a timed scan, in which the controller sends one trigger and then steps on its clock.

    After `lead_s` with all diodes off, time is divided into slots of `2 * dwell_s`: all diodes off, then one
    element on. An idle slot, with all diodes off, follows the first element, then the next two, then the
    next three, and so on. The pattern never repeats, so the data determine which slot is which.

    Attributes:
        dwell_s: The duration of one diode state, a multiple of 1 microsecond.
        lead_s: The delay from the trigger to the first slot, a multiple of 1 microsecond.
    """

    dwell_s: float
    lead_s: float

    def get_slot_indices(self, element_count: int) -> NDArray[np.intp]:
        """Return the index of the slot [element] of each element, in the order of the scan."""
        indices = np.arange(element_count)
        # The idle slots precede the elements whose indices are the triangular numbers 1, 3, 6, ...
        return indices + ((np.sqrt(8 * indices + 1) - 1) // 2).astype(np.intp)

    def get_duration_s(self, element_count: int) -> float:
        """Return the time in seconds from the trigger to the end of the last element's slot."""
        return self.lead_s + 2 * self.dwell_s * int(self.get_slot_indices(element_count)[-1] + 1)


class Retina(Instrument):
    """A multiplexer that switches one diode on at a time. A custom class needs `select` and `all_off`.

    Rows and columns are those of the controller, counted from 0; channel = row x columns + column.
    The caller maps channels to positions in the image.
    """

    kind = "retina"
    #: (rows, columns), if the controller reports it or the class defines it.
    shape: tuple[int, int] | None = None

    @abstractmethod
    def select(self, row: int, column: int) -> None:
        """Switch this diode on and all others off, and return once the controller has acknowledged it."""

    @abstractmethod
    def all_off(self) -> None:
        """Switch all diodes off, and return once the controller has acknowledged it."""

    def temperature_c(self) -> float | None:
        """Return the temperature of the coupling medium in degrees Celsius; None without a thermometer."""
        return None

    def make_safe(self) -> None:
        self.all_off()


class ScanningRetina(Retina):
    """A controller that steps through a frame itself and triggers the analyser."""

    shape: tuple[int, int]
    #: Whether the controller implements `configure_timing`.
    supports_timed_scan = False

    @abstractmethod
    def configure(
        self,
        *,
        stride: int = 1,
        first: tuple[int, int] = (0, 0),
        settle_s: float = 3e-6,
        ready_timeout_s: float = 0.25,
    ) -> None:
        """Select a point-triggered scan.

        Fills `settings` with `stride`, `first_row`, `first_column`, `settle_s` and `ready_timeout_s`.

        Args:
            stride: The step between scanned rows, and between scanned columns.
            first: The (row, column) of the first element.
            settle_s: The delay from switching the diodes to the trigger.
            ready_timeout_s: The timeout for the analyser's ready line. It must exceed the time of one point.

        Raises:
            CommandRefused: A value is outside the controller's range.
        """

    def configure_timing(self, timing: ScanTiming) -> None:
        """Make the scans timed, until the next `configure`. Adds `dwell_s` and `lead_s` to `settings`.

        Raises:
            CommandRefused: The controller does not support timed scans, or these values.
        """
        raise CommandRefused(
            f'{self.link.name} has no timed scan. Set trigger = "hardware", or update its firmware.'
        )

    @abstractmethod
    def start_scan(self) -> None:
        """Start a scan and return. For each of `channels`, all diodes are off and then that one is on."""

    @abstractmethod
    def finish_scan(self, duration_s: float) -> int:
        """Wait for the scan to end.

        Args:
            duration_s: The expected duration. The timeout is twice that, plus the link's timeout.

        Returns:
            The number of diode states, which in a point-triggered scan is the number of triggers.

        Raises:
            TriggerMismatch: The analyser stopped being ready, or the count is not twice that of `channels`.
        """

    def get_scan_duration_s(self) -> float | None:
        """Return the seconds from the first trigger of the last completed scan to its end.

        Returns:
            The duration on the controller's clock, or None if the controller does not measure it.
        """
        return None

    @abstractmethod
    def stop(self) -> None:
        """End any scan with all diodes off, and keep the settings. This cannot be interrupted."""

    @property
    def channels(self) -> NDArray[np.intp]:
        """The channels of a scan in order: row by row, each by ascending column."""
        self._require_configured()
        stride, row, column = (int(self.settings[name]) for name in ("stride", "first_row", "first_column"))
        row_count, column_count = self.shape
        return np.arange(row_count * column_count).reshape(self.shape)[row::stride, column::stride].ravel()

    def make_safe(self) -> None:
        self.stop()
