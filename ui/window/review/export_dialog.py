"""The dialog that selects which data of the open file to export."""

from PyQt6.QtWidgets import QWidget

from camera_ctrl import list_export_formats
from ui.window.review.playback import Contents
from ui.window.widgets.controls import Choice
from ui.window.widgets.dialogs import Dialog

DISPLAYED_FRAME = "frame"
_CONTENT_TITLES = {
    "table": "All arrays of the file, as stored",
    "volume": "One map in 3D",
    "series": "One quantity in every frame, as stored",
}


class ExportDialog(Dialog):
    """`content.key` is `DISPLAYED_FRAME` or a content type of the export registry."""

    def __init__(self, parent: QWidget, contents: Contents, quantity: str, *, has_frame: bool) -> None:
        super().__init__(parent, "Export data", "", "Save as…")
        self._formats = list_export_formats(contents.kind)
        content_types = {export_format.content_type for export_format in self._formats}
        titles = {DISPLAYED_FRAME: "The displayed frame, with its images"} if has_frame else {}
        self.content = Choice(
            titles | {key: title for key, title in _CONTENT_TITLES.items() if key in content_types}
        )
        self.quantity = Choice(contents.quantity_titles)
        self.quantity.choose(quantity)
        self.form.rows.addRow("Content", self.content)
        self.form.rows.addRow("Quantity", self.quantity)
        self.content.chosen.connect(self._refresh)
        self._refresh()

    @property
    def content_type(self) -> str:
        return "table" if self.content.key == DISPLAYED_FRAME else self.content.key

    @property
    def quantities(self) -> list[str] | None:
        return [self.quantity.key] if self.content_type != "table" and self.quantity.count() else None

    def _refresh(self) -> None:
        titles = (each.title for each in self._formats if each.content_type == self.content_type)
        self.text.setText(f"Formats: {', '.join(titles)}.")
        self.form.rows.setRowVisible(self.quantity, self.quantities is not None)
