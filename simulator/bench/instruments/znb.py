"""The dialect of the R&S ZNB and ZVA."""

from typing import ClassVar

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

_NOT_MEASURED = 9.91e37 * (1 + 1j)
_UNLOCKED, _OVERLOADED = 1 << 1, 1 << 3


class SimulatedZnb(SimulatedAnalyser):
    identity = f"Rohde-Schwarz,ZNB8-4Port,{SERIAL_NUMBER},2.86"
    cw_sweep_types = ("POIN", "CW")
    parameter_pattern = r"(?i)S[1-4][1-4]|[AB][1-4](D[1-4])?(/[AB][1-4](D[1-4])?)?(SAM)?"
    default_traces: ClassVar = {"Trc1": "S21"}
    settings: ClassVar[SettingTable] = {
        **COMMON_SETTINGS,
        **CW_SETTINGS,
        "points": ("[SENSe#]:SWEep:POINts", NumericParameter(201, 1, 100001)),
        "type": ("[SENSe#]:SWEep:TYPE", EnumParameter("LINear CW POINt")),
        "sweeps": ("[SENSe#]:SWEep:COUNt", NumericParameter(1, 1, 100000)),
        "bandwidth": (
            "[SENSe#]:BANDwidth|BWIDth[:RESolution]",
            NumericParameter(1e4, 1, 1e6, steps=BANDWIDTH_STEPS),
        ),
        "power": ("SOURce#:POWer#[:LEVel][:IMMediate][:AMPLitude]", NumericParameter(-10.0, -55, 13)),
        "trigger": ("TRIGger#[:SEQuence]:SOURce", EnumParameter("IMMediate EXTernal MANual")),
        "link": ("TRIGger#[:SEQuence]:LINK", EnumParameter("SWEep POINt SEGMent", is_quoted=True)),
        "delay": ("TRIGger#[:SEQuence]:HOLDoff", NumericParameter(0.0, 0, 13680)),
        "byte_order": ("FORMat:BORDer", EnumParameter("SWAPped NORMal")),
        "display": ("SYSTem:DISPlay:UPDate", BooleanParameter()),
    }

    def get_handlers(self) -> Handlers:
        return {
            **super().get_handlers(),
            **self.get_named_trace_handlers(),
            "INSTrument:PORT:COUNt?": lambda: 4,
            "CALCulate#:PARameter:SDEFine": self._create_trace,
            "CALCulate#:PARameter:MEASure": lambda name, parameter: self.define_trace(
                parse_string(name), parse_string(parameter)
            ),
            "CALCulate#:PARameter:CATalog?": self.format_trace_catalogue,
            "[SENSe#]:FREQuency:STARt?": self._get_start_frequency,
            "INITiate#:CONTinuous": self.set_continuous,
            "INITiate#:CONTinuous?": lambda: self.is_continuous,
            "INITiate#[:IMMediate]": self._initiate_sweep,
        }

    @property
    def points_per_trigger(self) -> int:
        return 1 if self.state["link"] == "POIN" and self.state["type"] != "CW" else self.state["points"]

    def update_status(self) -> None:
        self.status.set_condition(_UNLOCKED * (not self.is_stable) | _OVERLOADED * self.bench.is_overloaded)

    def report_overload(self) -> None:
        self.status.set_condition(self.status.condition | _OVERLOADED)
        self.update_status()

    def scramble_settings(self) -> None:
        self.state.update(trigger="MAN", link="SWE", delay=0.5, sweeps=10)
        super().scramble_settings()

    def _create_trace(self, name: str, parameter: str) -> None:
        self.define_trace(parse_string(name), parse_string(parameter))
        self.selected_trace = parse_string(name)

    def _get_start_frequency(self) -> float:
        if self.state["type"] in self.cw_sweep_types:
            raise ScpiError(-221)
        return self.state["start"]

    def _initiate_sweep(self) -> None:
        self.require_trace()
        if self.is_continuous:
            raise ScpiError(-213)
        self.start_sweep(is_continuous=False)
        self.data[:] = _NOT_MEASURED


class SimulatedZva(SimulatedZnb):
    identity = f"Rohde&Schwarz,ZVA8-4Port,{SERIAL_NUMBER},3.60"
    settings: ClassVar[SettingTable] = {
        **SimulatedZnb.settings,
        "points": ("[SENSe#]:SWEep:POINts", NumericParameter(201, 1, 60001)),
    }
