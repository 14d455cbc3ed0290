"""A background thread whose results are delivered on the GUI thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from PyQt6.QtCore import QObject, Qt, pyqtSignal


class Worker(QObject):
    """Runs functions one at a time, in submission order. `failed` is emitted with any exception."""

    failed = pyqtSignal(BaseException)
    _finished = pyqtSignal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._executor = ThreadPoolExecutor(1, name)
        self._latest_futures: dict[str, Future[None]] = {}
        self._is_open = True
        self._finished.connect(self._invoke_callback, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    def submit[T](
        self,
        function: Callable[[], T],
        on_success: Callable[[T], object] | None = None,
        *,
        coalesce_key: str = "",
    ) -> None:
        """Queue `function`, and call `on_success(result)` on the GUI thread.

        A function that has not started is cancelled by a later one with the same non-empty `coalesce_key`.
        """
        if not self._is_open:
            return
        if coalesce_key in self._latest_futures:
            self._latest_futures[coalesce_key].cancel()
        future = self._executor.submit(self._run_task, function, on_success)
        if coalesce_key:
            self._latest_futures[coalesce_key] = future

    def close(self, *, wait: bool = False) -> None:
        """Stop delivering results. Queued functions still run, and `wait` blocks until they have."""
        self._is_open = False
        self._executor.shutdown(wait=wait)

    def _run_task(self, function: Callable[[], Any], on_success: Callable[[Any], object] | None) -> None:
        callback: Callable[[], object] | None
        try:
            result = function()
            callback = partial(on_success, result) if on_success else None
        except Exception as error:
            callback = partial(self.failed.emit, error)
        if self._is_open and callback is not None:
            self._finished.emit(callback)

    def _invoke_callback(self, callback: Callable[[], object]) -> None:
        if self._is_open:
            callback()
