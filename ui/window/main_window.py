"""The main window: a header, one visible page and the status bar."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtCore import QSize
from PyQt6.QtGui import QAction, QCloseEvent
from PyQt6.QtWidgets import QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from camera_ctrl import Config
from ui.window.header import RF_OFF_KEY, Header
from ui.window.live.calibration_page import CalibrationPage
from ui.window.live.camera_adapter import CameraAdapter
from ui.window.live.live_page import LivePage
from ui.window.live.status_bar import StatusBar
from ui.window.page import Page
from ui.window.preferences import Preferences
from ui.window.review.review_page import ReviewPage
from ui.window.ring.tomography_page import TomographyPage
from ui.window.widgets.banner import Banner

PAGES = ("Live", "Calibration", "Review", "Tomography")
_RF_STATES = ("off", "on", "unknown")


class MainWindow(QMainWindow):
    def __init__(self, preferences: Preferences) -> None:
        super().__init__()
        self.setWindowTitle("mwcam")
        self.preferences = preferences
        self.adapter = CameraAdapter()
        self.banner = Banner()
        self.header = Header(PAGES, self.turn_rf_off)
        self.status_bar = StatusBar(self.adapter)
        self._stack = QStackedWidget()
        self._last_run: Path | None = None
        self.live = LivePage(preferences, self.banner, self.adapter)
        self.calibration = CalibrationPage(preferences, self.banner, self.adapter)
        self.review = ReviewPage(preferences, self.banner)
        self.tomography = TomographyPage(preferences, self.banner)
        self._pages = self.live, self.calibration, self.review, self.tomography
        for page in self._pages:
            self._stack.addWidget(page)
            page.changed.connect(self._show_state)

        central_widget = QWidget()
        layout = QVBoxLayout(central_widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.header)
        layout.addWidget(self.banner)
        layout.addWidget(self._stack, 1)
        self.setCentralWidget(central_widget)
        self.setStatusBar(self.status_bar)
        self._build_menus()

        self.header.tabs.currentChanged.connect(self._switch_page)
        self.adapter.failed.connect(self.banner.show_error)
        self.adapter.connected.connect(self.banner.clear_message)
        self.adapter.run_started.connect(self._remember_run)
        self.review.ring_file_opened.connect(self._open_ring_file)
        self.live.display.drawn.connect(self.status_bar.count_frame)
        self.setMinimumSize(1024, 600)
        if not self.restoreGeometry(preferences.get_bytes("window/geometry")) and (screen := self.screen()):
            self.resize((screen.availableSize() * 0.96).boundedTo(QSize(1600, 960)))
        self._show_state()

    def start_session(
        self, file: Path | None = None, config: tuple[Path, Config] | None = None, phantom: str | None = None
    ) -> None:
        """Open `file` for review. Without one, start the virtual bench, but never hardware."""
        self.live.bench.select_config(*((str(config[0]), config[1]) if config else ("", None)))
        if phantom is not None:
            self.live.phantom.set_initial_phantom(phantom)
        if file is not None:
            self.open_file(file)
        elif self.adapter.is_virtual:
            self.adapter.open()

    @property
    def page(self) -> Page:
        return self._pages[self.header.tabs.currentIndex()]

    def show_page(self, title: str) -> None:
        self.header.tabs.setCurrentIndex(PAGES.index(title))

    def open_file(self, path: Path) -> None:
        self._last_run = None
        self.show_page("Review")
        self.review.open_file(path)

    @property
    def rf(self) -> str:
        """The more dangerous of the camera's and the ring's RF states."""
        return max(self.adapter.controller.state.rf, self.tomography.adapter.rf, key=_RF_STATES.index)

    def turn_rf_off(self) -> None:
        """Interrupt every measurement, without blocking."""
        self.adapter.stop()
        self.tomography.adapter.stop()

    def close_instruments(self) -> None:
        """Block until RF is off, any run file is closed and all instruments are disconnected."""
        try:
            self.adapter.close()
        finally:
            self.tomography.adapter.close()

    def closeEvent(self, event: QCloseEvent | None) -> None:
        """Stop without blocking. The window's owner then calls `close_instruments`."""
        self.turn_rf_off()
        self.preferences.setValue("window/geometry", self.saveGeometry())
        self.preferences.sync()
        for page in self._pages:
            page.shut_down()
        super().closeEvent(event)

    def _switch_page(self) -> None:
        self._stack.setCurrentWidget(self.page)
        if self._last_run and self.page is self.review:
            self.open_file(self._last_run)
        self._show_state()

    def _remember_run(self, path: Path) -> None:
        """Make the review page open `path` when it is next shown."""
        self._last_run = path

    def _open_ring_file(self, path: Path) -> None:
        self.show_page("Tomography")
        self.tomography.open_file(path)

    def _show_state(self) -> None:
        simulated = self.page.simulated
        self.header.show_state(self.rf, self.adapter.simulated if simulated is None else simulated)

    def _build_menus(self) -> None:
        def add_menu(title: str, *entries: tuple[str, str, Callable[[], object]]) -> list[QAction]:
            menu = QMenu(title, self)
            self.header.menus.addMenu(menu)
            for text, key, callback in entries:
                action = QAction(text, self)
                action.setShortcut(key)
                action.triggered.connect(lambda _, callback=callback: callback())
                menu.addAction(action)
            return menu.actions()

        def call_in_review(callback: Callable[[], object]) -> None:
            self.show_page("Review")
            callback()

        add_menu(
            "&File",
            ("&Open…", "Ctrl+O", lambda: call_in_review(self.review.prompt_open)),
            ("&Import fields…", "Ctrl+I", lambda: call_in_review(self.review.prompt_import)),
            ("Export &figure…", "Ctrl+E", lambda: self.page.export_figure()),
            ("Export &data…", "Ctrl+Shift+E", lambda: self.page.export_data()),
            ("&Quit", "Ctrl+Q", self.close),
        )
        *_, rf_off = add_menu(
            "&Camera",
            ("&Start or stop", "F5", self.live.start_or_stop),
            ("&Record", "Ctrl+R", self.live.start_recording),
            ("Turn RF &off", RF_OFF_KEY, self.turn_rf_off),
        )
        self.addAction(rf_off)
