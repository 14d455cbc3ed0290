"""Labels, buttons and input fields with the application's defaults."""

from collections.abc import Callable, Mapping

from PyQt6.QtCore import Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QFocusEvent, QWheelEvent
from PyQt6.QtWidgets import QComboBox, QDoubleSpinBox, QHBoxLayout, QLabel, QPushButton, QSlider, QWidget


def set_variant(widget: QWidget, variant: str) -> None:
    """Select one of the style sheet's variants of `widget`."""
    if widget.property("variant") != variant:
        widget.setProperty("variant", variant)
        if style := widget.style():
            style.unpolish(widget)
            style.polish(widget)


class Label(QLabel):
    """A plain-text label: names and notes come from users, and must not be parsed as markup."""

    def __init__(self, text: str = "", *, variant: str = "", name: str = "", wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setObjectName(name)
        self.setProperty("variant", variant)
        self.setWordWrap(wrap)
        self.setText(text)
        if wrap:
            # Clip a long file name instead of widening the window.
            self.setMinimumWidth(1)

    def set_status(self, text: str, variant: str) -> None:
        self.setText(text)
        set_variant(self, variant)


class Button(QPushButton):
    def __init__(
        self, text: str, action: Callable[[], object] | None = None, *, variant: str = "", tooltip: str = ""
    ) -> None:
        super().__init__(text)
        self.setProperty("variant", variant)
        self.setToolTip(tooltip)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if action is not None:
            self.clicked.connect(lambda: action())


class Toggle(Button):
    def __init__(self, text: str, *, variant: str = "flat", tooltip: str = "") -> None:
        super().__init__(text, variant=variant, tooltip=tooltip)
        self.setCheckable(True)


class Number(QDoubleSpinBox):
    """A spin box with a unit and limits. A typed value is emitted once, when editing finishes."""

    def __init__(
        self, low: float, high: float, value: float, *, unit: str = "", decimals: int = 0, step: float = 1
    ) -> None:
        super().__init__()
        self.setDecimals(decimals)
        self.setSuffix(f" {unit}" if unit else "")
        self.set_limits(low, high)
        self.setSingleStep(step)
        self.setValue(value)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumWidth(60)

    def set_limits(self, low: float, high: float) -> None:
        self.setRange(low, high)
        self.setToolTip(f"{low:,.12g} to {high:,.12g}{self.suffix()}")

    def focusInEvent(self, event: QFocusEvent | None) -> None:
        super().focusInEvent(event)
        QTimer.singleShot(0, self.selectAll)  # after the click has positioned the cursor

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        # Scrolling the sidebar past a field must not change the RF power.
        if event is not None:
            event.ignore()


class Choice(QComboBox):
    """A drop-down list of keys, each displayed by its title."""

    chosen = pyqtSignal(str)

    def __init__(self, titles: Mapping[str, str]) -> None:
        super().__init__()
        for key, title in titles.items():
            self.addItem(title, key)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMaxVisibleItems(24)
        self.currentIndexChanged.connect(lambda: self.chosen.emit(self.key))

    @property
    def key(self) -> str:
        return str(self.currentData())

    def choose(self, key: str) -> None:
        if (index := self.findData(key)) >= 0:
            self.setCurrentIndex(index)

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if event is not None:
            event.ignore()


class SliderNumber(QWidget):
    """An integer field with a slider and a spin box."""

    changed = pyqtSignal(int)

    def __init__(self, low: int, high: int, *, unit: str = "") -> None:
        super().__init__()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.number = Number(low, high, 0, unit=unit)
        self.number.setFixedWidth(84)
        self.set_limits(low, high)
        self.slider.valueChanged.connect(self.number.setValue)
        self.slider.valueChanged.connect(self.changed)
        self.number.valueChanged.connect(lambda value: self.slider.setValue(round(value)))
        self.setLayout(create_row(self.slider, self.number))

    def set_limits(self, low: int, high: int) -> None:
        self.number.set_limits(low, high)
        self.slider.setRange(low, high)

    def value(self) -> int:
        return self.slider.value()

    def setValue(self, value: int) -> None:
        self.slider.setValue(value)


def create_row(*widgets: QWidget | None, spacing: int = 6) -> QHBoxLayout:
    """Return a horizontal layout of `widgets`, with a stretch for each None."""
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for widget in widgets:
        if widget is None:
            layout.addStretch(1)
        else:
            layout.addWidget(widget)
    return layout


def create_strip(*widgets: QWidget) -> QWidget:
    """Return a container that lays out `widgets` horizontally, with equal widths."""
    holder = QWidget()
    layout = create_row()
    for widget in widgets:
        layout.addWidget(widget, 1)
    holder.setLayout(layout)
    return holder
