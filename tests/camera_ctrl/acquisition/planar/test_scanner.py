import numpy as np
import pytest

from camera_ctrl import Camera, InputError, InstrumentError, load_run
from camera_ctrl.acquisition import scanner
from recon import Geometry
from simulator.remote import FAULTS
from tests.camera_ctrl.benches import (
    SMALL_GEOMETRY,
    assert_field_matches,
    build_config,
    compute_point_source_field,
    compute_relative_error,
)

FIELD = compute_point_source_field(SMALL_GEOMETRY)
SHORT_TIMEOUTS = {kind: {"timeout_s": 0.4} for kind in ("source", "analyser", "retina")}
POINT_TRIGGER = {"measurement": {"trigger": "hardware"}}
# A fault of a connection does not depend on the trigger mode, and one of a scan does.
FAULT_CASES = [
    (fault, instrument, trigger)
    for fault, details in FAULTS.items()
    for instrument in details.instruments
    if instrument in ("analyser", "retina") or (instrument == "source" and not fault.endswith("noise"))
    for trigger in (("hardware", "sweep") if "at" in details.options else ("sweep",))
]


@pytest.fixture(autouse=True)
def short_retry_delay(monkeypatch):
    monkeypatch.setattr(scanner, "FIRST_RETRY_DELAY_S", 0.1)


@pytest.mark.parametrize(("fault", "instrument", "trigger"), FAULT_CASES)
def test_fault_discards_at_most_two_scans(make_camera, fault, instrument, trigger):
    camera = make_camera(measurement={"trigger": trigger}, **SHORT_TIMEOUTS)
    bench = camera.bench
    options = (
        {"duration_s": 0.6 if fault == "late-reply" else 0.2} if "duration_s" in FAULTS[fault].options else {}
    )
    times = []
    for frame in camera.frames(6):
        assert_field_matches(frame, FIELD)
        times.append(frame.time)
        if len(times) == 2:
            bench.inject(fault, instrument, **options)
    assert len(times) == 6 and times == sorted(set(times))
    assert camera.discarded <= 2
    # A free-running analyser ignores an extra trigger.
    is_scan_corrupted = (
        "lost" in fault or fault == {"hardware": "extra-trigger", "sweep": "clock-slip"}[trigger]
    )
    assert camera.discarded or not (is_scan_corrupted or fault == "overload")
    assert not bench.rf_on and bench.truth().peak_power_dbm == 0


def test_weak_signal_discards_no_triggered_scan(make_camera):
    camera = make_camera(**POINT_TRIGGER)
    for power_dbm in (0, -25, -45):
        camera.configure(power_dbm=power_dbm)
        assert sum(1 for _ in camera.frames(30)) == 30
    assert camera.discarded == 0


def test_lost_and_extra_trigger_is_detected_at_any_distance(make_camera):
    camera = make_camera(**POINT_TRIGGER)
    for at in (0, 700, 701, 2040):
        for distance in (-3, -2, -1, 1, 2, 3, 2046):
            until = min(max(at + distance, 0), 2046)
            camera.bench.inject("lost-and-extra-trigger", at=(at + 0.5) / 2048, until=(until + 0.5) / 2048)
            assert_field_matches(camera.acquire(), FIELD)


def test_stall_that_pushes_last_elements_out_of_sweep_is_detected(camera):
    camera.bench.inject("clock-slip", at=0.995, dwells=64)
    assert_field_matches(camera.acquire(), FIELD)
    assert camera.discarded == 1


def test_run_records_discarded_scan_and_gap(make_camera, tmp_path):
    received = []
    camera = make_camera(on_event=received.append)

    def inject_reboot(done, _):
        if done == 2:
            camera.bench.inject("reboot", "analyser")

    recording = camera.record(tmp_path / "run.h5", 6, progress=inject_reboot)
    with load_run(recording.path) as run:
        assert (
            [event.kind for event in run.events] == [event.kind for event in received] == ["discarded", "gap"]
        )
        assert run.events[1].frame in (2, 3) and "analyser" in run.events[1].detail
        assert (len(run), run.status, recording.discarded) == (6, "finished", 1)


@pytest.mark.parametrize(
    ("cable", "message"),
    [("analyser", "analyser"), ("trigger", "trigger"), ("rf", "only noise"), ("reference", "10 MHz|lock")],
)
def test_persistent_fault_fails_run_and_camera_recovers(make_camera, tmp_path, cable, message):
    camera = make_camera(measurement={"retries": 1}, **SHORT_TIMEOUTS)
    with pytest.raises(InstrumentError, match=message):
        camera.record(
            tmp_path / "run.h5", 50, progress=lambda done, _: done == 2 and camera.bench.unplug(cable)
        )
    assert not camera.bench.rf_on
    with load_run(tmp_path / "run.h5") as run:
        assert run.status == "failed" and len(run) >= 2
        for frame in run:
            assert_field_matches(frame, FIELD)
    camera.bench.plug(cable)
    assert_field_matches(camera.acquire(), FIELD)


def test_scan_timeout_follows_scan_duration(make_camera):
    camera = make_camera(**SHORT_TIMEOUTS)
    camera.configure(bandwidth_hz=2000)  # a second a scan
    camera.bench.set_paced(True)
    assert_field_matches(camera.acquire(), FIELD)
    assert camera.discarded == 0


def test_software_trigger_steps_through_elements(make_camera):
    geometry = Geometry(shape=(8, 8), pitch_m=0.02864)
    wiring = np.arange(64).reshape(8, 8).T.ravel()
    camera = make_camera(
        {"geometry": geometry, "wiring": wiring, "noise_db": -60},
        measurement={"trigger": "software"},
        calibration={"average": 1, "correct_drift": False},
        wiring={"transpose": True},
    )
    assert compute_relative_error(camera.acquire().scattered, camera.bench.field()) < 0.02
    camera.configure(stride=2)
    assert compute_relative_error(camera.acquire().scattered, camera.bench.field()[::2, ::2]) < 0.02
    assert camera.bench.truth().selected is None


@pytest.mark.parametrize(
    ("equipment", "bandwidth_hz", "expected"),
    [
        ({}, 2e5, "sweep"),
        ({}, 1e3, "hardware"),
        ({"retina": "basic"}, 2e5, "hardware"),
        ({"analyser": "znb"}, 1e6, "hardware"),
        ({"analyser": "cmt", "source": None}, 2e4, "hardware"),
        ({"analyser": "librevna", "source": None}, 2e4, "software"),
    ],
    ids=str,
)
def test_auto_trigger_selects_fastest_supported_mode(make_camera, equipment, bandwidth_hz, expected):
    geometry = Geometry(shape=(4, 4), pitch_m=0.05)
    camera = make_camera(
        equipment | {"geometry": geometry},
        measurement={"bandwidth_hz": bandwidth_hz},
        calibration={"average": 2, "correct_drift": False},
    )
    assert camera.trigger == expected
    assert_field_matches(camera.acquire(), camera.bench.field())


def test_unsupported_trigger_mode_is_rejected(make_bench):
    bench = make_bench(retina="basic")
    with pytest.raises(InputError, match=r'trigger = "sweep".*auto, software, hardware'):
        Camera(build_config(bench, measurement={"trigger": "sweep"}), bench=bench)


def test_unprovable_timing_falls_back_to_point_trigger_only_in_auto_mode(make_camera):
    camera = make_camera(calibration={"correct_drift": False})
    camera.configure(power_dbm=-50)
    camera.acquire()
    assert (camera.trigger, camera.discarded) == ("hardware", 2)
    camera.configure(power_dbm=0)
    assert camera.trigger == "sweep"
    camera.close()

    camera = make_camera(measurement={"trigger": "sweep", "retries": 2})
    camera.configure(power_dbm=-50)
    with pytest.raises(InstrumentError, match="cannot be proved"):
        camera.acquire()
    assert camera.discarded == 3


@pytest.mark.parametrize("trigger", ["hardware", "sweep"])
@pytest.mark.parametrize("overhead_s", [2e-6, 300e-6, 2e-3])
def test_trigger_overhead_is_measured(make_camera, trigger, overhead_s):
    camera = make_camera({"trigger_overhead_s": overhead_s}, measurement={"trigger": trigger})
    assert_field_matches(camera.acquire(), FIELD)
    assert camera.trigger_overhead_s == pytest.approx(overhead_s, abs=4e-6) and camera.discarded == 0
    expected_s = 2048 * (8e-6 + overhead_s) if trigger == "hardware" else 0.0235
    assert camera.frame_time_s == pytest.approx(expected_s, rel=0.02)


def test_slow_trigger_on_basic_firmware_is_timed_by_host(make_bench):
    bench = make_bench(geometry=Geometry(shape=(16, 16)), retina="basic", trigger_overhead_s=2e-3, paced=True)
    with Camera(build_config(bench, retina={"timeout_s": 0.3}), bench=bench) as camera:
        camera.warm_up(0)
        assert camera.trigger_overhead_s > 1.9e-3 and camera.frame_time_s > 1 and camera.discarded == 0


def test_sweep_noise_is_within_3_db_of_point_trigger_that_integrates_whole_dwell(make_camera):
    def measure_error(**measurement):
        camera = make_camera(measurement=measurement, calibration={"average": 64})
        with camera:
            errors = [compute_relative_error(frame.scattered, FIELD) for frame in camera.frames(8)]
            return np.mean(errors), camera.instruments["retina"].get("dwell_s")

    sweep_error, dwell_s = measure_error(trigger="sweep")
    point_error, _ = measure_error(trigger="hardware", bandwidth_hz=1 / dwell_s)
    assert 20 * np.log10(sweep_error / point_error) < 3
