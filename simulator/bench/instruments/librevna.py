"""The dialect of the LibreVNA-GUI program, version 1.6."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from simulator.bench.instruments.analyser import SimulatedAnalyser
from simulator.bench.instruments.base import SERIAL_NUMBER
from simulator.bench.instruments.scpi import Handlers, SettingTable
from simulator.bench.instruments.scpi_syntax import EnumParameter, NumericParameter, ScpiError

_NO_DEVICE = "Not connected"


class SimulatedLibreVna(SimulatedAnalyser):
    """An analyser with no trigger input, output switch or error queue. It emits whenever it sweeps."""

    second_client = "replace"
    reply_separator = b"\n"
    default_traces: ClassVar = {name: name for name in ("S11", "S12", "S21", "S22")}
    settings: ClassVar[SettingTable] = {
        "mode": ("DEVice:MODE", EnumParameter("VNA GEN SA")),
        "reference": ("DEVice:REFerence:IN", EnumParameter("INT EXT")),
        "swept_quantity": ("VNA:SWEEP", EnumParameter("FREQUENCY POWER")),
        "type": ("VNA:SWEEPTYPE", EnumParameter("LIN LOG")),
        "start": ("VNA:FREQuency:START", NumericParameter(1_000_000, 0, 6e9, clips=True)),
        "stop": ("VNA:FREQuency:STOP", NumericParameter(6_000_000_000, 0, 6e9, clips=True)),
        "points": ("VNA:ACQuisition:POINTS", NumericParameter(501, 2, 4501, clips=True)),
        "bandwidth": ("VNA:ACQuisition:IFBW", NumericParameter(1e3, 6, 50e3, clips=True)),
        "averages": ("VNA:ACQuisition:AVG", NumericParameter(1, 1, 65535, clips=True)),
        "power": ("VNA:STIMulus:LVL", NumericParameter(-10.0, -40, 0, clips=True)),
    }
    _device = SERIAL_NUMBER
    _was_overloaded = _is_finished = False

    def get_handlers(self) -> Handlers:
        common = {key: handler for key, handler in super().get_handlers().items() if key.startswith("*")}
        return common | {
            "*IDN?": lambda: f"LibreVNA,LibreVNA-GUI,{self._device},1.6.5",
            "DEVice:CONNect": lambda _serial="": self._connect_device(SERIAL_NUMBER),
            "DEVice:CONNect?": lambda: self._device,
            "DEVice:DISConnect": lambda: self._connect_device(_NO_DEVICE),
            "DEVice:REFerence:IN?": lambda: "EXT" if self.follows_reference else "INT",
            "DEVice:STAtus:UNLOcked?": lambda: not self.is_stable,
            "DEVice:STAtus:ADCOVERload?": lambda: self._was_overloaded,
            "DEVice:STAtus:UNLEVel?": lambda: False,
            "VNA:ACQuisition:RUN": lambda: self.start_sweep(True),
            "VNA:ACQuisition:RUN?": lambda: self.remaining_points > 0,
            "VNA:ACQuisition:FINished?": lambda: self._is_finished,
            "VNA:ACQuisition:STOP": self.hold_sweep,
            "VNA:ACQuisition:SINGLE": self._set_single,
            "VNA:TRACe:LIST?": lambda: ",".join(self.traces),
            "VNA:TRACe:NEW": lambda name: self.define_trace(name.upper(), "S11"),
            "VNA:TRACe:PARAMeter": self._wrap_trace_handler(self.define_trace),
            "VNA:TRACe:PARAMeter?": self._wrap_trace_handler(lambda name, _: self.traces[name]),
            "VNA:TRACe:TYPE": self._wrap_trace_handler(self._set_storage_type),
            "VNA:TRACe:TYPE?": self._wrap_trace_handler(lambda *_: "OVERWRITE"),
            "VNA:TRACe:RESUME": self._wrap_trace_handler(lambda *_: None),
            "VNA:TRACe:PAUSED?": self._wrap_trace_handler(lambda *_: False),
            "VNA:TRACe:DATA?": self._wrap_trace_handler(self._query_trace),
        }

    @property
    def is_free_running(self) -> bool:
        return True

    @property
    def is_waiting_for_trigger(self) -> bool:
        return False

    @property
    def points_per_trigger(self) -> int:
        return 1

    @property
    def trigger_delay_s(self) -> float:
        return 0.0

    @property
    def sample_interval_s(self) -> float:
        # Each point is measured from both ports.
        return 2 * super().sample_interval_s

    @property
    def is_emitting(self) -> bool:
        return self.remaining_points > 0 or self.state["mode"] == "GEN"

    @property
    def measures_transmission(self) -> bool:
        return True

    def format_value(self, value: Any) -> str:
        return str(value).upper() if isinstance(value, bool) else super().format_value(value)

    def set_value(self, name: str, value: Any) -> None:
        super().set_value(name, value)
        if name == "mode":
            self.start_sweep(True) if value == "VNA" else self.hold_sweep()

    def scramble_settings(self) -> None:
        self.state.update(start=1e9, stop=2e9, points=11, type="LOG", averages=16, mode="GEN")
        self.hold_sweep()

    def stop_emitting(self) -> None:
        self.hold_sweep()

    def report_overload(self) -> None:
        self._was_overloaded = True

    def start_sweep(self, is_continuous: bool) -> None:
        self._was_overloaded = self._is_finished = False
        super().start_sweep(is_continuous)
        self.bench.update_rf_state()

    def store_points(self, values: np.ndarray) -> None:
        self._is_finished = True
        super().store_points(values)

    def hold_sweep(self) -> None:
        super().hold_sweep()
        self.bench.update_rf_state()

    def _connect_device(self, device: str) -> None:
        self._device = device
        self.hold_sweep() if device == _NO_DEVICE else self.start_sweep(True)

    def _set_single(self, text: str) -> None:
        is_single = EnumParameter("TRUE FALSE ON OFF 1 0").parse_value(text) in ("TRUE", "ON", "1")
        # Unlike what the guide says, the program starts no new single sweep while one is running.
        if self._device != _NO_DEVICE and (self.is_continuous or not self.remaining_points or not is_single):
            self.start_sweep(not is_single)

    def _wrap_trace_handler(self, handler: Callable[[str, str], Any]) -> Callable[[str], Any]:
        """Adapt a handler of a trace name and a value. The parameters are separated by a space."""

        def handle_command(text: str) -> Any:
            name, _, value = text.upper().partition(" ")
            if name not in self.traces:
                raise ScpiError(-113)
            return handler(name, value)

        return handle_command

    def _set_storage_type(self, _name: str, storage_type: str) -> None:
        EnumParameter("OVERWRITE").parse_value(storage_type)

    def _query_trace(self, name: str, _value: str) -> Any:
        def encode_points(data: np.ndarray) -> str:
            # The bench models no reflection.
            values = data * (self.traces.get(name) in ("S21", "S12"))
            points = zip(np.resize(self.tuning_hz, len(data)).tolist(), values.tolist(), strict=True)
            return ",".join(f"[{x:.6g},{value.real:.6g},{value.imag:.6g}]" for x, value in points)

        self.selected_trace = name
        return self.reply_with_data(encode_points)
