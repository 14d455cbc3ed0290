import numpy as np
import pytest
import scipy.io
from PyQt6.QtCore import Qt

from camera_ctrl import tomography
from drivers import sleep_interruptibly


@pytest.fixture
def page(driver):
    driver.window.show_page("Tomography")
    return driver.window.tomography


def test_simulate_invert_stop_save_and_reopen(driver, page, tmp_path):
    driver.click("Simulate", page.status_card)
    driver.wait_until(lambda: page.data)
    assert driver.window.header.simulated.isVisible()
    assert page.view.views["true_permittivity"].plot.get_value(0, -35) == pytest.approx(40)

    driver.select_item(page.inversion.method, "qp-bim")
    page.inversion.pixels.setValue(24)
    page.inversion.iterations.setValue(100)
    driver.click("Invert")
    driver.wait_until(lambda: page.tomogram and len(page.tomogram.residuals) >= 2)
    driver.click("Stop")
    driver.wait_until(lambda: not page.job.title)
    tomogram = page.tomogram
    assert tomogram.stopped
    np.testing.assert_allclose(page.view.residual.curve.yData, 100 * np.array(tomogram.residuals))
    np.testing.assert_array_equal(page.view.views["permittivity"].plot.values, tomogram.permittivity)

    driver.click("Data…")
    driver.enter_file_name(tmp_path / "maps.mat")
    driver.wait_for_message("maps.mat")
    assert any(
        np.array_equal(array, tomogram.conductivity)
        for array in scipy.io.loadmat(tmp_path / "maps.mat").values()
    )
    driver.click("Save…")
    driver.enter_file_name(tmp_path / "tomogram.h5")
    driver.wait_for_message("Saved")
    assert tomography.load_tomogram(tmp_path / "tomogram.h5").residuals == pytest.approx(tomogram.residuals)

    driver.window.open_file(tmp_path / "tomogram.h5")
    driver.wait_until(lambda: page.status_card.heading.text() == "tomogram.h5" and page.isVisible())
    np.testing.assert_allclose(page.view.views["permittivity"].plot.values, tomogram.permittivity, rtol=1e-6)


def test_measured_scan_is_not_marked_simulated(driver, page, test_data):
    driver.click("Open…")
    driver.enter_file_name(test_data / "fresnel" / "dielTM_dec8f.txt")
    driver.wait_until(lambda: page.data)
    assert page.status_card.text.text() == "36 sources, 8 frequencies"
    assert not driver.window.header.simulated.isVisible()


def test_invalid_scan_error_names_file(driver, page, tmp_path):
    (tmp_path / "letter.txt").write_text("Dear all,\n")
    page.open_file(tmp_path / "letter.txt")
    assert "letter.txt" in driver.wait_for_error()
    assert page.status_card.heading.text() == "Ring tomography"


def test_ring_is_connected_calibrated_stopped_scanned_and_saved(driver, page, tmp_path, monkeypatch):
    antennas_mm = [[100, 0], [0, 100], [-100, 0], [0, -100], [70, 70]]
    (tmp_path / "ring.toml").write_text(
        f"permittivity = 10\nconductivity = 0\nantennas_mm = {antennas_mm}\nfrequencies_ghz = [0.4, 0.6]\n"
    )
    (tmp_path / "scanner.toml").write_text('[ring]\nfile = "ring.toml"\n')
    driver.click("Measure")
    driver.select_item(page.measurement.source, "From a file…")
    driver.enter_file_name(tmp_path / "scanner.toml")
    driver.click("Connect")
    driver.click("Calibrate…")
    scanner, old_calibration = page.adapter.scanner, page.adapter.scanner.calibration
    driver.click("The tank is empty: calibrate")
    driver.wait_until(lambda: scanner.calibration is not old_calibration)

    analyser = scanner._scanner.instruments.drivers["analyser"]
    monkeypatch.setattr(analyser, "measure_sweep", lambda: sleep_interruptibly(60))
    driver.click("Scan")
    driver.wait_until(lambda: driver.window.header.rf.text() == "RF ON")
    driver.press(Qt.Key.Key_F12)
    driver.wait_until(lambda: not page.adapter.job.title)
    assert (driver.window.header.rf.text(), scanner.bench.rf_on, page.data) == ("RF off", False, None)

    monkeypatch.delattr(analyser, "measure_sweep")
    driver.click("Scan")
    driver.wait_for_message("Saved the scan")
    (path,) = (tmp_path / "runs").glob("ring-scan-*.h5")
    measured = tomography.read_scan(path).scan.scattered
    expected = tomography.simulate_scan("circular", ring=tmp_path / "ring.toml", noise=0).scan.scattered
    assert np.nanmax(np.abs(measured - expected)) < 0.05 * np.nanmax(np.abs(expected))
    assert driver.window.header.simulated.isVisible()
