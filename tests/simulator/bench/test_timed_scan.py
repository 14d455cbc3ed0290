"""The free-running sweep during a timed scan, measured through the real drivers."""

import math

import numpy as np
import pytest

from drivers import ScanTiming, Sweep
from drivers.errors import TriggerMismatch
from recon import Geometry
from tests.drivers.conftest import FREQUENCY_HZ, NOISELESS

TIMING = ScanTiming(dwell_s=10e-6, lead_s=400e-6)
BANDWIDTH_HZ, SAMPLE_INTERVAL_S = 1e6, 1.5e-6
EQUIPMENT = {"trigger_overhead_s": 170e-6, "clock_offset_ppm": 0, "drift": 0, **NOISELESS}


def start_timed_scans(lab, **equipment):
    """Configure timed scans, and return the point-triggered readings [channel] of the same bench."""
    readings = lab.start_camera(**EQUIPMENT | equipment).measure_readings()[0]
    lab.retina.configure_timing(TIMING)
    point_count = math.ceil(TIMING.get_duration_s(len(readings)) / SAMPLE_INTERVAL_S)
    lab.analyser.configure(Sweep(FREQUENCY_HZ, point_count, BANDWIDTH_HZ, trigger="sweep"))
    assert lab.analyser.settings["sample_interval_s"] == pytest.approx(SAMPLE_INTERVAL_S)
    return readings


def measure_pulses(lab):
    """Return the samples less the direct signal, and the index of the first sample of each pulse."""
    samples = lab.measure_points()
    samples -= samples[0]
    return samples, np.flatnonzero(np.diff((abs(samples) > 2e-5).astype(int)) > 0) + 1


@pytest.mark.parametrize("analyser", ["pna", "znb"])
def test_samples_contain_each_element_in_its_slot(lab, analyser):
    readings = start_timed_scans(lab, analyser=analyser)
    samples, starts = measure_pulses(lab)
    np.testing.assert_allclose(samples[starts + 3], readings, rtol=2e-3)
    expected_s = TIMING.lead_s + TIMING.dwell_s * (2 * TIMING.get_slot_indices(48) + 1) - 170e-6
    np.testing.assert_allclose(starts * SAMPLE_INTERVAL_S, expected_s, atol=2 * SAMPLE_INTERVAL_S)


def test_if_filter_mixes_samples_at_edges(lab):
    readings = start_timed_scans(lab, jitter_s=0)
    samples, starts = measure_pulses(lab)
    fractions = (samples[starts] / readings).real
    assert (fractions < 1.01).all() and 0.2 < np.mean(fractions < 0.95) < 0.9


@pytest.mark.parametrize("offset_ppm", [-200, 200])
def test_clock_offset_stretches_scan(lab, offset_ppm):
    start_timed_scans(lab, geometry=Geometry(), clock_offset_ppm=offset_ppm)
    starts = measure_pulses(lab)[1]
    slot_s = np.polyfit(TIMING.get_slot_indices(4096), starts * SAMPLE_INTERVAL_S, 1)[0]
    assert 1e6 * (slot_s / (2 * TIMING.dwell_s) - 1) == pytest.approx(offset_ppm, abs=2)
    assert lab.retina.get_scan_duration_s() == pytest.approx(TIMING.get_duration_s(4096), abs=1e-6)


def test_faults_shift_or_lose_sweep(lab):
    start_timed_scans(lab)
    expected = measure_pulses(lab)[1]
    lab.bench.inject("clock-slip", at=0.5, dwells=3)
    shifts = measure_pulses(lab)[1] - expected
    np.testing.assert_allclose(shifts, np.repeat([0, 20], 24), atol=1)
    lab.bench.inject("lost-and-extra-trigger", at=0.5)
    assert len(measure_pulses(lab)[1]) < 30
    lab.bench.inject("lost-trigger")
    with pytest.raises(TriggerMismatch):
        lab.measure_points()
    np.testing.assert_allclose(measure_pulses(lab)[1], expected, atol=1)


def test_paced_sweep_shows_cable_disconnected_during_it(lab):
    lab.start_camera(paced=True, **NOISELESS).configure(stride=8)
    lab.retina.configure_timing(ScanTiming(dwell_s=0.2, lead_s=0))
    lab.analyser.configure(Sweep(FREQUENCY_HZ, 500, 1e3, trigger="sweep"))
    lab.analyser.arm()
    lab.retina.start_scan()
    lab.bench.unplug("rf")
    lab.retina.finish_scan(1)
    assert abs(lab.analyser.fetch()[-1]) < 1e-6
