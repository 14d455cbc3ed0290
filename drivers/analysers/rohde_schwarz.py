"""Rohde & Schwarz ZNB, ZNBT, ZVA, ZVB and ZVT analysers."""

from collections.abc import Sequence

from drivers.analysers.scpi import OVERLOAD_MEANING, ScpiAnalyser
from drivers.errors import Overload
from drivers.scpi import Alarm, any_bit

#: Bit 1 is reference unlocked, bit 2 unlevelled power, and bit 3 receiver overload.
_HARDWARE_STATUS = "STAT:QUES:INT:HARD"


class RohdeSchwarzAnalyser(ScpiAnalyser):
    model_pattern = r"ZNB|ZV[ABT]"
    output_header = "OUTP1"
    trigger_modes = ("hardware", "sweep", "software")
    idle = ("INIT1:CONT OFF",)
    start = "INIT1"
    trace = (
        "CALC:PAR:DEL:ALL",
        "CALC1:PAR:SDEF 'mwcam','{measurement}'",
        "CALC1:PAR:SEL 'mwcam'",
        "INIT1:CONT OFF",
        # Not CW, which here is a time sweep that runs from one trigger.
        "SENS1:SWE:TYPE POIN",
        "SENS1:FREQ:CW {frequency_hz}",
        "SENS1:SWE:COUN 1",
    )
    # Latch the end of a fault too: `arm` clears the event of one that began before the sweep.
    optional_commands = (f"{_HARDWARE_STATUS}:PTR 32767", f"{_HARDWARE_STATUS}:NTR 14")
    hardware_trigger = ("TRIG1:SOUR EXT", "TRIG1:SLOP POS", "TRIG1:LINK 'POIN'", "TRIG1:HOLD 0")
    sweep_trigger = (
        "SENS1:SWE:TYPE CW",
        "SENS1:SWE:TIME:AUTO ON",
        "TRIG1:SOUR EXT",
        "TRIG1:SLOP POS",
        "TRIG1:LINK 'SWE'",
        "TRIG1:HOLD 0",
    )
    software_trigger = ("TRIG1:SOUR IMM",)
    power_header = "SOUR1:POW"
    default_ratio = "B2/A1"
    data_query = "CALC1:DATA? SDAT"
    watched = ("CALC1:PAR:CAT?", "TRIG1:SOUR?", "TRIG1:LINK?", "ROSC:SOUR?")

    def _choose_reference(self, external: bool) -> Sequence[Alarm]:
        self._send([f"ROSC:SOUR {'EXT' if external else 'INT'}"])
        # The event register records only transitions, so a lasting fault shows in the condition alone.
        return (
            Alarm(f"{_HARDWARE_STATUS}:COND?", any_bit(1, 2)),
            Alarm(f"{_HARDWARE_STATUS}:EVEN?", any_bit(1, 2), "was unlocked or unlevelled during the sweep."),
            Alarm(f"{_HARDWARE_STATUS}:COND?", any_bit(3), OVERLOAD_MEANING, Overload),
            Alarm(f"{_HARDWARE_STATUS}:EVEN?", any_bit(3), OVERLOAD_MEANING, Overload),
        )
