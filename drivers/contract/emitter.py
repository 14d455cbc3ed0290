"""The contract of an RF output: that of a source, and an analyser's own source."""

import threading
from typing import Any

from drivers.analysers.base import Analyser, Sweep
from drivers.cancellation import interruptible
from drivers.contract.harness import Subject, assert_raises, assert_true
from drivers.errors import InstrumentError


def _configure_carrier(emitter: Any, frequency_hz: float, power_dbm: float) -> None:
    if isinstance(emitter, Analyser):
        emitter.configure(Sweep(frequency_hz, 16, 10e3, power_dbm, trigger="software"))
    else:
        emitter.configure(frequency_hz, power_dbm)


def _start_emitting(emitter: Any, subject: Subject) -> None:
    _configure_carrier(emitter, subject.frequency_hz, subject.power_dbm)
    emitter.rf_on()


def check_settings_are_read_back(subject: Subject) -> None:
    frequency_hz = subject.frequency_hz + 123
    with subject.connect() as emitter:
        _configure_carrier(emitter, frequency_hz, subject.power_dbm)
        for name, expected, tolerance in (
            ("frequency_hz", frequency_hz, 1),
            ("power_dbm", subject.power_dbm, 0.05),
        ):
            actual = emitter.settings[name]
            assert_true(abs(actual - expected) <= tolerance, f"{name} is {actual}, expected {expected}")


def check_rf_switches(subject: Subject) -> None:
    with subject.connect() as emitter:
        _start_emitting(emitter, subject)
        assert_true(emitter.rf_is_on(), "RF is off after rf_on")
        emitter.check()
        emitter.rf_off()
        assert_true(not emitter.rf_is_on(), "RF is on after rf_off")
        emitter.check()


def check_rf_is_off_after_configure_connect_and_close(subject: Subject) -> None:
    with subject.connect() as emitter:
        for name, action in {
            "configure": lambda: _configure_carrier(emitter, subject.frequency_hz, subject.power_dbm),
            "connect": emitter.connect,
            "close": emitter.close,
        }.items():
            _start_emitting(emitter, subject)
            action()
            assert_true(not emitter.rf_is_on(), f"RF is on after {name}")


def check_rf_off_ignores_cancellation(subject: Subject) -> None:
    cancel = threading.Event()
    cancel.set()
    with subject.connect() as emitter:
        _start_emitting(emitter, subject)
        with interruptible(cancel):
            emitter.rf_off()
        assert_true(not emitter.rf_is_on(), "RF is on after rf_off in a cancelled run")


def check_rf_stays_off_without_valid_settings(subject: Subject) -> None:
    with subject.connect() as emitter:
        with assert_raises(InstrumentError, "rf_on succeeds before configure, at an unknown power"):
            emitter.rf_on()
        _configure_carrier(emitter, subject.frequency_hz, subject.power_dbm)
        for frequency_hz, power_dbm in ((9e12, subject.power_dbm), (subject.frequency_hz, -300.0)):
            with assert_raises(InstrumentError, f"{frequency_hz:g} Hz at {power_dbm:g} dBm was accepted"):
                _configure_carrier(emitter, frequency_hz, power_dbm)
            with assert_raises(InstrumentError, "rf_on succeeds after a setting was rejected"):
                emitter.rf_on()
        assert_true(not emitter.rf_is_on(), "RF is on after a rejected setting")


CHECKS = (
    check_settings_are_read_back,
    check_rf_switches,
    check_rf_is_off_after_configure_connect_and_close,
    check_rf_off_ignores_cancellation,
    check_rf_stays_off_without_valid_settings,
)
