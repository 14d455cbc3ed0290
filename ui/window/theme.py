"""The colours of Qt's widgets and of pyqtgraph."""

from pathlib import Path
from string import Template

import pyqtgraph as pg
from PyQt6.QtGui import QColor, QIcon, QPalette
from PyQt6.QtWidgets import QApplication

COLOURS = {
    "background": "#0e1217",
    "panel": "#171c24",
    "raised": "#232a35",
    "line": "#323b49",
    "text": "#e3e8ef",
    "muted": "#93a0b1",
    "faint": "#5d6978",
    "accent": "#3fc1d3",
    "probe": "#ff5ad1",
    "good": "#5cd08d",
    "warning": "#f2b440",
    "danger": "#ff6b62",
}
_ASSET_DIRECTORY = Path(__file__).with_name("assets")
_FONT_PIXELS = 12
_PALETTE = {
    QPalette.ColorRole.Window: "panel",
    QPalette.ColorRole.WindowText: "text",
    QPalette.ColorRole.Base: "background",
    QPalette.ColorRole.AlternateBase: "panel",
    QPalette.ColorRole.Text: "text",
    QPalette.ColorRole.PlaceholderText: "faint",
    QPalette.ColorRole.Button: "raised",
    QPalette.ColorRole.ButtonText: "text",
    QPalette.ColorRole.ToolTipBase: "raised",
    QPalette.ColorRole.ToolTipText: "text",
    QPalette.ColorRole.Highlight: "accent",
    QPalette.ColorRole.Accent: "accent",
    QPalette.ColorRole.HighlightedText: "background",
}


def get_asset_path(name: str) -> str:
    return str(_ASSET_DIRECTORY / name)


def apply_theme(application: QApplication) -> None:
    """Set the style, palette, font and icon of `application`, once."""
    if application.styleSheet():
        return
    application.setStyle("Fusion")
    palette = QPalette(QColor(COLOURS["raised"]), QColor(COLOURS["panel"]))
    for role, name in _PALETTE.items():
        palette.setColor(role, QColor(COLOURS[name]))
    for role in (QPalette.ColorRole.WindowText, QPalette.ColorRole.Text, QPalette.ColorRole.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(COLOURS["faint"]))
    application.setPalette(palette)
    font = application.font()
    font.setPixelSize(_FONT_PIXELS)
    application.setFont(font)
    sheet = Template((_ASSET_DIRECTORY / "theme.qss").read_text(encoding="utf-8"))
    application.setStyleSheet(sheet.substitute(COLOURS, assets=_ASSET_DIRECTORY.as_posix()))
    application.setWindowIcon(QIcon(get_asset_path("icon.svg")))
    pg.setConfigOptions(background=COLOURS["panel"], foreground=COLOURS["muted"])
