"""A card with one image plot, its title and the value under the cursor."""

from collections.abc import Sequence
from functools import partial

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtWidgets import QFrame, QSizePolicy, QStackedLayout, QVBoxLayout, QWidget

from camera_ctrl.display import ColourLimits, ImagePlot
from ui.window.formatting import format_number
from ui.window.views.canvas import Canvas
from ui.window.widgets.controls import Label, create_row
from ui.window.widgets.dialogs import prompt_limits

Point = tuple[float, float]


class PlotView(QFrame):
    """Without a `title` widget, the card shows the plot's title."""

    def __init__(self, title: QWidget | None = None) -> None:
        super().__init__()
        self.setObjectName("card")
        self.plot: ImagePlot | None = None
        self.locked = False
        self._manual_limits: ColourLimits | None = None
        self._cursor: Point | None = None
        self.title = Label(name="plotTitle")
        self.readout = Label(variant="muted")
        self.readout.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.warning = Label(variant="danger", name="badge")
        self.warning.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message = Label(variant="muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setMargin(16)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.canvas = Canvas()
        self.canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.canvas.customContextMenuRequested.connect(self._prompt_limits)

        header = create_row(title or self.title)
        header.addWidget(self.readout, 1)
        header.setContentsMargins(4, 0, 6, 0)
        self._stack = QStackedLayout()
        self._stack.addWidget(self.message)
        self._stack.addWidget(self.canvas)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(3, 4, 3, 3)
        layout.setSpacing(0)
        layout.addLayout(header)
        layout.addWidget(self.warning)
        layout.addLayout(self._stack, 1)
        self.warning.hide()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def draw(self, plot: ImagePlot) -> None:
        previous, self.plot = self.canvas.plot, plot
        same_scale = previous is not None and previous.quantity == plot.quantity
        if not same_scale:
            self._manual_limits = None
        previous_limits = self.canvas.limits if same_scale else None
        self.canvas.draw(
            plot,
            self._manual_limits
            or (previous_limits if previous_limits and self.locked else plot.compute_limits(previous_limits)),
        )
        self.title.setText(plot.title)
        self.warning.setText(plot.warning)
        self.warning.setVisible(bool(plot.warning))
        self._stack.setCurrentWidget(self.canvas)
        self._update_readout()

    def show_placeholder(self, text: str) -> None:
        """Replace the plot by `text`."""
        self.plot = None
        self.message.setText(text)
        self.warning.hide()
        self._stack.setCurrentWidget(self.message)
        self._update_readout()

    def set_limits(self, limits: ColourLimits | None) -> None:
        """Fix the colour limits until the quantity changes. None makes them follow the data."""
        self._manual_limits, self.canvas.limits = limits, None
        if self.plot is not None:
            self.draw(self.plot)

    @property
    def fixed_limits(self) -> ColourLimits | None:
        """The colour limits if the user has locked or entered them, and otherwise None."""
        return self.canvas.limits if self.locked else self._manual_limits

    def get_visible_plot(self) -> tuple[ImagePlot, ColourLimits | None] | None:
        """Return the plot cropped to the current zoom, with its colour limits, or None without a plot."""
        if self.plot is None:
            return None
        return self.plot.crop_to(*self.canvas.box.viewRange()), self.canvas.limits

    def set_cursor(self, point: Point | None, *, marked: bool = False) -> None:
        self._cursor = point
        self.canvas.mark(point if marked else None)
        self._update_readout()

    def has_same_axes(self, other: PlotView) -> bool:
        plot_a, plot_b = self.plot, other.plot
        if plot_a is None or plot_b is None:
            return False
        return (plot_a.horizontal.name, plot_a.vertical.name) == (
            plot_b.horizontal.name,
            plot_b.vertical.name,
        )

    def _update_readout(self) -> None:
        plot, point = self.plot, self._cursor
        if plot is None or point is None or (value := plot.get_value(*point)) is None:
            self.readout.setText(
                ""
            )  # unlike `clear`, this skips the layout pass if the text is already empty
            return
        text = f"{format_number(value)} {plot.quantity.unit}".rstrip()
        horizontal, vertical = plot.horizontal, plot.vertical
        decimals = 1 if horizontal.unit == "mm" else 2
        x, y = (f"{coordinate:.{decimals}f}" for coordinate in point)
        full = f"{horizontal.name} {x}, {vertical.name} {y} {vertical.unit}:  {text}"
        fits = self.readout.fontMetrics().horizontalAdvance(full) < self.readout.width()
        self.readout.setText(full if fits else text)

    def _prompt_limits(self) -> None:
        if self.plot is not None and self.canvas.limits is not None:
            prompt_limits(self, self.plot.quantity, self.canvas.limits, self.set_limits)


def link_views(views: Sequence[PlotView]) -> None:
    """Synchronise the zoom and the cursor of the `views` that have the same axes."""

    def zoom(source: PlotView, area: QRectF) -> None:
        for view in views:
            if view is not source and view.has_same_axes(source):
                view.canvas.zoom(area)

    def move_cursor(source: PlotView, position: Point | None) -> None:
        for view in views:
            view.set_cursor(position if view.has_same_axes(source) else None, marked=view is not source)

    for view in views:
        view.canvas.zoomed.connect(partial(zoom, view))
        view.canvas.pointed.connect(partial(move_cursor, view))
