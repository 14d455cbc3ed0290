"""The dialect of Copper Mountain's S2VNA program, version 19.1, with one trace."""

from typing import Any, ClassVar

import numpy as np

from simulator.bench.instruments.analyser import BANDWIDTH_STEPS, COMMON_SETTINGS, SimulatedAnalyser
from simulator.bench.instruments.base import SERIAL_NUMBER
from simulator.bench.instruments.scpi import Handlers, SettingTable
from simulator.bench.instruments.scpi_syntax import (
    BooleanParameter,
    EnumParameter,
    NumericParameter,
    ScpiError,
)

_MIN_FREQUENCY_HZ, _MAX_FREQUENCY_HZ = 300e3, 6.5e9
_FREQUENCY = NumericParameter(_MIN_FREQUENCY_HZ, _MIN_FREQUENCY_HZ, _MAX_FREQUENCY_HZ, clips=True)
_TRIGGER = "TRIGger[:SEQuence]"
_TRACE = "1"


class SimulatedCopperMountain(SimulatedAnalyser):
    """An analyser that clips values outside their range, and sends only ASCII data on its socket."""

    identity = f"CMT, M5065, {SERIAL_NUMBER}, 19.1.1/2"
    default_traces: ClassVar = {_TRACE: "S11"}
    settings: ClassVar[SettingTable] = {
        **COMMON_SETTINGS,
        "start": ("[SENSe#]:FREQuency:STARt", _FREQUENCY),
        "stop": ("[SENSe#]:FREQuency:STOP", _FREQUENCY),
        "points": ("[SENSe#]:SWEep:POINts", NumericParameter(201, 2, 200001, clips=True)),
        "type": ("[SENSe#]:SWEep:TYPE", EnumParameter("LINear")),
        "bandwidth": (
            "[SENSe#]:BANDwidth|BWIDth[:RESolution]",
            NumericParameter(1e4, 1, 3e5, clips=True, steps=BANDWIDTH_STEPS),
        ),
        "power": ("SOURce#:POWer[:LEVel][:IMMediate][:AMPLitude]", NumericParameter(0.0, -55, 5, clips=True)),
        "trigger": (f"{_TRIGGER}:SOURce", EnumParameter("INTernal EXTernal MANual BUS")),
        "link": (f"{_TRIGGER}:POINt", BooleanParameter()),
        "position": (f"{_TRIGGER}:EXTernal:POSition", EnumParameter("BSAM BSET")),
        "slope": (f"{_TRIGGER}:EXTernal:SLOPe", EnumParameter("NEGative POSitive")),
        "delay": (f"{_TRIGGER}:EXTernal:DELay", NumericParameter(0.0, 0, 100, clips=True)),
        "trigger_output": ("TRIGger:OUTPut:STATe", BooleanParameter()),
        "output_polarity": ("TRIGger:OUTPut:POLarity", EnumParameter("NEGative POSitive")),
        "output_function": ("TRIGger:OUTPut:FUNCtion", EnumParameter("BSET BSAM ASAM RTRG ESWP EMEAS")),
        "format": ("CALCulate#[:TRACe#]:FORMat", EnumParameter("MLOGarithmic POLar")),
        "distance_unit": ("CALCulate#:CORRection:EDELay:DISTance:UNIT", EnumParameter("METer FEET INCH")),
        "data_format": ("FORMat:DATA", EnumParameter("ASCii REAL REAL32")),
        "byte_order": ("FORMat:BORDer", EnumParameter("NORMal SWAPped")),
    }

    def get_handlers(self) -> Handlers:
        inherited = {key: handler for key, handler in super().get_handlers().items() if "FORMat" not in key}
        return inherited | {
            "SYSTem:READy?": lambda: 1,
            "CALCulate#:PARameter#:COUNt": self._set_trace_count,
            "CALCulate#:PARameter#:COUNt?": lambda: len(self.traces),
            "CALCulate#:PARameter#:DEFine": lambda parameter: self.define_trace(_TRACE, parameter.upper()),
            "CALCulate#:PARameter#:DEFine?": self._get_parameter,
            "CALCulate#:PARameter#:SELect": self.require_trace,
            "CALCulate#[:TRACe#]:DATA:SDATa?": lambda: self.query_data("SDAT"),
            "CALCulate#[:TRACe#]:DATA:FDATa?": lambda: self.reply_with_data(self._encode_formatted_data),
            "[SENSe#]:FREQuency:DATA?": lambda: self.encode_values(
                np.resize(self.tuning_hz, self.state["points"])
            ),
            "[SENSe#]:FREQuency:CENTer": lambda text: self._set_range(
                _FREQUENCY.parse_value(text), self._span_hz
            ),
            "[SENSe#]:FREQuency:CENTer?": lambda: self._centre_hz,
            "[SENSe#]:FREQuency:SPAN": lambda text: self._set_range(
                self._centre_hz, NumericParameter(0.0, 0, _MAX_FREQUENCY_HZ, clips=True).parse_value(text)
            ),
            "[SENSe#]:FREQuency:SPAN?": lambda: self._span_hz,
            "INITiate#:CONTinuous": self.set_continuous,
            "INITiate#[:IMMediate]": lambda: None if self.remaining_points else self.start_sweep(False),
            f"{_TRIGGER}:SINGle": self._trigger_from_bus,
            f"{_TRIGGER}:STATus?": self._get_trigger_state,
        }

    @property
    def points_per_trigger(self) -> int:
        return 1 if self.state["link"] else self.state["points"]

    @property
    def is_ready_line_high(self) -> bool:
        is_enabled = self.state["trigger_output"] and self.state["output_function"] == "RTRG"
        return is_enabled and self.is_waiting_for_trigger == (self.state["output_polarity"] == "POS")

    @property
    def is_start_overlapped(self) -> bool:
        return False

    def apply_preset(self) -> None:
        super().apply_preset()
        self.state["stop"] = _MAX_FREQUENCY_HZ

    def set_value(self, name: str, value: Any) -> None:
        if name == "trigger" and self.state["trigger_output"]:
            raise ScpiError(-221)
        super().set_value(name, value)

    def scramble_settings(self) -> None:
        self.state.update(trigger="MAN", link=False, delay=0.5, format="MLOG", data_format="REAL")
        self.state.update(trigger_output=True, output_function="ESWP")
        super().scramble_settings()
        self.traces, self.selected_trace, self.float_bits = dict(self.default_traces), _TRACE, 0

    @property
    def _centre_hz(self) -> float:
        return (self.state["start"] + self.state["stop"]) / 2

    @property
    def _span_hz(self) -> float:
        return self.state["stop"] - self.state["start"]

    def _set_range(self, centre_hz: float, span_hz: float) -> None:
        half_span_hz = min(span_hz / 2, centre_hz - _MIN_FREQUENCY_HZ, _MAX_FREQUENCY_HZ - centre_hz)
        self.state["start"] = centre_hz - half_span_hz
        self.set_value("stop", centre_hz + half_span_hz)

    def _set_trace_count(self, count: str) -> None:
        NumericParameter(1, 1, 1).parse_value(count)
        self.traces, self.selected_trace = self.traces or dict(self.default_traces), _TRACE

    def _get_parameter(self) -> str:
        self.require_trace()
        return self.traces[_TRACE]

    def _encode_formatted_data(self, data: np.ndarray) -> bytes:
        """Encode two values for each point. The second is 0 in a scalar format."""
        if self.state["format"] != "POL":
            data = (20 * np.log10(np.abs(data) + 1e-20)).astype(np.complex64)
        return self.encode_values(data.view(np.float32))

    def _trigger_from_bus(self) -> None:
        if self.state["trigger"] != "BUS" or self._get_trigger_state() != "WAIT":
            raise ScpiError(-211)
        self.start_operation()
        self.run_sweep()

    def _get_trigger_state(self) -> str:
        if not self.remaining_points:
            return "HOLD"
        return "MEAS" if self.is_free_running or self.operation else "WAIT"
