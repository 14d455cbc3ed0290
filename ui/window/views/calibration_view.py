"""The maps of a calibration."""

from PyQt6.QtWidgets import QWidget

from camera_ctrl import Calibration
from camera_ctrl.display import build_calibration_plots
from ui.window.views.plot_view import PlotView, link_views
from ui.window.widgets.controls import create_row


class CalibrationView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.views = [PlotView() for _ in range(3)]
        link_views(self.views)
        self.setLayout(create_row(*self.views))

    def draw(self, calibration: Calibration) -> None:
        for view, plot in zip(self.views, build_calibration_plots(calibration), strict=True):
            view.draw(plot)

    def show_placeholder(self, text: str) -> None:
        for view in self.views:
            view.title.clear()
            view.show_placeholder(text)
