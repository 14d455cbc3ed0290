"""The region probe of the review page, whose curve covers every frame of the file."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import pyqtSignal

import camera_ctrl
import recon
from camera_ctrl import ImageFile, Interrupted, Run
from camera_ctrl.display import Scene
from ui.window.review.playback import open_for_review
from ui.window.theme import COLOURS
from ui.window.threads.latest_value import LatestValueChannel
from ui.window.threads.worker import Worker
from ui.window.views.probes import Columns, RegionProbe


@dataclass(frozen=True)
class CurveSource:
    """Everything besides the region that a curve depends on.

    Attributes:
        status: The run's status, so that the curve is computed again when its recording ends.
        options: Keyword arguments of `recon.reconstruct`, or None if the quantity needs no reconstruction.
        reference: The scene to subtract from each frame.
    """

    path: Path
    calibration: Path | None
    status: str
    options: dict[str, Any] | None
    reference: Scene | None


class FileRegionProbe(RegionProbe):
    """Computes the curve in the background when the region, the quantity or `get_source(name)` changes."""

    failed = pyqtSignal(BaseException)

    def __init__(self, get_source: Callable[[str], CurveSource | None]) -> None:
        super().__init__()
        self._get_source = get_source
        self._request: object = None
        self._columns: Columns | None = None
        self._cancel = threading.Event()
        self._worker = Worker("mwcam region curve")
        self._worker.failed.connect(self.failed)
        self._progress = LatestValueChannel()
        self._progress.delivered.connect(self._show_progress)
        self._cursor = pg.InfiniteLine(pen=COLOURS["probe"])
        self.plot.addItem(self._cursor, ignoreBounds=True)
        self.plot.setDownsampling(auto=True, mode="peak")

    def get_columns(self) -> Columns | None:
        return self._columns

    def shut_down(self) -> None:
        self._cancel.set()
        self._worker.close()

    def _redraw_chart(self) -> None:
        source = self._get_source(self.name) if self.isVisible() else None
        request = source and (source, self.name, self.region)
        self._cursor.setValue(self._time_s)
        if request != self._request:
            self._cancel.set()
            self._request, self._columns, self._cancel = request, None, threading.Event()
            self.clear()
            if source:
                task = partial(self._compute_curve, source, self.name, *self.region, self._cancel)
                self._worker.submit(task, partial(self._show_curve, request), coalesce_key="curve")
        elif self._columns:
            self.readout.setText(self._readout)

    def _compute_curve(
        self,
        source: CurveSource,
        name: str,
        centre: tuple[float, float],
        radius: float,
        cancel: threading.Event,
    ) -> Columns | None:
        reconstruct = partial(recon.reconstruct, **source.options) if source.options else None
        with open_for_review(source.path, source.calibration) as file:
            assert isinstance(file, Run | ImageFile)
            try:
                return camera_ctrl.compute_region_curve(
                    file,
                    [name],
                    centre,
                    radius,
                    reconstruct=reconstruct,
                    reference=source.reference,
                    progress=self._progress.put,
                    cancel=cancel,
                )
            except Interrupted:
                return None

    def _show_progress(self, progress: tuple[int, int]) -> None:
        if self._columns is None:
            self.readout.setText("{:,} of {:,} frames".format(*progress))

    def _show_curve(self, request: object, columns: Columns | None) -> None:
        if columns and request == self._request:
            self._columns = columns
            has_times = np.isfinite(columns["time_s"]).all()
            self._draw_columns(columns, *(("time_s", "Time (s)") if has_times else ("frame", "Frame")))
