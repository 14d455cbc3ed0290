"""Unmodified third-party clients, which interpret the manuals independently, control the bench."""

import numpy as np
import pytest

from tests.drivers.conftest import FREQUENCY_HZ, requires_pty

SKIP_REASON = "needs the 'clients' extra"
VISA_OPTIONS = {"visalib": "@py", "timeout": 20}


def measure_direct_signal(lab, **equipment):
    """Return mwcam's reading with all diodes off, and leave an identical new bench."""
    expected = lab.start_camera(source=None, drift=0, **equipment).measure_points()[::2].mean()
    lab.build_bench(source=None, drift=0, **equipment)
    return expected


def assert_no_errors(query):
    assert "No error" in query("SYST:ERR?")


@pytest.mark.parametrize(
    ("model", "module", "name", "switch"),
    [
        ("mxg", "Keysight", "KeysightN5183B", "rf_output"),
        ("sgs", "rohde_schwarz", "RohdeSchwarzSGS100A", "status"),
    ],
)
def test_qcodes_generators(lab, model, module, name, switch):
    driver = getattr(pytest.importorskip(f"qcodes.instrument_drivers.{module}", reason=SKIP_REASON), name)
    source = driver(model, lab.build_bench(source=model).bench.addresses["source"], **VISA_OPTIONS)
    try:
        source.frequency(FREQUENCY_HZ)
        source.power(-10)
        source.parameters[switch]("on")
        assert (source.frequency(), source.power()) == (FREQUENCY_HZ, -10)
        assert lab.bench.rf_on and lab.bench.truth().peak_power_dbm == -10
        source.parameters[switch]("off")
        assert_no_errors(source.ask)
        assert not lab.bench.rf_on
    finally:
        source.close()


def test_qcodes_n5222b(lab):
    keysight = pytest.importorskip("qcodes.instrument_drivers.Keysight", reason=SKIP_REASON)
    expected = measure_direct_signal(lab)
    pna = keysight.KeysightN5222B("pna", lab.bench.addresses["analyser"], **VISA_OPTIONS)
    try:
        pna.trace("S21")
        pna.sweep_type("CW")
        pna.cw(FREQUENCY_HZ)
        pna.points(5)
        pna.if_bandwidth(10e3)
        pna.power(-10)
        pna.output(True)
        np.testing.assert_allclose(pna.polar(), np.full(5, expected), rtol=1e-3)
        np.testing.assert_allclose(pna.magnitude(), 20 * np.log10(abs(expected)), atol=0.01)
        assert_no_errors(pna.ask)
    finally:
        pna.close()


def test_pymeasure_pna(lab):
    keysight = pytest.importorskip("pymeasure.instruments.keysight", reason=SKIP_REASON)
    expected = measure_direct_signal(lab)
    pna = keysight.KeysightPNA(lab.bench.addresses["analyser"], visa_library="@py", timeout=20_000)
    try:
        pna.write("CALC:PAR:MOD:EXT S21;:SENS:FREQ:STAR 2 GHz;STOP 2.9 GHz;:SENS:SWE:POIN 7;:OUTP ON")
        pna.ch_1.single()
        assert pna.complete
        trace = pna.ch_1.tr_1.y_data_complex @ [1, 1j]
        assert trace[3] == pytest.approx(expected, rel=1e-3)
        assert abs(trace[0]) < 0.1 * abs(expected)  # outside the horns' band
        assert_no_errors(pna.ask)
    finally:
        pna.adapter.close()


@requires_pty
def test_windfreak_synthhd(lab):
    windfreak = pytest.importorskip("windfreak", reason=SKIP_REASON)
    synth = windfreak.SynthHD(lab.build_bench(source="synthhd", serial="pty").bench.addresses["source"])
    try:
        synth.init()
        synth[0].frequency, synth[0].power, synth[0].enable = FREQUENCY_HZ, -10.0, True
        assert (synth.model, synth[0].frequency, synth[0].enable) == ("SynthHD v2", FREQUENCY_HZ, True)
        assert not synth[1].enable
        assert lab.bench.rf_on and lab.bench.truth().peak_power_dbm == -10
        synth[0].enable = False
        assert not synth[0].enable and not lab.bench.rf_on
    finally:
        synth.close()


def test_qcodes_copper_mountain(lab):
    module = pytest.importorskip("qcodes.instrument_drivers.CopperMountain", reason=SKIP_REASON)
    expected = measure_direct_signal(lab, analyser="cmt")
    vna = module.CopperMountainM5065("vna", lab.bench.addresses["analyser"], **VISA_OPTIONS)
    try:
        vna.start(2e9)
        vna.stop(2.9e9)
        vna.number_of_points(7)
        vna.if_bandwidth(10e3)
        vna.power(-10)
        vna.output(True)
        assert (vna.center(), vna.span(), vna.IDN()["model"]) == (FREQUENCY_HZ, 0.9e9, "M5065")
        magnitudes_db, phases = vna.s21()
        assert 10 ** (magnitudes_db[3] / 20) * np.exp(1j * phases[3]) == pytest.approx(expected, rel=1e-3)
        assert magnitudes_db[0] < magnitudes_db[3] - 20  # outside the horns' band
        assert_no_errors(vna.ask)
    finally:
        vna.close()
