"""The object's angle on the turntable, which is always the true one or NaN."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from camera_ctrl.acquisition.instrument_set import RotationPrompt
from camera_ctrl.frame import Event
from drivers import AngleUnknown, InstrumentError, Turntable, interruptible

#: A reading this close to the last target is that target, rounded to the motor's steps.
_ANGLE_TOLERANCE_DEG = 0.1


class RotationStage:
    """A turntable in the camera's coordinates, where a positive angle is from +x towards +y.

    Attributes:
        angle_deg: The present angle, or NaN if it is unknown.
    """

    def __init__(
        self,
        turntable: Turntable,
        is_reversed: bool,
        ask: RotationPrompt | None,
        on_event: Callable[[Event], object],
    ) -> None:
        self.angle_deg = math.nan
        self._turntable, self._sign = turntable, -1 if is_reversed else 1
        self._ask, self._on_event = ask, on_event
        self._target_deg = 0.0
        self._refresh_angle()

    def establish_angle(self) -> None:
        """Read the angle. If it is unknown, home the turntable, or ask the user to turn it to 0.

        Raises:
            AngleUnknown: If it cannot be homed and there is no prompt.
        """
        self._run_with_retry(self._find_angle)

    def rotate_to(self, angle_deg: float) -> None:
        """Rotate to the absolute `angle_deg`."""

        def move_turntable() -> None:
            self._find_angle()
            self.angle_deg, self._target_deg = math.nan, angle_deg
            try:
                self._turntable.move_to(self._sign * angle_deg + 0.0)
            except BaseException:
                self._refresh_angle()
                raise
            self.angle_deg = angle_deg

        self._run_with_retry(move_turntable)

    def _run_with_retry(self, action: Callable[[], None]) -> None:
        try:
            action()
        except InstrumentError as error:
            self._on_event(Event(time.time(), "gap", str(error)))
            action()

    def _find_angle(self) -> None:
        with suppress(AngleUnknown):
            return self._read_angle()
        try:
            self._turntable.home()
        except AngleUnknown as error:
            if self._ask is None:
                error.add_note("Pass ask= to Camera.open, or run `mwcam acquire`, which asks for 0 degrees.")
                raise
            self._ask(0.0)
            self._turntable.set_angle(0.0)
        return self._read_angle()

    def _refresh_angle(self) -> None:
        with interruptible(None), suppress(InstrumentError):
            self._read_angle()

    def _read_angle(self) -> None:
        self.angle_deg = math.nan
        angle_deg = self._sign * self._turntable.angle_deg()
        is_at_target = abs(angle_deg - self._target_deg) <= _ANGLE_TOLERANCE_DEG
        self.angle_deg = self._target_deg if is_at_target else angle_deg + 0.0
