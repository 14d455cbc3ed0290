"""A turntable on one axis of a GRBL 1.1 controller.

A restart zeroes the controller's position, and opening the port restarts most boards. Three things preserve
the angle:

- The mode G91, which a restart clears, marks the position as continuous since the zero was established.
- The offset of the unused coordinate system G59, in EEPROM, records the zero and the angle at rest.
- The driver remembers the angle at rest for as long as it is open.

To limit EEPROM wear, the record is marked as moving before a connection's first move and updated on closing.
"""

import contextlib
import math
import time

from drivers.cancellation import interruptible, sleep_interruptibly, wait_until
from drivers.errors import AngleUnknown, CommandRefused, InstrumentError, Stalled, UnknownModel
from drivers.transport import Link
from drivers.turntables.base import Turntable
from drivers.turntables.grbl_controller import GrblController

_AXES = ("X", "Y", "Z")
_CONTINUITY_MODE = "G91"
#: The record's Z. Its X is the position at 0 degrees, and its Y the displacement from there when at rest.
_AT_REST, _MOVING = 2450, -2450
#: Three coordinates, each rounded to 0.0001 inch.
_RECORD_TOLERANCE = 0.005


class GrblTurntable(Turntable):
    """A turntable that moves by jogs, which can be cancelled without losing steps.

    Args:
        axis: "X", "Y" or "Z".
        units_per_degree: The axis's millimetres for one degree: 1 if its steps/mm setting holds steps per
            degree, and negative to reverse the direction.
        speed_deg_per_s: The speed of a move.
        tolerance_deg: The maximum difference between the target and the final angle.
    """

    def __init__(
        self,
        link: Link,
        *,
        axis: str = "X",
        units_per_degree: float = 1.0,
        speed_deg_per_s: float = 30.0,
        tolerance_deg: float = 0.1,
    ) -> None:
        super().__init__(link)
        if axis not in _AXES:
            raise UnknownModel(f"The turntable option axis must be X, Y or Z, got {axis!r}.")
        if not self._validate_option("units_per_degree", units_per_degree):
            raise UnknownModel("The turntable option units_per_degree must not be 0.")
        self.axis, self.units_per_degree = axis, units_per_degree
        self.speed_deg_per_s = self._validate_option("speed_deg_per_s", speed_deg_per_s, 1e-3)
        self.tolerance_deg = self._validate_option("tolerance_deg", tolerance_deg, 1e-4)
        self._controller = GrblController(link)
        #: The position at 0 degrees; None until it has been established on this connection.
        self._origin: float | None = None
        #: The displacement from the origin at rest; None from the start of a move until it is read again.
        self._resting_displacement: float | None = None
        self._is_recorded_as_moving = False

    def identify(self) -> str:
        self._origin = None
        self._controller.read_settings()
        return f"GRBL,{self._controller.version}"

    def angle_deg(self) -> float:
        return self._read_displacement() / self.units_per_degree

    def move_to(self, angle_deg: float) -> None:
        target = self._convert_to_displacement(angle_deg)
        self.stop()
        try:
            start = self._read_displacement()
        except AngleUnknown:
            if not self._controller.has_homing:
                raise
            self.home()
            start = self._read_displacement()
        if not self._is_recorded_as_moving:
            self._write_record(start, _MOVING)
        feed_per_minute = 60 * self.speed_deg_per_s * abs(self.units_per_degree)
        self._resting_displacement = None
        try:
            self._controller.send_command(
                f"$J=G21 G91 {self.axis}{target - start:.4f} F{feed_per_minute:.3f}"
            )
            self._wait_for_arrival(angle_deg)
        except BaseException:
            with contextlib.suppress(InstrumentError):
                self.stop()
            raise
        # After a restart, the zeroed position could equal the target by chance.
        self._read_displacement()

    def stop(self) -> None:
        with interruptible(None):
            self._controller.cancel_jog()
            if not wait_until(lambda: self._read_status()[0] not in ("Jog", "Run"), self.link.timeout_s):
                raise Stalled(f"{self.link.name} does not stop. Switch its motor off.")
            with contextlib.suppress(AngleUnknown):
                self._read_displacement()

    def home(self) -> None:
        if not self._controller.has_homing:
            raise AngleUnknown(f"{self.link.name} has no homing cycle: its setting $22 is 0.")
        self.stop()
        self._resting_displacement = None
        self._controller.run_homing_cycle()
        self.set_angle(0.0)

    def set_angle(self, angle_deg: float) -> None:
        displacement = self._convert_to_displacement(angle_deg)
        self.stop()
        with self.link.lock:
            # This leaves the alarm state, in which G-code is rejected.
            self._controller.send_command("$X")
            self._set_origin(self._read_status()[1], displacement)

    def make_safe(self) -> None:
        self.stop()
        if self._is_recorded_as_moving and self._resting_displacement is not None:
            self._write_record(self._resting_displacement, _AT_REST)

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._resting_displacement = None

    def _convert_to_displacement(self, angle_deg: float) -> float:
        if not math.isfinite(angle_deg):
            raise CommandRefused(f"angle_deg must be finite, got {angle_deg}.")
        return angle_deg * self.units_per_degree

    def _read_status(self) -> tuple[str, float]:
        state, position = self._controller.read_status()
        return state, position[_AXES.index(self.axis)]

    def _read_displacement(self) -> float:
        """Return the position relative to the origin, which is recovered first after a restart."""
        with self.link.lock:
            state, position = self._read_status()
            # Read after the position, so that a restart between the two is detected.
            is_continuous = _CONTINUITY_MODE in self._controller.read_modes()
            if state == "Alarm":
                raise self._invalidate_angle("it is in the alarm state, after a restart or a limit switch")
            if not is_continuous or self._origin is None:
                position = self._read_status()[1]
                self._recover_origin(position, is_continuous)
            assert self._origin is not None
            if state == "Idle":
                self._resting_displacement = position - self._origin
            return position - self._origin

    def _recover_origin(self, position: float, is_continuous: bool) -> None:
        origin, displacement, status = self._controller.read_g59_offset()
        is_at_rest, is_moving = (abs(status - value) < 0.5 for value in (_AT_REST, _MOVING))
        if is_continuous and (is_at_rest or is_moving):
            # Another program may have moved it, or restarted it and then selected G91 itself.
            if is_at_rest and abs(position - origin - displacement) > _RECORD_TOLERANCE:
                raise self._invalidate_angle("another program has changed its position")
            self._origin, self._is_recorded_as_moving = origin, is_moving
        elif self._controller.has_homing:
            raise self._invalidate_angle("it has not been homed since it restarted")
        elif is_at_rest:
            self._set_origin(position, displacement)
        elif not is_moving:
            # No zero has ever been recorded, so the controller's own defines it.
            self._set_origin(position, position)
        elif self._resting_displacement is not None:
            self._set_origin(position, self._resting_displacement)
        else:
            raise self._invalidate_angle("it restarted during a move, or after a program was killed")

    def _invalidate_angle(self, cause: str) -> AngleUnknown:
        self._origin = self._resting_displacement = None
        return AngleUnknown(f"{self.link.name} has lost its angle: {cause}. Home it, or declare its angle.")

    def _set_origin(self, position: float, displacement: float) -> None:
        self._origin, self._resting_displacement = position - displacement, displacement
        self._write_record(displacement, _AT_REST)
        self._controller.send_command(_CONTINUITY_MODE)

    def _write_record(self, displacement: float, status: int) -> None:
        assert self._origin is not None
        self._controller.write_g59_offset(self._origin, displacement, status)
        self._is_recorded_as_moving = status == _MOVING

    def _wait_for_arrival(self, target_deg: float) -> None:
        assert self._origin is not None
        origin, previous_deg, last_motion_time = self._origin, math.nan, time.monotonic()
        while True:
            state, position = self._read_status()
            actual_deg = (position - origin) / self.units_per_degree
            if state == "Idle" and abs(actual_deg - target_deg) <= self.tolerance_deg:
                return
            if actual_deg != previous_deg:
                previous_deg, last_motion_time = actual_deg, time.monotonic()
            elif state == "Alarm" or time.monotonic() - last_motion_time > self.link.timeout_s:
                self._read_displacement()  # raises if a restart or an alarm is the cause
                raise Stalled(
                    f"{self.link.name} stopped at {actual_deg:.2f} degrees on its way to {target_deg:g} "
                    f"(state {state}). Check that it rotates freely, and its limit switches."
                )
            sleep_interruptibly(0.02)
