import threading
from collections import defaultdict

import numpy as np
import pytest

from camera_ctrl import CameraController, ControllerState, Frame, InputError, ReconstructionWorker, load_run
from recon import reconstruct
from tests.camera_ctrl.benches import SMALL_GEOMETRY, build_config, compute_point_source_field, wait_until

CALLBACKS = ("state", "frame", "image", "error", "progress", "drift", "calibration", "recorded", "ask")


@pytest.fixture
def session(make_bench):
    """Yield a connected and calibrated controller, its bench, and the arguments of each callback so far."""
    bench, received = make_bench(paced=True), defaultdict(list)
    controller = CameraController(
        **{f"on_{name}": lambda *values, name=name: received[name].append(values) for name in CALLBACKS}
    )
    controller.reconstruction_worker.set_options(method="backprop")
    controller.connect(build_config(bench, calibration={"average": 2}, turntable=None))
    controller.calibrate().result(30)
    yield controller, bench, received
    controller.close()
    assert not bench.rf_on


def test_live_view_resumes_after_commands_and_errors(session, tmp_path):
    controller, bench, received = session
    controller.start()
    wait_until(lambda: received["image"] and received["drift"])
    assert controller.state == ControllerState("live", "on")
    assert isinstance(controller.configure(power_dbm=20).exception(30), InputError)
    controller.configure(stride=2)
    wait_until(lambda: received["image"][-1][1].currents.shape == (16, 16))

    recording = controller.record(tmp_path / "run.h5", 5, sample="gel").result(30)
    with load_run(recording.path) as run:
        fields = {frame.time: frame.scattered for (frame,) in list(received["frame"])}
        assert np.array_equal(run.scattered[:], [fields[time] for time in run.time]) and len(run) == 5
    wait_until(lambda: controller.state == ControllerState("live", "on"))
    controller.stop()
    wait_until(lambda: controller.state == ControllerState("idle", "off"))
    assert not bench.rf_on
    assert (len(received["error"]), received["recorded"], received["progress"][-1]) == (
        1,
        [(recording,)],
        (5, 5),
    )


def test_stop_cancels_queued_measurements(session, tmp_path):
    controller, _, received = session
    controller.warm_up(3600)
    controller.record(tmp_path / "run.h5", None)
    changed = controller.configure(average=2)
    wait_until(lambda: controller.state.activity == "warming up")
    controller.stop()
    changed.result(30)
    assert not received["error"] and not list(tmp_path.iterdir())


def test_rotation_scan_waits_for_confirmation(session, tmp_path):
    controller, bench, received = session
    calibration = controller.camera.calibration
    controller.connect(
        build_config(bench, turntable={"model": "manual", "address": ""}), calibration=calibration
    )
    recording = controller.record(tmp_path / "run.h5", views=4)
    for prompt_count, is_confirmed in enumerate((True, True, False), 1):
        wait_until(lambda prompt_count=prompt_count: len(received["ask"]) == prompt_count)
        controller.confirm_rotation(is_confirmed)
    assert (recording.result(30).frames, recording.result().status) == (2, "aborted")


def test_close_during_run_closes_file(session, tmp_path):
    controller, _, received = session
    controller.record(tmp_path / "run.h5", 10_000)
    wait_until(lambda: received["frame"])
    controller.pause()
    wait_until(lambda: controller.state == ControllerState("paused", "off"))
    controller.close()
    with load_run(tmp_path / "run.h5") as run:
        assert (run.status, len(run)) == ("aborted", len(received["frame"]))
    assert controller.state == ControllerState("disconnected", "off")


def test_failed_connection_reports_one_error(session, tmp_path):
    controller, bench, received = session
    controller.connect(tmp_path / "absent.toml")
    controller.start()
    wait_until(lambda: received["error"] and controller.state.activity == "disconnected")
    controller.connect(build_config(bench)).result(30)
    assert len(received["error"]) == 1 and controller.camera.calibration is None


def test_busy_worker_skips_to_newest_frame():
    results, release = [], threading.Event()
    frames = [Frame(compute_point_source_field(SMALL_GEOMETRY) * count, SMALL_GEOMETRY) for count in range(5)]

    def on_image(frame, image):
        results.append((frame, image))
        release.wait(30)

    worker = ReconstructionWorker(on_image, pytest.fail)
    worker.set_options(method="backprop")
    worker.submit(frames[0])
    wait_until(lambda: results)
    for frame in frames[1:]:
        worker.submit(frame)
    worker.set_reference(frames[1])
    worker.set_options(depth_m=0.01)
    release.set()
    wait_until(lambda: len(results) == 2)
    worker.close()
    assert [frame for frame, _ in results] == [frames[0], frames[4]]
    expected = reconstruct(frames[1].scattered, SMALL_GEOMETRY, method="backprop", depth_m=0.01).currents
    assert np.array_equal(worker.reference[1].currents, expected)
    assert np.allclose(results[1][1].currents, 4 * expected)


def test_failing_user_method_is_reported_once_and_acquisition_continues(session, tmp_path):
    controller, _, received = session
    source = "def estimate_maps(scattered, geometry):\n    return scattered.real, 1 / 0\n"
    (tmp_path / "method.py").write_text(source)
    controller.reconstruction_worker.set_options(method=f"{tmp_path / 'method.py'}:estimate_maps")
    recording = controller.record(tmp_path / "run.h5", None)
    wait_until(lambda: len(received["image"]) > 3)
    controller.stop()
    ((error,),), (_, image) = received["error"], received["image"][-1]
    assert (
        'method.py", line 2' in str(error) and "1 / 0" in str(error) and "ZeroDivisionError" in image.reason
    )
    assert image.currents.shape == (32, 32) and recording.result(30).status == "finished"


def test_live_view_is_suspended_while_user_interface_is_frozen(session, monkeypatch):
    controller, bench, received = session
    monkeypatch.setattr("camera_ctrl.live.controller.STALL_TIMEOUT_S", 0.3)
    controller.start()
    wait_until(lambda: received["frame"])
    controller.report_responsive()
    wait_until(lambda: controller.state == ControllerState("live", "off"))
    assert not bench.rf_on
    count = len(received["frame"])
    wait_until(lambda: controller.report_responsive() or len(received["frame"]) > count + 1)


def test_error_of_replaced_options_is_dropped(monkeypatch):
    errors, images = [], []
    worker = ReconstructionWorker(lambda _, image: images.append(image), errors.append)

    def fail_after_replacement(scattered, geometry, method, **options):
        if method == "backprop":
            return reconstruct(scattered, geometry, method=method, **options)
        if method == "old":
            worker.set_options(method="new")
        raise InputError(f"{method} failed")

    monkeypatch.setattr("recon.reconstruct", fail_after_replacement)
    worker.set_options(method="old")
    worker.submit(Frame(compute_point_source_field(SMALL_GEOMETRY), SMALL_GEOMETRY))
    wait_until(lambda: errors)
    worker.close()
    assert [str(error) for error in errors] == ["new failed"]
