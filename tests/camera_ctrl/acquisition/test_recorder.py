import gc
import threading
import tracemalloc

import numpy as np
import psutil
import pytest

import simulator
from camera_ctrl import Camera, InputError, InstrumentError, Interrupted, load_config, load_run, next_run_path
from tests.camera_ctrl.benches import SMALL_GEOMETRY, compute_relative_error, wait_until


def test_run_stores_frames_and_metadata(camera, tmp_path):
    frames, steps = [], []
    camera.bench.warm(0.8)
    recording = camera.record(
        tmp_path / "run.h5",
        3,
        average=2,
        sample="Gel Ü",
        operator="A. B.",
        notes="two\nlines",
        on_frame=frames.append,
        progress=lambda *step: steps.append(step),
    )
    assert (recording.frames, recording.status, steps) == (3, "finished", [(n, 3) for n in range(4)])
    moved = recording.path.rename(tmp_path / "moved.h5")
    with load_run(moved) as run, load_run(moved, calibration=moved) as reprocessed:
        assert np.array_equal(run.scattered[:], [frame.scattered for frame in frames])
        assert np.array_equal(reprocessed.scattered[:], run.scattered[:])
        for name in ("time", "drift", "direct", "average", "water_temperature_c", "geometry", "simulated"):
            assert getattr(run.frame(2), name) == getattr(frames[2], name)
        header = run.header
        assert (header.sample, header.operator, header.notes) == ("Gel Ü", "A. B.", "two\nlines")
        assert header.instruments == camera.instruments
        (tmp_path / "again.toml").write_text(header.configuration)
        assert load_config(tmp_path / "again.toml") == camera.config.replace_settings(average=2)


def test_invalid_request_is_rejected_before_rf_is_on(make_camera, tmp_path):
    camera = make_camera(turntable=None)
    (tmp_path / "old.h5").write_text("existing")
    rf_change_time = camera.bench.truth().rf_changed_at
    for name, options, message in [
        ("old.h5", {}, "already exists"),
        ("no/run.h5", {}, "no directory"),
        ("run.h5", {"views": 4}, "no turntable"),
        ("run.h5", {"views": 4, "frames": None}, "number of frames"),
        ("run.h5", {"interval_s": float("nan")}, "interval"),
        ("run.h5", {"frames": 0}, "integer"),
    ]:
        with pytest.raises(InputError, match=message):
            camera.record(tmp_path / name, **options)
    assert camera.bench.truth().rf_changed_at == rf_change_time
    assert [path.read_text() for path in tmp_path.iterdir()] == ["existing"]
    assert camera.record(tmp_path / "old.h5", overwrite=True).frames == 1


@pytest.mark.parametrize(("frames", "status"), [(100, "aborted"), (None, "finished")])
def test_stop_keeps_finished_frames(camera, tmp_path, frames, status):
    recording = camera.record(
        tmp_path / "run.h5", frames, progress=lambda done, _: done == 4 and camera.stop()
    )
    with load_run(recording.path) as run:
        assert (len(run), run.status) == (recording.frames, recording.status) == (4, status)


def test_time_series_keeps_interval_with_rf_off(camera, tmp_path):
    rf = []
    camera.record(tmp_path / "run.h5", 3, interval_s=0.3, on_frame=lambda _: rf.append(camera.bench.rf_on))
    with load_run(tmp_path / "run.h5") as run:
        assert run.time[-1] - run.time[0] > 0.4
    assert rf == [False] * 3


def test_pause_holds_run_with_rf_off(make_camera, tmp_path):
    events, rf = [], []
    camera = make_camera(on_event=events.append)

    def resume_camera():
        wait_until(lambda: events)
        rf.append(camera.bench.rf_on)
        camera.resume()

    threading.Thread(target=resume_camera).start()
    camera.record(tmp_path / "run.h5", 4, progress=lambda done, _: done == 2 and camera.pause())
    with load_run(tmp_path / "run.h5") as run:
        assert [(event.kind, event.frame) for event in run.events] == [("paused", 2), ("resumed", 2)]
        assert len(run) == 4 and rf == [False]


def test_rotation_scan_measures_each_angle_and_survives_stall(make_camera, tmp_path):
    camera = make_camera(
        {"turntable_reversed": True, "noise_db": -60}, turntable={"reverse": True, "timeout_s": 0.5}
    )
    camera.bench.place("tumour", offset_m=(0.01, 0, 0))
    camera.bench.inject("stall")
    camera.record(tmp_path / "run.h5", 2, views=3)
    with load_run(tmp_path / "run.h5") as run:
        assert run.angle_deg.tolist() == [0, 0, 120, 120, 240, 240]
        assert [event.kind for event in run.events] == ["gap"]
        phantom = simulator.deserialise_phantom(run.header.phantom_content).moved(run.header.phantom_offset_m)
        for index in (0, 2, 5):
            expected = simulator.scattered_field(phantom, SMALL_GEOMETRY, angle_deg=run.angle_deg[index])
            assert compute_relative_error(run.scattered[index], expected) < 0.05
    assert camera.bench.truth().turntable_deg == pytest.approx(0, abs=0.1)


def test_stalled_turntable_fails_run(make_camera, tmp_path):
    camera = make_camera(turntable={"timeout_s": 0.2})

    def inject_stall(event):
        camera.bench.inject("stall")

    camera.listeners.append(inject_stall)
    inject_stall(None)
    with pytest.raises(InstrumentError, match="turntable"):
        camera.record(tmp_path / "run.h5", views=4)
    with load_run(tmp_path / "run.h5") as run:
        assert (len(run), run.status) == (1, "failed")


def test_manual_turntable_prompts_with_rf_off(make_camera, tmp_path):
    asked = []
    camera = make_camera(
        turntable={"model": "manual", "address": ""},
        ask=lambda angle: asked.append((angle, camera.bench.rf_on)),
    )
    camera.record(tmp_path / "run.h5", views=3)
    assert asked == [(0, False), (120, False), (240, False), (0, False)]


@pytest.mark.parametrize("is_reversed", [False, True])
def test_angle_after_stopped_scan_is_true_in_next_connection(make_camera, tmp_path, is_reversed):
    camera = make_camera({"turntable_reversed": is_reversed}, turntable={"reverse": is_reversed})
    camera.record(tmp_path / "stopped.h5", views=4, progress=lambda done, _: done == 2 and camera.stop())
    camera.close()
    camera.bench.inject("reboot", "turntable")
    with Camera(camera.config, bench=camera.bench) as reopened:
        reopened.use_calibration(camera.calibration)
        assert reopened.acquire().angle_deg == pytest.approx(90, abs=0.1)
        angles_deg = []
        reopened.record(
            tmp_path / "next.h5",
            views=2,
            on_frame=lambda frame: angles_deg.append((frame.angle_deg, camera.bench.truth().turntable_deg)),
        )
    assert np.allclose(angles_deg, [(0, 0), (180, 180)], atol=0.1)


@pytest.mark.parametrize("homing", [True, False])
def test_lost_angle_is_homed_or_asked_for(make_camera, tmp_path, homing):
    asked = []
    camera = make_camera({"homing": homing}, ask=asked.append, turntable={"timeout_s": 0.5})
    camera.turn_to(90)
    bench = camera.bench
    bench.set_paced(True)
    cancel, jog_count = threading.Event(), bench.received("turntable").count(b"$J=")
    camera.listeners.append(lambda _: (bench.set_paced(False), cancel.set()))

    def restart_controller():
        wait_until(lambda: bench.received("turntable").count(b"$J=") > jog_count)
        bench.inject("reboot", "turntable")

    threading.Thread(target=restart_controller).start()
    with pytest.raises(Interrupted):
        camera.turn_to(300, cancel=cancel)
    assert np.isnan(camera.angle_deg) or camera.angle_deg == pytest.approx(
        bench.truth().turntable_deg, abs=0.1
    )
    camera.record(tmp_path / "run.h5")
    with load_run(tmp_path / "run.h5") as run:
        assert run.angle_deg[0] == 0 and asked == ([] if homing else [0])
    assert not homing or bench.truth().turntable_deg == pytest.approx(0, abs=0.1)


def test_failure_before_first_frame_keeps_old_run(make_camera, tmp_path):
    camera = make_camera(measurement={"retries": 0})
    path = camera.record(tmp_path / "run.h5", 2).path
    content = path.read_bytes()
    camera.bench.unplug("rf")
    with pytest.raises(InstrumentError):
        camera.record(path, overwrite=True)
    assert path.read_bytes() == content and list(tmp_path.iterdir()) == [path]


def test_resource_usage_is_constant_over_many_runs(camera, tmp_path):
    def measure_usage(runs):
        for _ in range(runs):
            camera.record(next_run_path(tmp_path), 5)
        gc.collect()
        return (
            tracemalloc.get_traced_memory()[0],
            threading.active_count(),
            len(psutil.Process().open_files()),
        )

    tracemalloc.start()
    try:
        before, after = measure_usage(2), measure_usage(8)
    finally:
        tracemalloc.stop()
    assert after[0] - before[0] < 100_000  # of 650 kB in frames
    assert after[1] <= before[1] and after[2] <= before[2]


def test_run_names_count_up(tmp_path):
    first = next_run_path(tmp_path, "../gel [3]: 5%")
    first.touch()
    second = next_run_path(tmp_path, "../gel [3]: 5%")
    assert first.parent == tmp_path and first.name.startswith("gel-3-5-")
    assert (first.name[-7:], second.name[-7:]) == ("-001.h5", "-002.h5")
