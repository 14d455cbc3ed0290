"""Non-blocking dialogs. Each passes its result to a callback."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QFontDatabase
from PyQt6.QtWidgets import QDialog, QFileDialog, QPlainTextEdit, QVBoxLayout, QWidget

from camera_ctrl.display import ColourLimits, Quantity
from ui.window.preferences import Preferences
from ui.window.widgets.controls import Button, Label, Number, create_row
from ui.window.widgets.sidebar import Form


def _attach_dialog(dialog: QDialog, parent: QWidget) -> None:
    """Give `dialog` the window's RF-off action, since a modal dialog blocks the window's shortcuts."""
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if window := parent.window():
        dialog.addActions(window.actions())


class Dialog(QDialog):
    """A dialog with a description, a form and a confirmation button labelled `action`."""

    def __init__(self, parent: QWidget, title: str, text: str, action: str) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        _attach_dialog(self, parent)
        self.setMinimumWidth(440)
        self.form = Form()
        self.text = Label(text, wrap=True)
        self.confirm = Button(action, self.accept, variant="primary")
        self.confirm.setDefault(True)
        self.buttons = create_row(None, Button("Cancel", self.reject), self.confirm)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(16, 16, 16, 16)
        layout.setSpacing(10)
        layout.addWidget(Label(title, name="heading"))
        layout.addWidget(self.text)
        layout.addWidget(self.form)
        layout.addLayout(self.buttons)


def prompt_confirmation(
    parent: QWidget, title: str, text: str, action: str, callback: Callable[[], object]
) -> Dialog:
    dialog = Dialog(parent, title, text, action)
    dialog.accepted.connect(lambda: callback())
    dialog.open()
    return dialog


def prompt_calibration(parent: QWidget, calibrate: Callable[[], object], *, is_virtual: bool) -> None:
    """Ask the user to confirm that the tank holds no object, and then call `calibrate`."""
    text = (
        "The virtual bench removes its phantom, measures the empty tank, and restores the phantom."
        if is_virtual
        else "Remove the object, and wait until the liquid is still."
    )
    prompt_confirmation(
        parent, "Remove the object from the tank", text, "The tank is empty: calibrate", calibrate
    )


def show_text(parent: QWidget, title: str, text: str) -> None:
    dialog = Dialog(parent, title, "", "Copy")
    editor = QPlainTextEdit(text)
    editor.setReadOnly(True)
    editor.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    editor.setMinimumSize(720, 400)
    dialog.text.hide()
    dialog.form.rows.addRow(editor)
    dialog.accepted.connect(editor.selectAll)
    dialog.accepted.connect(editor.copy)
    dialog.open()


def prompt_limits(
    parent: QWidget, quantity: Quantity, limits: ColourLimits, callback: Callable[[ColourLimits | None], None]
) -> None:
    """Prompt for colour limits. `callback` gets None for automatic limits."""
    dialog = Dialog(parent, "Colour limits", quantity.label, "Set")
    span = limits[1] - limits[0]
    decimals = max(0, 3 - math.floor(math.log10(span)))
    low, high = (
        Number(-1e9, 1e9, end, unit=quantity.unit, decimals=decimals, step=span / 20) for end in limits
    )
    dialog.form.rows.addRow("Minimum", low)
    dialog.form.rows.addRow("Maximum", high)
    for field in (low, high):
        field.setKeyboardTracking(True)
        field.valueChanged.connect(lambda: dialog.confirm.setEnabled(low.value() < high.value()))
    automatic = Button("Automatic", lambda: callback(None))
    automatic.clicked.connect(dialog.reject)
    dialog.buttons.insertWidget(0, automatic)
    dialog.accepted.connect(lambda: callback((low.value(), high.value())))
    dialog.open()


def format_name_filter(title: str, suffixes: Iterable[str]) -> str:
    """Return a Qt name filter, such as "Fields (*.mat *.csv)" for the suffixes ".mat" and ".csv"."""
    return f"{title} ({' '.join(f'*{suffix}' for suffix in suffixes)})"


def prompt_input_file(
    parent: QWidget,
    preferences: Preferences,
    title: str,
    name_filters: str,
    callback: Callable[[Path], object],
) -> None:
    """Prompt for an existing file. `name_filters` are Qt name filters, joined by ";;"."""
    dialog = _create_file_dialog(parent, preferences, title, f"{name_filters};;All files (*)", callback)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.open()


def prompt_input_files(
    parent: QWidget,
    preferences: Preferences,
    title: str,
    name_filters: str,
    callback: Callable[[list[str]], object],
) -> None:
    """Prompt for one or more existing files."""
    dialog = _create_file_dialog(parent, preferences, title, name_filters, lambda _: None)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.filesSelected.connect(callback)
    dialog.open()


def prompt_directory(
    parent: QWidget, preferences: Preferences, title: str, callback: Callable[[Path], object]
) -> None:
    dialog = _create_file_dialog(parent, preferences, title, "", callback)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.open()


def prompt_output_file(
    parent: QWidget,
    preferences: Preferences,
    title: str,
    name_filters: str,
    name: str,
    callback: Callable[[Path], object],
) -> None:
    """Prompt for a new file. A name without a suffix gets that of the selected filter."""
    dialog = _create_file_dialog(parent, preferences, title, name_filters, callback)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    # The writers reject an existing path, so the dialog must not offer to overwrite it.
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    dialog.selectFile(name)

    def set_default_suffix(name_filter: str) -> None:
        dialog.setDefaultSuffix(name_filter.partition("*.")[2].rstrip(")").split()[0])

    set_default_suffix(name_filters.partition(";;")[0])
    dialog.filterSelected.connect(set_default_suffix)
    dialog.open()


def _create_file_dialog(
    parent: QWidget,
    preferences: Preferences,
    title: str,
    name_filters: str,
    callback: Callable[[Path], object],
) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, str(preferences.directory), name_filters)
    # The native dialog would block the RF-off shortcut.
    dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    _attach_dialog(dialog, parent)

    def accept_file(name: str) -> None:
        preferences.directory = Path(name).parent
        callback(Path(name))

    dialog.fileSelected.connect(accept_file)
    return dialog
