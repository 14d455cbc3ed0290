"""A volume as three linked slices."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QGridLayout, QVBoxLayout, QWidget

from camera_ctrl.display import PLANES, VolumePlot
from ui.window.theme import COLOURS
from ui.window.views.chart import Chart
from ui.window.views.plot_view import PlotView, Point
from ui.window.widgets.controls import Choice, Label, SliderNumber
from ui.window.widgets.sidebar import Form

_PEN = {"color": COLOURS["probe"], "style": Qt.PenStyle.DashLine}


class SliceView(PlotView):
    """One plane, with lines where the other two intersect it."""

    def __init__(self, horizontal: str, vertical: str) -> None:
        super().__init__()
        self.horizontal, self.vertical = horizontal, vertical
        self._lines = {
            horizontal: pg.InfiniteLine(angle=90, pen=_PEN),
            vertical: pg.InfiniteLine(angle=0, pen=_PEN),
        }
        for line in self._lines.values():
            self.canvas.box.addItem(line, ignoreBounds=True)
        self.canvas.pointed.connect(self.set_cursor)

    def draw_slice(self, volume: VolumePlot, point_mm: dict[str, float]) -> None:
        self.draw(volume.get_slice(self.horizontal, self.vertical, point_mm))
        for name, line in self._lines.items():
            line.setValue(point_mm[name])


class VolumeView(QWidget):
    """A click in a slice, or a slider, moves the point through which all three pass."""

    def __init__(self) -> None:
        super().__init__()
        self._plots: Mapping[str, VolumePlot] = {}
        self.views = [SliceView(*plane) for plane in PLANES]
        self.quantity = Choice({})
        self.position = {name: SliderNumber(0, 0, unit="mm") for name in "xyz"}
        self.note = Label(wrap=True)
        self.residual = Chart("Data residual", "Iteration", "%", dashed=1, dots=True)
        self.residual.hide()
        form = Form()
        form.rows.addRow("Show", self.quantity)
        self.quantity.chosen.connect(self._draw_slices)
        for name, slider in self.position.items():
            form.rows.addRow(name, slider)
            slider.changed.connect(self._draw_slices)
        card = QFrame()
        card.setObjectName("card")
        column = QVBoxLayout(card)
        column.setContentsMargins(12, 10, 12, 6)
        form.setToolTip("Click in a slice to move the other two to that point.")
        column.setSpacing(0)
        column.addWidget(form)
        column.addWidget(self.note)
        column.addWidget(self.residual, 1)
        column.addStretch()
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 6, 0, 6)
        grid.setSpacing(6)
        for index, tile in enumerate((*self.views, card)):
            grid.addWidget(tile, *divmod(index, 2))
            grid.setRowStretch(index // 2, 1)
            grid.setColumnStretch(index % 2, 1)
        for view in self.views:
            view.canvas.picked.connect(lambda point, view=view: self._move_to_point(view, point))

    def draw(self, plots: Mapping[str, VolumePlot], summary: str = "") -> None:
        """Show `plots` with the text `summary`, sliced through their first marker or else the origin."""
        self._plots = {}
        self.residual.hide()
        self.quantity.clear()
        for name, plot in plots.items():
            self.quantity.addItem(plot.quantity.title, name)
        first = next(iter(plots.values()))
        for name, slider in self.position.items():
            low, high = first.axes[name].edges
            slider.set_limits(int(low), int(high))
            slider.setValue(round(first.default_point_mm[name]))
        self.update_plots(plots, summary)

    def update_plots(self, plots: Mapping[str, VolumePlot], summary: str) -> None:
        """Replace the values of the current plots, keeping the selected quantity and point."""
        self._plots = plots
        self.note.setText(summary)
        self._draw_slices()

    def show_residuals(self, residuals: Sequence[float], noise_level: float | None) -> None:
        """Chart the relative data residual of each iteration, beside the residual of the noise alone."""
        percent = 100 * np.array(residuals)
        noise = [np.full_like(percent, 100 * noise_level)] if noise_level else []
        self.residual.plot.getAxis("bottom").setTickSpacing(levels=[(1 + len(percent) // 8, 0)])
        self.residual.draw(range(1, len(percent) + 1), percent, *noise, readout="dashed: noise" * len(noise))
        self.residual.show()

    def _move_to_point(self, view: SliceView, point: Point) -> None:
        self.position[view.horizontal].setValue(round(point[0]))
        self.position[view.vertical].setValue(round(point[1]))

    def _draw_slices(self) -> None:
        if self.quantity.key in self._plots:
            point_mm = {name: float(slider.value()) for name, slider in self.position.items()}
            for view in self.views:
                view.draw_slice(self._plots[self.quantity.key], point_mm)
