import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from camera_ctrl import (
    CalibrationError,
    Camera,
    Config,
    InputError,
    InstrumentError,
    Interrupted,
    load_calibration,
    load_run,
    save_calibration,
    serve_bench,
)
from camera_ctrl.acquisition.planar import scanner
from recon import Geometry, water
from tests.camera_ctrl.benches import (
    SMALL_GEOMETRY,
    assert_field_matches,
    build_config,
    compute_point_source_field,
    compute_relative_error,
    wait_until,
)

FIELD = compute_point_source_field(SMALL_GEOMETRY)


def test_virtual_camera_measures_layered_sphere_before_and_after_warming(test_data):
    expected = np.load(test_data / "spheres" / "layered.npz")["scattered"]
    with Camera.virtual(expected, paced=False) as camera:
        frame = camera.acquire(average=64)
        assert compute_relative_error(frame.scattered, expected) < 0.02
        assert frame.simulated and frame.geometry == Geometry() and frame.scattered.dtype == np.complex64
        camera.bench.warm(1)
        frame = camera.acquire(average=64)
        assert abs(frame.drift - 1) > 0.1
        assert compute_relative_error(frame.scattered, expected) < 0.02
        pid = camera.bench.pid
    assert not psutil.pid_exists(pid)


@pytest.mark.parametrize(
    "equipment",
    [{"source": None}, {"source": "smb", "analyser": "znb"}, {"source": "synthhd", "analyser": "zva"}],
    ids=str,
)
def test_instrument_models_measure_field(make_camera, equipment):
    camera = make_camera(equipment)
    assert compute_relative_error(camera.acquire(32).scattered, FIELD) < 0.03
    assert camera.discarded == 0


def test_averaging_reduces_noise_by_square_root(camera):
    camera.calibrate(128)
    single, averaged = (compute_relative_error(camera.acquire(count).scattered, FIELD) for count in (1, 16))
    assert single / averaged == pytest.approx(4, rel=0.2)


def test_dead_elements_are_detected_and_interpolated(make_camera):
    camera = make_camera({"geometry": Geometry(), "dead_elements": 80}, wiring={"dead": [[3, 5]]})
    dead = camera.bench.dead_elements().copy()
    dead[3, 5] = True
    assert np.array_equal(camera.calibration.dead, dead)
    assert compute_relative_error(camera.acquire(32).scattered[dead], camera.bench.field()[dead]) < 0.05


def test_runtime_settings_keep_calibration(make_camera):
    camera = make_camera({"geometry": Geometry()})
    calibration = camera.calibration
    camera.configure(stride=2, bandwidth_hz=1e4, power_dbm=-3, average=2)
    frame = camera.acquire()
    assert camera.calibration is calibration and frame.average == 2
    assert np.allclose(frame.geometry.x_m, Geometry().x_m[::2])
    assert compute_relative_error(frame.scattered, camera.bench.field()[::2, ::2]) < 0.04
    # Calibrating at a stride still reads every element, and leaves the stride as it was.
    assert camera.calibrate(2).gain.shape == (64, 64)
    assert camera.acquire().scattered.shape == (32, 32)


def test_rejected_setting_changes_nothing(make_camera):
    camera = make_camera({"analyser": "znb"})
    with pytest.raises(InputError, match="ceiling"):
        camera.configure(power_dbm=1)
    with pytest.raises(InstrumentError):
        camera.configure(stride=2, bandwidth_hz=15e6)
    assert_field_matches(camera.acquire(), FIELD)
    assert camera.bench.truth().peak_power_dbm == 0


def test_medium_follows_thermometer_or_configured_temperature(make_camera):
    pure_water = {"permittivity": None, "conductivity": None, "measured_at_c": None}
    camera = make_camera(water=pure_water)
    camera.bench.warm(-2)
    frame = camera.acquire()
    assert frame.water_temperature_c == pytest.approx(35, abs=0.25)
    assert frame.geometry.medium.permittivity == pytest.approx(water(35).permittivity, abs=0.1)
    camera.configure(water_temperature_c=35.5)
    assert camera.acquire().geometry.medium == water(35.5)
    assert camera.bench.truth().temperature_c == pytest.approx(35.5)


def test_unknown_temperature_is_rejected(make_bench):
    bench = make_bench(thermometer=False)
    with pytest.raises(InputError, match="no thermometer"):
        Camera(
            build_config(bench, water={"permittivity": None, "conductivity": None, "measured_at_c": None}),
            bench=bench,
        )


@pytest.mark.parametrize("thermometer", [True, False])
def test_excessive_drift_raises_calibration_error(make_camera, thermometer):
    camera = make_camera({"thermometer": thermometer})
    camera.bench.warm(4)
    with pytest.raises(CalibrationError, match="calibrate again"):
        camera.acquire()
    assert not camera.bench.rf_on
    camera.calibrate()
    assert_field_matches(camera.acquire(), FIELD)


@pytest.mark.parametrize("temperature_c", [None, 37])
@pytest.mark.parametrize("warming_k", [0.1, 0.3, 1])
def test_drift_on_small_retina_is_corrected(make_camera, temperature_c, warming_k):
    camera = make_camera({"geometry": Geometry(shape=(32, 32))}, water={"temperature_c": temperature_c})
    field = compute_point_source_field(camera.geometry, [(0.025, -0.01, 0.015, 0.008)])
    camera.bench.place(field)
    camera.bench.warm(warming_k)
    assert compute_relative_error(camera.acquire(16).scattered, field) < 0.1


@pytest.mark.parametrize("temperature_c", [None, 37])
def test_unmeasurable_drift_is_detected_by_thermometer(make_camera, temperature_c):
    camera = make_camera({"geometry": Geometry(shape=(16, 16))}, water={"temperature_c": temperature_c})
    for _ in range(20):  # the thermometer's noise is no drift
        assert_field_matches(camera.acquire(), camera.bench.field())
    camera.bench.warm(0.3)
    with pytest.raises(CalibrationError, match="K warmer"):
        camera.acquire()


def test_unmeasurable_drift_without_thermometer_must_be_accepted_explicitly(make_camera):
    equipment = {"geometry": Geometry(shape=(16, 16)), "thermometer": False}
    camera = make_camera(equipment, water={"temperature_c": 37})
    with pytest.raises(CalibrationError, match=r"no thermometer.*correct_drift = false"):
        camera.acquire()
    camera.close()
    camera = make_camera(equipment, calibration={"correct_drift": False})
    assert_field_matches(camera.acquire(), camera.bench.field())


def test_calibration_with_object_in_tank_is_rejected(make_bench, test_data):
    bench = make_bench()
    bench.place(np.load(test_data / "spheres" / "layered.npz")["scattered"][::2, ::2])
    with Camera.open(build_config(bench, calibration={"average": 1})) as camera:
        with pytest.raises(CalibrationError, match="not empty"):
            camera.calibrate()
        assert camera.calibration is None and not bench.rf_on
    with Camera(build_config(bench, calibration={"average": 1, "max_shadow_db": 40})) as camera:
        assert camera.calibrate() is camera.calibration


def test_virtual_camera_uses_named_liquid():
    sections = {"geometry": {"rows": 32, "columns": 32, "pitch_mm": 7.16}, "calibration": {"average": 8}}
    config = Config().merged(sections | {"water": {"liquid": "Triton-40", "temperature_c": 25}})
    with Camera.virtual(np.zeros((32, 32)), config=config, paced=False) as camera:
        frame = camera.acquire()
        assert_field_matches(frame, 0)
        for medium in (frame.geometry.medium, camera.bench.truth().geometry.medium):
            assert (medium.permittivity, medium.conductivity) == pytest.approx((37.0, 0.74), abs=0.05)


def test_hardware_needs_explicit_or_saved_calibration(make_bench, tmp_path):
    bench = make_bench()
    with Camera.open(build_config(bench)) as camera:
        assert camera.bench is None
        with pytest.raises(CalibrationError, match="no calibration"):
            camera.record(tmp_path / "run.h5")
        assert bench.truth().peak_power_dbm == -np.inf and not list(tmp_path.iterdir())
        save_calibration(tmp_path / "empty.h5", camera.calibrate())
    bench.place(FIELD)
    with Camera.open(build_config(bench), calibration=tmp_path / "empty.h5") as camera:
        assert_field_matches(camera.acquire(), FIELD)
    saved = load_calibration(tmp_path / "empty.h5")
    assert saved.water_temperature_c == pytest.approx(37, abs=0.25) and 0 < saved.age_s < 300
    assert np.median(saved.snr_db) == pytest.approx(35, abs=1)


@pytest.mark.parametrize(
    ("equipment", "sections", "message"),
    [
        ({}, {"geometry": {"frequency_ghz": 2.451}}, "2.451 GHz"),
        ({}, {"geometry": {"distance_mm": 110}}, "at 110 mm"),
        ({}, {"wiring": {"flip_x": True}}, "another wiring"),
        ({"analyser": "znb"}, {}, "another analyser"),
        ({"seed": 1}, {}, "another"),
    ],
)
def test_calibration_of_other_setup_is_rejected(camera, make_bench, equipment, sections, message):
    camera.close()
    bench = make_bench(**equipment)
    with (
        Camera(build_config(bench, **sections), bench=bench) as other,
        pytest.raises(CalibrationError, match=message),
    ):
        other.use_calibration(camera.calibration)


def test_missing_instrument_raises_and_releases_others(make_bench):
    bench = make_bench(**({"serial": "pty"} if sys.platform != "win32" else {}))
    bench.unplug("turntable")
    with pytest.raises(InstrumentError, match="turntable"):
        Camera.open(build_config(bench, turntable={"address": "no-such-port"}))
    for _ in range(2):
        with Camera.open(build_config(bench, turntable=None)) as camera:
            assert "SIMULATED" in camera.instruments["retina"]["identity"]
    with pytest.raises(InputError, match="closed"):
        camera.calibrate()
    with pytest.raises(InputError, match="names instruments"):
        Camera.open(build_config(bench), phantom="demo")


def test_retina_size_mismatch_is_reported(make_bench):
    bench = make_bench()
    with pytest.raises(InputError, match="has 32 x 32 elements, but the configuration 64 x 32"):
        Camera(build_config(bench, geometry={"rows": 64}), bench=bench)


@pytest.mark.parametrize("count", [0, -1, 1.5, True, 10**9])
def test_invalid_count_is_rejected(camera, count):
    for call in (camera.acquire, camera.frames, camera.calibrate):
        with pytest.raises(InputError, match="integer"):
            call(count)


@pytest.mark.parametrize("task", ["acquire", "calibrate", "warm_up", "record", "interval"])
def test_stop_ends_slow_task_and_next_task_starts(make_bench, tmp_path, task):
    bench = make_bench()
    with Camera(build_config(bench), bench=bench) as camera:
        camera.calibrate()
        camera.bench = None  # so that calibrating stays in real time, as on hardware
        camera.configure(bandwidth_hz=2e5 if task == "interval" else 1)  # a scan takes half an hour
        bench.set_paced(True)
        tasks = {
            "acquire": camera.acquire,
            "calibrate": camera.calibrate,
            "warm_up": lambda: camera.warm_up(3600),
            "record": lambda: camera.record(tmp_path / "run.h5", 5),
            "interval": lambda: camera.record(tmp_path / "run.h5", 5, interval_s=3600),
        }
        initial_scan_count = bench.truth().scan_count

        def stop_camera_twice():
            wait_until(lambda: bench.truth().scan_count > initial_scan_count)
            wait_until(lambda: camera.rf == ("off" if task == "interval" else "on"))
            camera.stop()
            rf.append(bench.rf_on)
            camera.stop()

        rf, stop_thread = [], threading.Thread(target=stop_camera_twice)
        stop_thread.start()
        try:
            tasks[task]()
        except Interrupted:
            assert task in ("acquire", "calibrate")
        stop_thread.join()
        assert rf == [False]
        camera.configure(bandwidth_hz=2e5)
        assert_field_matches(camera.acquire(), 0)
        assert camera.discarded == 0


def test_stale_prefetched_scan_is_dropped(camera, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_SCAN_AGE_S", 0.05)
    frames = camera.frames()
    first = next(frames)
    wait_until(lambda: camera.bench.scans()[-1].ended)
    camera.bench.remove()
    removal_time = time.time()
    wait_until(lambda: time.time() > removal_time + 2 * camera.frame_time_s + 0.05)
    second = next(frames)
    frames.close()
    assert first.time < removal_time < second.time
    assert_field_matches(second, 0)


def test_settings_change_during_frame_loop(camera):
    shapes = []
    for frame in camera.frames(3):
        shapes.append(frame.scattered.shape)
        camera.configure(stride=2)
    assert shapes == [(32, 32), (16, 16), (16, 16)]


def test_warm_up_tracks_incident_field(make_bench):
    bench = make_bench(drift=0)
    with Camera(build_config(bench), bench=bench) as camera:
        rf = []

        def on_sample(_):
            if not rf:
                bench.warm(1)
            rf.append(bench.rf_on)

        samples = camera.warm_up(0.6, on_sample=on_sample)
        assert all(rf) and not bench.rf_on
    # One kelvin shifts the phase by about 6 degrees over 10 cm, and the path is 20 to 26 cm.
    assert samples[0].phase_deg == 0 and 10 < samples[-1].phase_deg < 17 and samples[-1].amplitude_db > 0.5


def test_served_bench_works_through_written_config(tmp_path):
    small = Config().merged({"geometry": {"rows": 32, "columns": 32, "pitch_mm": 7.16}})
    with serve_bench(FIELD, config=small, write_config=tmp_path / "bench.toml"):
        with Camera.open(tmp_path / "bench.toml") as camera:
            camera.record(tmp_path / "run.h5")
        with (
            pytest.raises(InputError, match="already exists"),
            serve_bench(write_config=tmp_path / "bench.toml"),
        ):
            pass
    with load_run(tmp_path / "run.h5") as run:
        assert run.simulated
        assert_field_matches(run.frame(0), FIELD)


def test_imports_stay_lazy():
    script = """
import sys
from camera_ctrl import load_run
assert not {"pydantic", "pyvisa", "scipy.fft"} & sys.modules.keys()
from camera_ctrl import Camera, CameraController
with Camera.virtual("empty") as camera:
    camera.acquire()
assert not {"torch", "PyQt6"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
