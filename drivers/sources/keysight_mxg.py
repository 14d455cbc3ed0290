"""Keysight (Agilent) MXG and EXG generators."""

from drivers.errors import CommandRefused
from drivers.scpi import Alarm, any_bit, differs_from
from drivers.sources.scpi import ScpiSource


class KeysightMxg(ScpiSource):
    model_pattern = r"N51[678]\d"
    carrier = ("UNIT:POW DBM", "FREQ:MODE CW", "POW:MODE FIX")
    # ROSC:SOUR is only known as a query.
    internal_reference = ("ROSC:SOUR:AUTO 0",)
    external_reference = ("ROSC:SOUR:AUTO 1",)
    watched = ("FREQ:MODE?", "POW:MODE?")
    alarms = (
        Alarm("STAT:QUES:FREQ:COND?", any_bit(0, 1)),
        # The event register latches, so it also shows a loss of lock that has ended.
        Alarm("STAT:QUES:FREQ:EVEN?", any_bit(0, 1)),
        Alarm(
            "STAT:QUES:POW:COND?",
            any_bit(0, 1),
            "is unlevelled or has tripped. Lower the power; check the load.",
        ),
    )
    internal_reference_alarms = (
        Alarm("ROSC:SOUR?", differs_from("INT"), "does not use its internal reference.", CommandRefused),
    )
    # Without a signal at its reference input it falls back to the internal one, and reports no error.
    external_reference_alarms = (Alarm("ROSC:SOUR?", differs_from("EXT")),)
