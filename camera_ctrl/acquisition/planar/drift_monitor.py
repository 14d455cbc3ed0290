"""Monitoring of the incident field while the instruments and the coupling medium warm up."""

import cmath
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from camera_ctrl.acquisition.limits import validate_duration
from camera_ctrl.acquisition.planar.scanner import RetinaScan
from recon.progress import Progress

MAX_WARM_UP_S = 8 * 3600
SAMPLE_INTERVAL_S = 0.25


@dataclass(frozen=True)
class DriftSample:
    """The incident field relative to the start of a warm-up, or otherwise to the calibration."""

    time: float
    amplitude_db: float
    phase_deg: float

    @classmethod
    def from_factor(cls, time: float, factor: complex) -> Self:
        """Convert the complex drift `factor` at the Unix time `time`."""
        return cls(time, 20 * math.log10(abs(factor)), math.degrees(cmath.phase(factor)))


def monitor_drift(
    scans: Iterable[RetinaScan],
    duration_s: float,
    on_sample: Callable[[DriftSample], object] | None,
    progress: Progress | None,
) -> list[DriftSample]:
    """Sample the factor common to all elements of `scans`, relative to the first, for `duration_s`.

    Any object in the tank must stay still.
    """
    validate_duration("the warm-up time", duration_s, MAX_WARM_UP_S)
    samples: list[DriftSample] = []
    start_time, reference = time.monotonic(), None
    for scan in scans:
        elapsed_s = time.monotonic() - start_time
        is_finished = elapsed_s >= duration_s
        if reference is None:
            reference = scan.readings
            # Without this, the noise of the first scan would make all later ones look weaker.
            total_power = float(np.vdot(reference, reference).real)
            signal_power = max(total_power - reference.size * scan.noise**2, total_power / 100)
            samples.append(DriftSample(scan.time, 0.0, 0.0))
        elif is_finished or scan.time - samples[-1].time >= SAMPLE_INTERVAL_S:
            factor = complex(np.vdot(reference, scan.readings)) / signal_power
            samples.append(DriftSample.from_factor(scan.time, factor))
        else:
            continue
        if on_sample:
            on_sample(samples[-1])
        if progress:
            progress(math.ceil(duration_s) if is_finished else int(elapsed_s), math.ceil(duration_s))
        if is_finished:
            break
    return samples
