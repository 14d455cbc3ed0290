"""The card at the top of a sidebar: the current activity and the next actions."""

import time
from collections.abc import Callable
from typing import NamedTuple

from PyQt6.QtWidgets import QFrame, QProgressBar, QVBoxLayout

from ui.durations import RemainingTimeEstimator
from ui.window.widgets.controls import Button, Label, create_row, set_variant

_BAR_STEP_COUNT = 1000


class CardAction(NamedTuple):
    title: str
    callback: Callable[[], object]
    variant: str = ""


class StatusCard(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("statusCard")
        self.heading = Label(name="heading", wrap=True)
        self.text = Label(variant="muted", wrap=True)
        self.bar = QProgressBar()
        self.bar.setTextVisible(False)
        self.count = Label(variant="muted")
        self._actions: tuple[CardAction, ...] = ()
        self._estimator = RemainingTimeEstimator()
        self._buttons = [Button("", lambda n=n: self._actions[n].callback()) for n in range(2)]  # type: ignore[misc]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(12, 10, 12, 12)
        for widget in (self.heading, self.text, self.bar, self.count):
            layout.addWidget(widget)
        layout.addLayout(create_row(*self._buttons))

    def set_actions(self, heading: str, text: str, *actions: CardAction, busy: bool = False) -> None:
        """Set the texts and up to two buttons. `busy` shows a progress bar, indeterminate until `advance`."""
        if heading != self.heading.text():
            self._estimator = RemainingTimeEstimator()
            self.bar.setRange(0, 0)
            self.count.clear()
            self.count.hide()
        self.heading.setText(heading)
        self.text.setText(text)
        self.text.setVisible(bool(text))
        self.bar.setVisible(busy)
        self._actions = actions
        for button, action in zip(self._buttons, actions, strict=False):
            button.setText(action.title)
            set_variant(button, action.variant)
        for index, button in enumerate(self._buttons):
            button.setVisible(index < len(actions))

    def advance(self, done: float, total: float | None, unit: str = "") -> None:
        """Show the progress, and the remaining time extrapolated from the rate so far."""
        if self.bar.isHidden():
            return
        count = f"{done:,.0f} of {total:,.0f} {unit}" if total else f"{done:,.0f} {unit}"
        parts = count if unit else "", self._estimator.format_remaining(done, total, time.monotonic())
        if total:
            self.bar.setRange(0, _BAR_STEP_COUNT)
            self.bar.setValue(round(_BAR_STEP_COUNT * done / total))
        self.count.setText(", ".join(filter(None, parts)))
        self.count.setVisible(any(parts))
