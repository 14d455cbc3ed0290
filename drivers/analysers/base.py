"""The interface of a vector network analyser."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from drivers.errors import CommandRefused
from drivers.instrument import Emitter

type TriggerMode = Literal["hardware", "sweep", "software"]


@dataclass(frozen=True)
class Sweep:
    """The settings of one sweep.

    Attributes:
        frequency_hz: The CW frequency, or the start of a frequency sweep.
        points: The number of points. A software-triggered CW sweep ignores it.
        bandwidth_hz: The IF bandwidth.
        power_dbm: The power of the analyser's own source at port 1; the reading is S21. With None that
            source stays off, and the reading is port 2's receiver over port 1's reference receiver.
        ratio: Another receiver ratio for an external source, in the instrument's notation, such as "B/A".
        external_reference: Whether to lock to the 10 MHz reference input.
        trigger: "hardware" measures one point for each pulse. "sweep" measures all points after one pulse,
            on the analyser's clock. "software" measures on `measure_point` or `measure_sweep`.
        stop_frequency_hz: If given, the points are evenly spaced from `frequency_hz` to this frequency.
    """

    frequency_hz: float
    points: int
    bandwidth_hz: float
    power_dbm: float | None = None
    ratio: str | None = None
    external_reference: bool = False
    trigger: TriggerMode = "hardware"
    stop_frequency_hz: float | None = None


class Analyser(Emitter):
    """A receiver of complex readings: `configure` once, then `arm`, send the triggers and `fetch`."""

    kind = "analyser"
    #: The supported values of `Sweep.trigger`.
    trigger_modes: ClassVar[tuple[TriggerMode, ...]] = ("hardware", "software")
    #: Whether it can measure with its own source off.
    supports_external_source: ClassVar[bool] = True

    @abstractmethod
    def configure(self, sweep: Sweep) -> None:
        """Apply `sweep` from any previous state, and leave the analyser idle with RF off.

        Fills `settings` with `frequency_hz`, `points`, `bandwidth_hz` (as rounded by the instrument),
        `measurement`, `external_reference` and `trigger`. Where they apply, it adds `power_dbm`,
        `stop_frequency_hz` and, with the "sweep" trigger, the nominal `sample_interval_s`.

        Raises:
            CommandRefused: The analyser does not support a value of `sweep`.
            LockLost: The external reference is missing.
        """

    @abstractmethod
    def arm(self) -> None:
        """Start one externally triggered sweep and return. The ready line shows when triggers are taken."""

    @abstractmethod
    def fetch(
        self, timeout_s: float = 0.25, *, then: Callable[[], object] | None = None
    ) -> NDArray[np.complex64]:
        """Wait for the armed sweep to end, and read it. Each sweep is returned at most once.

        Args:
            timeout_s: The time that the remaining triggers may take. The measurement time is added.
            then: Called as soon as the data have arrived, before they are validated. Starting the next scan
                there keeps the instruments busy; if `fetch` then raises, the caller must stop that scan.

        Returns:
            The readings [point]. They need no further `check`.

        Raises:
            TriggerMismatch: The sweep did not end, and was aborted.
            Overload: A receiver was overloaded.
            InstrumentError: Any error of `check`.
        """

    @abstractmethod
    def measure_point(self) -> complex:
        """Measure one CW reading with the "software" trigger. Call `check` after a series of them."""

    def measure_sweep(self) -> NDArray[np.complex64]:
        """Measure one sweep with the "software" trigger.

        Returns:
            The readings [point]. They need no further `check`.

        Raises:
            Overload: A receiver was overloaded.
            InstrumentError: Any error of `check`.
        """
        raise CommandRefused(f"{type(self).__name__} does not implement measure_sweep.")

    @abstractmethod
    def abort(self) -> None:
        """Discard the sweep in progress, if any, and keep the settings."""
