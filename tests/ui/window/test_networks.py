"""The window with the bundled weights."""

import numpy as np

from camera_ctrl import Frame, RunHeader, RunWriter, open_file
from recon import Geometry
from simulator import load_phantom, scattered_field

CAMERA = Geometry()


def test_network_image_rejection_forcing_and_score(driver, tmp_path):
    noise = np.random.default_rng(0).normal(size=(*CAMERA.shape, 2)).astype(np.float32).view(np.complex64)
    with RunWriter(tmp_path / "run.h5", RunHeader(CAMERA, simulated=True, phantom="fat-ball")) as writer:
        writer.append(Frame(scattered_field(load_phantom("fat-ball"), CAMERA), CAMERA))
        writer.append(Frame(noise[..., 0], CAMERA))
    driver.window.open_file(tmp_path / "run.h5")
    page = driver.window.review
    view, panel = page.view.display.view, page.view.display.image_panel

    driver.wait_until(lambda: view.scene and "loading" not in (view.scene.image.reason or ""))
    assert panel.used.text() == "field-unet"
    permittivity = view.get_view("permittivity").plot
    assert permittivity.get_value(-20, -12) < 30 < 65 < permittivity.get_value(60, 60)
    driver.click("Uncertainty")
    assert view.get_view("permittivity_uncertainty").plot.get_value(-20, -12) > 0
    driver.click("Tissue")
    driver.select_item(panel.method, "spectral-unet")
    driver.wait_until(lambda: panel.used.text() == "spectral-unet")
    driver.select_item(panel.method, "auto")

    page.view.timeline.position.setValue(1)
    driver.wait_until(view.reason.isVisible)
    assert view.views[0].plot.title == "Currents"
    panel.force.setChecked(True)
    driver.wait_until(view.views[0].warning.isVisible)
    assert view.views[0].plot.title.startswith("Relative permittivity")

    driver.click("Score")
    driver.click("Score against the phantom")
    driver.wait_until(lambda: "1 of 2 frames rejected" in page.score.result.text())

    driver.click("Reprocess into a new file…")
    driver.enter_file_name(tmp_path / "images.h5")
    assert "FORCED" in driver.wait_for_message("images.h5")
    with open_file(tmp_path / "images.h5") as images:
        assert images.read_column("forced").tolist() == [0, 1]
    driver.wait_until(lambda: page.playback.contents.kind == "images" and view.scene)
    page.view.timeline.position.setValue(1)
    driver.wait_until(view.views[0].warning.isVisible)
