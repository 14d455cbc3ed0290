"""The manual's workflow, from start-up to export, in one window."""

import numpy as np
import pytest
import scipy.io
from PyQt6.QtCore import Qt

import simulator
from camera_ctrl import load_calibration, load_run, open_file
from recon import reconstruct


def find_peak_mm(plot):
    row, column = np.unravel_index(np.argmax(plot.values), plot.values.shape)
    return plot.horizontal.centres[column], plot.vertical.centres[row]


def check_start_up(driver):
    window, settings = driver.window, driver.window.live.settings
    window.start_session(phantom="tumour")
    driver.wait_for_frame()
    assert window.header.simulated.isVisible()
    assert window.header.rf.text() == "RF ON"
    driver.wait_until(lambda: "frames/s" in window.status_bar.rate.text())

    driver.click("Settings")
    assert settings.trigger.text() == "sweep"
    assert 82 <= int(settings.frame_time.text().split()[0]) < 100
    driver.type_text(settings.fields["stride"], "2")
    assert 20 <= int(settings.frame_time.text().split()[0]) < 30
    driver.wait_for_frame(lambda frame: frame.scattered.shape == (32, 32))
    driver.type_text(settings.fields["stride"], "1")

    driver.press(Qt.Key.Key_F12)
    driver.wait_for_activity("idle")
    assert window.header.rf.text() == "RF off"
    assert not window.adapter.controller.camera.bench.rf_on


def warm_up_and_calibrate(driver, directory):
    window, page = driver.window, driver.window.calibration
    window.show_page("Calibration")
    driver.click("Warm up")
    driver.wait_until(
        lambda: "warm-up" in page.drift.phase.title.text() and page.drift.history.columns.shape[1] > 2
    )
    driver.click("Stop")

    old = window.adapter.calibration
    driver.click("Calibrate…")
    driver.click("The tank is empty: calibrate")
    driver.wait_until(lambda: window.adapter.calibration is not old and window.adapter.is_ready)
    dead = window.adapter.controller.camera.bench.dead_elements()
    np.testing.assert_array_equal(page.maps.views[2].plot.values, dead)
    assert window.status_bar.calibration.text().startswith("Calibrated")

    driver.click("Save…")
    driver.enter_file_name(directory / "morning")
    driver.wait_for_message("Saved")
    assert load_calibration(directory / "morning.h5").time == window.adapter.calibration.time


def inspect_images(driver):
    page, view = driver.window.live, driver.window.live.display.view
    driver.window.show_page("Live")
    driver.select_item(page.display.image_panel.method, "backprop")
    driver.click("Currents")
    driver.click("Start")
    driver.wait_for_frame(lambda frame: frame.scattered.shape == (64, 64))
    assert find_peak_mm(view.get_view("currents").plot) == pytest.approx((25, 15), abs=6)

    driver.click("Stop")
    driver.wait_for_activity("idle")
    page.display.image_panel.focus.setValue(-10)

    def is_refocused():
        expected = reconstruct(view.scene.scattered, view.scene.geometry, method="backprop", depth_m=-0.01)
        return np.allclose(view.get_view("currents").plot.values, np.abs(expected.currents))

    driver.wait_until(is_refocused)
    page.display.image_panel.focus.setValue(0)
    driver.click("Start")

    driver.click("Profile")
    driver.click("Region")
    view.profile.set_ends((-100, 15), (100, 15))
    driver.wait_until(
        lambda: view.region.history.columns.shape[1] > 2 and view.profile.curve.xData is not None
    )
    driver.wait_until(lambda: abs(view.profile.curve.xData[np.argmax(view.profile.curve.yData)] - 125) < 8)
    driver.click("Profile")
    driver.click("Region")

    driver.click("Truth")
    driver.wait_until(lambda: view.get_view("true_permittivity").plot)
    assert view.get_view("true_permittivity").plot.get_value(25, 15) < 70
    driver.click("Currents")


def compare_frames(driver):
    page, view = driver.window.live, driver.window.live.display.view
    driver.click("Compare")
    driver.click("This frame")
    page.phantom.offset["x"].setValue(-40)

    def get_change(x_mm):
        return view.get_view("currents").plot.get_value(x_mm, 15)

    driver.wait_until(
        lambda: view.scene.reference and min(get_change(25), get_change(-15)) > 3 * get_change(-70)
    )
    driver.wait_until(lambda: page.phantom.pose.offset_m[0] == -0.04)
    low, high = view.get_view("amplitude").canvas.limits
    assert low == -high
    assert "reference" in view.note.text()
    driver.click("Clear")


def record_runs(driver, directory):
    recorder = driver.window.live.recorder
    recorder.sample.setText("tumour 1")
    recorder.operator.setText("Operator")
    recorder.notes.setPlainText("Moved 40 mm.")
    driver.record("Single shot")
    driver.wait_for_message("Recorded 1 frame in")
    driver.record("Turntable scan", views=2, settle=0)
    driver.wait_for_message("Recorded 2 frames")
    driver.record("Time series", frames=1000, interval=0.2)
    driver.wait_until(lambda: driver.window.live.status_card.count.text().startswith(tuple("3456789")))
    assert "left" in driver.window.live.status_card.count.text()
    driver.click("Pause")
    driver.wait_for_activity("paused")
    assert driver.window.header.rf.text() == "RF off"
    driver.click("Resume")
    driver.wait_for_activity("recording")
    driver.click("Abort")
    driver.wait_for_message("Aborted")

    shot, scan, series = sorted((directory / "runs").glob("tumour-1-*.h5"))
    with load_run(shot) as run:
        assert (run.header.sample, run.header.operator, run.header.notes) == (
            "tumour 1",
            "Operator",
            "Moved 40 mm.",
        )
    with load_run(scan) as run:
        assert run.angle_deg.tolist() == [0, 180]
    with load_run(series) as run:
        assert run.status == "aborted"
        assert np.diff(run.time).min() > 0.05
    return series


def review_run(driver, series, directory):
    driver.window.show_page("Review")
    page = driver.window.review
    display, raw = page.view.display, series.read_bytes()
    driver.wait_until(lambda: display.frame and page.status_card.heading.text() == series.name)
    page.view.timeline.position.setValue(2)
    with load_run(series) as run:
        third, geometry = run.scattered[2], run.geometry
    driver.wait_until(lambda: np.array_equal(display.frame.scattered, third))

    driver.click("Truth")
    driver.wait_until(lambda: display.view.get_view("true_permittivity").plot)
    moved = simulator.load_phantom("tumour").moved((-0.04, 0, 0))
    np.testing.assert_allclose(display.view.scene.truth[0], simulator.section(moved, geometry)[0], atol=0.2)
    driver.click("Currents")

    driver.select_item(page.reprocess.calibration, "From a file…")
    driver.enter_file_name(directory / "morning.h5")
    driver.wait_until(lambda: page.playback.contents.recalibration)
    driver.select_item(display.image_panel.method, "backprop")
    driver.click("Reprocess into a new file…")
    driver.enter_file_name(directory / "images.h5")
    driver.wait_until(lambda: page.playback.contents.kind == "images" and display.view.scene)
    with open_file(directory / "images.h5") as images:
        np.testing.assert_array_equal(display.view.scene.image.currents, images.image(0).currents)
    assert series.read_bytes() == raw
    driver.wait_for_message("Wrote")


def export_results(driver, directory):
    driver.click("Export figure…")
    driver.click("Save as…")
    driver.enter_file_name(directory / "figure.svg")
    driver.wait_for_message("figure.svg")
    figure = (directory / "figure.svg").read_text(encoding="utf-8")
    assert all(text in figure for text in ("x (mm)", "Currents", "Spectrum", "SIMULATED"))

    driver.click("Export data…")
    driver.click("Save as…")
    driver.enter_file_name(directory / "images.mat")
    driver.wait_for_message("images.mat")
    assert np.iscomplexobj(scipy.io.loadmat(directory / "images.mat")["currents"])

    driver.click("Details…")
    driver.click("Copy")
    assert "2.45 GHz" in driver.read_clipboard()


def test_manual_workflow(driver, tmp_path):
    check_start_up(driver)
    warm_up_and_calibrate(driver, tmp_path)
    inspect_images(driver)
    compare_frames(driver)
    review_run(driver, record_runs(driver, tmp_path), tmp_path)
    export_results(driver, tmp_path)
    assert (driver.window.width(), driver.window.height()) == (1366, 768)
