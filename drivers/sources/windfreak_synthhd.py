"""The Windfreak SynthHD, on its USB serial port."""

import time

from drivers.cancellation import wait_until
from drivers.errors import CommandRefused, LockLost, SettingsLost, UnknownModel
from drivers.sources.base import Source
from drivers.transport import Link
from drivers.transport.serial_port import hail

_IDENTITY_PREFIX = "WFT "
#: Sweep, AM, pulse, FM and trigger off. Level compensation runs only on a change, never during a frame.
_UNMODULATED_CARRIER = "c0A0j0/0w0Z1"
_SETTING_QUERIES = ("f?", "W?", "x?", "c?")
_OUTPUT_QUERIES = ("E?", "r?", "h?")


class WindfreakSynthHd(Source):
    """A source that uses the output `channel`, "A" or "B", and switches both off.

    Commands are single letters without a terminator or an error report, so every setting is read back.
    Numbers are sent in fixed-point notation, since an "e" would write the EEPROM.
    """

    def __init__(self, link: Link, *, channel: str = "A") -> None:
        super().__init__(link)
        if channel not in ("A", "B"):
            raise UnknownModel(f'The source option channel must be "A" or "B", got {channel!r}.')
        self._select_used, self._select_unused = ("C0", "C1") if channel == "A" else ("C1", "C0")
        self._model = ""
        self._configured_replies: list[str] = []
        link.terminator = ""
        link.handshake = self._synchronise_link

    def identify(self) -> str:
        firmware, hardware = self._send_queries("v0", "v1")
        return f"Windfreak,{self._model},{hardware},{firmware}"

    def configure(self, frequency_hz: float, power_dbm: float, *, external_reference: bool = False) -> None:
        self.settings = {}
        self.rf_off()
        if not (0 < frequency_hz < 1e11 and abs(power_dbm) < 1000):
            raise CommandRefused(
                f"{self.link.name} cannot be set to frequency_hz = {frequency_hz}, power_dbm = {power_dbm}."
            )
        commands = _UNMODULATED_CARRIER + ("x0*10.00000000" if external_reference else "x1")
        commands += f"f{frequency_hz / 1e6:.8f}W{power_dbm:.3f}"
        self._configured_replies = self._send_queries(*_SETTING_QUERIES, commands=commands)
        frequency, power, reference, _ = self._configured_replies
        self._verify_setting("the reference source", 0 if external_reference else 1, reference, 0)
        frequency_mhz = self._verify_setting("the frequency in MHz", frequency_hz / 1e6, frequency, 1e-6)
        self.settings = {
            "frequency_hz": 1e6 * frequency_mhz,
            "power_dbm": self._verify_setting("power_dbm", power_dbm, power, 0.05),
            "external_reference": external_reference,
        }

    def rf_on(self) -> None:
        super().rf_on()
        # Its PLL is powered only with the output, so the lock cannot be checked earlier.
        if not wait_until(lambda: self._send_queries("p") == ["1"], self.link.timeout_s):
            self.rf_off()
            raise self._build_lock_error()
        if self._send_queries("V") != ["1"]:
            self.rf_off()
            raise LockLost(f"{self.link.name} cannot level its output. Choose another power_dbm.")

    def rf_is_on(self) -> bool:
        # A partly enabled output still leaks, so it counts as on.
        return any(self._parse_number(flag) for flag in self._send_queries(*_OUTPUT_QUERIES))

    def check(self) -> None:
        self._check_settings()
        *flags, lock_flag = self._send_queries(*_OUTPUT_QUERIES, "p")
        if flags != [str(int(self._rf_requested))] * len(flags):
            state = "off" if self._rf_requested else "on"
            raise SettingsLost(f"{self.link.name} has switched its RF {state}.")
        if self._rf_requested and lock_flag != "1":
            raise self._build_lock_error()

    def _check_settings(self) -> None:
        self._require_configured()
        if self._send_queries(*_SETTING_QUERIES) != self._configured_replies:
            self.link.mark_link_desynchronised()
            raise SettingsLost(f"{self.link.name} has lost its settings. It has probably restarted.")

    def _switch_rf(self, on: bool) -> bool:
        if on:
            return self._send_queries(*_OUTPUT_QUERIES, commands="E1r1h1") == ["1"] * len(_OUTPUT_QUERIES)
        unused_flags = self._send_queries(*_OUTPUT_QUERIES, commands=f"E0r0h0{self._select_unused}E0r0h0")
        return self.rf_is_on() or unused_flags != ["0"] * len(_OUTPUT_QUERIES)

    def _send_queries(self, *queries: str, commands: str = "") -> list[str]:
        """Select the used channel, send `commands` and then `queries`, and return one reply for each."""
        with self.link.exchange():
            self.link.write(self._select_used + commands + "".join(queries))
            replies = [self.link.read_line() for _ in queries]
            if not queries[0].startswith("v"):
                for reply in replies:
                    self._parse_number(reply)
            return replies

    def _synchronise_link(self) -> None:
        identity = hail(self.link, lambda: "+", lambda line: _IDENTITY_PREFIX in line)
        self._model = identity.rpartition(_IDENTITY_PREFIX)[2]
        # Repeats of that query may still be answered; the reply to a different one follows them all.
        self.link.write("v1")
        deadline = time.monotonic() + self.link.timeout_s
        while "Version" not in self.link.read_line(deadline - time.monotonic()):
            pass

    def _build_lock_error(self) -> LockLost:
        return LockLost(f"{self.link.name} is not locked. Check the 10 MHz reference cable.")
