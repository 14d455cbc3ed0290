"""The LibreVNA, through the SCPI server of the LibreVNA-GUI program, version 1.6.0 or later."""

import re
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from drivers.analysers.base import Analyser, Sweep
from drivers.analysers.scpi import OVERLOAD_MEANING
from drivers.cancellation import interruptible, wait_until
from drivers.errors import (
    BadReply,
    CommandRefused,
    ConnectionLost,
    Overload,
    ReplyTimeout,
    SettingsLost,
    UnknownModel,
)
from drivers.instrument import Settings
from drivers.scpi import Alarm, Replies, ScpiEmitter, differs_from, join_commands

_MIN_VERSION = (1, 6)
_MIN_POINTS = 2
#: The program converts the parameters of most commands to upper case.
_TRACE = "MWCAM"
_STOP = "VNA:ACQ:STOP"
_OPERATION_COMPLETE, _ANY_ERROR = 0b1, 0b111100
_NO_DEVICE = "Not connected"
_SETTING_QUERIES = (
    "DEV:MODE?",
    "DEV:CONN?",
    "VNA:SWEEP?",
    "VNA:SWEEPTYPE?",
    "VNA:ACQ:AVG?",
    "VNA:ACQ:RUN?",
    f"VNA:TRAC:PARAM? {_TRACE}",
    f"VNA:TRAC:TYPE? {_TRACE}",
    f"VNA:TRAC:PAUSED? {_TRACE}",
)
#: These flags describe the latest sweep.
_SWEEP_ALARMS = (
    Alarm("DEV:STA:UNLO?", differs_from("FALSE")),
    Alarm("DEV:STA:UNLEV?", differs_from("FALSE"), "is unlevelled. Lower the power."),
    Alarm("DEV:STA:ADCOVER?", differs_from("FALSE"), OVERLOAD_MEANING, Overload),
)


class LibreVna(ScpiEmitter, Analyser):
    """An analyser without an external trigger or an output switch.

    It emits during every sweep, from each port in turn, and is idle between sweeps. So `rf_on` permits
    sweeps, and `rf_off` stops any sweep and forbids further ones.
    """

    model_pattern = r"LibreVNA"
    output_header = ""
    is_single_client = True
    trigger_modes = ("software",)
    supports_external_source = False

    def identify(self) -> str:
        if _NO_DEVICE in (identity := super().identify()):
            self.link.write("DEV:CONN")
            identity = super().identify()
        if _NO_DEVICE in identity:
            raise ConnectionLost(f"{self.link.name} has no device connected. Check the USB cable.")
        version = identity.rpartition(",")[2]
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _MIN_VERSION:
            raise UnknownModel(f"{self.link.name} runs LibreVNA-GUI {version}; 1.6.0 or later is required.")
        return identity

    def configure(self, sweep: Sweep) -> None:
        self.settings = {}
        self.make_safe()
        if sweep.trigger != "software":
            raise CommandRefused(
                f"{self.link.name} has no trigger input, so it does not support trigger = {sweep.trigger!r}. "
                'Set trigger = "software".'
            )
        if sweep.power_dbm is None:
            raise CommandRefused(f"{self.link.name} cannot use an external source. Remove [source].")
        start_hz, stop_hz = sweep.frequency_hz, sweep.stop_frequency_hz or sweep.frequency_hz
        point_count = _MIN_POINTS if sweep.stop_frequency_hz is None else sweep.points
        # Each is a key of `settings`, its header, the requested value and the tolerance.
        numbers = [
            ("power_dbm", "VNA:STIM:LVL", sweep.power_dbm, 0.05),
            ("frequency_hz", "VNA:FREQ:START", start_hz, 1.0),
            ("stop_frequency_hz", "VNA:FREQ:STOP", stop_hz, 1.0),
            ("points", "VNA:ACQ:POINTS", point_count, 0),
            ("bandwidth_hz", "VNA:ACQ:IFBW", sweep.bandwidth_hz, 0.1 * sweep.bandwidth_hz),
        ]
        commands = [f"{header} {value:.15g}" for _, header, value, _ in numbers]
        commands += ["VNA:SWEEP FREQUENCY", "VNA:SWEEPTYPE LIN", "VNA:ACQ:AVG 1"]
        commands.append(f"DEV:REF:IN {'EXT' if sweep.external_reference else 'INT'}")
        if _TRACE not in self.link.query("VNA:TRAC:LIST?").split(","):
            commands.append(f"VNA:TRAC:NEW {_TRACE}")
        commands += [f"VNA:TRAC:PARAM {_TRACE} S21", f"VNA:TRAC:TYPE {_TRACE} OVERWRITE"]
        commands.append(f"VNA:TRAC:RESUME {_TRACE}")
        # A changed setting can start a sweep.
        self._send(["*CLS", *(join_commands([command, _STOP]) for command in commands)])

        alarms = [Alarm("DEV:REF:IN?", differs_from("EXT"))] if sweep.external_reference else []
        queries = [*_SETTING_QUERIES, *(f"{header}?" for _, header, _, _ in numbers)]
        replies = self._start_monitoring(queries, alarms)
        settings: Settings = {
            name: self._verify_setting(name, value, replies[f"{header}?"], tolerance)
            for name, header, value, tolerance in numbers
        }
        if sweep.stop_frequency_hz is None:
            del settings["stop_frequency_hz"]
        self.settings = settings | {
            "points": point_count,
            "measurement": "S21",
            "external_reference": sweep.external_reference,
            "trigger": "software",
        }

    def rf_is_on(self) -> bool:
        return self._is_emitting() or self._rf_requested

    def arm(self) -> None:
        raise CommandRefused(f"{self.link.name} has no trigger input, so it cannot be armed.")

    def fetch(
        self, timeout_s: float = 0.25, *, then: Callable[[], object] | None = None
    ) -> NDArray[np.complex64]:
        raise CommandRefused(f"{self.link.name} has no trigger input, so it has no sweep to fetch.")

    def measure_point(self) -> complex:
        return complex(self.measure_sweep().mean())

    def measure_sweep(self) -> NDArray[np.complex64]:
        with self.link.lock:
            # Checked first too, since a sweep emits at whatever power is set.
            self.check()
            if not self._rf_requested:
                raise CommandRefused(f"{self.link.name} emits during every sweep. Call rf_on first.")
            point_count = int(self.settings["points"])
            # Each point is measured from both ports.
            sweep_s = 2 * point_count * (2 / float(self.settings["bandwidth_hz"]) + 1e-3)
            self.link.write("*CLS;:VNA:ACQ:SINGLE TRUE;*OPC")
            if not wait_until(self._is_complete, self.link.timeout_s + sweep_s):
                self.abort()
                raise ReplyTimeout(f"{self.link.name} did not finish its sweep. Check its USB cable.")
            # *OPC is also set when the sweep is stopped in the program's window.
            if self.link.query("VNA:ACQ:FIN?") != "TRUE":
                raise SettingsLost(f"{self.link.name} stopped its sweep before the last point.")
            # SINGLE starts a new sweep only once the previous one has stopped.
            self.link.write(_STOP)
            data_query = f"VNA:TRAC:DATA? {_TRACE}"
            replies = self._query_all([*self._status_queries, *(a.query for a in _SWEEP_ALARMS), data_query])
            self._check_status_replies(replies)
            if error := self._find_alarm(_SWEEP_ALARMS, replies):
                raise error
            return self._decode_data(replies[data_query], point_count)

    def abort(self) -> None:
        with interruptible(None):
            self.link.write(_STOP)

    def _switch_rf(self, on: bool) -> bool:
        if on:
            return True
        # The generator and spectrum analyser modes can emit too.
        if self.link.query("DEV:MODE?") != "VNA":
            self.link.write(join_commands(["DEV:MODE VNA", _STOP]))
        self.link.write(_STOP)
        return self._is_emitting()

    def _is_emitting(self) -> bool:
        return self._query_all(["DEV:MODE?", "VNA:ACQ:RUN?"]) != {"DEV:MODE?": "VNA", "VNA:ACQ:RUN?": "FALSE"}

    def _is_complete(self) -> bool:
        events = int(self._parse_number(self.link.query("*ESR?")))
        if events & _ANY_ERROR:
            raise CommandRefused(f"{self.link.name} rejected VNA:ACQ:SINGLE (*ESR? gave {events}).")
        return bool(events & _OPERATION_COMPLETE)

    def _read_errors(self, timeout_s: float | None = None) -> str:
        # It has no error queue.
        events = int(self._parse_number(self.link.query("*ESR?", timeout_s)))
        return f"*ESR? gave {events}" if events & _ANY_ERROR else ""

    def _query_all(self, queries: Iterable[str]) -> Replies:
        # Each query of a message is answered on its own line.
        distinct = list(dict.fromkeys(queries))
        with self.link.exchange():
            if distinct:
                self.link.write(join_commands(distinct))
            return {query: self.link.read_line() for query in distinct}

    def _decode_data(self, reply: str, point_count: int) -> NDArray[np.complex64]:
        """Parse "[x,real,imaginary],[x,real,imaginary],..."."""
        try:
            table = np.array(re.sub(r"[][]", "", reply).split(","), float).reshape(point_count, 3)
            return (np.asarray_chkfinite(table[:, 1:]) @ [1, 1j]).astype(np.complex64)
        except ValueError:
            raise BadReply(f"{self.link.name} sent {reply[:60]!r}, not {point_count} points.") from None
