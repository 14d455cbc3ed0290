"""Rohde & Schwarz SMB100A and SGS100A generators."""

from collections.abc import Sequence
from typing import ClassVar

from drivers.scpi import Alarm, differs_from
from drivers.sources.scpi import ScpiSource


class RohdeSchwarzSmb(ScpiSource):
    model_pattern = r"SMB100"
    carrier: ClassVar[Sequence[str]] = ("SOUR:FREQ:MODE CW",)
    internal_reference = ("SOUR:ROSC:SOUR INT",)
    external_reference = ("SOUR:ROSC:SOUR EXT", "SOUR:ROSC:EXT:FREQ 10MHz")
    watched = ("SOUR:ROSC:SOUR?",)
    alarms = (
        Alarm("SYST:SERR?", differs_from("0"), "reports a static error. Check the 10 MHz reference cable."),
    )


class RohdeSchwarzSgs(RohdeSchwarzSmb):
    model_pattern = r"SGS100"
    # It has no frequency sweep to switch off.
    carrier = ()
