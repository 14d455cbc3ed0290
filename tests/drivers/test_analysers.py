"""The analyser drivers. A project and number in a comment is a public bug report."""

import numpy as np
import pytest

from drivers import InstrumentError, Sweep
from drivers.errors import (
    CommandRefused,
    ConnectionLost,
    LockLost,
    Overload,
    ReplyTimeout,
    SettingsLost,
    TriggerMismatch,
)
from recon import Geometry
from tests.drivers.conftest import (
    FREQUENCY_HZ,
    LONG_TIMEOUT_S,
    NOISELESS,
    SHORT_TIMEOUT_S,
    generate_random_field,
)

both_families = pytest.mark.parametrize("analyser", ["pna", "znb"])
with_trigger_input = pytest.mark.parametrize("analyser", ["pna", "znb", "cmt"])


@pytest.mark.parametrize(
    ("analyser", "source"),
    [
        *((analyser, source) for analyser in ("pna", "znb") for source in ("mxg", "smb", "sgs", "synthhd")),
        *((analyser, None) for analyser in ("pna", "pna-l", "e836x", "znb", "zva", "cmt")),
    ],
)
def test_each_source_and_analyser_measures_field_from_scrambled_state(lab, analyser, source):  # scikit-rf 28
    lab.start_camera(analyser=analyser, source=source, **NOISELESS)
    for kind in lab.bench.addresses:
        lab.bench.inject("strange-state", kind)
    assert lab.bench.rf_on
    for instrument in filter(None, (lab.source, lab.analyser, lab.retina)):
        instrument.connect()
    assert not lab.bench.rf_on
    lab.configure(stride=2, first=(1, 1))
    lab.assert_field_is_measured()
    assert lab.analyser.rf_is_on() == (source is None)


@with_trigger_input
def test_own_source_emits_only_at_requested_power(lab, analyser):
    instrument = lab.build_bench(analyser=analyser, source=None).open_driver("analyser")
    instrument.configure(Sweep(FREQUENCY_HZ, 4, 1e3))
    with pytest.raises(CommandRefused, match="external source"):
        instrument.rf_on()
    instrument.configure(Sweep(FREQUENCY_HZ, 4, 1e3, power_dbm=-30))
    instrument.rf_on()
    assert lab.bench.truth().peak_power_dbm == -30


@with_trigger_input
def test_software_trigger_reads_selected_element(lab, analyser):
    lab.start_camera(analyser=analyser, **NOISELESS)
    lab.bench.place(generate_random_field((6, 8)))
    scanned = lab.measure_readings()[0].reshape(6, 8)
    lab.analyser.configure(Sweep(FREQUENCY_HZ, 1, 200e3, trigger="software"))
    off = lab.analyser.measure_point()
    for row, column in ((0, 0), (1, 6), (5, 2)):
        lab.retina.select(row, column)
        assert lab.analyser.measure_point() - off == pytest.approx(scanned[row, column], rel=0.01)


@with_trigger_input
@pytest.mark.parametrize("fault", ["lost-trigger", "extra-trigger"])
def test_trigger_fault_fails_one_frame(lab, analyser, fault):  # Qcodes 1244
    lab.start_camera(analyser=analyser, geometry=Geometry(), **NOISELESS)
    lab.bench.inject(fault)
    with pytest.raises(TriggerMismatch):
        lab.measure_points()
    lab.assert_field_is_measured()


@both_families
def test_fetch_rejects_stale_data(lab, analyser):  # Auspex 71
    lab.start_camera(analyser=analyser)
    previous = lab.measure_points()
    lab.analyser.arm()
    early = np.frombuffer(lab.analyser.link.query_block("CALC1:DATA? SDAT")[1], "<c8")
    assert np.array_equal(early, previous) if analyser == "pna" else (early.real > 9e37).all()
    with pytest.raises(TriggerMismatch):
        lab.analyser.fetch(0.01)


def test_fetch_waits_for_running_sweep_then_calls_back(lab):
    lab.start_camera(paced=True, **NOISELESS)
    expected = lab.measure_points()
    lab.configure(bandwidth_hz=1e3)
    lab.analyser.arm()
    lab.retina.start_scan()

    def start_next():
        lab.retina.finish_scan(1)
        lab.analyser.arm()
        lab.retina.start_scan()

    first = lab.analyser.fetch(LONG_TIMEOUT_S, then=start_next)
    lab.retina.finish_scan(1)
    np.testing.assert_allclose([first, lab.analyser.fetch()], [expected, expected], rtol=1e-3)


def test_timeouts_scale_with_sweep_duration(lab):  # Qcodes 1877, scikit-rf 901
    lab.start_camera(paced=True).configure(bandwidth_hz=200)
    lab.analyser.arm()
    lab.retina.link.timeout_s = SHORT_TIMEOUT_S
    lab.retina.start_scan()
    lab.retina.finish_scan(duration_s=5)
    assert len(lab.analyser.fetch()) == 96
    scan = lab.bench.scans()[-1]
    assert scan.ended - scan.started > 2 * SHORT_TIMEOUT_S == 2 * lab.retina.link.timeout_s


def test_fragmented_long_sweep_is_decoded(lab):  # Qcodes 3054
    lab.start_camera(geometry=Geometry(shape=(101, 100)), noise_db=-140, drift=0, dead_elements=0)
    ramp = np.linspace(0, 50, 10100).reshape(101, 100) * 1j
    empty = lab.measure_readings()[0]
    lab.bench.place(ramp)
    lab.bench.inject("split-reply")
    np.testing.assert_allclose(lab.measure_readings()[0] / empty - 1, ramp.ravel(), atol=0.0024)


@with_trigger_input
@pytest.mark.parametrize("value", [9.9e37, -9.9e37, 9.91e37, float("nan")])
def test_sentinel_points_raise_overload(lab, analyser, value):  # Qcodes 1929
    lab.start_camera(analyser=analyser, **NOISELESS)
    lab.bench.inject("overload", at=0.5, value=value)
    with pytest.raises(Overload, match="point 48" if analyser == "cmt" else "overload"):
        lab.measure_points()
    lab.assert_field_is_measured()


@both_families
@pytest.mark.parametrize("change", ["FORM ASC", "FORM REAL,64", "FORM:BORD NORM", "SENS1:FREQ:CW 2.4GHz"])
def test_changed_setting_raises_settings_lost(lab, analyser, change):
    lab.start_camera(analyser=analyser)
    lab.analyser.link.write(change)
    with pytest.raises(SettingsLost):
        lab.measure_points()


@both_families
def test_deleted_trace_reports_queued_error_and_recovers(lab, analyser):  # labrad 407
    lab.start_camera(analyser=analyser, **NOISELESS)
    lab.run_scan()
    lab.bench.inject("deleted-trace")
    with pytest.raises(InstrumentError, match="selection set to none"):
        lab.analyser.fetch()
    lab.configure()
    lab.assert_field_is_measured()


def test_driver_recovers_from_unanswered_query(lab):  # Qcodes 3151
    lab.start_camera(analyser="znb", **NOISELESS)
    with pytest.raises(ReplyTimeout):
        lab.analyser.link.query("SENS1:FREQ:STAR?", SHORT_TIMEOUT_S)
    lab.configure(stride=2)
    lab.assert_field_is_measured()


@both_families
def test_missing_external_reference_raises_lock_lost(lab, analyser):
    instrument = lab.build_bench(analyser=analyser).open_driver("analyser")
    sweep = Sweep(FREQUENCY_HZ, 4, 1e3, external_reference=True)
    instrument.configure(sweep)
    instrument.check()
    lab.bench.unplug("reference")
    with pytest.raises(LockLost, match="10 MHz"):
        instrument.check()


@with_trigger_input
def test_reboot_is_detected_and_rf_switched_off(lab, analyser):
    lab.start_camera(analyser=analyser, source=None, **NOISELESS)
    lab.bench.inject("reboot", duration_s=0)
    for _ in range(2):
        with pytest.raises(InstrumentError):
            lab.analyser.check()
    lab.analyser.connect()
    assert not lab.bench.rf_on
    lab.configure()
    lab.assert_field_is_measured()


@pytest.mark.parametrize(
    ("analyser", "sweep"),
    [
        ("zva", Sweep(FREQUENCY_HZ, 70_000, 1e3)),
        ("znb", Sweep(FREQUENCY_HZ, 4, 5e6)),
        ("pna", Sweep(FREQUENCY_HZ, 4, 1e9)),
        ("pna", Sweep(FREQUENCY_HZ, 4, 1e3, trigger="software", stop_frequency_hz=1e9)),
        ("cmt", Sweep(FREQUENCY_HZ, 4, 1e3, trigger="sweep")),
        ("cmt", Sweep(7e9, 4, 1e3)),
        ("librevna", Sweep(FREQUENCY_HZ, 4, 1e3, power_dbm=-10)),
        ("librevna", Sweep(FREQUENCY_HZ, 4, 1e3, trigger="software")),
        ("librevna", Sweep(FREQUENCY_HZ, 4, 200e3, -10, trigger="software")),
        ("librevna", Sweep(1e9, 5000, 1e3, -10, trigger="software", stop_frequency_hz=2e9)),
        ("pna", Sweep(FREQUENCY_HZ, 4, 1e3, ratio="Q/R1")),
        ("pna", Sweep(FREQUENCY_HZ, 4, 1e3, ratio="B/R1';:OUTP 1;'")),
    ],
)
def test_unsupported_sweep_is_rejected(lab, analyser, sweep):
    with pytest.raises(CommandRefused):
        lab.build_bench(analyser=analyser).open_driver("analyser").configure(sweep)
    assert lab.bench.truth().peak_power_dbm == -np.inf


def test_settings_hold_rounded_bandwidth(lab):
    instrument = lab.open_driver("analyser")
    instrument.configure(Sweep(FREQUENCY_HZ, 4, 101e3))
    assert instrument.settings["bandwidth_hz"] == 150e3


@both_families
def test_transient_overload_raises_although_data_look_valid(lab, analyser):
    lab.start_camera(analyser=analyser, **NOISELESS)
    # Another user has switched the reporting of overloads off.
    lab.bench.inject("strange-state")
    lab.configure()
    lab.bench.inject("overload")
    lab.run_scan()
    data = np.frombuffer(lab.analyser.link.query_block("CALC1:DATA? SDAT")[1], "<c8")
    assert abs(data).max() < 1
    with pytest.raises(Overload):
        lab.analyser.fetch()
    lab.assert_field_is_measured()


@both_families
def test_lasting_overload_raises_for_every_sweep(lab, analyser):
    lab.start_camera(analyser=analyser).configure(power_dbm=19)
    for _ in range(3):
        with pytest.raises(Overload, match="Lower the power"):
            lab.measure_points()


@both_families
def test_overload_of_software_triggered_point_is_detected(lab, analyser):
    lab.start_camera(analyser=analyser)
    lab.analyser.configure(Sweep(FREQUENCY_HZ, 1, 1e3, trigger="software"))
    lab.bench.inject("overload")
    for _ in range(3):
        lab.analyser.measure_point()
    with pytest.raises(Overload):
        lab.analyser.check()


@pytest.mark.parametrize("analyser", ["pna", "pna-l", "e836x", "znb"])
@pytest.mark.parametrize("duration_s", [0, np.inf])
def test_lock_lost_during_sweep_is_detected(lab, analyser, duration_s):
    lab.start_camera(analyser=analyser, source=None).run_scan()
    lab.bench.inject("lost-lock", duration_s=duration_s)
    with pytest.raises(LockLost):
        lab.analyser.fetch()


@both_families
def test_lock_lost_before_arming_and_regained_during_sweep_is_detected(lab, analyser):
    lab.start_camera(analyser=analyser, source=None)
    lab.analyser.configure(Sweep(FREQUENCY_HZ, 96, 200e3, external_reference=True))
    lab.bench.unplug("reference")
    lab.run_scan()
    lab.bench.plug("reference")
    with pytest.raises(LockLost, match="during the sweep"):
        lab.analyser.fetch()


@pytest.mark.parametrize("analyser", ["pna", "znb", "cmt", "librevna"])
def test_frequency_sweep_matches_single_points(lab, analyser):
    instrument = lab.build_bench(analyser=analyser, source=None, drift=0, **NOISELESS).open_driver("analyser")

    def measure_sweep(start_hz, stop_hz=None):
        instrument.configure(Sweep(start_hz, 3, 1e3, -10, trigger="software", stop_frequency_hz=stop_hz))
        instrument.rf_on()
        return instrument.measure_sweep() if stop_hz else instrument.measure_point()

    swept = measure_sweep(2.3e9, 2.6e9)
    assert swept[1] == pytest.approx(measure_sweep(2.45e9), rel=1e-3)
    # The horns' band ends between the centre and each end.
    assert (abs(swept[::2]) < 0.6 * abs(swept[1])).all()


@pytest.fixture
def librevna(lab):
    analyser = lab.build_bench(analyser="librevna", source=None, **NOISELESS).open_driver("analyser")
    analyser.configure(Sweep(FREQUENCY_HZ, 1, 50e3, -10, trigger="software"))
    return analyser


def test_librevna_emits_only_during_permitted_sweeps(lab, librevna):
    with pytest.raises(CommandRefused, match="rf_on"):
        librevna.measure_point()
    assert lab.bench.truth().peak_power_dbm == -np.inf
    librevna.rf_on()
    librevna.measure_point()
    assert lab.bench.truth().peak_power_dbm == -10 and not lab.bench.rf_on
    librevna.link.write("VNA:STIM:LVL 0")
    with pytest.raises(SettingsLost):
        librevna.measure_point()
    assert lab.bench.truth().peak_power_dbm == -10


def test_librevna_measures_selected_element(lab, librevna):
    retina, field = lab.open_driver("retina"), generate_random_field((6, 8))
    librevna.rf_on()

    def measure_element():
        retina.all_off()
        off = librevna.measure_point()
        retina.select(1, 6)
        return librevna.measure_point() - off

    empty = measure_element()
    lab.bench.place(field)
    assert measure_element() / empty - 1 == pytest.approx(field[1, 6], abs=0.01)


@pytest.mark.parametrize(("fault", "error"), [("overload", Overload), ("lost-lock", LockLost)])
def test_librevna_reports_status_flags(lab, librevna, fault, error):
    librevna.rf_on()
    lab.bench.inject(fault, **({"duration_s": np.inf} if fault == "lost-lock" else {}))
    with pytest.raises(error):
        librevna.measure_sweep()


@pytest.mark.parametrize("command", ["DEV:MODE GEN", "VNA:ACQ:RUN", "DEV:DISC"])
def test_second_librevna_client_switches_rf_off_and_disconnects_first(lab, librevna, command):
    librevna.link.query(f"{command};*ESR?")
    assert lab.bench.rf_on == (command != "DEV:DISC")
    lab.open_driver("analyser").close()
    assert librevna.is_single_client and not lab.bench.rf_on
    with pytest.raises(ConnectionLost):
        librevna.check()
    librevna.check()
