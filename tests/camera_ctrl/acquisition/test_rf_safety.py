import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import h5py
import psutil
import pytest

from camera_ctrl import Camera, RfStateUnknown, load_run, recover_run, save_calibration
from camera_ctrl.acquisition import rf_switch
from drivers import open_source
from drivers.retinas.standard import StandardRetina
from tests.camera_ctrl.benches import (
    SMALL_GEOMETRY,
    assert_field_matches,
    build_config,
    compute_point_source_field,
    wait_until,
)

RECORDING_SCRIPT = """
import sys
from camera_ctrl import Camera
with Camera.open(sys.argv[1]) as camera:
    camera.record(sys.argv[2], None, progress=lambda done, _: print(done, flush=True))
"""


@contextmanager
def start_recording(camera, path):
    """Hand the bench of `camera` to another process, and yield that once it has recorded five frames."""
    camera.close()
    save_calibration(path.with_name("empty.h5"), camera.calibration)
    config_path = path.with_name("camera.toml")
    config_path.write_text(camera.config.merged({"calibration": {"file": "empty.h5"}}).to_toml())
    command = [sys.executable, "-c", RECORDING_SCRIPT, config_path, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        try:
            while int(program.stdout.readline()) < 5:
                pass
            yield program
        finally:
            program.kill()


def test_connecting_switches_rf_off(make_bench):
    bench = make_bench()
    source = open_source(bench.addresses["source"])
    source.configure(2.45e9, -10)
    source.rf_on()
    source.link.close()
    assert bench.rf_on
    with Camera(build_config(bench), bench=bench):
        assert not bench.rf_on


@pytest.mark.parametrize("equipment", [{}, {"source": None}], ids=str)
def test_rf_is_on_only_while_measuring(make_camera, equipment):
    camera = make_camera(equipment)
    assert not camera.bench.rf_on
    assert [(camera.bench.rf_on, camera.rf) for _ in camera.frames(2)] == [(True, "on"), (False, "off")]
    for _ in camera.frames():
        break
    assert not camera.bench.rf_on


@pytest.mark.parametrize(("kind", "status"), [(ZeroDivisionError, "failed"), (KeyboardInterrupt, "aborted")])
def test_exception_switches_rf_off(camera, tmp_path, kind, status):
    def raise_error(_):
        raise kind

    with pytest.raises(kind):
        camera.record(tmp_path / "run.h5", 10, on_frame=raise_error)
    assert not camera.bench.rf_on
    with load_run(tmp_path / "run.h5") as run:
        assert (len(run), run.status) == (1, status)


def test_unread_stream_switches_rf_off(make_camera, monkeypatch):
    monkeypatch.setattr(rf_switch, "STALL_TIMEOUT_S", 0.5)
    camera = make_camera()
    frames = camera.frames()
    next(frames)
    wait_until(lambda: not camera.bench.rf_on)
    assert_field_matches(next(frames), compute_point_source_field(SMALL_GEOMETRY))
    camera.stop()
    assert not camera.bench.rf_on and next(frames, None) is None


def test_rf_goes_off_when_other_instrument_fails_to_close(make_camera):
    camera = make_camera(analyser={"timeout_s": 0.3})
    frames = camera.frames()
    next(frames)
    camera.bench.unplug("analyser")
    camera.close()
    assert not camera.bench.rf_on


def test_unconfirmed_rf_off_is_reported(make_camera, caplog):
    camera = make_camera(source={"timeout_s": 0.3})
    frames = camera.frames()
    next(frames)
    camera.bench.unplug("source")
    with pytest.raises(RfStateUnknown, match="RF MAY STILL BE ON"):
        frames.close()
    assert camera.rf == "unknown" and camera.bench.rf_on
    assert [record.levelname for record in caplog.records] == ["CRITICAL"]
    camera.bench.plug("source")
    camera.stop()
    assert camera.rf == "off" and not camera.bench.rf_on


@pytest.mark.parametrize(
    ("termination", "equipment"), [("kill", {}), ("terminate", {"source": None}), ("Ctrl-C", {})]
)
def test_killed_program_leaves_rf_off_and_reported_frames(make_camera, tmp_path, termination, equipment):
    if termination == "Ctrl-C" and sys.platform == "win32":
        pytest.skip("Windows sends Ctrl-C to the whole console")
    camera = make_camera(equipment)
    path = tmp_path / "run.h5"
    with start_recording(camera, path) as program:
        with load_run(path) as run:  # another process reads while it is written
            initial_count = len(run)
            wait_until(lambda: run.refresh() > initial_count)
            assert_field_matches(run.frame(-1), compute_point_source_field(SMALL_GEOMETRY))
        children = psutil.Process(program.pid).children()
        assert camera.bench.rf_on
        program.send_signal(signal.SIGINT) if termination == "Ctrl-C" else getattr(program, termination)()
        reported_count = int([5, *program.stdout.read().split()][-1])
    wait_until(lambda: not camera.bench.rf_on)
    wait_until(lambda: not any(map(is_running, children)))
    with load_run(path) as run:
        assert len(run) >= reported_count
        for frame in run:
            assert_field_matches(frame, compute_point_source_field(SMALL_GEOMETRY))
    assert recover_run(path, tmp_path / "copy.h5") >= reported_count
    with h5py.File(tmp_path / "copy.h5", "r") as file:
        assert file["entry/status"][()] == (b"aborted" if termination == "Ctrl-C" else b"interrupted")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGSTOP")
@pytest.mark.parametrize("equipment", [{"source": None}, {"source": "synthhd", "serial": "pty"}], ids=str)
def test_suspended_program_has_rf_off_and_resumes_with_gap(make_camera, tmp_path, equipment):
    camera, path = make_camera(equipment, measurement={"retries": 0}), tmp_path / "run.h5"
    with start_recording(camera, path) as program, load_run(path) as run:
        program.send_signal(signal.SIGSTOP)
        wait_until(lambda: not camera.bench.rf_on)
        count = run.refresh()
        program.send_signal(signal.SIGCONT)
        wait_until(lambda: run.refresh() > count + 3)
        assert camera.bench.rf_on
        assert any(event.kind == "gap" and "no progress" in event.detail for event in run.events)
        for frame in run:
            assert_field_matches(frame, compute_point_source_field(SMALL_GEOMETRY))
    wait_until(lambda: not camera.bench.rf_on)


@pytest.mark.parametrize("location", ["on_frame", "driver"])
def test_blocked_thread_has_rf_off_and_resumes_with_gap(make_camera, tmp_path, monkeypatch, location):
    camera = make_camera(measurement={"retries": 0})
    monkeypatch.setattr(rf_switch, "STALL_TIMEOUT_S", 0.7)
    finish_scan, calls = StandardRetina.finish_scan, []

    def block_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            wait_until(lambda: not camera.bench.rf_on)
        return finish_scan(*arguments) if location == "driver" else None

    if location == "driver":
        monkeypatch.setattr(StandardRetina, "finish_scan", block_once)
    camera.record(tmp_path / "run.h5", 5, on_frame=block_once if location == "on_frame" else None)
    with load_run(tmp_path / "run.h5") as run:
        assert (len(run), run.status) == (5, "finished") and "gap" in [event.kind for event in run.events]
        for frame in run:
            assert_field_matches(frame, compute_point_source_field(SMALL_GEOMETRY))


def test_long_scan_and_slow_reader_are_not_stalls(make_bench):
    bench, events = make_bench(), []
    with Camera(build_config(bench, calibration={"average": 2}), on_event=events.append) as camera:
        camera.calibrate()
        camera.configure(bandwidth_hz=1000)  # 2.4 s a scan
        bench.set_paced(True)
        assert_field_matches(camera.acquire(), 0)
        camera.configure(bandwidth_hz=2e5)
        for _ in camera.frames(2):
            time.sleep(rf_switch.STALL_TIMEOUT_S / 3)
    assert not events


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
