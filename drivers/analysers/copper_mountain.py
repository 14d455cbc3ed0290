"""Copper Mountain analysers, through the socket server of the S2VNA or S4VNA program."""

from collections.abc import Sequence
from typing import ClassVar

from drivers.analysers.scpi import ScpiAnalyser
from drivers.errors import ConnectionLost
from drivers.scpi import Alarm, differs_from


class CopperMountainAnalyser(ScpiAnalyser):
    idle = ("INIT1:CONT OFF",)
    start = "INIT1"
    software_start = "INIT1;:TRIG:SING"
    # *OPC does not cover a sweep that INIT started.
    completion: ClassVar = {"TRIG:STAT?": lambda state: state == "HOLD"}
    trace = (
        "CALC1:PAR:COUN 1",
        "CALC1:PAR1:DEF {measurement}",
        "CALC1:PAR1:SEL",
        "CALC1:TRAC1:FORM POL",
        # It has no CW sweep type.
        "SENS1:SWE:TYPE LIN",
        "SENS1:FREQ:SPAN 0",
        "SENS1:FREQ:CENT {frequency_hz}",
    )
    frequency_queries = ("SENS1:FREQ:STAR?", "SENS1:FREQ:STOP?")
    # Some models reject a new trigger source while the trigger output is on, and some have no such output.
    optional_commands = ("TRIG:OUTP:STAT OFF",)
    hardware_trigger = (
        "TRIG:SOUR EXT",
        "TRIG:POIN ON",
        "TRIG:EXT:POS BSAM",
        "TRIG:EXT:SLOP POS",
        "TRIG:EXT:DEL 0",
        "TRIG:OUTP:POL POS",
        "TRIG:OUTP:FUNC RTRG",
        "TRIG:OUTP:STAT ON",
    )
    software_trigger = ("TRIG:SOUR BUS", "TRIG:POIN OFF")
    power_header = "SOUR:POW"
    bandwidth_header = "SENS1:BWID"
    min_points = 2
    default_ratio = "S21"
    # Version 19.1 transfers binary data over HiSLIP only.
    is_binary = False
    data_query = "CALC1:TRAC1:DATA:FDAT?"
    watched = ("CALC1:PAR1:DEF?", "CALC1:TRAC1:FORM?", "TRIG:SOUR?", "TRIG:POIN?", "SENS1:ROSC:SOUR?")

    @classmethod
    def matches_identity(cls, identity: str) -> bool:
        # The model names share no pattern.
        return identity.split(",")[0].strip().upper() == "CMT"

    def _choose_reference(self, external: bool) -> Sequence[Alarm]:
        self._send([f"SENS1:ROSC:SOUR {'EXT' if external else 'INT'}"])
        meaning = "is not ready. Check the USB cable between the analyser and its program."
        return (Alarm("SYST:READ?", differs_from("1"), meaning, ConnectionLost),)
