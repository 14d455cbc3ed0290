"""The dialect of the Keysight PNA family."""

from typing import Any, ClassVar

import numpy as np

from simulator.bench.instruments.analyser import (
    BANDWIDTH_STEPS,
    COMMON_SETTINGS,
    CW_SETTINGS,
    SimulatedAnalyser,
)
from simulator.bench.instruments.base import SERIAL_NUMBER
from simulator.bench.instruments.scpi import Handlers, SettingTable
from simulator.bench.instruments.scpi_syntax import (
    BooleanParameter,
    EnumParameter,
    NumericParameter,
    ScpiError,
    parse_string,
)

_PHASE_UNLOCK = 1 << 1


class SimulatedE836x(SimulatedAnalyser):
    """The oldest firmware, whose trigger input is set by CONT:SIGN. Its ready line has an inverter fitted."""

    identity = f"Agilent Technologies,E8362B,{SERIAL_NUMBER},A.07.50.67"
    has_keysight_format = True
    cw_sweep_types = ("CW",)
    parameter_pattern = r"S[12][12]|(A|B|R[12]|[ab][12])(/(A|B|R[12]|[ab][12]))?, ?[12]"
    default_traces: ClassVar = {"CH1_S11_1": "S11"}
    settings: ClassVar[SettingTable] = {
        **COMMON_SETTINGS,
        **{name: setting for name, setting in CW_SETTINGS.items() if name != "slope"},
        "points": ("[SENSe#]:SWEep:POINts", NumericParameter(201, 1, 20001)),
        "type": ("[SENSe#]:SWEep:TYPE", EnumParameter("LINear CW")),
        "sweep_time": ("[SENSe#]:SWEep:TIME", NumericParameter(0.0, 0, 86400)),
        "bandwidth": (
            "[SENSe#]:BANDwidth|BWIDth[:RESolution]",
            NumericParameter(1e5, 1, 15e6, clips=True, steps=BANDWIDTH_STEPS),
        ),
        "averaging_mode": ("[SENSe#]:AVERage:MODE", EnumParameter("SWEep POINt")),
        "power": ("SOURce#:POWer#[:LEVel][:IMMediate][:AMPLitude]", NumericParameter(-5.0, -90, 13)),
        "trigger": ("TRIGger[:SEQuence]:SOURce", EnumParameter("IMMediate EXTernal MANual")),
        "scope": ("TRIGger[:SEQuence]:SCOPe", EnumParameter("ALL CURRent")),
        "link": ("[SENSe#]:SWEep:TRIGger:MODE", EnumParameter("CHANnel SWEep POINt TRACe")),
        "delay": ("[SENSe#]:SWEep:TRIGger:DELay", NumericParameter(0.0, 0, 3)),
        "reports_overload": ("SYSTem:PREFerences:ITEM:RECeivers:CERRor[:STATe]", BooleanParameter(True)),
        "format": ("CALCulate#:FORMat", EnumParameter("MLOGarithmic POLar")),
        "byte_order": ("FORMat:BORDer", EnumParameter("NORMal SWAPped")),
    }

    def get_handlers(self) -> Handlers:
        return {
            **super().get_handlers(),
            **self.get_named_trace_handlers(),
            "*OPT?": lambda: '"200"',
            "SYSTem:PRESet": self._preset_keeping_format,
            "SYSTem:FPReset": self._preset_without_traces,
            "SYSTem:ACTive:CHANnel?": lambda: 1,
            "SYSTem:CHANnels:CATalog?": lambda: '"1"',
            "SYSTem:MEASurement:CATalog?": lambda _channel="1": '"1"',
            "SYSTem:CAPability:HARDware:PORTs:COUNt?": lambda: 2,
            "CALCulate#:PARameter[:DEFine]:EXTended": self._create_trace,
            "CALCulate#:PARameter:MODify:EXTended": self._modify_trace,
            "CALCulate#:PARameter:CATalog:EXTended?": self.format_trace_catalogue,
            "CALCulate#:PARameter:MNUMber[:SELect]": self._select_trace_number,
            "CALCulate#:PARameter:MNUMber[:SELect]?": self._get_trace_number,
            "CALCulate#:MEASure#:DATA:SDATA?": lambda: self.query_data("SDATA"),
            "[SENSe#]:X[:VALues]?": lambda: self.encode_values(
                np.resize(self.tuning_hz, self.state["points"])
            ),
            "[SENSe#]:SWEep:MODE": self._set_mode,
            "[SENSe#]:SWEep:MODE?": self._get_mode,
            "CONTrol:SIGNal": self._set_trigger_input,
            "INITiate#:CONTinuous": lambda state: self.set_value(
                "trigger", "IMM" if BooleanParameter().parse_value(state) else "MAN"
            ),
            "INITiate#[:IMMediate]": self._trigger_manually,
        }

    @property
    def points_per_trigger(self) -> int:
        if self.state["link"] != "POIN":
            return self.state["points"]
        return 1 if self.state.get("sensitivity") == "EDGE" else 2

    @property
    def is_start_overlapped(self) -> bool:
        # The manual does not list SING as overlapped, and shows SING;*OPC? with the internal trigger only.
        return self.state["trigger"] != "EXT"

    def set_value(self, name: str, value: Any) -> None:
        if (name, value) == ("link", "POIN"):
            self.state["scope"] = "CURR"
        elif (name, value, self.state["link"]) == ("scope", "ALL", "POIN"):
            self.state["link"] = "CHAN"
        super().set_value(name, value)

    def scramble_settings(self) -> None:
        self.state.update(trigger="MAN", sensitivity="LEV", link="CHAN", delay=0.5, reports_overload=False)
        super().scramble_settings()

    def update_status(self) -> None:
        self.status.set_condition(0 if self.is_stable else _PHASE_UNLOCK)

    def report_overload(self) -> None:
        if self.state["reports_overload"]:
            self.report_error(ScpiError(332, "Receiver overload"))

    def _preset_keeping_format(self) -> None:
        float_bits = self.float_bits
        self.reset_instrument()
        self.float_bits = float_bits

    def _preset_without_traces(self) -> None:
        self._preset_keeping_format()
        self.delete_traces()

    def _create_trace(self, name: str, parameter: str) -> None:
        if parse_string(name) in self.traces:
            raise ScpiError(110, "Duplicate measurement name")
        self.define_trace(parse_string(name), parameter.strip("\"'"))

    def _modify_trace(self, parameter: str) -> None:
        self.require_trace()
        self.define_trace(self.selected_trace, parameter.strip("\"'"))

    def _select_trace_number(self, number: str, _fast: str = "") -> None:
        if not self.traces:
            raise ScpiError(-222)
        index = NumericParameter(1, 1, len(self.traces)).parse_value(number) - 1
        self.selected_trace = list(self.traces)[index]

    def _get_trace_number(self) -> int:
        self.require_trace()
        return list(self.traces).index(self.selected_trace) + 1

    def _set_mode(self, text: str) -> None:
        mode = EnumParameter("HOLD CONTinuous SINGle").parse_value(text)
        if mode == "HOLD":
            self.hold_sweep()
        else:
            self.require_trace()
            self.start_sweep(is_continuous=mode == "CONT")

    def _get_mode(self) -> str:
        return "CONT" if self.is_continuous else "SING" if self.remaining_points else "HOLD"

    def _set_trigger_input(self, connector: str, signal: str) -> None:
        EnumParameter("BNC1").parse_value(connector)
        signal = EnumParameter("TIEPOSITIVE TIENEGATIVE TILHIGH TILLOW").parse_value(signal)
        self.state["sensitivity"] = "EDGE" if signal.startswith("TIE") else "LEV"
        self.set_value("trigger", "EXT")

    def _trigger_manually(self) -> None:
        if self.state["trigger"] != "MAN" or not self.remaining_points:
            raise ScpiError(-213)
        self.start_operation()
        self.run_sweep()


class SimulatedPnaL(SimulatedE836x):
    """Current firmware, on a model that cannot report the lock to its reference."""

    identity = f"Keysight Technologies,N5232B,{SERIAL_NUMBER},A.13.95.09"
    settings: ClassVar[SettingTable] = {
        **SimulatedE836x.settings,
        **CW_SETTINGS,
        "points": ("[SENSe#]:SWEep:POINts", NumericParameter(201, 1, 100001)),
        "sensitivity": ("TRIGger[:SEQuence]:TYPE", EnumParameter("LEVel EDGE")),
        "ready_polarity": ("TRIGger:READy:POLarity", EnumParameter("LOW HIGH")),
        "trigger_input": ("TRIGger[:SEQuence]:ROUTE:INPut", EnumParameter("MAIN MATH PULSE3")),
        "stores_early_trigger": ("CONTrol:SIGNal:TRIGger:ATBA", BooleanParameter()),
        "source_mode": ("SOURce#:POWer#:MODE", EnumParameter("AUTO ON OFF NOCTL")),
    }

    def get_handlers(self) -> Handlers:
        return super().get_handlers() | {
            "TRIGger:STATus:READy?": lambda _input="ANY": self.is_waiting_for_trigger
        }

    @property
    def is_waiting_for_trigger(self) -> bool:
        return super().is_waiting_for_trigger and self.state["trigger_input"] == "MAIN"

    @property
    def is_ready_line_high(self) -> bool:
        return self.is_waiting_for_trigger == (self.state["ready_polarity"] == "HIGH")

    @property
    def points_per_trigger(self) -> int:
        return super().points_per_trigger + self.state["stores_early_trigger"]

    @property
    def measures_transmission(self) -> bool:
        return super().measures_transmission and self.state["source_mode"] != "OFF"

    def scramble_settings(self) -> None:
        self.state.update(ready_polarity="LOW", trigger_input="MATH", stores_early_trigger=True)
        self.state.update(source_mode="OFF")
        super().scramble_settings()


class SimulatedPna(SimulatedPnaL):
    identity = f"Keysight Technologies,N5222B,{SERIAL_NUMBER},A.13.95.09"

    def get_handlers(self) -> Handlers:
        return super().get_handlers() | {"[SENSe#]:ROSCillator:SOURce:CONDition?": self._get_reference_lock}

    def _get_reference_lock(self) -> str:
        return "LOCKed" if self.state["reference"] == "INT" or self.follows_reference else "UNLocked"
