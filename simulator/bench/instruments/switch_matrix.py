"""Simulated 2 x N switch matrices: a Mini-Circuits ZTVX, and two kinds of SCPI module."""

import cmath
import math
import re
from typing import TYPE_CHECKING

import numpy as np

from recon.errors import InputError
from simulator.bench.instruments.base import SERIAL_NUMBER, SimulatedInstrument
from simulator.bench.instruments.scpi import Handlers, SimulatedScpiInstrument
from simulator.bench.instruments.scpi_syntax import ScpiError
from simulator.bench.ports import Connection

if TYPE_CHECKING:
    from simulator.bench.model import Bench

#: The standard deviations of a loose cable's gain, about 1 dB, and of its phase in radians.
_LOOSE_CABLE_SPREAD = (0.12, math.radians(10))
_BROKEN_CABLE_GAIN = 1e-4
_BAD_PORT_GAIN = cmath.rect(0.7, math.radians(30))


class SimulatedSwitch(SimulatedInstrument):
    """The relays between analyser ports 1 and 2 and `antenna_count` antennas, and their faults."""

    def __init__(self, bench: Bench, antenna_count: int) -> None:
        self.antenna_count = antenna_count
        #: The antennas that are connected to each analyser port.
        self.antennas: dict[int, set[int]] = {1: set(), 2: set()}
        self._settled_time = -math.inf
        self._loose_cables: set[int] = set()
        self._fault_gains = {port: np.ones(antenna_count, complex) for port in self.antennas}
        super().__init__(bench)

    def cycle_power(self) -> None:
        self.set_antennas(1, set())
        self.set_antennas(2, set())

    def scramble_settings(self) -> None:
        self.set_antennas(1, {2})
        self.set_antennas(2, {0})

    def set_antennas(self, port: int, antennas: set[int]) -> None:
        """Connect the analyser's `port` to `antennas`, which takes `Equipment.switch_settling_s`."""
        if antennas != self.antennas[port]:
            self.antennas[port] = antennas
            self._settled_time = self.env.now + self.bench.equipment.switch_settling_s
            # An unpaced clock jumps to this event.
            self.env.timeout(self.bench.equipment.switch_settling_s)
            self.bench.update_rf_state()

    def compute_contact_fraction(self, times_s: np.ndarray) -> np.ndarray:
        """Return the fraction [time] of the signal that the relays pass at the model times `times_s`."""
        remaining_s = self._settled_time - times_s
        return np.clip(1 - remaining_s / max(self.bench.equipment.switch_settling_s, 1e-12), 0, 1)

    def draw_fault_gain(self, port: int, antenna: int) -> complex:
        """Return the factor that faults add to this path during one sweep."""
        gain = self._fault_gains[port][antenna]
        if antenna in self._loose_cables:
            gain *= cmath.exp(complex(*self.bench.fault_rng.normal(0, _LOOSE_CABLE_SPREAD)))
        return gain

    def loosen_cable(self, antenna: float) -> None:
        self._loose_cables.add(self._validate_antenna(antenna))

    def break_cable(self, antenna: float) -> None:
        for gains in self._fault_gains.values():
            gains[self._validate_antenna(antenna)] = _BROKEN_CABLE_GAIN

    def damage_port(self, antenna: float) -> None:
        self._fault_gains[1][self._validate_antenna(antenna)] = _BAD_PORT_GAIN

    def _validate_antenna(self, antenna: float) -> int:
        if antenna not in range(self.antenna_count):
            raise InputError(f"antenna must be an integer from 0 to {self.antenna_count - 1}, got {antenna}")
        return int(antenna)


class SimulatedZtvx(SimulatedSwitch):
    """A matrix on Telnet that answers every command, with 1 for success and 0 for failure."""

    address_format = "socket://{host}:{port}"
    greeting = b"\n"

    def receive_bytes(self, connection: Connection, data: bytes) -> None:
        connection.input += data
        while (line := connection.pop_line()) is not None:
            connection.send_reply(f"{self._execute_line(line.upper().removeprefix(':'))}\n\r".encode())

    def _execute_line(self, line: str) -> str:
        if match := re.fullmatch(r"PATH:A([12])\?", line):
            return f"N{max(self.antennas[int(match[1])], default=-1) + 1}"
        if (match := re.fullmatch(r"PATH:A([12]):N(\d{1,3})", line)) and 0 < int(
            match[2]
        ) <= self.antenna_count:
            self.set_antennas(int(match[1]), {int(match[2]) - 1})
            return "1"
        return {"MN?": f"MN=ZTVX-{self.antenna_count}-12", "SN?": f"SN={SERIAL_NUMBER}"}.get(line, "0")


class SimulatedScpiMatrix(SimulatedSwitch, SimulatedScpiInstrument):
    """Matrix modules in slots 1 and 2, whose channels stay closed until they are opened."""

    identity = f"Agilent Technologies,34980A,{SERIAL_NUMBER},2.51"
    has_keysight_format = True

    def get_handlers(self) -> Handlers:
        return super().get_handlers() | {
            "ROUTe:CLOSe": self._close_channels,
            "ROUTe:OPEN": self._open_channels,
            "ROUTe:CLOSe?": lambda channels: ",".join(
                str(int(antenna in self.antennas[port])) for port, antenna in self._parse_channels(channels)
            ),
        }

    def _close_channels(self, channels: str) -> None:
        for port, antenna in self._parse_channels(channels):
            self.set_antennas(port, self.antennas[port] | {antenna})

    def _open_channels(self, channels: str) -> None:
        for port, antenna in self._parse_channels(channels):
            self.set_antennas(port, self.antennas[port] - {antenna})

    def _parse_channels(self, channels: str) -> list[tuple[int, int]]:
        """Return the analyser port and the antenna of each channel of a list such as (@1001,2003)."""
        if not re.fullmatch(r"\(@\d{4}(,\d{4})*\)", channels):
            raise ScpiError(-104)
        paths = [divmod(int(channel) - 1, 1000) for channel in channels[2:-1].split(",")]
        if not all(port in self.antennas and antenna < self.antenna_count for port, antenna in paths):
            raise ScpiError(-222)
        return paths


class SimulatedScpiMultiplexer(SimulatedScpiMatrix):
    """RF multiplexers in slots 1 and 2. Closing a channel opens the previous one."""

    def _close_channels(self, channels: str) -> None:
        for port, antenna in self._parse_channels(channels):
            self.set_antennas(port, {antenna})

    def _open_channels(self, channels: str) -> None:
        raise ScpiError(-221)
