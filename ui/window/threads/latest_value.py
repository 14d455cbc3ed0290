"""A single-slot channel from any thread to the GUI thread."""

import threading

from PyQt6.QtCore import QObject, Qt, pyqtSignal


class LatestValueChannel(QObject):
    """Delivers only the latest item, so that no queue grows while the GUI thread is busy."""

    delivered = pyqtSignal(tuple)
    _filled = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._item: tuple[object, ...] | None = None
        self._filled.connect(self._deliver_item, Qt.ConnectionType.QueuedConnection)  # type: ignore[call-arg]

    def put(self, *item: object) -> None:
        with self._lock:
            was_empty, self._item = self._item is None, item
        if was_empty:
            self._filled.emit()

    def _deliver_item(self) -> None:
        with self._lock:
            item, self._item = self._item, None
        self.delivered.emit(item)
