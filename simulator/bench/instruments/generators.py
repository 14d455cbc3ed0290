"""Simulated SCPI signal generators: the Keysight MXG, and the R&S SMB100A and SGS100A."""

from typing import Any, ClassVar

from simulator.bench.clock import Process
from simulator.bench.instruments.base import SERIAL_NUMBER, SimulatedEmitter
from simulator.bench.instruments.scpi import Handlers, SettingTable, SimulatedScpiInstrument
from simulator.bench.instruments.scpi_syntax import (
    BooleanParameter,
    EnumParameter,
    NumericParameter,
    ScpiError,
)
from simulator.bench.receiver import Carrier

_SETTLING_TIME_S = 2e-3
_FREQUENCY = "[SOURce#]:FREQuency[:CW|FIXed]"
_POWER = "[SOURce#]:POWer[:LEVel][:IMMediate][:AMPLitude]"
_COMMON_SETTINGS: SettingTable = {
    "output": ("OUTPut#[:STATe]", BooleanParameter()),
    "pulsed": ("[SOURce#]:PULM:STATe", BooleanParameter()),
}


class SimulatedGenerator(SimulatedScpiInstrument, SimulatedEmitter):
    @property
    def is_reference_missing(self) -> bool:
        return self.state.get("reference") == "EXT" and not self.follows_reference

    @property
    def carrier(self) -> Carrier | None:
        if not self.state["output"]:
            return None
        is_cw = self.state.get("frequency_mode", "CW") in ("CW", "FIX") and not self.state["pulsed"]
        is_stable = is_cw and self.is_locked and self.operation is None and not self.is_reference_missing
        return Carrier(self.state["frequency"], self.state["power"], is_stable)

    def set_value(self, name: str, value: Any) -> None:
        super().set_value(name, round(value, 2) if name in ("frequency", "power") else value)
        if name in ("frequency", "power", "output") and self.operation is None:
            self.start_operation()
            self.env.process(self._settle_output())
        self.bench.update_rf_state()

    def scramble_settings(self) -> None:
        self.state.update(frequency=1.8e9, power=-3.0, output=True, pulsed=True)
        self.report_error(ScpiError(-113))

    def _settle_output(self) -> Process:
        yield self.env.timeout(_SETTLING_TIME_S)
        self.end_operation()
        self.bench.update_rf_state()


class SimulatedMxg(SimulatedGenerator):
    """A generator whose reference source can only be queried, or chosen automatically."""

    identity = f"Agilent Technologies, N5183B, {SERIAL_NUMBER}, B.01.96"
    has_keysight_format = True
    settings: ClassVar[SettingTable] = {
        **_COMMON_SETTINGS,
        "frequency": (_FREQUENCY, NumericParameter(20e9, 9e3, 20e9)),
        "power": (_POWER, NumericParameter(-130.0, -130, 19, clips=True)),
        "unit": ("UNIT:POWer", EnumParameter("DBM DBUV V")),
        "frequency_mode": ("[SOURce#]:FREQuency:MODE", EnumParameter("CW FIXed LIST")),
        "power_mode": ("[SOURce#]:POWer:MODE", EnumParameter("FIXed LIST")),
        "modulation": ("OUTPut#:MODulation[:STATe]", BooleanParameter(True)),
        "automatic_reference": ("[SOURce#]:ROSCillator:SOURce:AUTO", BooleanParameter(True)),
    }

    def get_handlers(self) -> Handlers:
        return {
            **super().get_handlers(),
            **self.status.get_handlers("STATus:QUEStionable:FREQuency"),
            "*OPT?": lambda: "520,1E1",
            "[SOURce#]:ROSCillator:SOURce?": lambda: "EXT" if self.follows_reference else "INT",
            "STATus:QUEStionable:POWer:CONDition?": lambda: 0,
        }

    @property
    def follows_reference(self) -> bool:
        return self.state["automatic_reference"] and self.bench.is_plugged("reference")

    def update_status(self) -> None:
        self.status.set_condition(int(not self.is_locked))

    def scramble_settings(self) -> None:
        self.state.update(frequency_mode="LIST", unit="DBUV")
        super().scramble_settings()


class SimulatedSgs(SimulatedGenerator):
    identity = f"Rohde&Schwarz,SGS100A,1416.0505k02/{SERIAL_NUMBER},3.1.19.7-3.20.140.60.1"
    settings: ClassVar[SettingTable] = {
        **_COMMON_SETTINGS,
        "frequency": (_FREQUENCY, NumericParameter(1e9, 1e6, 6e9)),
        "power": (_POWER, NumericParameter(-10.0, -120, 25)),
        "reference": ("[SOURce#]:ROSCillator:SOURce", EnumParameter("INTernal EXTernal")),
        "reference_frequency": (
            "[SOURce#]:ROSCillator:EXTernal:FREQuency",
            EnumParameter("10MHZ 100MHZ 1000MHZ"),
        ),
        "iq": ("[SOURce#]:IQ:STATe", BooleanParameter()),
    }

    def get_handlers(self) -> Handlers:
        return super().get_handlers() | {
            "SYSTem:SERRor?": lambda: self.format_error(self._find_static_error())
        }

    @property
    def follows_reference(self) -> bool:
        return self.state["reference"] == "EXT" and self.bench.is_plugged("reference")

    def _find_static_error(self) -> ScpiError | None:
        if self.is_reference_missing:
            return ScpiError(50, "External reference out of range or disconnected")
        return None if self.is_locked else ScpiError(140, "Synthesis main loop PLL unlocked; check")


class SimulatedSmb(SimulatedSgs):
    identity = f"Rohde&Schwarz,SMB100A,1406.6000k02/{SERIAL_NUMBER},3.1.19.15-3.20.390.24"
    settings: ClassVar[SettingTable] = {
        **{name: setting for name, setting in SimulatedSgs.settings.items() if name != "iq"},
        "power": (_POWER, NumericParameter(-30.0, -120, 30)),
        "frequency_mode": ("[SOURce#]:FREQuency:MODE", EnumParameter("CW FIXed SWEep LIST")),
        "modulation": ("[SOURce#]:MODulation[:ALL]:STATe", BooleanParameter(True)),
    }
