"""Runs a `RingScanner` on a background thread, and reports its state through Qt signals."""

import threading
from collections.abc import Callable

from PyQt6.QtCore import QObject, pyqtSignal

from camera_ctrl import InputError, load_config, tomography
from recon.progress import Progress
from ui.window.threads.job import Job


class ScannerAdapter(QObject):
    """Every call to the instruments is a task of `job`. `changed` follows each change of state."""

    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.scanner: tomography.RingScanner | None = None
        self.rf = "off"
        self.job = Job()
        self.job.changed.connect(self.changed)

    def open(self, config_path: str, phantom: str, seed: int) -> None:
        """Connect to the ring of `config_path`. Without instruments, it is virtual and holds `phantom`."""

        def open_scanner(*_: object) -> None:
            config = load_config(config_path) if config_path else None
            is_virtual = config is None or not config.instruments
            self.scanner = tomography.RingScanner.open(
                config, phantom=phantom if is_virtual else None, seed=seed, on_rf=self._set_rf
            )
            self._set_rf(self.scanner.rf)

        self.job.start("Connecting", open_scanner)

    def calibrate(self) -> None:
        self.job.start(
            "Calibrating",
            lambda progress, cancel: self._get_scanner().calibrate(progress=progress, cancel=cancel),
        )

    def acquire(self, on_success: Callable[[tomography.DataSet], object]) -> None:
        def acquire_scan(progress: Progress, cancel: threading.Event) -> tomography.DataSet:
            return self._get_scanner().acquire(progress=progress, cancel=cancel)

        self.job.start("Scanning", acquire_scan, on_success)

    def stop(self) -> None:
        """Interrupt any measurement, which turns RF off. If the RF state is unknown, try again."""
        self.job.cancel()
        if self.rf == "unknown" and self.scanner and not self.job.title:
            self.job.start("Turning RF off", lambda *_: self._get_scanner().stop())

    def close_connection(self) -> None:
        self.job.start("Disconnecting", lambda *_: self._close_scanner())

    def close(self) -> None:
        """Block until RF is off and the instruments are closed."""
        self.job.close(wait=True)
        self._close_scanner()

    def _get_scanner(self) -> tomography.RingScanner:
        if self.scanner is None:
            raise InputError("no ring is connected")
        return self.scanner

    def _close_scanner(self) -> None:
        scanner, self.scanner = self.scanner, None
        if scanner:
            scanner.close()

    def _set_rf(self, rf: str) -> None:
        self.rf = rf
        self.changed.emit()
