"""Time the live window on the real-time virtual bench.

    python benchmarks/window.py                       # on the display
    xvfb-run -s "-screen 0 1920x1080x24" python benchmarks/window.py

An image counts as on screen once Qt has painted it and handed it to the window system. A stall is the
lateness of a 5 ms timer on the window's thread. The CPU time is that of all
threads, without the virtual bench. Starts are timed from before Python is launched.
"""

import argparse
import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QEvent, QEventLoop, Qt, QTimer

from camera_ctrl import Config
from recon.runtime import configure_process
from ui.window.application import start_application
from ui.window.main_window import MainWindow
from ui.window.preferences import Preferences

TICK_MS = 5
NETWORK_TIMEOUT_S = 20


class TimedWindow(MainWindow):
    """Records when each frame reaches the screen, and each timer tick."""

    def __init__(self, directory: Path, size: list[int]) -> None:
        self._drawn = self._painted = self._counted = None
        super().__init__(Preferences(directory / "window.ini"))
        self.resize(*size)
        self.shown: list[tuple[float, float, str]] = []  # time, delay since the last byte, method
        self.ticks: list[float] = []
        self.live.recorder.set_directory(directory)
        self.live.display.drawn.connect(lambda frame: setattr(self, "_drawn", frame))
        self.live.display.view.views[-1].canvas.viewport().installEventFilter(self)
        self._clock = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._clock.timeout.connect(lambda: self.ticks.append(time.perf_counter()))
        self._clock.start(TICK_MS)

    def eventFilter(self, _, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint:
            self._painted = self._drawn
        return False

    def event(self, event: QEvent) -> bool:
        handled = super().event(event)
        if event.type() == QEvent.Type.UpdateRequest and self._painted is not self._counted:
            self._counted, now = self._painted, time.perf_counter()
            method = self.live.display.view.scene.image.method
            self.shown.append((now, now - self._counted.received, method))
        return handled

    def run_for(self, seconds: float) -> None:
        loop = QEventLoop()
        QTimer.singleShot(round(seconds * 1e3), loop.quit)
        loop.exec()
        if self.banner.error:
            raise SystemExit(self.banner.error)

    def start_live_view(self, trigger: str = "auto") -> None:
        """Return once a network's image is on screen, or after NETWORK_TIMEOUT_S."""
        config = Config().merged({"measurement": {"trigger": trigger}})
        self.start_session(config=(Path(f"{trigger}.toml"), config))
        self.show()
        self.ticks = [time.perf_counter()]
        while not self.shown or (
            self.shown[-1][2] == "backprop" and self.shown[-1][0] - self.shown[0][0] < NETWORK_TIMEOUT_S
        ):
            self.run_for(0.05)

    def get_longest_stall_ms(self) -> float:
        return 1e3 * np.diff(self.ticks).max() - TICK_MS


def report_start(window: TimedWindow) -> None:
    window.start_live_view()
    to_wall_clock = time.time() - time.perf_counter()
    network = next((timestamp for timestamp, _, method in window.shown if method != "backprop"), np.nan)
    print(
        json.dumps(
            [window.shown[0][0] + to_wall_clock, network + to_wall_clock, window.get_longest_stall_ms()]
        )
    )


def measure_start_up(repeats: int, directory: Path) -> None:
    def start(cache: str) -> tuple[float, float, float]:
        environment = os.environ | {"MWCAM_CACHE_DIR": str(directory / cache)}
        start_time = time.time()
        output = subprocess.check_output([sys.executable, __file__, "--start-only"], env=environment)
        first, network, stall_ms = json.loads(output)
        return first - start_time, network - start_time, stall_ms

    print(
        f"{'Start, median of ' + str(repeats):34}{'first image':>14}{'U-Net image':>14}{'longest stall':>16}"
    )
    for title, caches in (("first ever: solves the phantom", range(repeats)), ("later", [0] * repeats)):
        first, network, stall_ms = map(
            statistics.median, zip(*(start(f"cache{n}") for n in caches), strict=True)
        )
        print(f"{title:34}{first:12.1f} s{network:12.1f} s{stall_ms:13.0f} ms")


def measure_live_view(window: TimedWindow, seconds: float, trigger: str) -> None:
    window.start_live_view(trigger)
    print(f"{window.width()} x {window.height()} pixels, {window.shown[-1][2]}, {seconds:g} s a row")
    print(f"Trigger: {window.adapter.get_timing()[1]}")
    print(f"{'':22}  shown/s  of bench  delay: median     95 %   longest stall   CPU/frame")
    window.live.recorder.kind.choose("series")
    window.live.recorder.frames.setValue(0)
    for stride in (1, 2):
        window.adapter.configure("stride", stride)
        window.adapter.controller.start()
        for activity in ("live", "recording"):
            if activity == "recording":
                window.live.start_recording()
            window.run_for(1.5)
            assert window.adapter.state.activity == activity
            window.shown.clear()
            window.ticks.clear()
            start_cpu_s = time.process_time()
            window.run_for(max(seconds, 4 * window.adapter.get_timing()[0]))
            cpu_ms = 1e3 * (time.process_time() - start_cpu_s) / len(window.shown)
            timestamps, delays, _ = zip(*window.shown, strict=True)
            rate = (len(timestamps) - 1) / (timestamps[-1] - timestamps[0])
            median, slow = 1e3 * np.percentile(delays, [50, 95])
            percentage = 100 * rate * window.adapter.controller.camera.frame_time_s
            print(
                f"{f'stride {stride}, {activity}':22}{rate:9.1f}{percentage:8.1f} %"
                f"{median:12.1f} ms{slow:6.1f} ms"
                f"{window.get_longest_stall_ms():13.0f} ms{cpu_ms:9.1f} ms"
            )
        window.adapter.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=8, help="for each row of live figures")
    parser.add_argument("--starts", type=int, default=3, help="repeats of each kind of start")
    parser.add_argument("--trigger", default="auto", help="the trigger mode of the live figures")
    parser.add_argument("--size", type=int, nargs=2, default=[1366, 768], metavar="PIXELS")
    parser.add_argument("--start-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    configure_process()
    _application = start_application()
    with tempfile.TemporaryDirectory() as name:
        if arguments.starts and not arguments.start_only:
            measure_start_up(arguments.starts, Path(name))
        window = TimedWindow(Path(name), arguments.size)
        gc.freeze()  # as run_window does
        try:
            if arguments.start_only:
                report_start(window)
            else:
                measure_live_view(window, arguments.seconds, arguments.trigger)
        finally:
            window.close()
            window.close_instruments()


if __name__ == "__main__":
    main()
