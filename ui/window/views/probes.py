"""A line and a disc that the user drags over a plot, each with its chart."""

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QTimer

from camera_ctrl import compute_profile_curve
from camera_ctrl.display import DecimatingBuffer, ImagePlot, region_statistics
from ui.window.formatting import format_number
from ui.window.theme import COLOURS
from ui.window.views.chart import Chart
from ui.window.views.plot_view import PlotView, Point
from ui.window.widgets.controls import Button

_PEN = {"color": COLOURS["probe"], "width": 2}
_REDRAW_MS = 100

type Columns = dict[str, np.ndarray]


class Probe(Chart):
    """Measures every plot that it is given, and redraws its chart at most once per `_REDRAW_MS`."""

    handle: pg.ROI

    def __init__(self, title: str, *, dashed: int) -> None:
        super().__init__(title, "", dashed=dashed)
        self.name = ""
        self.export = Button("Export…", variant="flat", tooltip="Write the curve to a CSV file.")
        self.header.addWidget(self.export)
        self._view: PlotView | None = None
        self._plot: ImagePlot | None = None
        self._unit = ""
        self._redraw_timer = QTimer(self)
        self._redraw_timer.setSingleShot(True)
        self._redraw_timer.setInterval(_REDRAW_MS)
        self._redraw_timer.timeout.connect(self._redraw_chart)

    def attach(self, view: PlotView | None) -> None:
        """Move the handle to `view`. None removes it."""
        if view is self._view:
            return
        if self._view is not None:
            self._view.canvas.box.removeItem(self.handle)
        self._view = view
        if view is not None:
            view.canvas.box.addItem(self.handle, ignoreBounds=True)

    def get_columns(self) -> Columns | None:
        """Return the curve as named columns, or None if there is none."""
        raise NotImplementedError

    def _set_plot(self, name: str, plot: ImagePlot | None) -> None:
        self.name, self._plot = name, plot
        if plot is not None and plot.horizontal.unit != self._unit:
            self._unit = plot.horizontal.unit
            left, right = plot.horizontal.edges
            self._centre_handle((left + right) / 2, sum(plot.vertical.edges) / 2, right - left)
        self._schedule_redraw()

    def _schedule_redraw(self) -> None:
        if not self._redraw_timer.isActive():
            self._redraw_timer.start()

    def _centre_handle(self, horizontal: float, vertical: float, width: float) -> None:
        """Centre the handle at (`horizontal`, `vertical`), sized for a plot of `width` in axis units."""
        raise NotImplementedError

    def _redraw_chart(self) -> None:
        raise NotImplementedError


class ProfileProbe(Probe):
    def __init__(self) -> None:
        super().__init__("Line profile", dashed=1)
        self._ground_truth: ImagePlot | None = None
        self.handle = pg.LineSegmentROI([(0, 0), (1, 0)], pen=_PEN, handlePen="w")
        self.handle.sigRegionChanged.connect(self._schedule_redraw)

    def measure(self, name: str, plot: ImagePlot | None, ground_truth: ImagePlot | None) -> None:
        self._ground_truth = ground_truth
        self._set_plot(name, plot)

    def set_ends(self, *ends: tuple[float, float]) -> None:
        self.handle.setPos((0, 0))
        for endpoint_handle, end in zip(self.handle.getHandles(), ends, strict=True):
            self.handle.movePoint(endpoint_handle, pg.Point(end))

    def _centre_handle(self, horizontal: float, vertical: float, width: float) -> None:
        self.set_ends((horizontal - 0.42 * width, vertical), (horizontal + 0.42 * width, vertical))

    def get_columns(self) -> Columns | None:
        if self._plot is None:
            return None
        points = (self.handle.mapToParent(point) for point in self.handle.listPoints())
        start, end = ((point.x(), point.y()) for point in points)
        plots = {self.name: self._plot} | (
            {f"true_{self.name}": self._ground_truth} if self._ground_truth else {}
        )
        return compute_profile_curve(plots, start, end)

    def _redraw_chart(self) -> None:
        if self._plot is None or (columns := self.get_columns()) is None:
            self.clear()
            return
        unit = self._plot.horizontal.unit
        ground_truth = [columns[f"true_{self.name}"]] if self._ground_truth else []
        self.label_axes(f"Along the line ({unit})", self._plot.quantity.label)
        readout = "dashed: ground truth" if ground_truth else ""
        self.draw(columns[f"distance_{unit}"], columns[self.name], *ground_truth, readout=readout)


class RegionProbe(Probe):
    """The history is reset when the region moves, the quantity changes or the time decreases."""

    def __init__(self) -> None:
        super().__init__("Region against time", dashed=2)
        self.history = DecimatingBuffer(columns=2)
        self._time_s = -1.0
        self._readout = ""
        self.handle = pg.CircleROI((0, 0), radius=1, pen=_PEN, handlePen="w")
        self.handle.sigRegionChanged.connect(self._reset_history)

    def measure(self, name: str, plot: ImagePlot | None, time_s: float) -> None:
        previous, previous_time_s, self._time_s = self._plot, self._time_s, time_s
        self._set_plot(name, plot)
        if plot is None or previous is None or previous.quantity != plot.quantity or time_s < previous_time_s:
            self.history.clear()
        self._add_point(is_repeat=time_s == previous_time_s)

    @property
    def region(self) -> tuple[Point, float]:
        """The disc's centre and radius, in axis units."""
        radius, corner = self.handle.size().x() / 2, self.handle.pos()
        return (corner.x() + radius, corner.y() + radius), radius

    def get_columns(self) -> Columns | None:
        if self._plot is None:
            return None
        names = "time_s", f"{self.name}_mean", f"{self.name}_std"
        columns = dict(zip(names, self.history.columns.copy(), strict=True))
        return columns | ({"forced": np.ones(len(self.history))} if self._plot.warning else {})

    def _centre_handle(self, horizontal: float, vertical: float, width: float) -> None:
        self.handle.setSize((width / 6, width / 6))
        self.handle.setPos((horizontal - width / 12, vertical - width / 12))

    def _reset_history(self) -> None:
        self.history.clear()
        self._add_point()
        self._schedule_redraw()

    def _add_point(self, *, is_repeat: bool = False) -> None:
        if self._plot is None:
            return
        mean, deviation, pixel_count = region_statistics(self._plot, *self.region)
        if not (is_repeat and len(self.history)):
            self.history.append(self._time_s, mean, deviation)
        self._readout = f"{format_number(mean)} ± {format_number(deviation)} over {pixel_count} pixels"

    def _redraw_chart(self) -> None:
        if columns := self.get_columns():
            self._draw_columns(columns, "time_s", "Time (s)")
        else:
            self.clear()

    def _draw_columns(self, columns: Columns, horizontal_key: str, horizontal_label: str) -> None:
        mean, deviation = columns[f"{self.name}_mean"], columns[f"{self.name}_std"]
        self.label_axes(horizontal_label, self._plot.quantity.label if self._plot else "")
        self.draw(columns[horizontal_key], mean, mean - deviation, mean + deviation, readout=self._readout)
