"""A cancellable background task with progress."""

import threading
from collections.abc import Callable

from PyQt6.QtCore import QObject, pyqtSignal

from camera_ctrl import InputError, Interrupted
from recon.progress import Progress
from ui.window.threads.worker import Worker


class Job(QObject):
    """Runs one task at a time. `title` names the running task, and is empty between tasks."""

    started = pyqtSignal()
    changed = pyqtSignal()
    advanced = pyqtSignal(float, float)
    failed = pyqtSignal(BaseException)

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self._cancel = threading.Event()
        self._worker = Worker("mwcam-job")
        self._worker.failed.connect(self._on_error)

    def start[T](
        self,
        title: str,
        task: Callable[[Progress, threading.Event], T],
        on_success: Callable[[T], object] | None = None,
    ) -> None:
        """Run `task(progress, cancel)` on a worker thread, then `on_success(result)` on the GUI thread."""
        if self.title:
            self.failed.emit(
                InputError(f"{self.title} is still running: wait for it to finish, or cancel it")
            )
            return
        self.title, self._cancel = title, threading.Event()

        def finish_task(result: T) -> None:
            self._clear_title()
            if on_success:
                on_success(result)

        self._worker.submit(lambda: task(self.advanced.emit, self._cancel), finish_task)
        self.started.emit()
        self.changed.emit()

    def cancel(self) -> None:
        self._cancel.set()

    def close(self, *, wait: bool = False) -> None:
        self.cancel()
        self._worker.close(wait=wait)

    def _clear_title(self) -> None:
        self.title = ""
        self.changed.emit()

    def _on_error(self, error: BaseException) -> None:
        self._clear_title()
        if not (self._cancel.is_set() and isinstance(error, Interrupted)):
            self.failed.emit(error)
