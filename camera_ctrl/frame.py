"""A measured frame, and the events that occur between frames."""

import math
from dataclasses import dataclass, field

import numpy as np

from recon.geometry import Geometry


@dataclass(frozen=True, eq=False)
class Frame:
    """One calibrated measurement of the retina. Unknown values are NaN.

    Attributes:
        scattered: Es/Ei, complex64 [z, x], at the elements and in the medium of `geometry`.
        readings: Diode-on minus diode-off readings [z, x] before calibration; None for imported fields.
        time: Start of the measurement, as Unix time in seconds.
        angle_deg: The turntable's angle.
        average: The number of scans averaged.
        direct: The mean reading with all diodes off.
        drift: The incident field relative to its value at calibration, already divided out of `scattered`.
        received: `time.perf_counter()` when the last byte arrived. Not stored in files.
    """

    scattered: np.ndarray
    geometry: Geometry
    readings: np.ndarray | None = None
    time: float = math.nan
    angle_deg: float = 0.0
    water_temperature_c: float = math.nan
    average: int = 1
    direct: complex = complex(math.nan, math.nan)
    drift: complex = 1 + 0j
    simulated: bool = False
    received: float = field(default=math.nan, repr=False)


@dataclass(frozen=True)
class Event:
    """An entry of the event log, whose `kind` is "discarded", "gap", "paused", "resumed" or "error".

    In a run file, `frame` is the number of frames recorded before the event.
    """

    time: float
    kind: str
    detail: str = ""
    frame: int = 0
