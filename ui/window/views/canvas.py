"""Draws an image plot with its axes and colour bar."""

from functools import cache

import matplotlib
import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QEvent, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QFont, QImage, QMouseEvent, QPainter, QPen, QResizeEvent
from PyQt6.QtWidgets import QGraphicsEllipseItem, QGraphicsItem

from camera_ctrl.display import ColourLimits, ImagePlot
from ui.window.theme import COLOURS

# Sizes in pixels of the axes, the colour bar and its tick labels.
_LEFT, _BOTTOM, _TOP, _GAP, _BAR, _BAR_LABELS = 44, 32, 8, 6, 9, 46


@cache
def _get_colour_table(name: str) -> np.ndarray:
    """Return [257] pixels as 0xFFRRGGBB: 256 colours of the map `name`, then the background for NaN."""
    red, green, blue, _ = matplotlib.colormaps[name](np.linspace(0, 1, 256), bytes=True).T.astype(np.uint32)
    return np.append(0xFF000000 | red << 16 | green << 8 | blue, np.uint32(QColor(COLOURS["panel"]).rgb()))


def _render_image(values: np.ndarray, colour_map: str, limits: ColourLimits) -> QImage:
    """Return `values` [row, column] as an image in the format that Qt scales fastest."""
    low, high = limits
    steps = (values.clip(low, high) - low) * (255 / (high - low)) + 0.5
    pixels = _get_colour_table(colour_map).take(np.fmin(steps, 256).astype(np.intp))  # fmin maps NaN to 256
    row_count, column_count = values.shape
    return QImage(pixels.tobytes(), column_count, row_count, QImage.Format.Format_RGB32).copy()


def _create_circle(centre: tuple[float, ...], radius: float, pen: QPen) -> QGraphicsItem:
    circle = QGraphicsEllipseItem(centre[0] - radius, centre[1] - radius, 2 * radius, 2 * radius)
    circle.setPen(pen)
    return circle


class PlotAxis(pg.AxisItem):
    """An axis with small, sparse tick labels and no automatic SI prefix."""

    def __init__(self, side: str) -> None:
        super().__init__(side, pen=COLOURS["faint"], textPen=COLOURS["muted"], maxTickLength=4)
        font = QFont()
        font.setPixelSize(10)
        self.setStyle(tickFont=font, maxTickLevel=0, hideOverlappingLabels=False)
        self.label.setFont(font)
        self.enableAutoSIPrefix(False)


class Canvas(pg.GraphicsLayoutWidget):
    """The wheel zooms, dragging pans, and a double click resets the view.

    The image is the view's background instead of an item. A new frame then leaves the scene unchanged, and Qt
    repaints all canvases in one pass.
    """

    pointed = pyqtSignal(object)  # (horizontal, vertical) in axis units, or None
    picked = pyqtSignal(tuple)
    zoomed = pyqtSignal(QRectF)

    def __init__(self) -> None:
        super().__init__()
        self.plot: ImagePlot | None = None
        self.limits: ColourLimits | None = None
        self._extent = QRectF(0, 0, 1, 1)
        self.image, self._colour_bar_image = QImage(), QImage()
        self._annotations: list[QGraphicsItem] = []
        self.setCacheMode(self.CacheModeFlag.CacheNone)  # pyqtgraph caches the background by default
        self.setMinimumSize(170, 120)
        self.ci.layout.setSpacing(0)

        self.box = pg.ViewBox(enableMenu=False, defaultPadding=0, border=pg.mkPen(COLOURS["line"]))
        self.box.disableAutoRange()
        self.box.sigRangeChangedManually.connect(lambda: self.zoomed.emit(self.box.viewRect()))
        self.box.sigTransformChanged.connect(lambda: self.viewport().update())
        self._marker = pg.ScatterPlotItem([0], [0], symbol="+", size=13, pen="k", brush="w")
        self._marker.hide()
        self._marker.setZValue(5)
        self.box.addItem(self._marker)
        self._left, self._bottom, self._colour_axis = PlotAxis("left"), PlotAxis("bottom"), PlotAxis("right")
        self._left.linkToView(self.box)
        self._bottom.linkToView(self.box)
        for axis in (self._left, self._bottom):
            axis.setEnabled(False)  # otherwise the wheel would zoom one axis only
        for axis in (self._left, self._bottom, self._colour_axis):
            axis.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._left.setWidth(_LEFT)
        self._bottom.setHeight(_BOTTOM)
        self._colour_axis.setWidth(_BAR_LABELS)
        self._colour_axis.setTickDensity(1.5)

        self._colour_bar = pg.GraphicsWidget()
        self._colour_bar.setFixedWidth(_BAR)
        for column, item in ((0, self._left), (1, self.box), (2, self._colour_bar), (3, self._colour_axis)):
            self.ci.addItem(item, 0, column)
        self.ci.addItem(self._bottom, 1, 1)
        self.ci.layout.setColumnSpacing(1, _GAP)

    def draw(self, plot: ImagePlot, limits: ColourLimits) -> None:
        """Draw `plot`. The axes and colour bar are updated only if they changed, since they cost the most."""
        previous, self.plot = self.plot, plot
        self.image = _render_image(plot.values, plot.quantity.colour_map, limits)
        self.viewport().update(self.box.geometry().toAlignedRect())
        if previous is None or previous.quantity != plot.quantity:
            ramp = np.linspace(1, 0, 256)[:, None]
            self._colour_bar_image = _render_image(ramp, plot.quantity.colour_map, (0, 1))
            self.viewport().update()
            self._colour_axis.setTickSpacing(*((90, 90) if plot.quantity.limits == (-180, 180) else ()))
            self._colour_axis.setLabel(plot.quantity.unit or None)
        if limits != self.limits:
            self.limits = limits
            tolerance = 1e-6 * (limits[1] - limits[0])  # otherwise rounding drops the end ticks
            self._colour_axis.setRange(limits[0] - tolerance, limits[1] + tolerance)
        if previous is None or (previous.horizontal, previous.vertical) != (plot.horizontal, plot.vertical):
            self._update_axes(plot)
        if previous is None or (previous.circles, previous.markers) != (plot.circles, plot.markers):
            self._update_annotations(plot)

    def zoom(self, area: QRectF) -> None:
        self.box.setRange(area, padding=0)

    def mark(self, point: tuple[float, float] | None) -> None:
        self._marker.setVisible(point is not None)
        self._marker.setPos(*point or (0, 0))

    def _update_axes(self, plot: ImagePlot) -> None:
        (left, right), (bottom, top) = plot.horizontal.edges, plot.vertical.edges
        self._extent = QRectF(left, bottom, right - left, top - bottom)
        self.box.setLimits(
            xMin=left,
            xMax=right,
            yMin=bottom,
            yMax=top,
            minXRange=(right - left) / 32,
            minYRange=(top - bottom) / 32,
        )
        self.zoom(self._extent)
        self._bottom.setLabel(plot.horizontal.label)
        self._left.setLabel(plot.vertical.label)
        self._fit_aspect_ratio()

    def _update_annotations(self, plot: ImagePlot) -> None:
        for item in self._annotations:
            self.box.removeItem(item)
        guide_pen = pg.mkPen(COLOURS["text"], style=Qt.PenStyle.DashLine)
        self._annotations = [_create_circle((0, 0), radius, guide_pen) for radius in plot.circles]
        for centre, radius, text in plot.markers:
            label = pg.TextItem(text, COLOURS["text"], anchor=(0.5, 1.2), fill=COLOURS["background"])
            label.setPos(centre[0], centre[1] + radius)
            self._annotations += _create_circle(centre, radius, pg.mkPen(COLOURS["danger"], width=2)), label
        for item in self._annotations:
            self.box.addItem(item, ignoreBounds=True)

    def _fit_aspect_ratio(self) -> None:
        """Set the margins so that both axes have the same scale."""
        width = self.width() - _LEFT - _GAP - _BAR - _BAR_LABELS
        height = self.height() - _TOP - _BOTTOM
        scale = min(width / self._extent.width(), height / self._extent.height())
        margin_x, margin_y = (
            (width - scale * self._extent.width()) / 2,
            (height - scale * self._extent.height()) / 2,
        )
        self.ci.setContentsMargins(margin_x, _TOP + margin_y, margin_x, margin_y)
        self.ci.layout.activate()  # immediately, or the axes are drawn twice

    def drawBackground(self, painter: QPainter, area: QRectF) -> None:
        super().drawBackground(painter, area)
        painter.drawImage(self._colour_bar.geometry(), self._colour_bar_image)
        painter.save()
        painter.setClipRect(self.box.geometry(), Qt.ClipOperation.IntersectClip)
        painter.setTransform(self.box.childGroup.sceneTransform(), combine=True)
        painter.drawImage(self._extent, self.image)
        painter.restore()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None:
            self._fit_aspect_ratio()

    def _map_event_position(self, event: QMouseEvent) -> tuple[float, float] | None:
        position = self.mapToScene(event.position().toPoint())
        point = self.box.mapSceneToView(position)
        return (point.x(), point.y()) if self.box.sceneBoundingRect().contains(position) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self.pointed.emit(self._map_event_position(event))

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.pointed.emit(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (point := self._map_event_position(event)):
            self.picked.emit(point)
        super().mousePressEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.zoom(self._extent)
        self.zoomed.emit(self._extent)
