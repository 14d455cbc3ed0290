"""What the bench reports through its control interface."""

from dataclasses import dataclass

from recon.geometry import Geometry


class BenchError(ChildProcessError):
    """The bench's process, or its solver's, has ended."""


@dataclass(frozen=True)
class ScanRecord:
    """One scan of the retina, numbered from 0. Times are `time.time()`; `ended` is None while it runs."""

    number: int
    started: float
    ended: float | None
    #: The injected faults that act on a scan's triggers or readings.
    faults: tuple[str, ...]


@dataclass(frozen=True)
class BenchState:
    """The true state of the bench, independent of what the instruments report."""

    #: With the medium at the present temperature.
    geometry: Geometry
    temperature_c: float
    offset_m: tuple[float, float, float]
    #: The phantom's total rotation: that on the turntable plus the turntable's.
    angle_deg: float
    turntable_deg: float
    #: Whether any source emits, the analyser's own included, and `time.time()` when that last changed.
    rf_on: bool
    rf_changed_at: float
    #: The maximum power emitted so far; -inf if RF was never on.
    peak_power_dbm: float
    #: The channel whose diode is on outside a scan, if any.
    selected: int | None
    scan_count: int
    paced: bool
    #: The seconds elapsed on the bench's own clock.
    time_s: float
