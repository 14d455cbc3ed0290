"""The message bar below the header."""

import traceback

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtWidgets import QFrame

from camera_ctrl import InputError, InstrumentError, RfStateUnknown
from ui.window.widgets.controls import Button, Label, create_row, set_variant

_MESSAGE_TIMEOUT_MS = 12_000


class Banner(QFrame):
    """Shows the latest message. A warning that RF may be on stays above it until it is dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.label = Label(wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = create_row()
        layout.addWidget(self.label, 1)
        layout.addWidget(Button("Dismiss", self.dismiss, variant="flat"))
        layout.setContentsMargins(16, 3, 6, 3)
        self.setLayout(layout)
        self._timer = QTimer(self)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self.clear_message)
        self.dismiss()

    def show_message(self, text: str, variant: str = "") -> None:
        """Show `text`. It expires only if `variant` is empty, so warnings and errors persist."""
        self.label.setText(f"{self._rf_warning}\n{text}".strip())
        set_variant(self, "danger" if self._rf_warning else variant)
        self.setVisible(bool(self.label.text()))
        self._timer.stop()
        if text and not variant:
            self._timer.start(_MESSAGE_TIMEOUT_MS)

    def show_error(self, error: BaseException) -> None:
        """Show the message of an expected error. For any other, print the traceback too."""
        text = str(error)
        if text.partition(" ")[0].isalpha():  # a file name keeps its case
            text = text[0].upper() + text[1:]
        if isinstance(error, RfStateUnknown):
            self._rf_warning, text = text, ""
        elif not isinstance(error, InputError | InstrumentError | OSError):
            traceback.print_exception(error)
            text = f"Internal error: {error!r}. The terminal shows the traceback."
        self.show_message(text, "danger")

    def clear_message(self) -> None:
        self.show_message("")

    def dismiss(self) -> None:
        self._rf_warning = ""
        self.clear_message()

    @property
    def error(self) -> str:
        """The displayed error message, or an empty string."""
        return self.label.text() if self.property("variant") == "danger" else ""
