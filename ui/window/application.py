"""The GUI process: start-up, signal handling and shutdown with RF off."""

import ctypes
import gc
import os
import signal
import sys
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from PyQt6.QtCore import QTimer
from PyQt6.QtWidgets import QApplication

import camera_ctrl
import simulator
from camera_ctrl import InputError, RfStateUnknown
from ui.window.main_window import MainWindow
from ui.window.preferences import Preferences
from ui.window.theme import apply_theme


def start_application() -> QApplication:
    """Return the themed `QApplication`, creating it if necessary."""
    if sys.platform == "linux":
        threading.Thread(target=_open_torch_library, name="mwcam torch library").start()
    application = cast(QApplication, QApplication.instance() or QApplication(["mwcam"]))
    apply_theme(application)
    return application


def _open_torch_library() -> None:
    """Load torch's library through ctypes, which releases the GIL. `import torch` holds it for 0.25 s."""
    directory = Path(cast(Any, find_spec("torch")).origin).parent
    ctypes.CDLL(None).dlopen(os.fsencode(directory / "lib" / "libtorch_cpu.so"), os.RTLD_NOW)


def run_window(
    file: str | Path | None = None, config: str | Path | None = None, phantom: str | Path | None = None
) -> int:
    """Show the window until it is closed.

    Args:
        file: An mwcam file to open for review.
        config: The camera's TOML file. The default is the virtual bench.
        phantom: The name or file of the virtual bench's phantom.

    Returns:
        The exit status.

    Raises:
        InputError: An argument is invalid, or there is no display. The window does not open.
        RfStateUnknown: RF could not be confirmed off at exit.
    """
    camera = None if config is None else (Path(config), camera_ctrl.load_config(config))
    if camera and camera[1].instruments and phantom is not None:
        raise InputError(f"{config} names instruments, and only the virtual bench takes a phantom")
    if phantom is not None:
        simulator.load_phantom(phantom)
    if file is not None:
        camera_ctrl.read_file_kind(file)
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise InputError("there is no display for the window. `mwcam acquire` records without one.")

    application = start_application()
    window = MainWindow(Preferences())
    gc.freeze()  # otherwise each full collection traverses all widgets and blocks the GUI thread
    # PyQt aborts on an uncaught exception, and then only the watchdog would turn RF off.
    sys.excepthook = lambda _kind, error, _traceback: window.banner.show_error(error)
    # Python runs signal handlers only between bytecodes, which the window's timers execute even when idle.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: QTimer.singleShot(0, window.close))
    try:
        window.start_session(
            None if file is None else Path(file), camera, None if phantom is None else str(phantom)
        )
        window.show()
        status = application.exec()
    finally:
        sys.excepthook = sys.__excepthook__
        window.close_instruments()
    if window.rf == "unknown":
        raise RfStateUnknown(
            "RF MAY STILL BE ON: its state could not be read back. Switch the source off by hand."
        )
    return status
