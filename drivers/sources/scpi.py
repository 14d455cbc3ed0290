"""A SCPI signal generator. A model is a table of its commands."""

from collections.abc import Sequence
from typing import ClassVar

from drivers.scpi import Alarm, ScpiEmitter
from drivers.sources.base import Source

_PRESET_TIMEOUT_S = 10.0


class ScpiSource(ScpiEmitter, Source):
    #: Sent after the preset, which switches every modulation off.
    carrier: ClassVar[Sequence[str]]
    internal_reference: ClassVar[Sequence[str]]
    external_reference: ClassVar[Sequence[str]]
    #: Queries for settings that must not change, besides frequency and power.
    watched: ClassVar[Sequence[str]] = ()
    alarms: ClassVar[Sequence[Alarm]]
    internal_reference_alarms: ClassVar[Sequence[Alarm]] = ()
    external_reference_alarms: ClassVar[Sequence[Alarm]] = ()

    def configure(self, frequency_hz: float, power_dbm: float, *, external_reference: bool = False) -> None:
        self.settings = {}
        self.rf_off()
        self.link.write("*RST;*CLS")
        self.link.query("*OPC?", self.link.timeout_s + _PRESET_TIMEOUT_S)
        self.rf_off()
        self._send(self.carrier)
        self._send(self.external_reference if external_reference else self.internal_reference)
        self._send([f"SOUR:FREQ {frequency_hz:.3f}", f"SOUR:POW {power_dbm:.2f}"])
        self.link.query("*OPC?")
        alarms = self.external_reference_alarms if external_reference else self.internal_reference_alarms
        replies = self._start_monitoring(["SOUR:FREQ?", "SOUR:POW?", *self.watched], [*alarms, *self.alarms])
        self.settings = {
            "frequency_hz": self._verify_setting("frequency_hz", frequency_hz, replies["SOUR:FREQ?"], 1.0),
            "power_dbm": self._verify_setting("power_dbm", power_dbm, replies["SOUR:POW?"], 0.05),
            "external_reference": external_reference,
        }

    def rf_on(self) -> None:
        super().rf_on()
        self.link.query("*OPC?")
