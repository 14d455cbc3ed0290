"""A card with a line chart."""

import pyqtgraph as pg
from numpy.typing import ArrayLike
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QSizePolicy, QVBoxLayout

from ui.window.theme import COLOURS
from ui.window.views.canvas import PlotAxis
from ui.window.widgets.controls import Label, create_row


class Chart(QFrame):
    """One solid curve and `dashed` secondary curves."""

    def __init__(
        self, title: str, horizontal: str, vertical: str = "", *, dashed: int = 0, dots: bool = False
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title = Label(title, name="plotTitle")
        self.readout = Label(variant="muted")
        self._bottom, self._left = PlotAxis("bottom"), PlotAxis("left")
        self.plot = pg.PlotWidget(axisItems={"bottom": self._bottom, "left": self._left}, enableMenu=False)
        self.plot.showGrid(x=True, y=True, alpha=0.25)
        self.plot.setMinimumHeight(90)
        self.plot.getPlotItem().setContentsMargins(0, 8, 14, 0)
        self._left.setWidth(56)
        self.label_axes(horizontal, vertical)
        accent = COLOURS["accent"]
        symbols = {"symbol": "o", "symbolSize": 5, "symbolPen": None, "symbolBrush": accent} if dots else {}
        self.curve = self.plot.plot(pen=accent, connect="finite", antialias=True, **symbols)
        pen = pg.mkPen(COLOURS["muted"], style=Qt.PenStyle.DashLine)
        self.dashed = [self.plot.plot(pen=pen, connect="finite") for _ in range(dashed)]
        self.header = create_row(self.title, None, self.readout)
        self.header.setContentsMargins(4, 0, 6, 0)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(3, 4, 3, 3)
        layout.setSpacing(0)
        layout.addLayout(self.header)
        layout.addWidget(self.plot, 1)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def label_axes(self, horizontal: str, vertical: str) -> None:
        for axis, text in ((self._bottom, horizontal), (self._left, vertical)):
            if axis.labelText != text:
                axis.setLabel(text)

    def draw(self, horizontal: ArrayLike, vertical: ArrayLike, *dashed: ArrayLike, readout: str = "") -> None:
        self.curve.setData(horizontal, vertical)
        for index, curve in enumerate(self.dashed):
            curve.setData(*((horizontal, dashed[index]) if index < len(dashed) else ([], [])))
        self.readout.setText(readout)

    def clear(self) -> None:
        self.draw([], [])
