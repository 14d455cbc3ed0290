"""The column of collapsible sections at the left of every page."""

from PyQt6.QtCore import QSize, Qt, QTimer
from PyQt6.QtGui import QIcon
from PyQt6.QtWidgets import QFormLayout, QFrame, QScrollArea, QVBoxLayout, QWidget

from ui.window.preferences import Preferences
from ui.window.theme import get_asset_path
from ui.window.widgets.controls import Toggle

_WIDTH_PX = 292


class Form(QWidget):
    """Labelled rows, as the body of a section or a dialog."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = QFormLayout(self)
        self.rows.setContentsMargins(2, 0, 2, 12)
        self.rows.setVerticalSpacing(6)
        self.rows.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.rows.setLabelAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)


class CollapsibleSection(QWidget):
    """A title button that shows or hides `body`."""

    def __init__(self, title: str, body: QWidget, *, expanded: bool) -> None:
        super().__init__()
        self.body = body
        self.title = Toggle(f"  {title}", variant="")
        self.title.setObjectName("sectionTitle")
        icon = QIcon(get_asset_path("right.svg"))
        icon.addFile(get_asset_path("down.svg"), state=QIcon.State.On)
        self.title.setIcon(icon)
        self.title.setIconSize(QSize(10, 10))
        self.title.setChecked(expanded)
        self.title.toggled.connect(body.setVisible)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.title)
        layout.addWidget(body)
        body.setVisible(expanded)


class Sidebar(QFrame):
    """A scrollable column of sections below the fixed widget `top`."""

    def __init__(self, name: str, preferences: Preferences, top: QWidget) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self.setFixedWidth(_WIDTH_PX)
        self._name, self._preferences = name, preferences
        self.sections: dict[str, CollapsibleSection] = {}
        self._expanded = top
        self._scroll_timer = QTimer(self)  # scroll after the layout has been updated
        self._scroll_timer.setSingleShot(True)
        self._scroll_timer.timeout.connect(lambda: self._scroll.ensureWidgetVisible(self._expanded, 0, 0))
        column = QWidget()
        self._column = QVBoxLayout(column)
        self._column.setContentsMargins(10, 0, 10, 0)
        self._column.setSpacing(0)
        self._column.addStretch(1)
        self._scroll = QScrollArea()
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidgetResizable(True)
        self._scroll.setWidget(column)
        fixed = QVBoxLayout()
        fixed.setContentsMargins(10, 10, 10, 4)
        fixed.addWidget(top)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 1, 0)
        layout.addLayout(fixed)
        layout.addWidget(self._scroll, 1)

    def add_section(self, title: str, body: QWidget, *, expanded: bool = False) -> None:
        """Append a section. `title` is part of the preference key that stores whether it is expanded."""
        section = self.sections[title] = CollapsibleSection(title, body, expanded=expanded)
        self._preferences.bind_widget(f"{self._name}/unfolded/{title}", section.title)
        section.title.clicked.connect(lambda on: self.expand_section(title) if on else None)
        self._column.insertWidget(self._column.count() - 1, section)

    def expand_section(self, title: str) -> None:
        self._expanded = self.sections[title]
        self._expanded.title.setChecked(True)
        self._scroll_timer.start(30)
