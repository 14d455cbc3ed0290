"""Drives the window through the labels of its widgets."""

from PyQt6.QtCore import QPointF, Qt
from PyQt6.QtWidgets import QAbstractButton, QApplication, QDialog, QFileDialog, QLineEdit

from camera_ctrl import load_config

SMALL_RETINA = {"geometry": {"rows": 16, "columns": 16, "pitch_mm": 7.16}, "calibration": {"average": 4}}
TIMEOUT_MS = 120_000


class WindowDriver:
    def __init__(self, qtbot, window):
        self.qtbot, self.window = qtbot, window

    def wait_until(self, condition):
        """Wait until `condition()` is true. Fail if the banner shows an error first."""
        self.qtbot.waitUntil(lambda: bool(condition() or self.window.banner.error), timeout=TIMEOUT_MS)
        assert not self.window.banner.error

    def wait_for_error(self):
        banner = self.window.banner
        self.qtbot.waitUntil(lambda: bool(banner.error), timeout=TIMEOUT_MS)
        text = banner.error
        banner.dismiss()
        return text

    def wait_for_message(self, word):
        self.wait_until(lambda: word in self.window.banner.label.text())
        text = self.window.banner.label.text()
        self.window.banner.dismiss()
        return text

    @property
    def dialog(self):
        """The topmost visible dialog, or None."""
        dialogs = reversed(self.window.findChildren(QDialog))
        return next((dialog for dialog in dialogs if dialog.isVisible()), None)

    def click(self, text, within=None):
        def find_button():
            buttons = (within or self.dialog or self.window).findChildren(QAbstractButton)
            return next(
                (b for b in buttons if b.text().strip() == text and b.isVisible() and b.isEnabled()), None
            )

        self.wait_until(find_button)
        find_button().click()

    def press(self, key):
        target = self.dialog or self.window
        target.activateWindow()
        self.wait_until(target.isActiveWindow)
        self.qtbot.keyClick(target, key)

    def type_text(self, field, text):
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Enter)

    def select_item(self, choice, title):
        choice.setCurrentIndex(choice.findText(title))
        choice.activated.emit(choice.currentIndex())

    def enter_file_name(self, path):
        self.wait_until(lambda: isinstance(self.dialog, QFileDialog))
        dialog = self.dialog
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def read_clipboard(self):
        return QApplication.clipboard().text()

    def wait_for_activity(self, activity):
        self.wait_until(lambda: self.window.adapter.state.activity == activity)

    def wait_for_frame(self, condition=lambda frame: True):
        display = self.window.live.display
        last = display.frame
        self.wait_until(lambda: display.frame not in (None, last) and condition(display.frame))
        return display.frame

    def start_live_view(self, config_path):
        self.window.start_session(config=(config_path, load_config(config_path)))
        self.click("Connect", self.window.live.status_card)
        self.click("Calibrate…")
        self.click("The tank is empty: calibrate")
        self.click("Start")
        self.wait_for_frame()

    def record(self, kind, **fields):
        recorder = self.window.live.recorder
        self.window.live.sidebar.expand_section("Record")
        self.select_item(recorder.kind, kind)
        for name, value in fields.items():
            getattr(recorder, name).setValue(value)
        self.click("Record", recorder)


def get_pixel(view, horizontal, vertical):
    """Return the canvas pixel of a point given in axis units."""
    return view.canvas.mapFromScene(view.canvas.box.mapViewToScene(QPointF(horizontal, vertical)))
