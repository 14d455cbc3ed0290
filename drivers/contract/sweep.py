"""The contract of an analyser's sweep, and of the scan that triggers it.

RF stays off, unless the analyser can measure only with its own source.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from drivers.analysers.base import Analyser, Sweep, TriggerMode
from drivers.contract.harness import NotApplicable, Subject, assert_raises, assert_true
from drivers.errors import InstrumentError, TriggerMismatch
from drivers.retinas.base import ScanningRetina, ScanTiming

_BANDWIDTH_HZ = 100e3
#: Within the range of analysers without a trigger input.
_SOFTWARE_BANDWIDTH_HZ = 10e3
_MAX_POINT_TIME_S = 2.1e-3


def _require_trigger_mode(analyser: Analyser, trigger: TriggerMode) -> None:
    if trigger not in analyser.trigger_modes:
        raise NotApplicable(f'requires an analyser that supports trigger = "{trigger}"')


def _configure_software_sweep(subject: Subject, analyser: Analyser, stop_hz: float | None = None) -> None:
    sweep = Sweep(
        subject.frequency_hz, 5, _SOFTWARE_BANDWIDTH_HZ, trigger="software", stop_frequency_hz=stop_hz
    )
    if analyser.supports_external_source:
        analyser.configure(sweep)
    else:
        analyser.configure(replace(sweep, power_dbm=subject.power_dbm))
        analyser.rf_on()


def check_incomplete_sweep_is_never_returned(subject: Subject) -> None:
    with subject.connect() as analyser:
        _require_trigger_mode(analyser, "hardware")
        analyser.configure(Sweep(subject.frequency_hz, 16, _BANDWIDTH_HZ))
        with assert_raises(InstrumentError, "fetch returned data without arm"):
            analyser.fetch(0.01)
        analyser.arm()
        with assert_raises(TriggerMismatch, "fetch returned data although no trigger was sent"):
            analyser.fetch(0.01)
        analyser.arm()
        analyser.abort()
        with assert_raises(InstrumentError, "fetch returned data after abort"):
            analyser.fetch(0.01)
        analyser.check()


def check_single_points(subject: Subject) -> None:
    with subject.connect() as analyser:
        _configure_software_sweep(subject, analyser)
        points = [analyser.measure_point() for _ in range(4)]
        assert_true(np.isfinite(points).all(), f"points are not finite: {points}")
        assert_true(len(set(points)) == len(points), "two points have the same noise, so one is stale")
        analyser.check()


def check_frequency_sweep(subject: Subject) -> None:
    with subject.connect() as analyser:
        if type(analyser).measure_sweep is Analyser.measure_sweep:
            raise NotApplicable("requires measure_sweep, which only ring scans use")
        _configure_software_sweep(subject, analyser, 1.01 * subject.frequency_hz)
        _assert_new_sweeps(analyser.measure_sweep(), analyser.measure_sweep(), 5)


def _assert_new_sweeps(first: np.ndarray, second: np.ndarray, point_count: int) -> None:
    assert_true(
        first.shape == (point_count,) and first.dtype == np.complex64,
        f"a sweep is {first.dtype} {first.shape}, expected complex64 ({point_count},)",
    )
    assert_true(not (first == second).any(), "two sweeps share a point, so it is stale")


@contextmanager
def _connect_pair(subject: Subject, trigger: TriggerMode) -> Iterator[tuple[Analyser, ScanningRetina]]:
    with subject.connect() as instrument, subject.connect_partner() as partner:
        analyser, retina = (
            (instrument, partner) if isinstance(instrument, Analyser) else (partner, instrument)
        )
        if not isinstance(retina, ScanningRetina):
            raise NotApplicable('requires a scanning retina; this one works with trigger = "software"')
        _require_trigger_mode(analyser, trigger)
        retina.configure(stride=2, first=(1, 0))
        yield analyser, retina


def _configure_points(subject: Subject, analyser: Analyser, point_count: int) -> None:
    analyser.configure(Sweep(subject.frequency_hz, point_count, _BANDWIDTH_HZ))


def _run_scan(analyser: Analyser, retina: ScanningRetina) -> np.ndarray:
    expected = 2 * len(retina.channels)
    analyser.arm()
    retina.start_scan()
    actual = retina.finish_scan(expected * _MAX_POINT_TIME_S)
    assert_true(actual == expected, f"finish_scan returned {actual}, expected {expected}")
    return analyser.fetch()


def check_each_scan_fills_one_sweep(subject: Subject) -> None:
    with _connect_pair(subject, "hardware") as (analyser, retina):
        point_count = 2 * len(retina.channels)
        _configure_points(subject, analyser, point_count)
        _assert_new_sweeps(_run_scan(analyser, retina), _run_scan(analyser, retina), point_count)
        with assert_raises(InstrumentError, "one sweep was returned twice"):
            analyser.fetch(0.01)


def check_trigger_mismatch_is_detected(subject: Subject) -> None:
    with _connect_pair(subject, "hardware") as (analyser, retina):
        trigger_count = 2 * len(retina.channels)
        for point_count in (trigger_count + 1, trigger_count - 1):
            _configure_points(subject, analyser, point_count)
            with assert_raises(TriggerMismatch, f"{trigger_count} triggers passed for {point_count} points"):
                _run_scan(analyser, retina)


def check_scan_after_stop(subject: Subject) -> None:
    with _connect_pair(subject, "hardware") as (analyser, retina):
        point_count = 2 * len(retina.channels)
        _configure_points(subject, analyser, point_count)
        analyser.arm()
        retina.start_scan()
        for _ in range(2):
            retina.stop()
            analyser.abort()
        assert_true(len(_run_scan(analyser, retina)) == point_count, "the scan after a stop is incomplete")


def check_timed_scan(subject: Subject) -> None:
    with _connect_pair(subject, "sweep") as (analyser, retina):
        if not retina.supports_timed_scan:
            raise NotApplicable("requires a retina that supports timed scans")
        timing = ScanTiming(dwell_s=40e-6, lead_s=2.5e-3)
        retina.configure_timing(timing)
        expected_s = timing.get_duration_s(len(retina.channels))
        point_count = math.ceil(expected_s * _BANDWIDTH_HZ)
        analyser.configure(Sweep(subject.frequency_hz, point_count, _BANDWIDTH_HZ, trigger="sweep"))
        _assert_new_sweeps(_run_scan(analyser, retina), _run_scan(analyser, retina), point_count)
        actual_s = retina.get_scan_duration_s()
        assert_true(
            actual_s is None or abs(actual_s - expected_s) < timing.dwell_s + 5e-4 * expected_s,
            f"the timed scan took {actual_s} s, expected {expected_s} s",
        )


ANALYSER_CHECKS = (check_incomplete_sweep_is_never_returned, check_single_points, check_frequency_sweep)
SCAN_CHECKS = (
    check_each_scan_fills_one_sweep,
    check_trigger_mismatch_is_detected,
    check_scan_after_stop,
    check_timed_scan,
)
