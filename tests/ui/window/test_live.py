import socket
import time

import numpy as np
import pytest
from PyQt6.QtCore import Qt

import simulator
from camera_ctrl import Config, RfStateUnknown, load_config, load_run
from tests.ui.window.window_driver import SMALL_RETINA, TIMEOUT_MS
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.widgets.method_choice import MethodChoice


def test_hardware_needs_explicit_connect_and_calibrate(driver, hardware):
    bench, path = hardware
    scans, window = bench.truth().scan_count, driver.window
    window.start_session(config=(path, load_config(path)))
    driver.qtbot.wait(200)
    assert window.adapter.state.activity == "disconnected"
    assert not window.live.sidebar.sections["Phantom"].isVisible()

    driver.click("Connect", window.live.status_card)
    driver.wait_until(lambda: window.live.status_card.heading.text() == "Calibrate first")
    assert window.status_bar.calibration.text() == "Not calibrated"
    driver.click("Calibrate…")
    driver.click("Cancel")
    assert (bench.truth().scan_count, bench.rf_on) == (scans, False)


def test_rf_is_off_during_calibration_prompt_and_afterwards(driver, hardware):
    bench, path = hardware
    driver.start_live_view(path)
    driver.window.show_page("Calibration")
    old = driver.window.adapter.calibration
    driver.click("Calibrate…")
    driver.wait_for_activity("idle")
    assert not bench.rf_on
    driver.click("The tank is empty: calibrate")
    driver.wait_until(lambda: driver.window.adapter.calibration is not old and driver.window.adapter.is_ready)
    assert (driver.window.adapter.state.activity, bench.rf_on) == ("idle", False)


def test_rf_off_shortcut_works_in_modal_dialog(driver, hardware):
    bench, path = hardware
    driver.start_live_view(path)
    driver.record("Time series", frames=0, interval=0)
    driver.wait_for_activity("recording")
    driver.window.live.export_data()
    driver.press(Qt.Key.Key_F12)
    driver.press(Qt.Key.Key_F12)
    driver.wait_for_activity("idle")
    assert not bench.rf_on
    driver.dialog.reject()
    driver.window.banner.dismiss()
    driver.record("Time series", frames=3)
    driver.wait_for_message("Recorded 3 frames")


def test_stop_cancels_pending_recording(driver, hardware, tmp_path):
    driver.start_live_view(hardware[1])
    driver.record("Single shot")
    driver.window.adapter.stop()
    driver.wait_until(lambda: (tmp_path / "runs").exists() and driver.window.adapter.state.activity == "idle")
    driver.qtbot.wait(200)
    assert not list((tmp_path / "runs").iterdir())


def test_recorded_frames_equal_displayed_frames(driver, hardware, tmp_path):
    driver.start_live_view(hardware[1])
    driver.click("Stop")
    driver.wait_for_activity("idle")
    shown = []
    driver.window.live.display.drawn.connect(shown.append)
    driver.record("Time series", frames=30, interval=0)
    driver.wait_for_message("Recorded 30 frames")
    with load_run(driver.window.adapter.run_path.rename(tmp_path / "moved.h5")) as run:
        recorded = {frame.time: frame.scattered for frame in run}
    assert len(recorded) == 30
    driver.wait_until(lambda: shown and shown[-1].time == max(recorded))
    for frame in shown:
        if frame.time >= min(recorded):
            np.testing.assert_array_equal(recorded[frame.time], frame.scattered)


def test_stale_frame_shows_age_and_reconnect_works(driver, hardware):
    driver.start_live_view(hardware[1])
    driver.click("Stop")
    driver.wait_until(lambda: driver.window.status_bar.rate.text().startswith("Last frame"))
    driver.click("Bench")
    driver.click("Disconnect")
    driver.wait_for_activity("disconnected")
    assert driver.window.live.display.view.views[0].plot is None
    driver.start_live_view(hardware[1])


def test_status_bar_counts_discarded_scans(driver, hardware):
    bench, path = hardware
    driver.start_live_view(path)
    bench.inject("lost-trigger")
    driver.wait_until(lambda: "discarded: 1" in driver.window.status_bar.fault.text())


def test_manual_turntable_prompts_for_each_rotation(driver, hardware):
    path = hardware[1]
    path.write_text(load_config(path).merged({"turntable": {"model": "manual", "address": ""}}).to_toml())
    driver.start_live_view(path)
    driver.record("Turntable scan", views=3, settle=0)
    driver.wait_until(lambda: driver.dialog and " 0°" in driver.dialog.text.text())
    driver.click("Continue")
    driver.wait_until(lambda: driver.dialog and "120°" in driver.dialog.text.text())
    assert not hardware[0].rf_on
    driver.click("Continue")
    driver.wait_until(lambda: driver.dialog and "240°" in driver.dialog.text.text())
    driver.click("Cancel")
    driver.wait_for_message("Aborted. Kept 2 frames")


def test_unreachable_instrument_does_not_fall_back_to_simulation(driver, hardware):
    with socket.socket() as unresponsive:
        unresponsive.bind(("127.0.0.1", 0))
        address = f"TCPIP::127.0.0.1::{unresponsive.getsockname()[1]}::SOCKET"
        config = load_config(hardware[1]).merged({"analyser": {"address": address}})
        driver.window.start_session(config=(hardware[1], config))
        driver.click("Connect", driver.window.live.status_card)
        assert address in driver.wait_for_error()
    driver.wait_for_activity("disconnected")
    assert not driver.window.header.simulated.isVisible()


def test_invalid_configuration_keeps_previous_one(driver, tmp_path):
    (tmp_path / "bad.toml").write_text("[measurement]\npowr_dbm = 0\n")
    source = driver.window.live.bench.source
    driver.select_item(source, "From a file…")
    driver.enter_file_name(tmp_path / "bad.toml")
    assert "did you mean power_dbm" in driver.wait_for_error()
    assert source.currentText() == "Virtual bench"


def test_stride_change_clears_reference_and_live_view_continues(driver, hardware):
    driver.start_live_view(hardware[1])
    driver.window.live.display.compare_panel.current_frame.click()
    driver.type_text(driver.window.live.settings.fields["stride"], "2")
    assert "reference cannot be subtracted" in driver.wait_for_error()
    driver.wait_for_frame(lambda frame: frame.scattered.shape == (8, 8))


def test_power_field_enforces_maximum(driver):
    field = driver.window.live.settings.fields["power_dbm"]
    driver.type_text(field, "-7")
    assert driver.window.adapter.config.measurement.power_dbm == -7
    driver.type_text(field, "20")
    assert driver.window.adapter.config.measurement.power_dbm <= Config().safety.max_power_dbm


def test_preferences_persist_except_hardware_and_force(create_driver, hardware, monkeypatch):
    monkeypatch.setattr(CameraAdapter, "open", lambda _: None)  # no bench is needed to see the controls
    first = create_driver()
    first.window.start_session()
    live = first.window.live
    first.click("Field")
    first.click("Settings")
    first.type_text(live.settings.fields["average"], "8")
    first.select_item(live.phantom.phantom, "fat-ball")
    first.type_text(live.recorder.operator, "Operator")
    live.display.image_panel.force.setChecked(True)
    live.bench.select_config(str(hardware[1]), load_config(hardware[1]))
    first.window.close()

    window = create_driver().window
    window.start_session()
    assert window.live.display.view.shown[:2] == ["amplitude", "phase"]
    assert window.live.settings.isVisible()
    assert (window.adapter.config.measurement.average, window.adapter.phantom) == (8, "fat-ball")
    assert window.live.recorder.operator.text() == "Operator"
    assert window.adapter.is_virtual
    assert window.live.bench.source.findText("camera.toml") > 0
    assert not window.live.display.image_panel.force.isChecked()


@pytest.mark.parametrize("corrupt_value", ["nonsense", "-1e999", ["a", "b"]])
def test_corrupt_preferences_give_defaults(create_driver, preferences, corrupt_value):
    for key in (
        "live/pictures",
        "live/rows",
        "live/method",
        "bench/stride",
        "bench/phantom",
        "window/geometry",
    ):
        preferences.setValue(key, corrupt_value)
    window = create_driver().window
    window.live.bench.select_config("", None)
    assert (window.adapter.config, window.adapter.phantom) == (Config(), "demo")
    assert window.live.display.view.shown[0] == "permittivity"


def test_unknown_rf_warning_persists_until_dismissed(driver):
    banner = driver.window.banner
    banner.show_error(RfStateUnknown("RF may be on."))
    banner.show_message("Recorded 3 frames.")
    assert banner.error == "RF may be on.\nRecorded 3 frames."
    banner.clear_message()
    assert banner.error == "RF may be on."
    banner.dismiss()
    assert not banner.isVisible()


def test_failing_custom_method_shows_its_line_and_runs_after_repair(driver, hardware, tmp_path):
    source = tmp_path / "my_method.py"
    source.write_text("def estimate_maps(scattered, geometry):\n    return 1 / 0\n")
    driver.start_live_view(hardware[1])
    panel, view = driver.window.live.display.image_panel, driver.window.live.display.view
    driver.select_item(panel.method, "Custom function…")
    driver.click("File…")
    driver.enter_file_name(source)
    driver.click("Use the function")
    error = driver.wait_for_error()
    assert all(text in error for text in ("line 2", "return 1 / 0", "ZeroDivisionError"))
    driver.wait_for_frame()

    source.write_text("def estimate_maps(scattered, geometry):\n    return [0 * scattered.real + 7] * 2\n")
    driver.select_item(panel.method, "my_method.py:estimate_maps")
    driver.wait_until(lambda: panel.used.text() == "my_method.py:estimate_maps")
    assert view.get_view("permittivity").plot.get_value(0, 0) == 7
    assert MethodChoice(driver.window.preferences, "live/method", "planar").key == "auto"


def test_invalid_phantoms_are_rejected_and_edits_reach_the_bench(driver, tmp_path):
    phantom = tmp_path / "ball.toml"
    phantom.write_text('[[sphere]]\nradius_mm = 16\nmaterial = "fat"\n')
    driver.window.start_session(
        config=(tmp_path / "small.toml", Config().merged(SMALL_RETINA)), phantom=str(phantom)
    )
    driver.wait_for_frame()
    (tmp_path / "huge.toml").write_text('[[sphere]]\nradius_mm = 900\nmaterial = "fat"\n')
    driver.select_item(driver.window.live.phantom.phantom, "From a file…")
    driver.enter_file_name(tmp_path / "huge.toml")
    assert "huge.toml" in driver.wait_for_error()
    assert driver.window.live.phantom.phantom.currentText() == "ball.toml"
    driver.wait_for_frame()

    driver.click("Edit…")
    driver.click("Add a tumour")
    driver.dialog.tissues["fat"][0].setValue(12)
    driver.dialog.tumours[0][0].setValue(30)
    driver.click("Apply")
    assert "outside the phantom" in driver.wait_for_error()

    driver.click("Edit…")
    driver.wait_until(lambda: driver.dialog)
    driver.dialog.tissues["fat"][0].setValue(12)
    driver.dialog.chest_wall.setValue(10)
    driver.click("Apply")
    driver.wait_until(lambda: driver.window.live.phantom.edit.text() == "Edited…")
    tissues = simulator.get_tissues(driver.window.adapter.controller.camera.bench.phantom)
    assert (tissues["fat"].permittivity, "muscle" in tissues) == (12, True)
    driver.click("Truth")
    view = driver.window.live.display.view.get_view("true_permittivity")
    driver.wait_until(lambda: view.plot and view.plot.get_value(1, 1) == 12)
    driver.click("Save…")
    driver.enter_file_name(tmp_path / "edited")
    driver.wait_for_message("edited.npz")
    assert simulator.get_tissues(simulator.load_phantom(tmp_path / "edited.npz")) == tissues


def test_blocked_gui_thread_turns_rf_off_until_it_resumes(driver, hardware):
    bench, path = hardware
    driver.start_live_view(path)
    driver.qtbot.wait(300)  # one heartbeat
    deadline = time.monotonic() + TIMEOUT_MS / 1e3
    while driver.window.adapter.controller.state.rf != "off":
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not bench.rf_on
    driver.wait_until(lambda: bench.rf_on)


def test_liquid_choice_configures_virtual_bench(driver, monkeypatch):
    monkeypatch.setattr(CameraAdapter, "open", lambda _: None)
    driver.select_item(driver.window.live.bench.liquid, "40 % Triton X-100")
    driver.wait_until(lambda: driver.window.adapter.config.water.liquid == "triton-40")
