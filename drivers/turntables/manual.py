"""A turntable that the user rotates by hand."""

from collections.abc import Callable

from drivers.errors import AngleUnknown, Interrupted
from drivers.transport import Link
from drivers.turntables.base import Turntable


def prompt_in_terminal(angle_deg: float) -> None:
    """Prompt for a rotation to `angle_deg` degrees. Raise `Interrupted` if standard input has ended."""
    try:
        input(f"Rotate the turntable to {angle_deg:g} degrees, then press Enter. ")
    except EOFError:
        raise Interrupted("A manual turntable needs an interactive terminal.") from None


class ManualTurntable(Turntable):
    """A turntable whose angle is known only once the user has confirmed one.

    Args:
        ask: Called with the target angle in degrees. It returns once the turntable is there, or raises
            `Interrupted`.
    """

    def __init__(self, link: Link, *, ask: Callable[[float], object] = prompt_in_terminal) -> None:
        super().__init__(link)
        self.ask = ask
        self._angle_deg: float | None = None

    def identify(self) -> str:
        return "manual turntable"

    def move_to(self, angle_deg: float) -> None:
        if angle_deg != self._angle_deg:
            # If the prompt is cancelled, the user may have rotated it by any amount.
            self._angle_deg = None
            self.ask(angle_deg)
            self._angle_deg = angle_deg

    def angle_deg(self) -> float:
        if self._angle_deg is None:
            raise AngleUnknown("The angle of the manual turntable has not been confirmed.")
        return self._angle_deg

    def home(self) -> None:
        self.move_to(0.0)

    def set_angle(self, angle_deg: float) -> None:
        self._angle_deg = angle_deg

    def stop(self) -> None:
        """Do nothing: it has no motor."""
