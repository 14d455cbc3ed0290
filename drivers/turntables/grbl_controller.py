"""The serial protocol of a GRBL 1.1 motion controller."""

import itertools
import re

from drivers.cancellation import sleep_interruptibly
from drivers.errors import BadReply, CommandRefused, Stalled
from drivers.transport import Link
from drivers.transport.serial_port import hail

_STATUS_REPORT = re.compile(r"<(\w+)[^|]*\|[MW]Pos:([^|>]+)")
_JOG_CANCEL, _SOFT_RESET = b"\x85", b"\x18"
_MAX_REPLY_LINES = 300
_MM_PER_INCH = 25.4
#: GRBL ends a homing cycle that finds no switch by itself, so this only bounds a lost connection.
_HOMING_TIMEOUT_S = 600.0
#: The handshake resets a controller that has ignored this many queries, which takes about a second.
_ATTEMPTS_BEFORE_RESET = 3
_ERROR_ADVICE = {
    "error:15": " The target is outside its soft limits, which allow only negative machine positions. "
    "Negate units_per_degree and invert the axis with $3, or disable them with $20=0."
}
_ALARM_NAMES = {"1": "hard limit", "2": "soft limit", "8": "homing failed", "9": "homing failed"}


class GrblController:
    """The commands that a turntable needs. Coordinates are (X, Y, Z) in millimetres."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.version = ""
        self.has_homing = False
        self._mm_per_reported_unit = 1.0
        link.handshake = self._synchronise_link

    def read_settings(self) -> None:
        """Read whether homing is enabled ($22) and whether reports are in inches ($13)."""
        lines = self.send_command("$$")
        self.has_homing = "$22=1" in lines
        self._mm_per_reported_unit = _MM_PER_INCH if "$13=1" in lines else 1.0

    def read_status(self) -> tuple[str, list[float]]:
        """Return the state, such as "Idle", "Jog" or "Alarm", and the position."""
        with self.link.exchange():
            self.link.send(b"?")
            for _ in range(_MAX_REPLY_LINES):
                if report := _STATUS_REPORT.search(self._read_line()):
                    return report[1], self._parse_coordinates(report[2])
            raise BadReply(f"{self.link.name} sends no GRBL 1.1 status report.")

    def read_modes(self) -> list[str]:
        """Return the modal G-codes in effect."""
        return " ".join(self.send_command("$G")).split()

    def read_g59_offset(self) -> list[float]:
        """Return the offset of the coordinate system G59, which is stored in EEPROM."""
        lines = [line[5:].rstrip("]") for line in self.send_command("$#") if line.startswith("[G59:")]
        return self._parse_coordinates("".join(lines))

    def write_g59_offset(self, x: float, y: float, z: float) -> None:
        """Store the offset of G59. This moves nothing, and has no effect unless G59 is selected."""
        self.send_command(f"G21 G10 L2 P6 X{x:.4f} Y{y:.4f} Z{z:.4f}")

    def cancel_jog(self) -> None:
        """Decelerate a jog to a stop, without losing steps."""
        self.link.send(_JOG_CANCEL)

    def run_homing_cycle(self) -> None:
        """Run the homing cycle to its end, or stop it and raise."""
        with self.link.exchange():
            try:
                self.send_command("$H", _HOMING_TIMEOUT_S)
            except BaseException:
                # Only a reset stops a homing cycle.
                self.link.send(_SOFT_RESET)
                raise

    def send_command(self, command: str, timeout_s: float | None = None) -> list[str]:
        """Send one line, and return the lines that precede "ok".

        Raises:
            CommandRefused: The reply is an error.
            Stalled: The controller raised an alarm.
        """
        with self.link.exchange():
            self.link.write(command)
            lines: list[str] = []
            while (line := self._read_line(timeout_s)) != "ok":
                if line.startswith("error:") or len(lines) > _MAX_REPLY_LINES:
                    advice = _ERROR_ADVICE.get(line, "")
                    raise CommandRefused(f"{self.link.name} answered {command} with {line[:60]!r}.{advice}")
                lines.append(line)
            return lines

    def _read_line(self, timeout_s: float | None = None) -> str:
        line = self.link.read_line(timeout_s)
        if line.startswith("ALARM:"):
            # After a limit alarm the firmware answers nothing until it is reset.
            self.link.send(_SOFT_RESET)
            name = _ALARM_NAMES.get(line.removeprefix("ALARM:"), "see the GRBL manual")
            raise Stalled(f"{self.link.name} stopped with {line[:20]} ({name}). Check its limit switches.")
        return line

    def _parse_coordinates(self, text: str) -> list[float]:
        try:
            x, y, z, *_ = (self._mm_per_reported_unit * float(value) for value in text.split(","))
        except ValueError:
            raise BadReply(f"{self.link.name} sent {text[:60]!r} where X,Y,Z was expected.") from None
        return [x, y, z]

    def _synchronise_link(self) -> None:
        attempts = itertools.count()

        def build_query() -> str:
            # A limit alarm that was raised before this connection also silences the firmware.
            if next(attempts) == _ATTEMPTS_BEFORE_RESET:
                self.link.send(_SOFT_RESET)
            return "\n$I"

        # GRBL rejects $I while it moves.
        self.cancel_jog()
        line = hail(self.link, build_query, lambda line: "[VER:" in line)
        self.version = line.partition("[VER:")[2].rstrip(":]")
        # A status report is sent at once, ahead of any "ok" that is still to come.
        sleep_interruptibly(0.02)
        self.read_status()
