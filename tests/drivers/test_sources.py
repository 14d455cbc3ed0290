import numpy as np
import pytest

from drivers import InstrumentError
from drivers.errors import CommandRefused, LockLost, RfStateUnknown, SettingsLost
from tests.drivers.conftest import FREQUENCY_HZ, SHORT_TIMEOUT_S, requires_pty

with_each_source = pytest.mark.parametrize("model", ["mxg", "smb", "sgs", "synthhd"])


def start_source(lab, model):
    source = lab.build_bench(source=model).open_driver("source")
    source.configure(FREQUENCY_HZ, -10, external_reference=True)
    source.rf_on()
    assert lab.bench.rf_on
    return source


@with_each_source
def test_numpy_values_keep_full_precision(lab, model):  # pymeasure 769
    source = lab.build_bench(source=model).open_driver("source")
    source.configure(np.float64(2450000123), np.float32(-7.25))
    assert source.settings["frequency_hz"] == pytest.approx(2450000123, abs=0.01)
    assert source.settings["power_dbm"] == -7.25


@with_each_source
def test_exception_leaves_rf_off(lab, model):  # pymeasure 426, 513
    with pytest.raises(KeyboardInterrupt), start_source(lab, model):
        raise KeyboardInterrupt
    assert not lab.bench.rf_on


@with_each_source
@pytest.mark.parametrize("fault", ["dropped-connection", "cut-reply"])
def test_rf_off_survives_failed_connection(lab, model, fault):
    source = start_source(lab, model)
    lab.bench.inject(fault, "source")
    source.link.timeout_s = 0.5
    source.rf_off()
    assert not lab.bench.rf_on


@pytest.mark.parametrize("model", ["mxg", "synthhd"])
def test_rf_off_raises_when_cable_is_disconnected(lab, model):
    source = start_source(lab, model)
    source.link.timeout_s, timeout_s = SHORT_TIMEOUT_S, source.link.timeout_s
    lab.bench.unplug("source")
    with pytest.raises(RfStateUnknown, match="RF MAY STILL BE ON"):
        source.rf_off()
    with pytest.raises(InstrumentError):
        source.connect()
    assert lab.bench.rf_on
    lab.bench.plug("source")
    source.link.timeout_s = timeout_s
    source.close()
    assert not lab.bench.rf_on


@with_each_source
def test_check_detects_lost_lock(lab, model):
    source = start_source(lab, model)
    lab.bench.inject("lost-lock", duration_s=np.inf)
    with pytest.raises(LockLost):
        source.check()


def test_mxg_reports_transient_lock_loss(lab):
    source = start_source(lab, "mxg")
    lab.bench.inject("lost-lock", duration_s=0)
    with pytest.raises(LockLost):
        source.check()
    source.check()


@with_each_source
def test_missing_reference_raises_with_rf_off(lab, model):
    source = lab.build_bench(source=model).open_driver("source")
    lab.bench.unplug("reference")
    source.link.timeout_s = 0.5
    with pytest.raises(LockLost, match="10 MHz"):
        source.configure(FREQUENCY_HZ, -10, external_reference=True)
        source.rf_on()
    assert not lab.bench.rf_on


@with_each_source
def test_rf_on_rejects_changed_power(lab, model):
    source = start_source(lab, model)
    source.rf_off()
    source.link.write("W15" if model == "synthhd" else "SOUR:POW 15")
    with pytest.raises(SettingsLost):
        source.rf_on()
    assert lab.bench.truth().peak_power_dbm == -10


@with_each_source
@pytest.mark.parametrize("power_dbm", [99, np.nan, np.inf])
def test_clipped_or_non_finite_power_is_rejected(lab, model, power_dbm):
    with pytest.raises(CommandRefused):
        lab.build_bench(source=model).open_driver("source").configure(FREQUENCY_HZ, power_dbm)


def test_synthhd_never_receives_eeprom_command(lab):
    source = lab.build_bench(source="synthhd").open_driver("source", channel="B")
    source.configure(2.45e9, 1e-7)
    source.rf_on()
    assert not lab.bench.rf_on  # the horn is on channel A
    assert b"e" not in lab.bench.received("source")


def test_mxg_selects_internal_reference(lab):
    source = lab.open_driver("source")
    source.configure(FREQUENCY_HZ, -10, external_reference=False)
    assert source.link.query("ROSC:SOUR?") == "INT"


@pytest.mark.parametrize("serial", ["socket", pytest.param("pty", marks=requires_pty)])
def test_non_exclusive_connection_switches_held_source_off(lab, serial):
    source = lab.build_bench(source="synthhd", serial=serial).open_driver("source")
    source.configure(FREQUENCY_HZ, -10)
    source.rf_on()
    lab.open_driver("source", exclusive=False).close()
    assert not lab.bench.rf_on
