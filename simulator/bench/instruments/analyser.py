"""The sweep of a simulated network analyser, in any dialect."""

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from simulator.bench.clock import Process
from simulator.bench.instruments.base import SimulatedEmitter
from simulator.bench.instruments.scpi import Handlers, SettingTable, SimulatedScpiInstrument
from simulator.bench.instruments.scpi_syntax import (
    BooleanParameter,
    EnumParameter,
    NumericParameter,
    ScpiError,
    parse_string,
)
from simulator.bench.receiver import Carrier

BANDWIDTH_STEPS = (1, 1.5, 2, 3, 5, 7)
COMMON_SETTINGS: SettingTable = {
    "start": ("[SENSe#]:FREQuency:STARt", NumericParameter(10e6, 10e6, 8.5e9)),
    "stop": ("[SENSe#]:FREQuency:STOP", NumericParameter(8.5e9, 10e6, 8.5e9)),
    "averaging": ("[SENSe#]:AVERage[:STATe]", BooleanParameter()),
    "averages": ("[SENSe#]:AVERage:COUNt", NumericParameter(1, 1, 65536)),
    "correction": ("[SENSe#]:CORRection[:STATe]", BooleanParameter()),
    "output": ("OUTPut#[:STATe]", BooleanParameter(True)),
    "reference": ("[SENSe#]:ROSCillator[:SOURce]", EnumParameter("INTernal EXTernal")),
}
#: Those that the PNA and the R&S analysers share besides.
CW_SETTINGS: SettingTable = {
    "frequency": ("[SENSe#]:FREQuency[:CW|FIXed]", NumericParameter(1e9, 10e6, 8.5e9)),
    "slope": ("TRIGger#[:SEQuence]:SLOPe", EnumParameter("POSitive NEGative")),
    "automatic_time": ("[SENSe#]:SWEep:TIME:AUTO", BooleanParameter(True)),
}
#: The header of their status register for lock and overload.
HARDWARE_STATUS = "STATus:QUEStionable:INTegrity:HARDware"

#: Changing one of these restarts a sweep in progress.
_STIMULUS_SETTINGS = {"frequency", "start", "stop", "points", "bandwidth", "type", "trigger", "link", "power"}
_RETUNING_TIME_S = 50e-6


class SimulatedAnalyser(SimulatedScpiInstrument, SimulatedEmitter):
    """One channel. A data query never waits: it returns the points measured so far, and then older ones."""

    #: The sweep types that stay at the CW frequency.
    cw_sweep_types: ClassVar[tuple[str, ...]] = ()
    #: A regular expression for the parameters that it can measure.
    parameter_pattern: ClassVar[str] = "S[12][12]"
    default_traces: ClassVar[Mapping[str, str]]

    #: Changes at each start and end of a sweep, so that a process can detect that its own was aborted.
    sweep_id = 0
    remaining_points = 0
    is_continuous = False

    def get_handlers(self) -> Handlers:
        return super().get_handlers() | {
            "ABORt": lambda: self.start_sweep(True) if self.is_continuous else self.hold_sweep(),
            "FORMat[:DATA]": self._set_format,
            "FORMat[:DATA]?": lambda: f"{'REAL' if self.float_bits else 'ASC'},{self.float_bits}",
        }

    def get_named_trace_handlers(self) -> Handlers:
        """Return the commands that the PNA and the R&S analysers share."""
        return self.status.get_handlers(HARDWARE_STATUS) | {
            "CALCulate#:PARameter:DELete:ALL": self.delete_traces,
            "CALCulate#:PARameter:SELect": self._select_trace,
            "CALCulate#:PARameter:SELect?": lambda: self.format_string(self.selected_trace),
            "CALCulate#:DATA?": self.query_data,
            "[SENSe#]:SWEep:TIME?": lambda: self.state["points"] * self.sample_interval_s,
        }

    def apply_preset(self) -> None:
        super().apply_preset()
        self.traces = dict(self.default_traces)
        self.selected_trace = next(iter(self.traces))
        #: 0 for ASCII.
        self.float_bits = 0
        self.data = np.zeros(0, np.complex64)
        self.start_sweep(is_continuous=True)

    def set_value(self, name: str, value: Any) -> None:
        super().set_value(name, value)
        if name in ("start", "stop") and self.state["start"] > self.state["stop"]:
            self.state.update(start=value, stop=value)
        if name in _STIMULUS_SETTINGS and self.remaining_points:
            self.start_sweep(self.is_continuous)
        self.bench.update_rf_state()

    def scramble_settings(self) -> None:
        self.state.update(frequency=1.8e9, start=1e9, stop=2e9, points=11, type="LIN", averages=16)
        self.state.update(averaging=True, correction=True, output=True, byte_order="NORM", slope="NEG")
        self.float_bits = 64
        self.status.masks["PTR"] = 0
        self.selected_trace = "Other"
        self.traces["Other"] = "S11"
        self.report_error(ScpiError(-113))
        self.start_sweep(is_continuous=True)

    def stop_emitting(self) -> None:
        self.state["output"] = False

    # Triggering

    @property
    def is_free_running(self) -> bool:
        return self.state["trigger"] in ("IMM", "INT")

    @property
    def is_waiting_for_trigger(self) -> bool:
        return self.remaining_points > 0 and self.state["trigger"] == "EXT"

    @property
    def is_ready_line_high(self) -> bool:
        return self.is_waiting_for_trigger

    @property
    @abstractmethod
    def points_per_trigger(self) -> int: ...

    @property
    def trigger_delay_s(self) -> float:
        """The time from an external trigger to the start of its measurement."""
        return self.state["delay"] + self.bench.equipment.trigger_overhead_s

    @property
    def triggered_point_time_s(self) -> float:
        return self.trigger_delay_s + 1 / self.state["bandwidth"]

    @property
    def sample_interval_s(self) -> float:
        """The time between points that need no trigger of their own."""
        retuning_s = 0 if self.is_cw else _RETUNING_TIME_S
        return 1 / self.state["bandwidth"] + self.bench.equipment.point_overhead_s + retuning_s

    # The receivers and the source

    @property
    def is_cw(self) -> bool:
        return self.state["type"] in self.cw_sweep_types or self.state["start"] == self.state["stop"]

    @property
    def tuning_hz(self) -> float | np.ndarray:
        if self.is_cw:
            return self.state["frequency" if self.state["type"] in self.cw_sweep_types else "start"]
        return np.linspace(self.state["start"], self.state["stop"], self.state["points"])

    @property
    def is_emitting(self) -> bool:
        return self.state["output"]

    @property
    def carrier(self) -> Carrier | None:
        if not self.is_emitting:
            return None
        return Carrier(float(np.mean(self.tuning_hz)), self.state["power"], self.is_locked)

    @property
    def follows_reference(self) -> bool:
        return self.state["reference"] == "EXT" and self.bench.is_plugged("reference")

    @property
    def is_stable(self) -> bool:
        """Whether it is locked, and has the reference that it is set to use."""
        return self.is_locked and (self.state["reference"] == "INT" or self.follows_reference)

    @property
    def measures_transmission(self) -> bool:
        """Whether the numerator of the selected trace is port 2's receiver."""
        return self.traces.get(self.selected_trace, "").upper().startswith(("S21", "B/", "B2"))

    def report_overload(self) -> None:
        """Report that points of the present sweep were overloaded, if the model can."""

    # Sweeping

    @property
    def is_start_overlapped(self) -> bool:
        """Whether `*OPC` waits for a single sweep."""
        return True

    def start_sweep(self, is_continuous: bool) -> None:
        self.sweep_id += 1
        self.bench.notify_change()
        self.is_continuous, self.remaining_points = is_continuous, self.state["points"]
        if len(self.data) != self.remaining_points:
            self.data = np.zeros(self.remaining_points, np.complex64)
        if is_continuous or not self.is_start_overlapped:
            self.end_operation()
        else:
            self.start_operation()
        if self.is_free_running and not is_continuous:
            self.run_sweep()

    def run_sweep(self) -> None:
        """Measure the remaining points without further triggers."""

        def measure_points(sweep_id: int, count: int) -> Process:
            yield self.env.timeout(count * self.sample_interval_s)
            values = yield from self.bench.measure_sweep(count)
            if sweep_id == self.sweep_id:
                self.bench.apply_overloads(values, np.arange(count), self.bench.pop_overloads(count))
                self.store_points(values)

        self.sweep_id += 1
        self.env.process(measure_points(self.sweep_id, self.remaining_points))

    def store_points(self, values: np.ndarray) -> None:
        """Store `values` as the next points of the sweep, and end it after the last."""
        start = len(self.data) - self.remaining_points
        self.data[start : start + len(values)] = values
        self.remaining_points -= len(values)
        if not self.remaining_points:
            self.start_sweep(True) if self.is_continuous else self.hold_sweep()

    def hold_sweep(self) -> None:
        self.sweep_id += 1
        self.bench.notify_change()
        self.remaining_points, self.is_continuous = 0, False
        self.end_operation()

    def set_continuous(self, state: str) -> None:
        self.start_sweep(True) if BooleanParameter().parse_value(state) else self.hold_sweep()

    # Traces and data

    def define_trace(self, name: str, parameter: str) -> None:
        if not re.fullmatch(self.parameter_pattern, parameter):
            raise ScpiError(-224)
        self.traces[name] = parameter

    def delete_traces(self) -> None:
        self.traces, self.selected_trace = {}, ""
        self.hold_sweep()

    def format_trace_catalogue(self) -> str:
        catalogue = ",".join(f"{name},{parameter}" for name, parameter in self.traces.items())
        return self.format_string(catalogue or "NO CATALOG")

    def require_trace(self) -> None:
        if self.selected_trace not in self.traces:
            raise ScpiError(103, "CALC measurement selection set to none")

    def query_data(self, kind: str) -> Any:
        """Return the selected trace: complex for SDATA and in polar format, and otherwise in decibels."""
        is_formatted = EnumParameter("SDATa FDATa").parse_value(kind) == "FDAT"
        if is_formatted and self.state.get("format") != "POL":
            return self.reply_with_data(lambda data: self.encode_values(20 * np.log10(np.abs(data) + 1e-20)))
        return self.reply_with_data(lambda data: self.encode_values(data.view(np.float32)))

    def reply_with_data(self, encode: Callable[[np.ndarray], object]) -> Any:
        """Return `encode(data)`. A continuous free-running sweep is computed only here, on demand."""
        self.require_trace()

        def measure_and_encode() -> Process:
            self.data = yield from self.bench.measure_sweep(self.state["points"])
            return encode(self.data)

        if self.is_continuous and self.is_free_running:
            return self.env.process(measure_and_encode())
        return encode(self.data)

    def encode_values(self, values: np.ndarray) -> bytes:
        if not self.float_bits:
            return ",".join(f"{value:+.11E}" for value in values.tolist()).encode()
        order = ">" if self.state["byte_order"] == "NORM" else "<"
        payload = values.astype(f"{order}f{self.float_bits // 8}", copy=False).tobytes()
        size = str(len(payload))
        return f"#{len(size)}{size}".encode() + payload

    def _select_trace(self, name: str, _fast: str = "") -> None:
        if parse_string(name) not in self.traces:
            raise ScpiError(-224)
        self.selected_trace = parse_string(name)

    def _set_format(self, kind: str, bits: str = "32") -> None:
        is_binary = EnumParameter("ASCii REAL").parse_value(kind) == "REAL"
        self.float_bits = int(EnumParameter("32 64").parse_value(bits.lstrip("+"))) if is_binary else 0
