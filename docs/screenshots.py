"""Capture the manual's screenshots by driving the window on the virtual bench.

    xvfb-run -s "-screen 0 1920x1080x24" python docs/screenshots.py [NAME ...]

With no names, all screenshots are captured, which takes a few minutes.
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import QEventLoop, QTimer

from camera_ctrl import reconstruct_file
from recon.runtime import configure_process
from ui.window.application import start_application
from ui.window.main_window import MainWindow
from ui.window.preferences import Preferences
from ui.window.widgets.sidebar import Sidebar

IMAGES = Path(__file__).resolve().with_name("images")
TIMEOUT_S = 600


def run_event_loop(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1e3), loop.quit)
    loop.exec()


def wait_until(window: MainWindow, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while window.banner.error or not condition():
        if window.banner.error or time.monotonic() > deadline:
            raise SystemExit(window.banner.error or "timed out waiting for the window")
        run_event_loop(0.05)


def expand_only(sidebar: Sidebar, *titles: str) -> None:
    for title, section in sidebar.sections.items():
        section.title.setChecked(title in titles)


def start_live_view(window: MainWindow) -> None:
    window.start_session()
    display = window.live.display
    wait_until(window, lambda: display.frame and "loading" not in (display.view.scene.image.reason or ""))
    run_event_loop(3)


def start_recording(window: MainWindow, kind: str) -> None:
    recorder = window.live.recorder
    recorder.set_directory(Path("runs"))
    recorder.kind.choose(kind)
    recorder.sample.setText("demo breast")
    recorder.notes.setPlainText("Fresh water, after warm-up.")
    window.live.start_recording()
    wait_until(window, lambda: window.adapter.state.activity == "recording")


def show_live(window: MainWindow) -> None:
    start_live_view(window)


def show_calibration(window: MainWindow) -> None:
    start_live_view(window)
    window.show_page("Calibration")
    window.calibration.warm_up()
    for step in range(40):
        run_event_loop(0.75)
        window.adapter.controller.camera.bench.warm(0.03 * 0.9**step)


def show_look(window: MainWindow) -> None:
    start_live_view(window)
    view = window.live.display.view
    expand_only(window.live.sidebar, "Phantom", "Image")
    for button in (view.layouts["Truth"], view.show_profile, view.show_region):
        button.click()
    view.profile.set_ends((-95, 20), (95, 20))
    run_event_loop(8)


def show_uncertainty(window: MainWindow) -> None:
    start_live_view(window)
    expand_only(window.live.sidebar, "Settings", "Image")
    window.live.display.view.layouts["Uncertainty"].click()


def show_compare(window: MainWindow) -> None:
    start_live_view(window)
    page = window.live
    expand_only(page.sidebar, "Phantom", "Compare")
    page.display.compare_panel.current_frame.click()
    page.phantom.offset["x"].setValue(4)
    wait_until(window, lambda: page.phantom.pose.offset_m[0])
    run_event_loop(2)


def show_review(window: MainWindow) -> None:
    start_live_view(window)
    start_recording(window, "series")
    wait_until(window, lambda: window.adapter.is_ready)
    window.show_page("Review")
    wait_until(window, lambda: window.review.view.display.frame)
    window.review.view.timeline.position.setValue(62)
    run_event_loop(1)


def show_volume(window: MainWindow) -> None:
    start_live_view(window)
    window.live.recorder.settle.setValue(0)
    start_recording(window, "turntable")
    wait_until(window, lambda: window.adapter.is_ready)
    window.adapter.stop()
    window.open_file(reconstruct_file(window.adapter.run_path, "volume.h5", volume=True).path)
    wait_until(window, window.review.view.volume.isVisible)
    window.review.view.volume.position["z"].setValue(15)


def show_tomography(window: MainWindow) -> None:
    window.show_page("Tomography")
    page = window.tomography
    page.simulation.phantom.select("breast")
    page.simulate()
    wait_until(window, lambda: page.data)
    page.invert()
    wait_until(window, lambda: not page.job.title)


def get_name(scene: Callable[[MainWindow], None]) -> str:
    return scene.__name__.removeprefix("show_")


def capture_screenshot(scene: Callable[[MainWindow], None]) -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        window = MainWindow(Preferences(Path(directory) / "window.ini"))
        try:
            window.setGeometry(0, 0, 1366, 768)
            window.show()
            scene(window)
            window.banner.dismiss()
            run_event_loop(0.6)
            screenshot = window.grab()
        finally:
            window.close()
            window.close_instruments()
    path = IMAGES / f"{get_name(scene)}.png"
    screenshot.save(str(path), quality=0)  # for PNG: the smallest file, at no loss
    print(f"{path.name}: {path.stat().st_size / 1e3:.0f} kB")


def main() -> None:
    configure_process()
    _application = start_application()
    IMAGES.mkdir(exist_ok=True)
    scenes = {
        get_name(s): s
        for s in (
            show_live,
            show_calibration,
            show_look,
            show_uncertainty,
            show_compare,
            show_review,
            show_volume,
            show_tomography,
        )
    }
    for name in sys.argv[1:] or scenes:
        capture_screenshot(scenes[name])


if __name__ == "__main__":
    main()
