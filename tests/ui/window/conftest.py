import gc
import os

import pytest

from camera_ctrl import Config
from camera_ctrl.simulation.bench import start_bench
from tests.ui.window.window_driver import SMALL_RETINA, WindowDriver
from ui.window.main_window import MainWindow
from ui.window.preferences import Preferences
from ui.window.theme import apply_theme

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture
def preferences(qapp, tmp_path):
    apply_theme(qapp)
    preferences = Preferences(tmp_path / "window.ini")
    preferences.directory = tmp_path
    preferences.measurement_directory = tmp_path / "runs"
    return preferences


@pytest.fixture
def create_driver(qtbot, preferences):
    """Return a function that opens a small window. A test's windows share their preferences."""
    windows = []

    def open_window():
        window = MainWindow(preferences)
        windows.append(window)
        window.resize(1366, 768)
        window.show()
        window.activateWindow()
        return WindowDriver(qtbot, window)

    yield open_window
    for window in windows:
        window.close()
        window.close_instruments()
        window.deleteLater()
    windows.clear()
    qtbot.wait(1)
    gc.collect()  # Qt objects must not be collected on a later test's worker thread


@pytest.fixture
def driver(create_driver):
    return create_driver()


@pytest.fixture(scope="module")
def _served_bench():
    bench, config = start_bench(Config().merged(SMALL_RETINA))
    with bench:
        yield bench, config


@pytest.fixture
def hardware(_served_bench, tmp_path):
    """Return a virtual bench and the configuration file through which the window addresses it as hardware."""
    bench, config = _served_bench
    path = tmp_path / "camera.toml"
    path.write_text(config.to_toml(), encoding="utf-8")
    return bench, path
