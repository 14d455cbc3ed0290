"""The slider that selects a file's frame."""

import math

from PyQt6.QtCore import QTimer, pyqtSignal
from PyQt6.QtWidgets import QFrame

from ui.window.widgets.controls import Label, SliderNumber, Toggle, create_row

_PLAYBACK_INTERVAL_MS = 80


class Timeline(QFrame):
    """Frame indices start at 0. At the last frame, the slider follows a run that is being recorded."""

    moved = pyqtSignal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.play = Toggle("Play", variant="")
        self.play.setFixedWidth(64)
        self.position = SliderNumber(0, 0)
        self.caption = Label(variant="muted")
        self.caption.setMinimumWidth(190)
        layout = create_row(self.play, self.position, self.caption, spacing=10)
        layout.setStretchFactor(self.position, 1)
        layout.setContentsMargins(8, 6, 8, 6)
        self.setLayout(layout)
        self._timer = QTimer(self)
        self._timer.setInterval(_PLAYBACK_INTERVAL_MS)
        self._timer.timeout.connect(self._advance_frame)
        self.play.toggled.connect(self._set_playing)
        self.position.changed.connect(self.moved)

    def start(self, frame_count: int, index: int) -> None:
        self.play.setChecked(False)
        self.caption.clear()
        self.position.set_limits(0, max(frame_count - 1, 0))
        self.position.setValue(index)
        self.moved.emit(self.position.value())

    def extend_range(self, frame_count: int) -> None:
        is_at_end = self.position.value() == self.position.slider.maximum()
        self.position.set_limits(0, max(frame_count - 1, 0))
        if is_at_end:
            self.position.setValue(frame_count - 1)
            self.moved.emit(self.position.value())

    def show_caption(self, time_s: float, angle_deg: float) -> None:
        timestamp = f"at {time_s:,.2f} s, " if math.isfinite(time_s) else ""
        self.caption.setText(f"{timestamp}turntable {angle_deg:g}°")

    def _set_playing(self, playing: bool) -> None:
        self.play.setText("Pause" if playing else "Play")
        if not playing:
            self._timer.stop()
            return
        if self.position.value() == self.position.slider.maximum():
            self.position.setValue(0)
        self._timer.start()

    def _advance_frame(self) -> None:
        if self.position.value() == self.position.slider.maximum():
            self.play.setChecked(False)
        self.position.setValue(self.position.value() + 1)
