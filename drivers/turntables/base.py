"""The interface of a turntable."""

from abc import abstractmethod

from drivers.errors import AngleUnknown, CommandRefused
from drivers.instrument import Instrument


class Turntable(Instrument):
    """One rotary axis. Angles are absolute, in degrees, and keep their zero from one connection to the next.

    A driver that cannot determine the angle raises `AngleUnknown`, and implements `home` or `set_angle`.
    """

    kind = "turntable"

    @abstractmethod
    def move_to(self, angle_deg: float) -> None:
        """Rotate to `angle_deg`, and return once the turntable is at rest there.

        Raises:
            Stalled: It did not arrive, and has been stopped.
            AngleUnknown: The angle is unknown, and the turntable cannot be homed.
        """

    @abstractmethod
    def angle_deg(self) -> float:
        """Return the present angle in degrees.

        Raises:
            AngleUnknown: The angle is unknown.
        """

    @abstractmethod
    def stop(self) -> None:
        """Stop any motion and keep the position. This cannot be interrupted."""

    def home(self) -> None:
        """Rotate to the reference position, which defines 0 degrees.

        Raises:
            AngleUnknown: The turntable has no homing cycle.
        """
        raise AngleUnknown(f"{self.link.name} has no homing cycle.")

    def set_angle(self, angle_deg: float) -> None:
        """Declare that the turntable stands at `angle_deg` degrees, without moving it."""
        raise CommandRefused(f"{type(self).__name__} does not implement set_angle.")

    def make_safe(self) -> None:
        self.stop()
