"""Simulated retina controllers: two that implement docs/retina-protocol.md, and a home-made one."""

import re
from typing import TYPE_CHECKING

import numpy as np

from simulator.bench.clock import Process
from simulator.bench.instruments.base import SERIAL_NUMBER, SimulatedSerialInstrument
from simulator.bench.planar.scanning import PointTriggeredScan, SimulatedScan, TimedScan
from simulator.bench.planar.signal_path import ALL_OFF
from simulator.bench.ports import Connection

if TYPE_CHECKING:
    from simulator.bench.planar.model import PlanarBench

_MAX_LINE_LENGTH = 64
_MIN_DWELL_US = 2
_UNKNOWN_COMMAND, _BAD_ARGUMENT = "ERR 1 unknown command", "ERR 2 bad argument"
_BUSY, _NOT_CONFIGURED = "ERR 3 scanning", "ERR 5 not configured"


class SimulatedLatchRetina(SimulatedSerialInstrument):
    """Two address latches behind a serial port: "R<row>C<column>" or "X", each answered by "ok"."""

    bench: PlanarBench

    def __init__(self, bench: PlanarBench) -> None:
        super().__init__(bench)
        self.shape = bench.equipment.geometry.shape
        # Another seed has other gains, so it is another retina.
        self.serial_number = f"{SERIAL_NUMBER}-{bench.equipment.seed}"
        self.cycle_power()

    def cycle_power(self) -> None:
        self.selected = ALL_OFF

    def scramble_settings(self) -> None:
        self.selected = 1

    def receive_bytes(self, connection: Connection, data: bytes) -> None:
        connection.input += data
        while (line := connection.pop_line()) is not None:
            if line and (reply := self._execute_line(line, connection)):
                connection.send_reply(f"{reply}\r\n".encode("ascii", "replace"))

    def _execute_line(self, line: str, connection: Connection) -> str:
        if line == "?":
            return f"latch board {self.serial_number}"
        if line == "X":
            self.selected = ALL_OFF
            return "ok"
        match = re.fullmatch(r"R(\d{1,4})C(\d{1,4})", line)
        return "ok" if match and self._select_element(int(match[1]), int(match[2])) else "what?"

    def _select_element(self, row: int, column: int) -> bool:
        if is_valid := row < self.shape[0] and column < self.shape[1]:
            self.selected = row * self.shape[1] + column
        return is_valid


class SimulatedBasicRetina(SimulatedLatchRetina):
    """A controller without the protocol's optional commands."""

    banner = b"retina controller ready\r\n"
    commands: tuple[str, ...] = ("ID?", "SEL", "OFF", "SETTLE", "READY", "STRIDE", "TEMP?", "SCAN", "STOP")
    _scan: SimulatedScan | None = None

    def cycle_power(self) -> None:
        self._stop_scan()
        self._settle_us: int | None = None
        self._ready_timeout_ms = 250
        self._channels: np.ndarray | None = None
        self._scan_duration_s = 0.0

    def scramble_settings(self) -> None:
        super().scramble_settings()
        self._settle_us = 0
        self._set_stride(min(*self.shape, 7), 1, 1)

    def _execute_line(self, line: str, connection: Connection) -> str:
        command, *arguments = line.split()
        command = command.upper()
        if len(line) > _MAX_LINE_LENGTH:
            return _UNKNOWN_COMMAND
        if command == "STOP" and not arguments:
            scan = self._stop_scan()
            return "OK" if scan is None else f"ERR 7 stopped after {scan.step_count}\r\nOK"
        if self._scan is not None:
            return _BUSY
        if command == "ECHO":
            return arguments[0] if len(arguments) == 1 else _BAD_ARGUMENT
        if command not in self.commands:
            return _UNKNOWN_COMMAND
        return self._execute_command(
            command, [int(text) if text.isdigit() else None for text in arguments], connection
        )

    def _execute_command(self, command: str, numbers: list[int | None], connection: Connection) -> str:
        match command, numbers:
            case "ID?", []:
                return (
                    f"RETINA/1,mwcam,virtual retina,{self.serial_number},1.0,{self.shape[0]},{self.shape[1]}"
                )
            case "SEL", [int(row), int(column)] if self._select_element(row, column):
                pass
            case "OFF", []:
                self.selected = ALL_OFF
            case "SETTLE", [int(settle_us)] if settle_us <= 1_000_000:
                self._settle_us = settle_us
            case "READY", [int(timeout_ms)] if 1 <= timeout_ms <= 60_000:
                self._ready_timeout_ms = timeout_ms
            case "STRIDE", [int(stride), int(row), int(column)] if self._set_stride(stride, row, column):
                pass
            case "TEMP?", []:
                has_thermometer = self.bench.equipment.thermometer
                return f"{self.bench.read_thermometer():.2f}" if has_thermometer else "ERR 4 no thermometer"
            case "SCAN", []:
                if self._channels is None or self._settle_us is None:
                    return _NOT_CONFIGURED
                times_s = 1e-3 * self._ready_timeout_ms, 1e-6 * self._settle_us
                return self._start_scan(PointTriggeredScan(self.bench, self._channels, *times_s), connection)
            case _:
                return _BAD_ARGUMENT
        return "OK"

    def _set_stride(self, stride: int, row: int, column: int) -> bool:
        row_count, column_count = self.shape
        if is_valid := 1 <= stride <= max(self.shape) and row < row_count and column < column_count:
            rows, columns = np.arange(row, row_count, stride), np.arange(column, column_count, stride)
            self._channels = np.add.outer(column_count * rows, columns).ravel()
        return is_valid

    def _start_scan(self, scan: SimulatedScan, connection: Connection) -> str:
        """Return no reply: that follows at the end of the scan."""

        def run_scan() -> Process:
            is_complete = yield from scan.run()
            if scan is not self._scan:
                return
            self._scan, reply = None, f"ERR 6 analyser not ready after {scan.step_count} triggers"
            if is_complete:
                reply = f"DONE {scan.step_count}"
                self._scan_duration_s = (self.env.now - scan.start_time) / self.bench.controller_second_s
            connection.send_reply(f"{reply}\r\n".encode())

        self.selected, self._scan = ALL_OFF, scan
        self.env.process(run_scan())
        return ""

    def _stop_scan(self) -> SimulatedScan | None:
        scan, self._scan, self.selected = self._scan, None, ALL_OFF
        if scan is not None:
            scan.stop()
        return scan


class SimulatedStandardRetina(SimulatedBasicRetina):
    """A controller with the timed scan and the scan timer."""

    commands = (*SimulatedBasicRetina.commands, "CAPS?", "TIME?", "TIMING", "SWEEP")

    def cycle_power(self) -> None:
        super().cycle_power()
        self._dwell_and_lead_s: tuple[float, float] | None = None

    def _execute_command(self, command: str, numbers: list[int | None], connection: Connection) -> str:
        match command, numbers:
            case "CAPS?", []:
                return "TIME? SWEEP"
            case "TIME?", []:
                return f"{1e6 * self._scan_duration_s:.0f}"
            case "TIMING", [int(dwell_us), int(lead_us)] if (
                _MIN_DWELL_US <= dwell_us <= 1e6 and lead_us <= 1e6
            ):
                self._dwell_and_lead_s = 1e-6 * dwell_us, 1e-6 * lead_us
                return "OK"
            case "SWEEP", []:
                if self._channels is None or self._dwell_and_lead_s is None:
                    return _NOT_CONFIGURED
                times_s = 1e-3 * self._ready_timeout_ms, *self._dwell_and_lead_s
                return self._start_scan(TimedScan(self.bench, self._channels, *times_s), connection)
        return super()._execute_command(command, numbers, connection)
