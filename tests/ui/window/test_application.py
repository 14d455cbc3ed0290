"""The application in a subprocess."""

import os
import signal
import subprocess
import sys

import pytest

from camera_ctrl import InputError, load_run
from ui.window import run_window

# Starts a long recording, raises in a slot, and prints the banner at the first image.
PROGRAM = """
import sys
from pathlib import Path
from ui.window import application, run_window
from ui.window.main_window import MainWindow
from ui.window.preferences import Preferences

config, directory, ending = sys.argv[1], Path(sys.argv[2]), sys.argv[3]

class Window(MainWindow):
    def start_session(self, *arguments):
        super().start_session(*arguments)
        self.adapter.connected.connect(lambda: 1 / 0)
        self.adapter.open()
        self.adapter.controller.calibrate()
        self.adapter.controller.record(directory / "run.h5", 1_000_000)
        self.live.display.drawn.connect(self.finish)

    def finish(self):
        self.live.display.drawn.disconnect(self.finish)
        print(self.banner.error, flush=True)
        if ending == "close":
            self.close()

application.MainWindow = Window
application.Preferences = lambda: Preferences(directory / "window.ini")
sys.exit(run_window(config=config))
"""
SIGNALS = [] if sys.platform == "win32" else ["SIGINT", "SIGTERM"]


@pytest.mark.parametrize("ending", ["close", *SIGNALS])
def test_exit_during_scan_leaves_rf_off_and_run_readable(hardware, tmp_path, ending):
    bench, config = hardware
    command = [sys.executable, "-c", PROGRAM, config, tmp_path, ending]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ) as program:
        try:
            assert "ZeroDivisionError" in program.stdout.readline(), (
                "an exception in a slot must not end the application"
            )
            if ending != "close":
                program.send_signal(getattr(signal, ending))
            assert program.wait(120) == 0
        finally:
            program.kill()
    assert not bench.rf_on
    with load_run(tmp_path / "run.h5") as run:
        assert (run.status, len(run) > 0) == ("aborted", True)


def test_invalid_arguments_raise_before_window_opens(hardware, tmp_path):
    with pytest.raises(InputError, match="there is no file"):
        run_window(file=tmp_path / "absent.h5")
    with pytest.raises(InputError, match="only the virtual bench takes a phantom"):
        run_window(config=hardware[1], phantom="demo")
    with pytest.raises(InputError, match="dmeo"):
        run_window(phantom="dmeo")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_missing_display_raises_input_error(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="no display"):
        run_window()
