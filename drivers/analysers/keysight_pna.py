"""Keysight (Agilent) PNA, PNA-X and PNA-L analysers."""

import contextlib
import re
from collections.abc import Sequence
from typing import ClassVar

from drivers.analysers.base import TriggerMode
from drivers.analysers.scpi import OVERLOAD_MEANING, ScpiAnalyser
from drivers.errors import CommandRefused, Overload
from drivers.scpi import Alarm, any_bit, differs_from

#: The error numbers with which it reports a receiver overload. It does not mark the data.
_OVERLOAD_ERRORS = (332, 383)
#: Bit 1 is phase unlock, and bit 2 unlevelled power.
_HARDWARE_STATUS = "STAT:QUES:INT:HARD"


class KeysightPna(ScpiAnalyser):
    model_pattern = r"N52\d\d|E836\d"
    output_header = "OUTP"
    trigger_modes = ("hardware", "sweep", "software")
    # Not INIT:CONT OFF, which on a PNA selects the manual trigger.
    idle = ("SENS1:SWE:MODE HOLD",)
    start = "SENS1:SWE:MODE SING"
    # The manual does not list SING as an overlapped command, so *OPC alone may be set too early.
    completion: ClassVar = {"*ESR?": any_bit(0), "SENS1:SWE:MODE?": lambda mode: mode == "HOLD"}
    trace = (
        "CALC:PAR:DEL:ALL",
        "CALC1:PAR:DEF:EXT 'mwcam','{measurement}'",
        "CALC1:PAR:SEL 'mwcam'",
        "SENS1:SWE:MODE HOLD",
        "SENS1:SWE:TYPE CW",
        "SENS1:FREQ:CW {frequency_hz}",
    )
    optional_commands = (
        "TRIG:ROUTE:INP MAIN",
        "CONT:SIGN:TRIG:ATBA OFF",
        "SOUR:POW1:MODE AUTO",
        "SYST:PREF:ITEM:REC:CERR 1",
        f"{_HARDWARE_STATUS}:PTR 32767",
        # Latch the end of a fault too: `arm` clears the event of one that began before the sweep.
        f"{_HARDWARE_STATUS}:NTR 6",
    )
    hardware_trigger = ("TRIG:SOUR EXT", "SENS1:SWE:TRIG:MODE POIN", "SENS1:SWE:TRIG:DEL 0")
    sweep_trigger = (
        "TRIG:SOUR EXT",
        "SENS1:SWE:TRIG:MODE CHAN",
        "SENS1:SWE:TRIG:DEL 0",
        "SENS1:SWE:TIME:AUTO ON",
    )
    software_trigger = ("SENS1:SWE:TRIG:MODE CHAN", "TRIG:SOUR IMM")
    power_header = "SOUR:POW1"
    default_ratio = "B/R1"
    ratio_measurement = "{ratio},1"
    data_query = "CALC1:DATA? SDATA"
    watched = ("CALC1:PAR:CAT:EXT?", "TRIG:SOUR?", "SENS1:SWE:TRIG:MODE?")

    def _configure_trigger(self, trigger: TriggerMode) -> Sequence[str]:
        queries = []
        if trigger != "software":
            # By default the input is level-sensitive, and one long pulse measures several points.
            try:
                self._send(["TRIG:TYPE EDGE", "TRIG:SLOP POS", "TRIG:READ:POL HIGH"])
                queries.append("TRIG:TYPE?")
            except CommandRefused:
                self._send(["CONT:SIGN BNC1,TIEPOSITIVE"])  # the form of E836x and N5230 firmware
        return [*queries, *super()._configure_trigger(trigger)]

    def _choose_reference(self, external: bool) -> Sequence[Alarm]:
        # Older units reject the command, and follow an external reference whenever there is one.
        with contextlib.suppress(CommandRefused):
            self._send([f"SENS:ROSC:SOUR {'EXT' if external else 'INT'}"])
        alarms = [Alarm("SENS:ROSC:SOUR?", differs_from("EXT"))] if external else []
        # Other models do not answer this query.
        if re.fullmatch(r"N52[24]\dB", self.identity.split(",")[1].upper()):
            alarms.append(Alarm("SENS:ROSC:SOUR:COND?", differs_from("LOCK")))
        return [
            *alarms,
            Alarm(f"{_HARDWARE_STATUS}:COND?", any_bit(1, 2)),
            Alarm(f"{_HARDWARE_STATUS}:EVEN?", any_bit(1, 2), "was unlocked or unlevelled during the sweep."),
            Alarm("SYST:ERR?", _is_overload_error, OVERLOAD_MEANING, Overload),
        ]


def _is_overload_error(entry: str) -> bool:
    return int(entry.partition(",")[0]) in _OVERLOAD_ERRORS
