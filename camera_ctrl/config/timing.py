"""The duration of a scan in each trigger mode, as far as it follows from the settings."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from drivers import ScanTiming

type Trigger = Literal["sweep", "hardware", "software"]

#: The time per point besides settling and 1 / bandwidth, until it has been measured. Keysight documents 150
#: to 170 microseconds for an external trigger; a software trigger costs two round trips.
NOMINAL_OVERHEAD_S: dict[Trigger, float] = {"hardware": 170e-6, "software": 2e-3}
MAX_TRIGGER_OVERHEAD_S = 2e-3
#: In a free-running scan, the analyser's IF bandwidth over `measurement.bandwidth_hz`.
SWEEP_BANDWIDTH_FACTOR = 2.5
#: A free-running reading is referred to the mean of two off readings, not one, which scales its noise power.
SWEEP_NOISE_POWER_RATIO = 0.75
#: The largest relative difference between the analyser's and the controller's clocks.
MAX_CLOCK_OFFSET = 1e-3
_NOMINAL_SAMPLE_OVERHEAD_S = 0.5e-6
#: The all-off time that is recorded before and after the elements, in dwell times.
_MARGIN_DWELL_COUNT = 4


@dataclass(frozen=True)
class SweepPlan:
    """The timing of a free-running scan.

    Attributes:
        scan_timing: The retina controller's schedule.
        sample_interval_s: The time from one analyser sample to the next.
        integration_s: The time over which one sample is integrated.
        samples_per_reading: The number of samples that are averaged in each dwell.
    """

    scan_timing: ScanTiming
    sample_interval_s: float
    integration_s: float
    samples_per_reading: int

    @classmethod
    def from_settings(
        cls,
        bandwidth_hz: float,
        settle_s: float,
        if_bandwidth_hz: float | None = None,
        sample_interval_s: float | None = None,
    ) -> Self:
        """Plan the shortest dwell whose noise is at most that of a triggered point.

        Args:
            bandwidth_hz: The IF bandwidth of that triggered point.
            settle_s: The minimum guard time around each switching of the diodes.
            if_bandwidth_hz: The IF bandwidth that the analyser reads back; by default the requested one.
            sample_interval_s: The interval that the analyser reads back; by default a typical one.
        """
        integration_s = 1 / (if_bandwidth_hz or SWEEP_BANDWIDTH_FACTOR * bandwidth_hz)
        interval_s = sample_interval_s or integration_s + _NOMINAL_SAMPLE_OVERHEAD_S
        sample_count = max(2, math.ceil(SWEEP_NOISE_POWER_RATIO / (bandwidth_hz * integration_s)))
        # One interval more than the samples span, because their phase within the dwell is arbitrary.
        dwell_s = sample_count * interval_s + integration_s + max(settle_s, interval_s)
        dwell_us = math.ceil(round(dwell_s * 1e6, 2))
        lead_us = round(MAX_TRIGGER_OVERHEAD_S * 1e6) + (_MARGIN_DWELL_COUNT + 1) * dwell_us
        return cls(ScanTiming(dwell_us / 1e6, lead_us / 1e6), interval_s, integration_s, sample_count)

    @property
    def guard_s(self) -> float:
        """The part of a dwell that no averaged sample overlaps, at any phase of the samples."""
        return (
            self.scan_timing.dwell_s - self.samples_per_reading * self.sample_interval_s - self.integration_s
        )

    def get_sweep_duration_s(self, element_count: int) -> float:
        """Return the duration of an analyser sweep that covers the scan at any start delay."""
        margin_s = _MARGIN_DWELL_COUNT * self.scan_timing.dwell_s
        return self.scan_timing.get_duration_s(element_count) * (1 + MAX_CLOCK_OFFSET) + margin_s


def estimate_scan_time_s(
    trigger: Trigger,
    element_count: int,
    bandwidth_hz: float,
    settle_s: float,
    overhead_s: float | None = None,
) -> float:
    """Estimate the instruments' time for one scan of `element_count` elements.

    `overhead_s` is the measured overhead of a triggered point, and by default the nominal one.
    """
    if trigger == "sweep":
        return SweepPlan.from_settings(bandwidth_hz, settle_s).get_sweep_duration_s(element_count)
    if overhead_s is None:
        overhead_s = NOMINAL_OVERHEAD_S[trigger]
    return 2 * element_count * (1 / bandwidth_hz + settle_s + overhead_s)
