"""A simulated turntable on the X axis of a GRBL 1.1 controller, with one millimetre for one degree."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recon.errors import InputError
from simulator.bench.clock import Process
from simulator.bench.instruments.base import SERIAL_NUMBER, SimulatedSerialInstrument
from simulator.bench.ports import Connection
from simulator.bench.state import BenchError

if TYPE_CHECKING:
    from simulator.bench.model import Bench

_STEPS_PER_DEGREE = 80
_MAX_SPEED_DEG_PER_S = 90.0
_MM_PER_INCH = 25.4
#: The machine position after homing, at the switch less the pull-off distance.
_HOMED_POSITION = -1.0
_MAX_TRAVEL = 400.0
#: The fraction of a move at which an injected fault stops it.
_FAULT_FRACTION = 0.4
_STATUS_QUERY, _FEED_HOLD, _JOG_CANCEL, _SOFT_RESET = b"?!\x85\x18"
_REPORT_INCHES, _SOFT_LIMITS, _HOMING = 13, 20, 22
_WORD = re.compile(r"([A-Z])([-+]?(?:\d+\.?\d*|\.\d+))")


@dataclass
class Move:
    """A jog or a homing cycle in progress."""

    target_deg: float
    start_time: float
    duration_s: float
    is_homing: bool
    #: "stall" or "hard-limit".
    fault: str | None
    #: The real time since which only the field at the target has been missing.
    solve_start_time: float | None = None


class SimulatedGrblTurntable(SimulatedSerialInstrument):
    """A controller that jogs and homes. It slows over its last degree until the target's field is known."""

    banner = b"\r\nGrbl 1.1h ['$' for help]\r\n"

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        #: The true angle at rest, and that at machine position 0.
        self._angle_deg = self._origin_deg = 0.0
        self._move: Move | None = None
        self._next_fault: str | None = None
        # These two are in EEPROM.
        self._settings = {_REPORT_INCHES: 0, _SOFT_LIMITS: 0, _HOMING: int(bench.equipment.homing)}
        self._offsets = {number: [0.0, 0.0, 0.0] for number in range(54, 60)}
        self.cycle_power()

    def cycle_power(self) -> None:
        self._stop_motion()
        self._origin_deg, self._has_alarm = self._angle_deg, bool(self._settings[_HOMING])
        self._reset_parser()

    def scramble_settings(self) -> None:
        self._modes["units"] = 20

    def stall_next_move(self) -> None:
        self._next_fault = "stall"

    def trip_limit_in_next_move(self) -> None:
        self._next_fault = "hard-limit"

    def receive_bytes(self, connection: Connection, data: bytes) -> None:
        for byte in data:
            if byte == _SOFT_RESET:
                if self._move:
                    self._has_alarm = True
                    connection.send_reply(b"ALARM:6\r\n" if self._move.is_homing else b"ALARM:3\r\n")
                self._stop_motion()
                self._reset_parser()
                connection.input.clear()
                connection.send_reply(self.banner)
            elif self._awaits_reset or (self._move and self._move.is_homing):
                continue
            elif byte == _STATUS_QUERY:
                state = "Alarm" if self._has_alarm else "Jog" if self._move else "Idle"
                position = self._format_coordinates([self._compute_angle_deg() - self._origin_deg, 0, 0])
                connection.send_reply(f"<{state}|MPos:{position}|FS:0,0>\r\n".encode())
            elif byte in (_JOG_CANCEL, _FEED_HOLD):
                self._stop_motion()
            else:
                connection.input.append(byte)
                if byte == ord("\n") and (line := connection.pop_line()) is not None:
                    line = line.upper().replace(" ", "")
                    is_system = line.startswith("$") and not line.startswith("$J=")
                    reply = (self._execute_system_command if is_system else self._execute_gcode)(
                        line, connection
                    )
                    if reply:
                        connection.send_reply(f"{reply}\r\n".encode())

    def _reset_parser(self) -> None:
        self._modes = {"units": 21, "distance": 90}
        self._awaits_reset = False

    def _format_coordinates(self, values: list[float]) -> str:
        if self._settings[_REPORT_INCHES]:
            return ",".join(f"{value / _MM_PER_INCH:.4f}" for value in values)
        return ",".join(f"{value:.3f}" for value in values)

    def _execute_system_command(self, line: str, connection: Connection) -> str:
        lines = []
        if line == "$G":
            lines = [f"[GC:G0 G54 G17 G{self._modes['units']} G{self._modes['distance']} G94 M5 M9 T0 F0 S0]"]
        elif line == "$$":
            lines = [f"${number}={value}" for number, value in self._settings.items()]
        elif line == "$X":
            lines, self._has_alarm = ["[MSG:Caution: Unlocked]"] * self._has_alarm, False
        elif self._move:
            return "error:8"
        elif line == "$I":
            lines = [f"[VER:1.1h.20190825:{SERIAL_NUMBER}]", "[OPT:V,15,128]"]
        elif line == "$#":
            lines = [f"[G{number}:{self._format_coordinates(xyz)}]" for number, xyz in self._offsets.items()]
        elif line == "$H":
            if not self._settings[_HOMING]:
                return "error:5"
            self._has_alarm = False
            self._start_move(0.0, _MAX_SPEED_DEG_PER_S, connection, is_homing=True)
            return ""
        elif match := re.fullmatch(r"\$(13|20|22)=([01])", line):
            self._settings[int(match[1])] = int(match[2])
        else:
            return "error:3"
        return "\r\n".join([*lines, "ok"])

    def _execute_gcode(self, line: str, connection: Connection) -> str:
        is_jog, code = line.startswith("$J="), line.removeprefix("$J=")
        if code and (self._has_alarm or self._move):
            return "error:8" if is_jog else "error:9"
        if _WORD.sub("", code):
            return "error:1"
        modes, words = dict(self._modes), {}
        for letter, text in _WORD.findall(code):
            if letter == "G" and float(text) in (20, 21, 90, 91):
                modes["units" if float(text) < 90 else "distance"] = int(float(text))
            else:
                words[letter] = float(text)
        scale = _MM_PER_INCH if modes["units"] == 20 else 1.0
        if is_jog:
            return self._execute_jog(words, scale, modes["distance"] == 91, connection)
        if words.get("G") == 10 and words.get("L") == 2 and words.get("P") in range(1, 7):
            offset = self._offsets[53 + int(words["P"])]
            offset[:] = [scale * words[axis] if axis in words else offset[n] for n, axis in enumerate("XYZ")]
        elif words:
            return "error:20"
        self._modes = modes
        return "ok"

    def _execute_jog(
        self, words: dict[str, float], scale: float, is_relative: bool, connection: Connection
    ) -> str:
        if set(words) - {"X", "F"} or not abs(words.get("X", 1e9)) < 1e9:
            return "error:16"
        if words.get("F", 0) <= 0:
            return "error:22"
        target_deg = (self._angle_deg if is_relative else self._origin_deg) + scale * words["X"]
        if self._settings[_SOFT_LIMITS] and not -_MAX_TRAVEL <= target_deg - self._origin_deg <= 0:
            return "error:15"
        self._start_move(target_deg, min(scale * words["F"] / 60, _MAX_SPEED_DEG_PER_S), connection)
        return "ok"

    def _start_move(
        self, target_deg: float, speed: float, connection: Connection, is_homing: bool = False
    ) -> None:
        target_deg = _round_to_steps(target_deg)
        fault = None
        if not is_homing:
            fault, self._next_fault = self._next_fault, None
        self._move = Move(
            target_deg, self.env.now, abs(target_deg - self._angle_deg) / speed, is_homing, fault
        )
        self.env.process(self._run_move(self._move, connection))

    def _run_move(self, move: Move, connection: Connection) -> Process:
        yield self.env.timeout(move.duration_s * (_FAULT_FRACTION if move.fault else 1))
        if move is not self._move or move.fault == "stall":
            return
        if move.fault == "hard-limit":
            self._stop_motion()
            self._has_alarm = self._awaits_reset = True
            connection.send_reply(b"ALARM:1\r\n[MSG:Reset to continue]\r\n")
            return
        move.solve_start_time = self.bench.clock.wall.now
        yield from self._rotate_phantom(move.target_deg)
        if move is self._move:
            self._move, self._angle_deg = None, self._angle_deg if self._has_alarm else move.target_deg
            if move.is_homing:
                self._origin_deg = self._angle_deg - _HOMED_POSITION
                connection.send_reply(b"ALARM:9\r\n" if self._has_alarm else b"ok\r\n")

    def _rotate_phantom(self, angle_deg: float) -> Process:
        sign = -1 if self.bench.equipment.turntable_reversed else 1
        try:
            yield from self.bench.tank.apply_changes(turntable_deg=sign * angle_deg)
        except (InputError, BenchError) as _error:
            # At that angle the phantom does not fit in the tank.
            self._has_alarm = True

    def _stop_motion(self) -> None:
        if self._move:
            self._angle_deg, self._move = _round_to_steps(self._compute_angle_deg()), None
            self.env.process(self._rotate_phantom(self._angle_deg))

    def _compute_angle_deg(self) -> float:
        if not (move := self._move) or not move.duration_s:
            return self._angle_deg
        distance_deg = move.target_deg - self._angle_deg
        fraction = min(
            (self.env.now - move.start_time) / move.duration_s, _FAULT_FRACTION if move.fault else 1
        )
        solve_s = 0.0 if move.solve_start_time is None else self.bench.clock.wall.now - move.solve_start_time
        remaining_fraction = min(1 / abs(distance_deg), 0.5) * 60 / (60 + solve_s)
        return self._angle_deg + distance_deg * min(fraction, 1 - remaining_fraction)


def _round_to_steps(angle_deg: float) -> float:
    return round(angle_deg * _STEPS_PER_DEGREE) / _STEPS_PER_DEGREE
