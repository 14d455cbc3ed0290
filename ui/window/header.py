"""The header bar: page tabs, menus, and the RF and simulation badges."""

from collections.abc import Callable, Iterable

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QFrame, QMenuBar, QSizePolicy, QTabBar

from ui.window.widgets.controls import Button, Label, create_row

RF_OFF_KEY = "F12"
_RF_BADGES = {
    "on": ("RF ON", "danger"),
    "off": ("RF off", "good"),
    "unknown": ("RF MAY BE ON: switch the source off by hand", "danger"),
}


class Header(QFrame):
    def __init__(self, pages: Iterable[str], rf_off: Callable[[], object]) -> None:
        super().__init__()
        self.setObjectName("header")
        self.tabs = QTabBar()
        self.tabs.setDrawBase(False)
        self.tabs.setExpanding(False)
        self.tabs.setUsesScrollButtons(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for page in pages:
            self.tabs.addTab(page)
        self.menus = QMenuBar()
        self.menus.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.simulated = Label("SIMULATED", variant="warning", name="badge")
        self.simulated.setToolTip("What this page shows was not measured on a physical camera.")
        self.rf = Label(name="badge")
        self.rf.setMinimumWidth(68)
        self.rf.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.rf_off = Button(f"Turn RF off ({RF_OFF_KEY})", rf_off, tooltip="Stops every measurement.")
        brand = Label("mwcam", name="brand")
        brand.setFixedWidth(96)
        layout = create_row(
            brand, self.menus, None, self.tabs, None, self.simulated, self.rf, self.rf_off, spacing=8
        )
        layout.setContentsMargins(14, 0, 8, 0)
        for badge in (self.simulated, self.rf):
            layout.setAlignment(badge, Qt.AlignmentFlag.AlignVCenter)
        policy = self.simulated.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.simulated.setSizePolicy(policy)
        self.setLayout(layout)

    def show_state(self, rf: str, simulated: bool) -> None:
        """Update the badges. `rf` is "on", "off" or "unknown"."""
        self.rf.set_status(*_RF_BADGES[rf])
        self.simulated.setVisible(simulated)
