"""The plots of a tomogram, its ground truth and its residual by iteration."""

from PyQt6.QtWidgets import QVBoxLayout, QWidget

from camera_ctrl import tomography
from camera_ctrl.display import QUANTITIES, VOLUME_QUANTITIES, build_ring_plots
from ui.window.views.chart import Chart
from ui.window.views.plot_view import PlotView, link_views
from ui.window.widgets.controls import create_row, create_strip

_NAMES = ("permittivity", "conductivity", "tumour", "true_permittivity", "true_conductivity")


class TomogramView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.views = {name: PlotView() for name in _NAMES}
        link_views(list(self.views.values()))
        self.residual = Chart("Data residual", "Iteration", "% of the scattered field", dots=True)
        large, small = list(self.views.values())[:2], list(self.views.values())[2:]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 6, 0, 6)
        layout.addLayout(create_row(create_strip(*large)), 6)
        layout.addLayout(create_row(create_strip(*small, self.residual)), 4)
        self.draw(None, None)

    def draw(self, tomogram: tomography.Tomogram | None, data: tomography.DataSet | None) -> None:
        ground_truth = data.truth if data else None
        plots = build_ring_plots(tomogram, ground_truth)
        for name, view in self.views.items():
            view.setVisible(name in plots or name in _NAMES[:2])
            if name in plots:
                view.draw(plots[name])
            else:
                view.title.setText((QUANTITIES | VOLUME_QUANTITIES)[name].title)
                view.show_placeholder("Not inverted yet" if data else "No scan yet")
        if tomogram is None:
            self.residual.clear()
            return
        percent = [100 * residual for residual in tomogram.residuals]
        self.residual.plot.getAxis("bottom").setTickSpacing(levels=[(1 + tomogram.planned // 8, 0)])
        self.residual.draw(range(1, len(percent) + 1), percent, readout=f"{100 * tomogram.residual:.1f} %")
        self.residual.plot.setRange(
            xRange=(1, max(2, tomogram.planned)), yRange=(0, max(percent, default=100))
        )
