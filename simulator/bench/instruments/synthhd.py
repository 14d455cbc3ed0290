"""The Windfreak SynthHD: one-character commands on a serial line, with no terminator and no errors."""

import re
from typing import TYPE_CHECKING

from simulator.bench.clock import Process
from simulator.bench.instruments.base import SERIAL_NUMBER, SimulatedEmitter, SimulatedSerialInstrument
from simulator.bench.ports import Connection
from simulator.bench.receiver import Carrier

if TYPE_CHECKING:
    from simulator.bench.model import Bench

#: A number ends at the next command, or after this time without input.
_INPUT_TIMEOUT_S = 0.02
_LOCK_TIME_S = 0.005
#: A command without a parameter, a version query, or a command with "?" or a number.
_COMMAND = re.compile(r"([-+pVzeG?\s])|(v)(\d?)|(.)(\?|-?[\d.]*)", re.DOTALL)
_CHANNEL_DEFAULTS = {"f": 1000.0, "W": 0.0, "E": 0, "r": 0, "h": 0, "Z": 3}
_RANGES = {"f": (10.0, 15000.0), "W": (-70.0, 20.0), "C": (0, 1), "x": (0, 2), "*": (10.0, 100.0)}
_DECIMALS = {"f": 8, "W": 3, "*": 8}
_VERSIONS = {"0": "Firmware Version 3.25", "1": "Hardware Version 2.06", "2": "HD"}


class SimulatedSynthHd(SimulatedSerialInstrument, SimulatedEmitter):
    """A source whose channel A feeds the horn."""

    # As on a POSIX device, the RF watchdog can reach it while a suspended program holds the port.
    second_client = "replace"

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._input_count = 0
        self._apply_preset()

    @property
    def follows_reference(self) -> bool:
        return self._shared["x"] == 0 and self._shared["*"] == 10 and self.bench.is_plugged("reference")

    @property
    def carrier(self) -> Carrier | None:
        channel = self._channels[0]
        if not (channel["E"] and channel["r"] and channel["h"]):
            return None
        is_stable = self._is_channel_locked(channel) and not any(self._shared.get(mode) for mode in "cAj/")
        return Carrier(1e6 * channel["f"], channel["W"], is_stable)

    def cycle_power(self) -> None:
        self._apply_preset()
        self.bench.update_rf_state()

    def scramble_settings(self) -> None:
        for channel in self._channels:
            channel.update(f=1800.0, W=-3.0, E=1, r=1, h=1)
        self._shared.update(C=1, c=1, x=2)

    def receive_bytes(self, connection: Connection, data: bytes) -> None:
        connection.input += data
        self._input_count += 1
        self._process_input(connection, has_timed_out=False)
        if connection.input:
            self.bench.clock.wall.process(self._wait_for_input_timeout(connection, self._input_count))

    def _apply_preset(self) -> None:
        self._channels = [dict(_CHANNEL_DEFAULTS), dict(_CHANNEL_DEFAULTS)]
        self._shared = {"C": 0, "x": 1, "*": 27.0}

    def _wait_for_input_timeout(self, connection: Connection, input_count: int) -> Process:
        yield self.bench.clock.wall.timeout(_INPUT_TIMEOUT_S)
        if input_count == self._input_count:
            self._process_input(connection, has_timed_out=True)

    def _process_input(self, connection: Connection, has_timed_out: bool) -> None:
        text = connection.input.decode("latin-1")
        connection.input.clear()
        for match in _COMMAND.finditer(text):
            letter, value = match[1] or match[2] or match[4], match[3] or match[5] or ""
            if match.end() == len(text) and not (has_timed_out or match[1] or match[3] or value == "?"):
                connection.input += match[0].encode("latin-1")
            elif (reply := self._execute_command(letter, value)) is not None:
                connection.send_reply(f"{reply}\n".encode())

    def _execute_command(self, letter: str, value: str) -> object:
        channel = self._channels[int(self._shared["C"])]
        values = channel if letter in channel else self._shared
        if value == "?":
            return f"{values.get(letter, 0):.{_DECIMALS.get(letter, 0)}f}"
        if letter == "v":
            return _VERSIONS.get(value)
        if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", value):
            minimum, maximum = _RANGES.get(letter, (-1e9, 1e9))
            values[letter] = min(max(float(value), minimum), maximum)
            if letter in "fEx":
                self.lose_lock(_LOCK_TIME_S)
            self.bench.update_rf_state()
            return None
        identity, lock_flag = f"WFT SynthHD {SERIAL_NUMBER}", int(self._is_channel_locked(channel))
        return {"+": identity, "-": 1230, "p": lock_flag, "V": 1, "z": 35.2}.get(letter)

    def _is_channel_locked(self, channel: dict[str, float]) -> bool:
        has_reference = self._shared["x"] != 0 or self.follows_reference
        return bool(channel["E"]) and has_reference and self.is_locked
